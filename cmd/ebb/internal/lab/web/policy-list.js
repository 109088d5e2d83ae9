import { button, fill, h } from "../../page/web/dom.js";
import { notify, removeButton } from "./notice.js";
import { policyEditor } from "./policy-editor.js";
import { Readings, selected } from "./policy-readings.js";
import { asWritten, freeName, hasRoom, split } from "./policy-rules.js";

/** @import {Context} from "./main.js" */

const ownName = "mine";

/**
 * The policies of a tab, and the editor for the selected one. Editing one that came
 * with the lab adds a copy, so that the original stays for comparison while there is room.
 * @param {Context} context
 * @param {{stock: string[], command: () => string, verdict: HTMLElement, ifEmpty?: string,
 *   readings?: Readings}} options
 */
export function policyList(context, { stock, command, verdict, ifEmpty, readings = new Readings(context, stock) }) {
  const { state, catalog, closed } = context;
  const policies = () => state.all("policy");
  const isStock = (/** @type {string} */ policy) =>
    stock.includes(policy) || catalog.presets.some(({ name }) => name === policy);
  const newName = () => freeName(ownName, policies().map(readings.name));
  const named = (/** @type {string} */ label, /** @type {string} */ source) =>
    readings.expect(`${label}: ${source}`, { label, source });
  // The selected policy's name outlasts a colon that comes and goes in its text.
  let keptName = "";

  /**
   * @param {number} index
   * @param {string} policy
   */
  function put(index, policy) {
    state.set({ policy: policies().toSpliced(index, 1, policy), selected: String(index + 1) });
  }

  /** @param {string} typed */
  function edit(typed) {
    const index = selected(state);
    const before = policies()[index];
    const reading = readings.of(before);
    if (typed === reading.source || typed === before) return;
    if (isStock(before) || !keptName) keptName = newName();
    const policy = typed.includes(":") ? typed : named(keptName, typed);
    // With the same label as before, it will be read in the same way.
    if (policy === typed && split(typed).label === split(before).label)
      readings.expect(typed, { ...reading, ...(reading.label ? split(typed) : { source: typed }) });
    const copied = isStock(before) && hasRoom(policies(), catalog.maxPolicies);
    put(copied ? policies().length : index, policy);
    if (isStock(before) && !copied)
      notify(
        `The list is full, so your copy has taken the place of “${readings.name(before)}”. You can add that again.`,
      );
  }

  function rename() {
    put(selected(state), named(name.value.trim() || ownName, split(policies()[selected(state)]).source));
  }

  /** @param {number} index */
  function remove(index) {
    const [at, policy] = [selected(state), policies()[index]];
    const message = `“${readings.name(policy)}” is removed.`;
    state.set({ policy: policies().toSpliced(index, 1), selected: String(Math.max(1, index <= at ? at : at + 1)) });
    add.focus();
    notify(message, () =>
      state.set({
        policy: policies().toSpliced(index, 0, policy),
        selected: String(Math.min(index, policies().length) + 1),
      }),
    );
  }

  const editor = policyEditor(closed, edit, { command, verdict });
  const list = h("div", { class: "choices", role: "radiogroup", "aria-label": "Policies" });
  const scope = h("p", { class: "hint scope" });
  /** @type {HTMLInputElement} */
  const name = h("input", {
    type: "text",
    name: "label",
    maxlength: 60,
    autocomplete: "off",
    oninput: rename,
    onblur: showSelected,
  });
  const naming = h("label", { class: "row naming" }, "Name", name);
  const add = h("select", { name: "add", "aria-label": "Policy to add", onchange: showRoom });
  const adder = button("Add", () => put(policies().length, add.value || named(newName(), "default")));
  let listed = "";

  /**
   * @param {string} policy
   * @param {number} index
   */
  function row(policy, index) {
    const radio = h("input", {
      type: "radio",
      name: "selected",
      value: index + 1,
      onchange: () => state.set({ selected: String(index + 1) }),
    });
    const title = readings.name(policy);
    const removable = policies().length > 1 || ifEmpty;
    return h(
      "div",
      {},
      h("label", {}, radio, title),
      removable && removeButton("×", () => remove(index), { class: "remove", "aria-label": `Remove ${title}` }),
    );
  }

  function showRoom() {
    adder.disabled = add.value !== asWritten && !hasRoom(policies(), catalog.maxPolicies);
  }

  function showList() {
    list.dataset.state = readings.busy ? "running" : "fresh";
    const others = [...new Set([...stock, ...catalog.presets.map((preset) => preset.name)])].filter(
      (policy) => !policies().includes(policy),
    );
    // Rows that are made again would lose the focus.
    const content = JSON.stringify([policies().map(readings.name), others]);
    if (content === listed) return;
    listed = content;
    fill(list, ...policies().map(row), policies().length === 0 && h("p", { class: "hint" }, ifEmpty));
    fill(
      add,
      h("option", { value: "" }, "your own"),
      ...others.map((policy) => h("option", { value: policy }, readings.name(policy))),
    );
    showRoom();
  }

  function showSelected() {
    const policy = policies().at(selected(state));
    editor.element.classList.toggle("idle", !policy || policy === asWritten);
    if (!policy) return;
    const { label, source, forCalls } = readings.of(policy);
    list.querySelectorAll("input")[selected(state)].checked = true;
    if (document.activeElement !== name) {
      name.value = label;
      naming.hidden = isStock(policy) || (!label && policy.includes(":"));
    }
    if (!editor.isTyping(policy)) keptName = label;
    scope.hidden = !state.get("scenario") || (!label && !forCalls && policy.includes(":"));
    scope.textContent = forCalls
      ? "It goes to the calls that it names."
      : "It goes to every call that is not pinned. For one call, start with CALLER.SERVICE:";
    if (policy !== asWritten) editor.show(policy, source);
  }

  state.watch(["policy", "aside", "scenario"], showList);
  state.watch(["policy", "selected"], showSelected);
  readings.watch(() => (showList(), showSelected()));
  // The name comes after the text, which would otherwise jump at the first key.
  editor.element.querySelector(".waits")?.before(scope, naming);
  return h(
    "div",
    { class: "stack tight" },
    list,
    setAside(state),
    h("div", { class: "adder" }, add, adder),
    editor.element,
  );
}

/**
 * The policies that wait for a scenario which has their calls.
 * @param {Context["state"]} state
 */
function setAside(state) {
  const element = h("div", { class: "set-aside hint" });
  /** @param {string} policy */
  function row(policy) {
    function remove() {
      const before = state.all("aside");
      state.set({ aside: before.filter((other) => other !== policy) });
      notify(`“${policy}” is removed.`, () => state.set({ aside: before }));
    }
    return h(
      "div",
      {},
      h("span", {}, policy),
      removeButton("×", remove, { class: "remove", "aria-label": `Remove ${policy}` }),
    );
  }
  state.watch(["aside"], () => {
    element.hidden = state.all("aside").length === 0;
    fill(element, h("p", {}, "Set aside until the scenario has their calls:"), ...state.all("aside").map(row));
  });
  return element;
}
