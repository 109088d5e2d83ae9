import { chartGrid } from "../../../page/web/chart.js";
import { button, card, fill, h } from "../../../page/web/dom.js";
import { figures, prose, verdicts } from "../../../page/web/sections.js";
import { definitions } from "../../../page/web/table.js";
import { causePlace } from "../causes.js";
import { field, sampling, slider } from "../controls.js";
import { notify, removeButton } from "../notice.js";
import { withDecimalPoint } from "../numbers.js";
import { nearbyVerdict, output, takeaway, watchJob } from "../results.js";
import { Runner } from "../runner.js";

/** The kinds of rule, and the number that each starts with. */
const kinds = new Map([
  ["exponential", ""],
  ["polynomial", "2"],
  ["fixed", "0.15"],
]);

const meaning =
  "After b collisions, a station sends in each slot with probability 1/2ᵇ (exponential), 1/(b\u00a0+\u00a01)ᴬ " +
  "(polynomial, for the power A) or always P (fixed). " +
  "Under a fixed rule it holds one frame, and turns the rest away.";

/** @type {import("../main.js").Tab} */
export const stability = {
  id: "stability",
  title: "Stability",
  short: "Stability",
  lead: "Frames keep arriving, and queue without limit. Does the backlog return to empty, or grow for ever?",
  defaults: () => ({
    stations: "2",
    load: "0.75",
    rule: ["exponential", "polynomial:2"],
    slots: "100000",
    runs: "4",
    seed: "1",
  }),

  open(context) {
    const { state, closed } = context;
    const job = () => ({
      study: "stability",
      settings: state.settings(["stations", "load", "rule", "slots", "runs", "seed"]),
    });
    const [charts, story, verdict, end] = [output(), output(), nearbyVerdict(), takeaway(state, job)];
    const runner = new Runner(
      closed,
      [charts, story, verdict],
      (/** @type {import("../../../page/web/types.js").View} */ view, current) => {
        // The backlogs have a row to themselves, and so have the two charts of each exact chain.
        const [backlogs, ...chains] = view.charts;
        const rows = [[backlogs], ...chains.flatMap((_, i) => (i % 2 === 0 ? [chains.slice(i, i + 2)] : []))];
        fill(charts, verdicts(view), ...rows.map((row) => chartGrid(row)));
        fill(story, figures(view), prose(view.notes));
        fill(verdict, definitions(view.results.map(({ name, brief }) => [name, brief])));
        end.show(view, current);
      },
    );
    watchJob(state, job, (next) => runner.run((simulate) => simulate(next)));

    return {
      first: [card("", runner.status(), charts)],
      controls: [
        card(
          "",
          slider(state, "stations", "Stations", { min: 2, max: 50 }),
          slider(state, "load", "Load", { min: 0.05, max: 1, step: 0.01 }),
          sampling(state, field(state, "slots", "Slots")),
        ),
        card("Rules", ruleList(context), verdict, h("p", { class: "hint" }, meaning)),
      ],
      rest: [card("What happened", story), end.element],
    };
  },
};

/** @param {import("../main.js").Context} context */
function ruleList({ state, catalog }) {
  const list = h("div", { class: "stack snug" });
  const add = button("Add a rule", () => change([...state.all("rule"), "fixed:0.15"]));

  /** @param {string[]} rules */
  function change(rules) {
    state.set({ rule: rules });
    draw();
    [...list.querySelectorAll("select")].at(-1)?.focus();
  }

  /**
   * @param {string} rule
   * @param {number} index
   * @param {string[]} rules
   */
  function row(rule, index, rules) {
    const [name, value = ""] = rule.split(":");
    const save = () =>
      state.set({
        rule: state
          .all("rule")
          .with(index, number.hidden ? kind.value : `${kind.value}:${withDecimalPoint(number.value)}`),
      });
    /** @type {HTMLInputElement} */
    const number = h("input", {
      type: "text",
      inputmode: "decimal",
      autocomplete: "off",
      name: "parameter",
      value,
      hidden: !kinds.get(name),
      "aria-label": `Number of rule ${index + 1}`,
      oninput: save,
    });
    const choose = () => {
      number.value = kinds.get(kind.value) ?? "";
      number.hidden = !number.value;
      save();
    };
    /** @type {HTMLSelectElement} */
    const kind = h(
      "select",
      { name: "rule", "aria-label": `Rule ${index + 1}`, onchange: choose },
      ...[...kinds.keys()].map((each) => h("option", { selected: each === name }, each)),
    );
    const drop = () => {
      const dropped = state.all("rule")[index];
      change(state.all("rule").toSpliced(index, 1));
      notify(`“${dropped}” is removed.`, () => change(state.all("rule").toSpliced(index, 0, dropped)));
    };
    const remove = removeButton("×", drop, {
      class: "remove",
      "aria-label": `Remove rule ${index + 1}`,
      disabled: rules.length === 1,
    });
    return h("div", { class: "rule-row" }, kind, number, remove);
  }

  function draw() {
    fill(list, ...state.all("rule").map(row));
    add.disabled = state.all("rule").length >= catalog.maxPolicies;
  }

  draw();
  return h("div", { class: "stack tight" }, list, causePlace("rule", "parameter"), h("div", { class: "actions" }, add));
}
