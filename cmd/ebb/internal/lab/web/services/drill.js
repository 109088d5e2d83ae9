import { chartGrid } from "../../../page/web/chart.js";
import { button, card, fill, h } from "../../../page/web/dom.js";
import { heatMap } from "../../../page/web/heatmap.js";
import { caveats, commandBox, headlines, prose, remedies } from "../../../page/web/sections.js";
import { call } from "../api.js";
import { notify } from "../notice.js";
import { asWritten } from "../policy-rules.js";
import { cardHead, output } from "../results.js";
import { Runner } from "../runner.js";
import { flowView } from "./flow.js";

/** @import {View} from "../../../page/web/types.js" */
/** @import {Job} from "../command.js" */
/** @import {Graph} from "./graph.js" */

const about =
  "A drill tries standard faults on every service, in place of the scenario’s own, under the policy that is " +
  "selected. Choose a cell to see its run.";

/**
 * Finished drills, by their jobs. They outlast a visit to another tab, or a look at another policy.
 * @type {Map<string, View>}
 */
const done = new Map();

/**
 * The drill's heat map, and the run behind its chosen cell. A drill is long, so an edit does not start another.
 * @param {import("../main.js").Context} context
 * @param {() => Job & {scenario: string}} job
 * @param {import("../policy-readings.js").Readings} readings
 * @param {import("./fixes.js").Fixes} fixes
 */
export function drillCard(context, job, readings, fixes) {
  const { state, closed } = context;
  const key = () => JSON.stringify(job());
  const [verdict, map, cell, conclusions] = [output(), output(), output(), output()];
  const [title, cellTitle, charts, flow] = [h("h2", { tabindex: -1 }), h("h3"), h("div"), flowView(context, "cell-at")];
  const start = button("Run the drill", run, { class: "primary" });
  fill(cell, cellTitle, flow.element, charts);
  const remedyStatus = fixes.status();
  let shown = key();
  let withdrawNotice = () => {};

  function run() {
    state.set({ drill: "true" });
    title.focus({ preventScroll: true });
    element.scrollIntoView({ block: "start" });
  }

  const cellRunner = new Runner(closed, [cell], (/** @type {{graph: Graph, view: View}} */ { graph, view }) => {
    cell.hidden = false;
    cellTitle.textContent = view.title;
    flow.show(graph, view.flows[0]);
    fill(charts, chartGrid(view.charts));
  });

  /**
   * @param {string} target
   * @param {string} fault
   */
  function openCell(target, fault) {
    const [name, request] = [`${target} ${fault}`, { ...job(), target, fault }];
    if (name !== state.get("cell")) state.set({ cell: name, "cell-at": "" });
    cellRunner.run((_, signal) => call("cell", request, signal));
  }

  const runner = new Runner(closed, [verdict, map, conclusions], (/** @type {View} */ view, current) => {
    if (!current) return;
    // A system that is not healthy with no fault has no grid, and the chart of its calm run shows why.
    const grid = view.grids.at(0);
    const picture = grid
      ? heatMap(grid, { chosen: state.get("cell"), onChoose: openCell })
      : [view.charts.length > 0 && chartGrid(view.charts)];
    // The form takes the place of the lines to fill in.
    const questions = view.headlines.flatMap((headline) => headline.questions ?? []);
    const inBrief = headlines({ ...view, headlines: view.headlines.map(({ text, failed }) => ({ text, failed })) });
    const toRemedies =
      grid?.remedies && button("See the causes and remedies", () => conclusions.scrollIntoView({ block: "start" }));
    fill(
      verdict,
      ...inBrief,
      questions.length > 0 && fixes.ask(questions),
      ...caveats(view),
      fixes.takeAway(view, toRemedies),
    );
    fill(map, ...picture);
    const causes = grid?.notes ? [h("hr"), prose(grid.notes)] : [];
    fill(
      conclusions,
      ...causes,
      remedyStatus,
      ...remedies(grid?.remedies, fixes.offer),
      h("hr"),
      prose(view.notes),
      commandBox(view),
    );
  });

  function showTitle() {
    title.textContent = `Drill: ${readings.name(job().settings.find(([name]) => name === "policy")?.[1] ?? asWritten)}`;
  }

  function refresh() {
    const [request, id] = [job(), key()];
    showTitle();
    start.hidden = state.get("drill") === "true";
    cell.hidden = true;
    for (const part of [verdict, map, conclusions]) fill(part);
    fixes.clear();
    cellRunner.cancel();
    if (!start.hidden) return runner.cancel();
    withdrawNotice();
    runner.run(async (simulate) => {
      const view = done.get(id) ?? (await simulate(request));
      done.set(id, view);
      return view;
    });
  }

  const statuses = [runner, cellRunner].map((each) => h("div", { class: "inline" }, each.status()));
  readings.watch(showTitle);
  state.watch(["drill"], refresh);
  state.watch([], () => {
    if (key() === shown) return;
    shown = key();
    if (runner.busy && start.hidden)
      withdrawNotice = notify("The drill has stopped, because its policy or scenario has changed.");
    const drill = done.has(shown) ? "true" : "";
    if (drill === state.get("drill")) refresh();
    else state.set(drill ? { drill } : { drill, cell: "", "cell-at": "" });
  });
  const element = card(
    "",
    cardHead(title, start),
    h("p", { class: "hint" }, about),
    statuses[0],
    verdict,
    fixes.status(),
    map,
    statuses[1],
    cell,
    conclusions,
  );
  element.classList.add("drill");
  return { element, run };
}
