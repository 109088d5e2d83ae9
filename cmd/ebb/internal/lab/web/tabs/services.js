import { chartGrid } from "../../../page/web/chart.js";
import { card, downloadButton, fill, h } from "../../../page/web/dom.js";
import { figures, prose } from "../../../page/web/sections.js";
import { call, Latest } from "../api.js";
import { sampling } from "../controls.js";
import { drawGraph, isChain } from "../graph.js";
import { policyList } from "../policy-list.js";
import { output, takeaway } from "../results.js";
import { Runner } from "../runner.js";
import { scenarioEditor } from "../scenario-editor.js";

/** @import {View} from "../../../page/web/types.js" */
/** @import {Graph} from "../graph.js" */

const terms =
  "Offered load is every attempt sent to the service, retries included. Goodput is the client calls that succeed. " +
  "When offered load stays high and goodput stays low after the fault has ended, the retries themselves are the outage.";

/** @type {import("../main.js").Tab} */
export const services = {
  id: "services",
  title: "Services",
  short: "Services",
  lead: "A fault is over in seconds. Whether the service then recovers depends on how its callers retry.",
  defaults: ({ examples }) => ({
    selected: "3",
    policy: ["none", "textbook", "default"],
    runs: "4",
    seed: "1",
    scenario: examples.find(({ name }) => name === "pause")?.text ?? "",
  }),

  open(context) {
    const { state, closed } = context;
    const [charts, table, graph, end] = [output(), output(), output(), takeaway(state)];
    const editor = scenarioEditor(state);

    const exampleCard = card("", examplePicker(context), graph, sampling(state));
    const graphs = new Latest(
      closed,
      (/** @type {Graph} */ value) => {
        fill(graph, ...drawGraph(value));
        // Only a chain fits beside the charts.
        (isChain(value) ? exampleCard.firstElementChild : editor.element)?.after(graph);
        graph.dataset.state = graphs.busy ? "running" : "fresh";
        editor.judge();
      },
      (fault) => {
        graph.dataset.state = "stale";
        editor.judge(fault);
      },
    );
    state.watch(["scenario"], () => {
      graph.dataset.state = "running";
      graphs.ask((signal) => call("graph", { scenario: state.get("scenario") }, signal));
    });

    const runner = new Runner(closed, [charts, table, end.body], (/** @type {{view: View, scenario: string}} */ { view, scenario }) => {
      fill(charts, h("p", { class: "hint" }, view.title), chartGrid(view.charts, view.results));
      fill(table, figures(view), prose([terms, ...view.notes]));
      end.show(view, downloadButton("Download scenario.yaml", "scenario.yaml", scenario));
    });
    state.watch(["scenario", "policy", "runs", "seed"], () => {
      const [scenario, settings] = [state.get("scenario"), state.settings(["policy", "runs", "seed"])];
      runner.run(async (simulate) => ({ view: await simulate("sim", settings, scenario), scenario }));
    });

    const ifEmpty = "Each call keeps the policy that the scenario gives it.";
    return {
      first: [card("", runner.status, charts)],
      controls: [exampleCard, card("Policies", policyList(context, { stock: [], command: end.command, ifEmpty }))],
      rest: [
        card("Scenario", h("p", { class: "hint" }, "Edit it, and it runs again. Each policy being compared replaces that of every call that is not pinned."), editor.element),
        card("Figures", table),
        end.element,
      ],
    };
  },
};

/**
 * The user's own text stays among the choices, so that a look at an example loses nothing.
 * @param {import("../main.js").Context} context
 */
function examplePicker({ state, catalog }) {
  let ownText = "";
  const own = h("option", { value: "", hidden: true }, "your own");
  const example = h(
    "select",
    { name: "example", onchange: () => state.set({ scenario: catalog.examples.find(({ name }) => name === example.value)?.text ?? ownText }) },
    ...catalog.examples.map(({ name }) => h("option", { value: name }, name)),
    own,
  );
  state.watch(["scenario"], () => {
    const match = catalog.examples.find(({ text }) => text === state.get("scenario"));
    if (!match) [ownText, own.hidden] = [state.get("scenario"), false];
    example.value = match?.name ?? "";
  });
  return h("label", { class: "field" }, "Example", example);
}
