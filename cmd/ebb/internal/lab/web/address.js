// The address holds the whole state of a tab: #v1/storm?clients=200&seed=1
//
// People keep these links, so every later release must open them. A change of
// meaning needs a new version, with a translation here from the old one.

const version = "v1";

/** @typedef {Record<string, string | string[]>} Values */

/**
 * @param {string} hash
 * @returns {{tab: string, given: URLSearchParams, problem?: string}}
 */
export function readAddress(hash) {
  const [, linkVersion, tab = "", query] = /^#(v\d+)\/([^?]*)\??(.*)$/s.exec(hash) ?? [];
  if (linkVersion === version || hash === "") {
    return { tab, given: new URLSearchParams(query) };
  }
  const problem = linkVersion ? "This link was made by a newer ebb. Upgrade to open it." : "This is not a link to a view of the lab.";
  return { tab: "", given: new URLSearchParams(), problem };
}

/**
 * Escapes only what would be misread, and what mail and chat programs would take for the link's end.
 * @param {string} value
 */
function escaped(value) {
  const query = new URLSearchParams({ v: value }).toString().slice("v=".length);
  return query.replace(/%(3D|3A|3B|2C|2F)/g, decodeURIComponent).replaceAll("*", "%2A");
}

/** The settings of one tab. Each is text, as the command would take it. */
export class State {
  #tab;
  /** @type {Map<string, string[]>} */
  #values = new Map();
  /** @type {{names: string[], listener: () => void}[]} */
  #watchers = [];

  /**
   * @param {string} tab
   * @param {Values} defaults
   * @param {URLSearchParams} given
   */
  constructor(tab, defaults, given) {
    this.#tab = tab;
    for (const [name, value] of Object.entries(defaults)) {
      this.#values.set(name, given.has(name) ? given.getAll(name) : [value].flat());
    }
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name)?.at(-1) ?? "";
  }

  /** @param {string} name */
  all(name) {
    return (this.#values.get(name) ?? []).filter((value) => value !== "");
  }

  /** @param {Values} changes */
  set(changes) {
    const changed = Object.keys(changes).filter((name) => JSON.stringify(this.#values.get(name)) !== JSON.stringify([changes[name]].flat()));
    for (const name of changed) this.#values.set(name, [changes[name]].flat());
    for (const { names, listener } of this.#watchers) {
      if (changed.some((name) => names.length === 0 || names.includes(name))) listener();
    }
  }

  /**
   * Calls the listener now, and whenever one of the named settings changes.
   * @param {string[]} names all of them, if empty
   * @param {() => void} listener
   */
  watch(names, listener) {
    this.#watchers.push({ names, listener });
    listener();
  }

  /**
   * The named settings, as the server takes them.
   * @param {string[]} names
   * @returns {[string, string][]}
   */
  settings(names) {
    return names.flatMap((name) => this.all(name).map((value) => /** @type {[string, string]} */ ([name, value])));
  }

  /** An empty list is written too, so that a link never leans on a default. */
  address() {
    const words = [...this.#values].flatMap(([name, values]) => (values.length > 0 ? values : [""]).map((value) => `${name}=${escaped(value)}`));
    return `#${version}/${this.#tab}?${words.join("&")}`;
  }
}
