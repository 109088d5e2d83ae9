import { fill, h } from "../../../page/web/dom.js";
import { notify, removeButton } from "../notice.js";
import { addDraft, deleteDraft, draftNames, drafts, editDraft } from "./drafts.js";

/** @import {Values} from "../state.js" */

/** @typedef {ReturnType<typeof scenarioLibrary>} Library */

/**
 * The examples and the user's own scenarios. Every change of the scenario goes through here, so that none is lost.
 * @param {import("../main.js").Context} context
 */
export function scenarioLibrary({ state, catalog, own }) {
  const present = () => state.get("scenario");
  const example = (/** @type {string} */ text) => catalog.examples.find((each) => each.text === text);
  const isOwn = (/** @type {string} */ text) => text.trim() !== "" && !example(text);
  /** @type {string[]} */
  let listed = [];
  /** @type {((text: string) => void)[]} */
  const openListeners = [];
  // The draft that edits go to. A link's scenario is none, even if it is the same as one.
  let place = own ? drafts().lastIndexOf(present()) : -1;
  const shownPlace = () => (drafts()[place] === present() ? place : drafts().lastIndexOf(present()));

  /**
   * @param {string} text
   * @param {Values} [others] to set with it
   */
  function edit(text, others) {
    if (isOwn(text)) {
      place = editDraft(place, present(), text);
    } else {
      // Emptying the editor is a way to start another, so the draft stays. One that is an example again need not.
      if (example(text)) deleteDraft(place, present());
      else if (isOwn(present())) addDraft(present());
      place = -1;
    }
    state.set({ scenario: text, ...others });
  }

  /**
   * @param {string} text
   * @param {number} at its place among the drafts
   * @param {Values} [others]
   */
  function show(text, at, others) {
    place = at;
    for (const listener of openListeners) listener(text);
    state.set({ scenario: text, at: "", ...others });
    showList();
  }

  /**
   * @param {string} text
   * @param {Values} [others] to set with it
   */
  function open(text, others) {
    if (isOwn(present())) addDraft(present()); // one that came in a link is not yet a draft
    show(text, isOwn(text) ? addDraft(text) : -1, others);
  }

  function choose() {
    const at = Number(list.value);
    open(catalog.examples.find(({ name }) => name === list.value)?.text ?? listed[at]);
    if (drafts()[at] === present()) show(present(), at); // of two with the same text, the one that was chosen
  }

  function remove() {
    const text = present();
    deleteDraft(shownPlace(), text);
    show(drafts().at(-1) ?? catalog.examples[0].text, drafts().length - 1);
    list.focus();
    notify(`“${draftNames([text])[0]}” is deleted.`, () => open(text));
  }

  const ownGroup = h("optgroup", { label: "Your own" });
  const examples = h(
    "optgroup",
    { label: "Examples" },
    ...catalog.examples.map(({ name }) => h("option", { value: name }, name)),
  );
  /** @type {HTMLSelectElement} */
  const list = h("select", { name: "example", onchange: choose }, ownGroup, examples);
  const deleter = removeButton("Delete", remove);

  function showList() {
    const [match, at] = [example(present()), shownPlace()];
    listed = match || at >= 0 ? drafts() : [...drafts(), present()];
    fill(ownGroup, ...draftNames(listed).map((name, i) => h("option", { value: i }, name)));
    ownGroup.hidden = listed.length === 0;
    deleter.hidden = Boolean(match);
    list.value = match?.name ?? String(at >= 0 ? at : listed.length - 1);
  }

  state.watch(["scenario"], showList);
  return {
    element: h("div", { class: "adder" }, h("label", { class: "field" }, "Scenario", list), deleter),
    /** The name by which the command knows the scenario, if it is an example. */
    exampleName: () => example(present())?.name,
    edit,
    open,
    /** @param {(text: string) => void} listener is called just before another scenario takes the place of this one */
    beforeOpen: (listener) => openListeners.push(listener),
  };
}
