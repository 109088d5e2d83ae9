import { fill, h } from "../../../page/web/dom.js";
import { notify, removeButton } from "../notice.js";
import { draftNames, drafts, replaceDraft } from "./drafts.js";

/**
 * The examples and the user's own scenarios. Every change of the scenario goes through here, so that none is lost.
 * @param {import("../main.js").Context} context
 */
export function scenarioLibrary({ state, catalog }) {
  const present = () => state.get("scenario");
  const example = (/** @type {string} */ text) => catalog.examples.find((each) => each.text === text);
  const isOwn = (/** @type {string} */ text) => text.trim() !== "" && !example(text);
  /** @type {string[]} */
  let listed = [];

  /** @param {string} text */
  function edit(text) {
    // Emptying the editor is a way to start another, so the draft stays.
    if (text.trim() !== "") replaceDraft(present(), isOwn(text) ? text : undefined);
    else if (isOwn(present())) replaceDraft(undefined, present());
    state.set({ scenario: text });
  }

  /**
   * @param {string} text
   * @param {import("../state.js").Values} [others] to set with it
   */
  function open(text, others) {
    for (const each of [present(), text].filter(isOwn)) replaceDraft(undefined, each); // one that came in a link is not yet a draft
    state.set({ scenario: text, at: "", ...others });
  }

  function remove() {
    const text = present();
    replaceDraft(text, undefined);
    state.set({ scenario: drafts().at(-1) ?? catalog.examples[0].text, at: "" });
    list.focus();
    notify(`“${draftNames([text])[0]}” is deleted.`, () => open(text));
  }

  const own = h("optgroup", { label: "Your own" });
  const examples = h("optgroup", { label: "Examples" }, ...catalog.examples.map(({ name }) => h("option", { value: name }, name)));
  const choose = () => open(catalog.examples.find(({ name }) => name === list.value)?.text ?? listed[Number(list.value)]);
  /** @type {HTMLSelectElement} */
  const list = h("select", { name: "example", onchange: choose }, own, examples);
  const deleter = removeButton("Delete", remove);
  state.watch(["scenario"], () => {
    const match = example(present());
    listed = [...new Set([...drafts(), ...(match ? [] : [present()])])];
    fill(own, ...draftNames(listed).map((name, i) => h("option", { value: i }, name)));
    own.hidden = listed.length === 0;
    deleter.hidden = Boolean(match);
    list.value = match?.name ?? String(listed.indexOf(present()));
  });
  return {
    element: h("div", { class: "adder" }, h("label", { class: "field" }, "Scenario", list), deleter),
    /** What the command calls the scenario. */
    file: () => example(present())?.name ?? "scenario.yaml",
    edit,
    open,
  };
}
