import { button, fill, h } from "../../page/web/dom.js";
import { notify, removeButton } from "./notice.js";
import { watchCalls } from "./call-names.js";
import { labelled, policyEditor } from "./policy-editor.js";

/** @import {Context} from "./main.js" */

const ownName = "mine";
/** Among the policies to compare, it stands for those that the scenario has. */
export const asWritten = "as written";

/**
 * The place in the list of the policy that is being looked at.
 * @param {Context["state"]} state
 */
export function selected(state) {
  return Math.max(0, Math.min(Math.trunc(Number(state.get("selected"))) - 1 || 0, state.all("policy").length - 1));
}

/**
 * The policies of a tab, and the editor for the selected one. Editing one that came
 * with the lab adds a copy, so that the original stays for comparison, however long the list.
 * @param {Context} context
 * @param {{stock: string[], command: () => string, ifEmpty?: string}} options
 */
export function policyList({ state, catalog, closed }, { stock, command, ifEmpty }) {
  const policies = () => state.all("policy");
  const isStock = (/** @type {string} */ policy) => stock.includes(policy) || catalog.presets.some(({ name }) => name === policy);

  /**
   * @param {number} index
   * @param {string} policy
   */
  function put(index, policy) {
    state.set({ policy: policies().toSpliced(index, 1, policy), selected: String(index + 1) });
  }

  function freeName() {
    const names = policies().map((policy) => labelled(policy).name);
    let name = ownName;
    for (let n = 2; names.includes(name); n++) name = `${ownName} ${n}`;
    return name;
  }

  /** @param {ReturnType<typeof labelled>} typed */
  function edit({ label, text, source, namesCall }) {
    const index = selected(state);
    const before = labelled(policies()[index]);
    if (source === before.source && (!label || label === before.label)) return;
    const original = isStock(policies()[index]);
    // A pasted label that another policy has would leave two of one name.
    const taken = policies().some((other, i) => (original || i !== index) && labelled(other).name === label);
    const title = (!taken && label) || (!original && !before.namesCall && before.label) || freeName();
    put(original ? policies().length : index, namesCall ? source : `${title}: ${text}`);
  }

  /** @param {number} index */
  function remove(index) {
    const [at, policy] = [selected(state), policies()[index]];
    state.set({ policy: policies().toSpliced(index, 1), selected: String(Math.max(1, index <= at ? at : at + 1)) });
    add.focus();
    notify(`“${labelled(policy).name}” is removed.`, () => state.set({ policy: policies().toSpliced(index, 0, policy), selected: String(Math.min(index, policies().length) + 1) }));
  }

  const editor = policyEditor(closed, edit, command);
  const list = h("div", { class: "choices", role: "radiogroup", "aria-label": "Policies" });
  const rename = () => put(selected(state), `${name.value.trim() || ownName}: ${labelled(policies()[selected(state)]).text}`);
  const name = h("input", { type: "text", name: "label", maxlength: 60, autocomplete: "off", oninput: rename });
  const naming = h("label", { class: "row naming" }, "Name", name);
  const add = h("select", { name: "add", "aria-label": "Policy to add" });
  const adder = button("Add", () => put(policies().length, add.value || `${freeName()}: default`));

  /**
   * @param {string} policy
   * @param {number} index
   */
  function row(policy, index) {
    const radio = h("input", { type: "radio", name: "selected", value: index + 1, onchange: () => state.set({ selected: String(index + 1) }) });
    const title = labelled(policy).name;
    const removable = policies().length > 1 || ifEmpty;
    return h("div", {}, h("label", {}, radio, title), removable && removeButton("×", () => remove(index), { class: "remove", "aria-label": `Remove ${title}` }));
  }

  function showList() {
    fill(list, ...policies().map(row), policies().length === 0 && h("p", { class: "hint" }, ifEmpty));
    const others = [...new Set([...stock, ...catalog.presets.map((preset) => preset.name)])].filter((policy) => !policies().includes(policy));
    fill(add, h("option", { value: "" }, "your own"), ...others.map((policy) => h("option", { value: policy }, labelled(policy).name)));
    adder.disabled = policies().length >= catalog.maxPolicies;
  }

  function showSelected() {
    const policy = policies().at(selected(state));
    editor.element.hidden = !policy || policy === asWritten;
    naming.hidden = !policy || isStock(policy) || (labelled(policy).namesCall && document.activeElement !== name);
    if (!policy) return;
    list.querySelectorAll("input")[selected(state)].checked = true;
    if (document.activeElement !== name) name.value = labelled(policy).label;
    if (policy !== asWritten) editor.show(labelled(policy).source);
  }

  state.watch(["policy"], showList);
  state.watch(["policy", "selected"], showSelected);
  watchCalls(closed, () => (showList(), showSelected()));
  // The name comes after the text, which would otherwise jump at the first key.
  editor.element.querySelector(".waits")?.before(naming);
  return h("div", { class: "stack tight" }, list, h("div", { class: "adder" }, add, adder), editor.element);
}
