// Takes what a drill found into the scenario, and out of the page. The simulators write every file.

import { button, download, fill, h } from "../../../page/web/dom.js";
import { pastes } from "../../../page/web/sections.js";
import { call } from "../api.js";
import { Latest } from "../latest.js";
import { notify } from "../notice.js";
import { selected } from "../policy-readings.js";
import { asWritten } from "../policy-rules.js";
import { output } from "../results.js";
import { Runner } from "../runner.js";
import { questionForm } from "./questions.js";

/** @import {Paste, Question, Remedy, View} from "../../../page/web/types.js" */

/** @typedef {{scenario: string, known?: string, pastes?: Paste[]}} Written */
/** @typedef {ReturnType<typeof fixes>} Fixes */

/**
 * @param {import("../main.js").Context} context
 * @param {import("./library.js").Library} library
 * @param {import("./importer.js").Importer} importer
 */
export function fixes({ state, closed }, library, importer) {
  const policy = () => state.all("policy").at(selected(state)) ?? asWritten;
  const shipping = output();
  let settled = false; // whether the drill on screen has a verdict that rests on no guess
  const request = () => ({ scenario: state.get("scenario"), policy: policy(), settled });

  const runner = new Runner(closed, [shipping], (/** @type {() => void} */ apply) => apply());
  // An answer must not land on a scenario that has changed since it was asked for.
  state.beforeEdit(() => runner.cancel());

  /**
   * Edits the scenario, and drills it again.
   * @param {string} scenario
   * @param {string} message
   * @param {import("../state.js").Values} [others]
   * @param {() => void} [undoMore]
   */
  function change(scenario, message, others, undoMore) {
    const before = { scenario: state.get("scenario"), policy: state.all("policy"), selected: state.get("selected") };
    library.edit(scenario, others);
    state.set({ drill: "true" });
    const title = /** @type {HTMLElement | null} */ (document.querySelector(".drill h2"));
    title?.focus();
    notify(message, () => (undoMore?.(), library.edit(before.scenario, before)));
  }

  /**
   * Writes the selected policy into the scenario, with any remedy that was tried on top of it.
   * @param {Remedy["edits"]} edits
   */
  function write(edits) {
    runner.run(async (_, signal) => {
      /** @type {Written} */
      const { scenario } = await call("write", { ...request(), edits }, signal);
      const policies = state.all("policy").includes(asWritten)
        ? state.all("policy")
        : [asWritten, ...state.all("policy")];
      return () =>
        change(scenario, "The change is written into the scenario.", {
          policy: policies,
          selected: String(policies.indexOf(asWritten) + 1),
        });
    });
  }

  /** @param {import("./questions.js").Fact[]} facts */
  function answer(facts) {
    const before = importer.known();
    runner.run(async (_, signal) => {
      /** @type {Written} */
      const { scenario, known } = await call(
        "facts",
        { scenario: state.get("scenario"), known: before, facts },
        signal,
      );
      if (known === undefined || before === undefined) return () => change(scenario, "The values are in the scenario.");
      const old = state.get("scenario");
      return () => {
        importer.learn(known, scenario);
        change(scenario, "The values are in the scenario, and in the import’s known facts.", {}, () =>
          importer.learn(before, old),
        );
      };
    });
  }

  /** The policy that the drill on screen is under, unless that is the scenario's own. */
  const drilled = () => (state.get("drill") === "true" && policy() !== asWritten ? policy() : undefined);

  const saving = new Latest(
    closed,
    (/** @type {Written} */ { scenario }) => download("scenario.yaml", scenario),
    ({ message }) => notify(`The scenario cannot be written: ${message}`),
  );
  function save() {
    const asked = request();
    if (drilled()) saving.ask((signal) => call("write", asked, signal));
    else download("scenario.yaml", asked.scenario);
  }

  const shipper = new Runner(closed, [shipping], (/** @type {Written} */ written) =>
    fill(shipping, ...pastes(written.pastes ?? [], false)),
  );

  return {
    drilled,
    /** Downloads the scenario as it is being judged: with the drill's policy written in. */
    save,
    /** A place that shows how a change is going. */
    status: () => h("div", { class: "inline writing" }, runner.status()),
    /** Forgets the drill that was on screen. */
    clear() {
      settled = false;
      runner.cancel();
      shipper.cancel();
      fill(shipping);
    },
    /** @param {Question[]} questions */
    ask: (questions) => questionForm(questions, answer),
    /** @param {Remedy} remedy */
    offer: ({ helps, edits }) =>
      helps &&
      h(
        "div",
        { class: "actions" },
        button("Apply it, and drill again", () => write(edits)),
      ),
    /**
     * The ways to take away what a drill has judged.
     * @param {View} view
     * @param {import("../../../page/web/dom.js").Child} before a button that comes first
     */
    takeAway(view, before) {
      settled = view.grids.length > 0 && view.headlines.every(({ questions }) => !questions);
      const passed = view.headlines.every(({ failed }) => !failed);
      if (drilled() && passed) shipper.run((_, signal) => call("write", request(), signal));
      const keep = drilled() && button("Write the policy into the scenario", () => write([]));
      const hint = drilled() && h("span", { class: "hint" }, "The download has this policy written in.");
      return h(
        "div",
        { class: "stack tight ship" },
        h("div", { class: "actions" }, before, button("Download scenario.yaml", save), keep, hint),
        shipping,
      );
    },
  };
}
