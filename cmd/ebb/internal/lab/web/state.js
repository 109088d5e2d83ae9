import { writeAddress } from "./address.js";

/** @typedef {Record<string, string | string[]>} Values */
/**
 * @typedef {Record<string, string | string[] | null>} Defaults
 *   null is for a setting that an address has only while it is in use
 */

/** The settings that say only where the user is looking. A change of any other is an edit. */
export const looks = ["selected", "compare", "at", "drill", "cell", "cell-at", "slot", "speed"];

/** The settings of one tab. Each is text, as the command would take it. */
export class State {
  #tab;
  #defaults;
  /** @type {Map<string, string[]>} */
  #values = new Map();
  /** @type {{names: string[], listener: () => void}[]} */
  #watchers = [];
  /** @type {(() => void)[]} */
  #editListeners = [];

  /**
   * @param {string} tab
   * @param {Defaults} defaults
   * @param {URLSearchParams} given
   */
  constructor(tab, defaults, given) {
    this.#tab = tab;
    this.#defaults = defaults;
    for (const [name, value] of Object.entries(defaults)) {
      this.#values.set(name, given.has(name) ? given.getAll(name) : [value ?? ""].flat());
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

  /**
   * Makes the changes that the user asked for.
   * @param {Values} changes
   */
  set(changes) {
    if (this.#changed(changes).some((name) => !looks.includes(name))) {
      for (const listener of this.#editListeners) listener();
    }
    this.adjust(changes);
  }

  /**
   * Calls the listener just before each edit by the user.
   * @param {() => void} listener
   */
  beforeEdit(listener) {
    this.#editListeners.push(listener);
  }

  /** @param {Values} changes */
  #changed(changes) {
    return Object.keys(changes).filter(
      (name) => JSON.stringify(this.#values.get(name)) !== JSON.stringify([changes[name]].flat()),
    );
  }

  /**
   * Makes changes of the lab's own, which are no edit.
   * @param {Values} changes
   */
  adjust(changes) {
    const changed = this.#changed(changes);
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

  address() {
    return writeAddress(
      this.#tab,
      [...this.#values].filter(([name]) => this.#defaults[name] !== null || this.get(name) !== ""),
    );
  }
}
