import { button, card, fill, h } from "../../../page/web/dom.js";
import { prose } from "../../../page/web/sections.js";
import { textTable } from "../../../page/web/table.js";
import { call } from "../api.js";
import { causePlace } from "../causes.js";
import { Fault } from "../fault.js";
import { notify } from "../notice.js";
import { asWritten } from "../policy-rules.js";
import { cardHead, output } from "../results.js";
import { Runner } from "../runner.js";
import { importInputs } from "./import-inputs.js";
import { encoded, fileButton } from "./uploads.js";

/** @typedef {{scenario: string, notes: string[], fit: string[][]}} Imported */
/** @typedef {ReturnType<typeof importer>} Importer */

const aboutFlags =
  "The fields above stand for the flags --config, --known and --sampled. In place of --rate, edit the scenario.";

/**
 * The last import, which outlasts a visit to another tab.
 * Its scenario was `made`, and the user's edits have led to `latest`.
 * It was asked for with the facts in `known`.
 * @type {{traces: File, result?: Imported, made?: string, latest?: string, known?: string} | undefined}
 */
let last;

/**
 * Makes a scenario from traces, as ebb import does. Its card goes and comes back with that scenario.
 * @param {import("../main.js").Context} context
 * @param {import("./library.js").Library} library
 * @param {() => void} drill
 */
export function importer({ state, catalog, closed }, library, drill) {
  const [title, body] = [h("h2", { tabindex: -1 }), output()];
  const inputs = importInputs(catalog, read);
  const isOnScreen = () => last?.latest === state.get("scenario");
  let following = isOnScreen(); // whether the scenario on screen stems from the import
  let drillsNext = false;

  const runner = new Runner(closed, [body], (/** @type {Imported} */ result, current) => {
    if (!current || !last) return;
    const before = state.get("scenario");
    const [again, edited] = [following, before !== last.made];
    Object.assign(last, { result, made: result.scenario, latest: result.scenario });
    // What the traces showed comes first.
    const others = {
      policy: [asWritten, ...state.all("policy").filter((policy) => policy !== asWritten)],
      selected: "1",
    };
    (again && !edited ? library.edit : library.open)(result.scenario, others);
    if (again && edited)
      notify("This is a new import. The one that you had edited is kept under “Your own”.", () => library.open(before));
    showReport(true);
    if (drillsNext) drill();
  });

  /** The drill must be of what the fields say, so it waits for an import of any facts that were only typed. */
  function importAndDrill() {
    if (last?.known === inputs.known() && !runner.busy && body.dataset.state !== "stale") return drill();
    read();
    drillsNext = true;
  }

  function read() {
    if (!last) return;
    [last.known, drillsNext] = [inputs.known(), false];
    const { traces } = last;
    runner.run(async (_, signal) => {
      if (traces.size > catalog.maxTraces) {
        throw new Fault({
          setting: "traces",
          message: `The lab takes up to ${catalog.maxTraces >> 20} MiB of traces. Gzip the file, or use “ebb import”.`,
        });
      }
      return call("import", { traces: await encoded(traces, "traces"), ...(await inputs.request()) }, signal);
    });
  }

  /** @param {boolean} visible */
  function showReport(visible) {
    const result = last?.result;
    report.hidden = !visible;
    reopen.hidden = visible || !following;
    title.textContent = `Traces from ${last?.traces.name}`;
    if (!result) return fill(body);
    const next = h("div", { class: "actions" }, button("Drill this system", importAndDrill, { class: "primary" }));
    fill(body, next, prose([...result.notes, aboutFlags]), result.fit.length > 0 && textTable(result.fit));
  }

  /** On a phone the card is far from the button. */
  function goToReport() {
    showReport(true);
    title.focus({ preventScroll: true });
    report.scrollIntoView({ block: "start" });
  }

  /** @param {File[]} files */
  function start([traces]) {
    [last, following] = [{ traces }, false];
    goToReport();
    read();
  }

  function close() {
    runner.cancel();
    showReport(false);
    control[0].focus();
  }

  const control = fileButton(
    "Import traces…",
    { name: "traces", title: "OTLP, Tempo, Jaeger or Zipkin JSON, plain or gzipped" },
    start,
  );
  const reopen = button("Show the import", goToReport);
  const report = card(
    "",
    cardHead(title, button("Close", close)),
    causePlace("traces"),
    inputs.element,
    h("div", { class: "inline" }, runner.status()),
    body,
  );
  report.classList.add("imported");
  showReport(following);

  library.beforeOpen((text) => {
    following = text === last?.latest;
    runner.cancel();
    showReport(following);
  });
  state.watch(["scenario"], () => {
    if (following && last) last.latest = state.get("scenario");
  });
  return {
    control: h("div", { class: "actions" }, ...control, reopen),
    report,
    /** The known facts, if the scenario on screen was imported with them. */
    known: () => (following ? inputs.known() : undefined),
    /**
     * Takes the known facts after more were added to them, and the scenario that has those too.
     * @param {string} known
     * @param {string} scenario
     */
    learn(known, scenario) {
      if (last && last.known === inputs.known()) last.known = known;
      inputs.setKnown(known);
      if (last && last.made === state.get("scenario")) last.made = scenario; // another import would lose nothing
    },
  };
}
