// The labels that the simulator has said are calls' names. They tell a label that picks a call from a mere name.

/** @type {Set<string>} */
const names = new Set();
const changes = new EventTarget();

/** @param {string[]} calls as the simulator names them */
export function learnCalls(calls) {
  const before = names.size;
  for (const name of calls) names.add(name.toLowerCase());
  if (names.size > before) changes.dispatchEvent(new Event("change"));
}

/**
 * Calls the listener whenever there are new names, until the signal ends.
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function watchCalls(signal, listener) {
  changes.addEventListener("change", listener, { signal });
}

/**
 * Whether a label ends with a call's name, as "orders.db" and "textbook; orders.db" do.
 * @param {string} label
 */
export function endsWithCall(label) {
  // A route's name may have a semicolon of its own, so the call may start after any of them.
  const parts = label.toLowerCase().split(";");
  return parts.some((_, i) => names.has(parts.slice(i).join(";").trim()));
}
