import { chartGrid } from "../../../page/web/chart.js";
import { button, card, download, fill, h } from "../../../page/web/dom.js";
import { caveats, figures, prose } from "../../../page/web/sections.js";
import { definitions } from "../../../page/web/table.js";
import { sampling } from "../controls.js";
import { policyList } from "../policy-list.js";
import { Readings, selected } from "../policy-readings.js";
import { asWritten } from "../policy-rules.js";
import { nearbyVerdict, output, takeaway, watchJob } from "../results.js";
import { Runner } from "../runner.js";
import { drillCard } from "../services/drill.js";
import { scenarioEditor } from "../services/editor.js";
import { fixes } from "../services/fixes.js";
import { importer } from "../services/importer.js";
import { scenarioLibrary } from "../services/library.js";
import { systemCard } from "../services/system.js";

/** @import {View} from "../../../page/web/types.js" */
/** @import {State} from "../state.js" */

const terms =
  "Offered load is every attempt sent to the service, retries included. Goodput is the client calls that succeed. " +
  "When offered load stays high and goodput stays low after the fault has ended, the retries themselves are " +
  "the outage.";

/** @type {import("../main.js").Tab} */
export const services = {
  id: "services",
  title: "Services",
  short: "Services",
  lead: "A fault is over in seconds. Whether the service then recovers depends on how its callers retry.",
  defaults: ({ examples }) => ({
    selected: "3",
    policy: ["none", "textbook", "default"],
    aside: null,
    runs: "4",
    seed: "1",
    at: null,
    drill: null,
    cell: null,
    "cell-at": null,
    scenario: examples.find(({ name }) => name === "pause")?.text ?? "",
  }),

  open(context) {
    const { state, closed } = context;
    const library = scenarioLibrary(context);
    const readings = new Readings(context, [asWritten]);
    /**
     * @param {string} study
     * @param {[string, string][]} policies
     */
    const jobOf = (study, policies) => ({
      study,
      scenario: state.get("scenario"),
      settings: [...policies, ...state.settings(["runs", "seed"])],
    });
    const job = () => jobOf("sim", state.settings(["policy"]));
    const traces = importer(context, library, () => drill.run());
    const fix = fixes(context, library, traces);
    const drill = drillCard(
      context,
      () => jobOf("drill", state.settings(["policy"]).slice(selected(state), selected(state) + 1)),
      readings,
      fix,
    );
    const end = scenarioTakeaway(state, job, library, fix);
    const editor = scenarioEditor(context, library);
    const system = systemCard(context, editor.judge);

    const [charts, table, brief, verdict] = [output(), output(), output(), nearbyVerdict()];
    const runner = new Runner(
      closed,
      [charts, table, brief, verdict, system.traffic],
      (/** @type {{view: View, scenario: string}} */ { view, scenario }, current) => {
        fill(charts, h("p", { class: "hint" }, view.title), ...caveats(view), chartGrid(view.charts, view.results));
        fill(table, figures(view), prose([terms, ...view.notes]));
        for (const place of [brief, verdict])
          fill(
            place,
            definitions(
              view.results.map((result) => [result.name, result.brief]),
              "verdicts",
            ),
          );
        system.showRun(scenario, view.flows);
        end.show(view, current);
      },
    );
    const footer = h("div", { class: "footer inline" }, runner.status(), brief, asWrittenOffer(state));
    const first = [traces.report, card("", runner.status(), charts)];
    watchJob(state, job, (next) =>
      runner.run(async (simulate) => ({ view: await simulate(next), scenario: next.scenario })),
    );

    const ifEmpty = "Each call keeps the policy that the scenario gives it.";
    const policies = policyList(context, { stock: [asWritten], command: end.command, verdict, ifEmpty, readings });
    const source = card(
      "Scenario",
      h("p", { class: "hint" }, "Edit it, and it runs again."),
      h("div", {}, editor.element, footer),
    );
    return {
      first,
      controls: [card("", library.element, traces.control, sampling(state)), card("Policies", policies)],
      rest: [drill.element, system.element, source, card("Figures", table), end.element],
    };
  },
};

/**
 * The last card. Once a policy is drilled, scenario.yaml has it written in, so the comparison needs a file of its own.
 * @param {State} state
 * @param {() => import("../command.js").Job} job
 * @param {import("../services/library.js").Library} library
 * @param {import("../services/fixes.js").Fixes} fix
 */
function scenarioTakeaway(state, job, library, fix) {
  const original = "as-written.yaml";
  const file = () => library.exampleName() ?? (fix.drilled() ? original : "scenario.yaml");
  const saveOriginal = button(`Download ${original}`, () => download(original, state.get("scenario")));
  const end = takeaway(
    state,
    () => ({ ...job(), file: file() }),
    button("Download scenario.yaml", fix.save),
    saveOriginal,
  );
  const about = h("p", { class: "hint holds" });
  end.element.append(about);
  state.watch([], () => {
    const policy = fix.drilled();
    saveOriginal.hidden = file() !== original;
    about.textContent = policy
      ? `scenario.yaml has “${policy}” written in, as it was drilled.`
      : "scenario.yaml has only the scenario’s own policies. To have one from the list written in, drill it.";
  });
  return end;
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
  const offer = h(
    "div",
    { class: "actions" },
    h(
      "span",
      { class: "hint" },
      "The policies in the list replace the ",
      h("code", {}, "policy"),
      " of each call that is not pinned.",
    ),
    add,
  );
  state.watch(
    ["policy"],
    () => (offer.hidden = state.all("policy").length === 0 || state.all("policy").includes(asWritten)),
  );
  return offer;
}
