import { button, card, fill, h } from "../../../page/web/dom.js";
import { prose } from "../../../page/web/sections.js";
import { textTable } from "../../../page/web/table.js";
import { call } from "../api.js";
import { Fault } from "../fault.js";
import { cardHead, output } from "../results.js";
import { Runner } from "../runner.js";

/** @typedef {{scenario: string, notes: string[], fit: string[][]}} Imported */

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",").slice(1).at(-1) ?? "");
    reader.onerror = () => reject(new Fault({ message: `${file.name} could not be read.` }));
    reader.readAsDataURL(file);
  });
}

/**
 * Makes a scenario from a file of traces, as ebb import does.
 * @param {import("../main.js").Context} context
 * @param {(scenario: string) => void} open
 */
export function importer({ catalog, closed }, open) {
  const [title, body] = [h("h2"), output()];
  const runner = new Runner(closed, [body], (/** @type {Imported} */ { scenario, notes, fit }) => {
    const aboutFlags = "Any flag named here is one of “ebb import”. In the lab, edit the scenario.";
    fill(body, prose([...notes, aboutFlags]), fit.length > 0 && textTable(fit));
    open(scenario);
  });
  /** @type {File | undefined} */
  let last;

  /** @param {File | undefined} file */
  function read(file) {
    if (!file) return;
    last = file;
    title.textContent = `Traces from ${file.name}`;
    fill(body);
    report.hidden = false;
    runner.run(async (_, signal) => {
      if (file.size > catalog.maxTraces) throw new Fault({ message: `The lab takes up to ${catalog.maxTraces >> 20} MiB of traces. Gzip the file, or use “ebb import”.` });
      return call("import", { name: file.name, data: await base64(file), sampled: sampled.value.trim() || "100%" }, signal);
    });
  }

  function close() {
    runner.cancel();
    report.hidden = true;
    control.focus();
  }

  function pick() {
    read(picker.files?.[0]);
    picker.value = ""; // so that the same file can be chosen again
  }

  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", name: "traces", hidden: true, "aria-label": "File of traces", onchange: pick });
  const sampled = h("input", { type: "text", name: "sampled", value: "100%", autocomplete: "off", onchange: () => read(last) });
  const control = button("Import traces…", () => picker.click(), { title: "OTLP, Tempo, Jaeger or Zipkin JSON, plain or gzipped" });
  const actions = h("div", { class: "actions" }, h("label", { class: "row sampled" }, "Share of traces recorded", sampled), button("Close", close));
  const report = card("", cardHead(title, actions), h("div", { class: "inline" }, runner.status()), body);
  report.hidden = true;
  report.classList.add("imported");
  return { control: h("div", { class: "actions" }, control, picker), report };
}
