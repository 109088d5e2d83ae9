import { chartGrid } from "../../../page/web/chart.js";
import { button, card, download, fill, h } from "../../../page/web/dom.js";
import { caveats, figures, prose } from "../../../page/web/sections.js";
import { definitions } from "../../../page/web/table.js";
import { learnCalls } from "../call-names.js";
import { sampling } from "../controls.js";
import { asWritten, policyList, selected } from "../policy-list.js";
import { output, takeaway, watchJob } from "../results.js";
import { Runner } from "../runner.js";
import { drillCard } from "../services/drill.js";
import { scenarioEditor } from "../services/editor.js";
import { importer } from "../services/importer.js";
import { scenarioLibrary } from "../services/library.js";
import { systemCard } from "../services/system.js";

/** @import {RunAnswer} from "../api.js" */
/** @import {State} from "../state.js" */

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
    at: null,
    drill: null,
    cell: null,
    "cell-at": null,
    scenario: examples.find(({ name }) => name === "pause")?.text ?? "",
  }),

  open(context) {
    const { state, catalog, closed } = context;
    const library = scenarioLibrary(context);
    /**
     * @param {string} study
     * @param {[string, string][]} policies
     */
    const jobOf = (study, policies) => ({ study, file: library.file(), scenario: state.get("scenario"), settings: [...policies, ...state.settings(["runs", "seed"])] });
    const job = () => jobOf("sim", state.settings(["policy"]));
    const drill = drillCard(context, () => jobOf("drill", state.settings(["policy"]).slice(selected(state), selected(state) + 1)));
    const end = takeaway(state, job, button("Download scenario.yaml", () => download("scenario.yaml", state.get("scenario"))));
    const editor = scenarioEditor(context, library);
    const system = systemCard(context, editor.judge);
    // What the traces showed comes first, and the policies that came with the lab would hide it.
    const ownPolicies = () => state.all("policy").filter((policy) => policy !== asWritten && !catalog.presets.some(({ name }) => name === policy));
    const traces = importer(context, (scenario) => library.open(scenario, { policy: [asWritten, ...ownPolicies()], selected: "1" }));

    const [charts, table, brief] = [output(), output(), output()];
    const runner = new Runner(closed, [charts, table, brief, system.traffic], (/** @type {{view: RunAnswer, scenario: string}} */ { view, scenario }, current) => {
      learnCalls(view.missingCalls.map(({ label }) => label));
      fill(charts, h("p", { class: "hint" }, view.title), ...view.missingCalls.map(missingCall), ...caveats(view), chartGrid(view.charts, view.results));
      fill(table, figures(view), prose([terms, ...view.notes]));
      fill(brief, definitions(view.results.map((result) => [result.name, result.brief]), "verdicts"));
      system.showRun(scenario, view.flows);
      end.show(view, current);
    });
    const footer = h("div", { class: "footer inline" }, runner.status(), brief, asWrittenOffer(state));
    const first = [traces.report, card("", runner.status(), charts)];
    watchJob(state, job, (next) => runner.run(async (simulate) => ({ view: await simulate(next), scenario: next.scenario })));

    const ifEmpty = "Each call keeps the policy that the scenario gives it.";
    return {
      first,
      controls: [card("", library.element, traces.control, sampling(state)), card("Policies", policyList(context, { stock: [asWritten], command: end.command, ifEmpty }))],
      rest: [system.element, card("Scenario", h("p", { class: "hint" }, "Edit it, and it runs again."), h("div", {}, editor.element, footer)), drill, card("Figures", table), end.element],
    };
  },
};

/**
 * Warns of a policy that was meant for one call, which this scenario does not have.
 * @param {RunAnswer["missingCalls"][number]} policy
 */
function missingCall({ label, text }) {
  return h("p", { class: "fault" }, `This scenario has no such call as “${label}”. That is taken as a name, and “${text}” applies to every call.`);
}

/**
 * Says that the scenario's own policies are not being run, while that is so.
 * @param {State} state
 */
function asWrittenOffer(state) {
  const add = button("Also run it as written", () => {
    state.set({ policy: [...state.all("policy"), asWritten], selected: String(state.all("policy").length + 1) });
    offer.parentElement?.parentElement?.querySelector("textarea")?.focus({ preventScroll: true });
  });
  const offer = h("div", { class: "actions" }, h("span", { class: "hint" }, "The policies in the list replace the ", h("code", {}, "policy"), " of each call that is not pinned."), add);
  state.watch(["policy"], () => (offer.hidden = state.all("policy").length === 0 || state.all("policy").includes(asWritten)));
  return offer;
}
