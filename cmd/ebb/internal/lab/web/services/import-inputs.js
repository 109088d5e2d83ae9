// What an import takes beside the traces: the share that they are, the configuration, and the known facts.

import { button, download, fill, h } from "../../../page/web/dom.js";
import { causePlace } from "../causes.js";
import { Fault } from "../fault.js";
import { notify } from "../notice.js";
import { withDecimalPoint } from "../numbers.js";
import { browserStore } from "../storage.js";
import { encoded, fileButton, textOf } from "./uploads.js";

const knownExample = "services:\n  web: {workers: 100}\ncalls:\n  web.orders: attempts=3 timeout=1s budget=off";

/** These outlast a visit to another tab. The known facts are typed, so they are saved for good. */
const chosen = { sampled: "100%", config: /** @type {File[]} */ ([]) };

/**
 * @param {import("../api.js").Catalog} catalog
 * @param {() => void} changed
 */
export function importInputs(catalog, changed) {
  /** @type {HTMLInputElement} */
  const sampled = h("input", {
    type: "text",
    name: "sampled",
    value: chosen.sampled,
    autocomplete: "off",
    onchange: () => ((chosen.sampled = sampled.value), changed()),
  });
  const files = h("div", { class: "actions files" });
  /** @type {HTMLTextAreaElement} */
  const known = h("textarea", {
    name: "known",
    rows: 4,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: knownExample,
    oninput: () => setKnown(known.value),
  });
  known.value = browserStore.get("known") ?? "";

  /** @param {string} text */
  function setKnown(text) {
    if (known.value !== text) known.value = text;
    browserStore.set("known", text);
  }

  /** @param {File[]} config */
  function setConfig(config) {
    chosen.config = config;
    showConfig();
    changed();
  }

  function showConfig() {
    const remover = (/** @type {File} */ file) =>
      button("×", () => setConfig(chosen.config.filter((other) => other !== file)), {
        class: "remove",
        "aria-label": `Remove ${file.name}`,
      });
    fill(files, ...chosen.config.map((file) => h("span", {}, file.name, remover(file))));
  }

  /** @param {File[]} added each takes the place of one with its name */
  function addConfig(added) {
    setConfig([...chosen.config.filter(({ name }) => !added.some((file) => file.name === name)), ...added]);
  }

  /** @param {File[]} picked */
  async function loadKnown([file]) {
    if (file.size > catalog.maxScenario)
      return void notify(`${file.name} is too long: the lab takes up to ${catalog.maxScenario >> 10} KiB of facts.`);
    const [before, text] = [known.value, await textOf(file)];
    setKnown(text);
    changed();
    fill(
      restore,
      before.trim() !== "" &&
        before !== known.value &&
        button("Put back the facts that were here", () => (setKnown(before), fill(restore), changed())),
    );
  }

  // It is no notice, which the import's own change of the scenario would dismiss.
  const restore = h("span");
  const configButton = fileButton(
    "Add configuration…",
    { name: "config", title: "Any files that ebb check reads", multiple: true },
    addConfig,
  );
  const knownButton = fileButton(
    "Load facts…",
    { name: "known-file", title: "A file for ebb import --known" },
    loadKnown,
  );
  const knownActions = [
    button("Import again", changed),
    ...knownButton,
    button("Download known.yaml", () => download("known.yaml", known.value)),
    restore,
  ];
  showConfig();
  return {
    element: h(
      "div",
      { class: "import-inputs" },
      h(
        "div",
        { class: "stack tight" },
        h(
          "p",
          { class: "hint" },
          "Calm traces show no retries or timeouts. " +
            "Add the configuration of your mesh, proxy or library, and what else you know.",
        ),
        h("div", { class: "actions" }, ...configButton, files),
        causePlace("config"),
        h("label", { class: "row sampled" }, "Share of traces recorded", sampled),
        causePlace("sampled"),
      ),
      h(
        "div",
        { class: "stack tight" },
        h("label", { class: "field" }, "Known facts", known),
        causePlace("known"),
        h("div", { class: "actions" }, ...knownActions),
      ),
    ),
    known: () => known.value,
    setKnown,
    /** Their part of a request to import. */
    async request() {
      if (chosen.config.reduce((sum, { size }) => sum + size, 0) > catalog.maxConfig) {
        throw new Fault({
          setting: "config",
          message: `The lab takes up to ${catalog.maxConfig >> 20} MiB of configuration. For more, use “ebb import”.`,
        });
      }
      const share = chosen.sampled.replace(/^[^%]*/, withDecimalPoint) || "100%";
      return {
        sampled: share,
        known: known.value,
        config: await Promise.all(chosen.config.map((file) => encoded(file, "config"))),
      };
    },
  };
}
