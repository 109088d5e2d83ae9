import { call } from "./api.js";
import { Latest } from "./latest.js";
import { notify } from "./notice.js";
import { fitted, keptAsName, split, withUniqueNames } from "./policy-rules.js";

/** @import {Context} from "./main.js" */
/** @import {Reading} from "./policy-rules.js" */

/**
 * The place in the list of the policy that is being looked at.
 * @param {Context["state"]} state
 */
export function selected(state) {
  return Math.max(0, Math.min(Math.trunc(Number(state.get("selected"))) - 1 || 0, state.all("policy").length - 1));
}

/** What the simulators say of each of a tab's policies. When they answer, the list is put in order. */
export class Readings {
  /** @type {Map<string, Reading>} */
  #known = new Map();
  /** @type {(() => void)[]} */
  #listeners = [];
  /** @type {string | undefined} the scenario of the last answer */
  #scenario;
  #context;
  #stock;
  #latest;

  /**
   * @param {Context} context
   * @param {string[]} stock the policies that come with the tab
   */
  constructor(context, stock) {
    const { state, closed } = context;
    this.#context = context;
    this.#stock = stock;
    // While the scenario cannot be read, the last readings stand.
    this.#latest = new Latest(
      closed,
      (/** @type {Map<string, Reading>} */ now) => this.busy || this.#take(now),
      () => this.#announce(),
    );
    state.watch(["policy", "aside", "scenario"], () => {
      const request = { policies: [...state.all("policy"), ...state.all("aside")], scenario: state.get("scenario") };
      this.#latest.ask(async (signal) => {
        const readings = await call("policies", request, signal);
        return new Map(request.policies.map((policy, i) => [policy, readings[i]]));
      });
    });
  }

  get busy() {
    return this.#latest.busy;
  }

  /**
   * Until the answer comes, a policy is held whole, so that an edit of it loses nothing.
   * @param {string} policy
   * @returns {Reading}
   */
  of = (policy) =>
    this.#known.get(policy) ?? (this.#stock.includes(policy) ? split(policy) : { label: "", source: policy });

  /** @param {string} policy */
  name = (policy) => this.of(policy).label || policy;

  /**
   * Notes how a policy is meant, ahead of the answer.
   * @param {string} policy
   * @param {Reading} reading
   */
  expect(policy, reading) {
    this.#known.set(policy, reading);
    return policy;
  }

  /** @param {() => void} listener is called after each answer */
  watch(listener) {
    this.#listeners.push(listener);
  }

  #announce() {
    for (const listener of this.#listeners) listener();
  }

  /** @param {Map<string, Reading>} readings */
  #take(readings) {
    const { state, catalog } = this.#context;
    const now = (/** @type {string} */ policy) => readings.get(policy) ?? this.of(policy);
    let lists = { policies: state.all("policy"), selected: selected(state), aside: state.all("aside") };
    if (this.#scenario !== state.get("scenario")) lists = fitted(lists, this.of, now, catalog.maxPolicies);
    // Only what a link or saved work brings is repaired. What is typed gets a message.
    const arrived = this.#scenario === undefined;
    const policies = withUniqueNames(lists, now).map(
      (policy) => (arrived && now(policy).renamed) || keptAsName(policy, this.of(policy), now(policy)),
    );
    const renamed = policies.filter((policy) => !lists.policies.includes(policy));
    const changed = JSON.stringify(policies) !== JSON.stringify(state.all("policy"));

    [this.#known, this.#scenario] = [readings, state.get("scenario")];
    for (const policy of renamed) this.expect(policy, split(policy));
    if (changed) state.adjust({ policy: policies, selected: String(lists.selected + 1), aside: lists.aside });
    if (arrived && renamed.length > 0)
      notify(
        `To tell it from a setting or from another policy, a name is now “${renamed.map(this.name).join("”, “")}”.`,
      );
    this.#announce();
  }
}
