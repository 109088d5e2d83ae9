// The rules that keep a list of policies in order. The simulators say how each is read; see ../policies.go.

/** @typedef {{label: string, source: string, forCalls?: boolean, fits?: boolean, renamed?: string}} Reading */
/** @typedef {(policy: string) => Reading} Reader */

/**
 * @typedef {object} Lists
 * @property {string[]} policies
 * @property {number} selected a place among them
 * @property {string[]} aside those for calls that the scenario does not have
 */

/** Among the policies to compare, it stands for those that the scenario has. */
export const asWritten = "as written";

/**
 * Splits a policy at its last colon, whether what comes before that is a name or a call.
 * @param {string} policy
 */
export function split(policy) {
  const colon = policy.lastIndexOf(":");
  return { label: policy.slice(0, Math.max(colon, 0)).trim(), source: policy.slice(colon + 1).trim() };
}

/**
 * Reads a policy as it is typed, or pasted from a file with its comments, or from a command with its quotes and flag.
 * @param {string} typed
 */
export function cleaned(typed) {
  // On one line, a # may be part of a label. Once lines are joined, it would hide all that follow.
  const bare = typed.trim().includes("\n") ? typed.replace(/#.*/g, "") : typed;
  const line = bare
    .replace(/\s+/g, " ")
    .trim()
    .replace(/^--policy[ =]/, "");
  return (/^(['"]).*\1$/.test(line) ? line.slice(1, -1).replaceAll(`'\\''`, "'") : line) || "default";
}

/**
 * Whether one more can be compared. The scenario's own policies take no room.
 * @param {string[]} policies
 * @param {number} most
 */
export function hasRoom(policies, most) {
  return policies.filter((policy) => policy !== asWritten).length < most;
}

/**
 * The name itself, or else the first free one that adds a number to it.
 * @param {string} name
 * @param {string[]} taken
 */
export function freeName(name, taken) {
  let free = name;
  for (let n = 2; taken.includes(free); n++) free = `${name} ${n}`;
  return free;
}

/**
 * Numbers each label that another policy has as its name. The selected one gives way, since it is being edited.
 * @param {Lists} lists
 * @param {Reader} read
 */
export function withUniqueNames({ policies, selected }, read) {
  const result = [...policies];
  const names = policies.map((policy) => read(policy).label || policy);
  for (const i of [selected, ...[...policies.keys()].reverse()].filter((place) => place < policies.length)) {
    const { label, source } = read(policies[i]);
    if (!label) continue;
    names[i] = freeName(names[i], names.toSpliced(i, 1));
    if (names[i] !== label) result[i] = `${names[i]}: ${source}`;
  }
  return result;
}

/**
 * Keeps a name from being taken for a call that does not exist, as "web.v2" is if the scenario has a "web".
 * @param {string} policy
 * @param {Reading} before
 * @param {Reading} now
 */
export function keptAsName(policy, before, now) {
  return before.label && now.forCalls && !now.fits
    ? `${before.label.replace(/[.;[\]]/g, " ").trim()}: ${before.source}`
    : policy;
}

/**
 * After a change of scenario, sets aside the policies for calls that have gone, and brings back those that fit again.
 * Left in the list, such a policy would stop the run, or be taken for one that goes to every call.
 * @param {Lists} lists
 * @param {Reader} before how they were read under the last scenario
 * @param {Reader} now
 * @param {number} most
 * @returns {Lists}
 */
export function fitted({ policies, selected, aside }, before, now, most) {
  const gone = policies.filter((policy) => before(policy).forCalls && !now(policy).fits);
  const kept = policies.filter((policy) => !gone.includes(policy));
  for (const policy of aside) {
    if (now(policy).fits && !kept.includes(policy) && hasRoom(kept, most)) kept.push(policy);
  }
  return {
    policies: kept,
    selected: Math.max(0, kept.indexOf(policies[selected])),
    aside: [...new Set([...aside, ...gone])].filter((policy) => !kept.includes(policy)),
  };
}
