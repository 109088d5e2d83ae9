import { button, fill, h } from "../../page/web/dom.js";
import { readAddress, writeAddress } from "./address.js";
import { call } from "./api.js";
import { Latest } from "./latest.js";
import { dismiss, dismissUndo, notify, removeButton } from "./notice.js";
import { State } from "./state.js";
import { storageEvents } from "./storage.js";
import { channel } from "./tabs/channel.js";
import { contention } from "./tabs/contention.js";
import { services } from "./tabs/services.js";
import { stability } from "./tabs/stability.js";
import { storm } from "./tabs/storm.js";
import { addToHistory, isOwnWork, keep, newSheet, ownWork, presentSheet, sheetOf } from "./workspace.js";

/** @import {Catalog} from "./api.js" */
/** @import {Defaults} from "./state.js" */
/** @import {Sheet} from "./workspace.js" */

/**
 * @typedef {object} Context
 * @property {State} state
 * @property {Catalog} catalog
 * @property {AbortSignal} closed
 * @property {boolean} own false if the state came in a link
 */

/**
 * @typedef {object} Tab
 * @property {string} id in the address
 * @property {string} title
 * @property {string} short the title on a phone
 * @property {string} lead
 * @property {(catalog: Catalog) => Defaults} defaults every setting that it has
 * @property {(context: Context) => {controls: Node[], first: Node[], rest: Node[]}} open
 *   on a phone, first comes before the controls
 */

const tabs = [channel, storm, services, contention, stability];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const links = tabs.map(({ id, title, short }) =>
  h("a", { href: sheetOf(id).address }, h("span", { class: "long" }, title), h("span", { class: "short" }, short)),
);
document.querySelector("nav")?.append(...links);

let closing = new AbortController();

/**
 * @param {Catalog} catalog
 * @param {Sheet} sheet
 * @param {boolean} [edited]
 */
function open(catalog, sheet, edited = false) {
  closing.abort();
  closing = new AbortController();
  dismiss();
  const address = readAddress(sheet.address);
  const tab = tabs.find(({ id }) => id === address.tab) ?? tabs[0];
  const link = links[tabs.indexOf(tab)];
  const defaults = tab.defaults(catalog);
  const state = new State(tab.id, defaults, address.tab === tab.id ? address.given : new URLSearchParams());
  const problem = address.problem ?? unknownPart(address, tab, defaults);

  sheet.own ||= isOwnWork(tab.id, state.address());
  // To undo something after an edit would take that edit away.
  state.beforeEdit(dismissUndo);

  /**
   * Opens a new sheet. The one before stays in the history.
   * @param {string} other its address
   * @param {boolean} own
   */
  function turnTo(other, own) {
    const next = newSheet(other, own);
    addToHistory(next);
    open(catalog, next, true);
    main.querySelector("button")?.focus();
  }
  const startOver = removeButton("Start over", () => {
    const work = state.address();
    turnTo(writeAddress(tab.id), sheet.own);
    notify("This tab has its first settings again.", () => turnTo(work, sheet.own));
  });
  const visit = !sheet.own && ownWork(tab.id) !== undefined && visitBanner(tab.id, state, turnTo);

  document.title = `${tab.title} · ebb lab`;
  for (const other of links) other.ariaCurrent = other === link ? "page" : null;
  const { controls, first, rest } = tab.open({ state, catalog, closed: closing.signal, own: sheet.own });
  fill(
    main,
    h(
      "header",
      {},
      h("h1", {}, tab.title),
      startOver,
      h("p", {}, tab.lead),
      problem && h("p", { class: "fault", role: "alert" }, problem),
      visit,
    ),
    h("div", { class: "stack first" }, ...first),
    h("aside", { class: "stack", "aria-label": "Settings" }, ...controls),
    h("div", { class: "stack rest" }, ...rest),
  );
  state.watch([], () => (link.href = state.address()));
  keep(state, { sheet, tab: tab.id, closed: closing.signal, edited, spare: Boolean(problem) });
}

/**
 * Says that a link is open beside the user's own work, and offers to go on with either.
 * @param {string} tab
 * @param {State} state
 * @param {(address: string, own: boolean) => void} turnTo
 */
function visitBanner(tab, state, turnTo) {
  const work = () => ownWork(tab) ?? writeAddress(tab);
  const back = button("Back to my own", () => turnTo(work(), true));
  const adopt = removeButton("Keep this instead", () => {
    const replaced = work();
    turnTo(state.address(), true);
    notify("This is now your own work in this tab.", () => turnTo(replaced, true));
  });
  return h(
    "div",
    { class: "actions visit" },
    h("span", {}, "This is a link. Your own work stays as it is, and your edits here are saved only if you keep it."),
    back,
    adopt,
  );
}

/**
 * @param {ReturnType<typeof readAddress>} address
 * @param {Tab} tab
 * @param {Defaults} defaults
 */
function unknownPart(address, tab, defaults) {
  if (address.tab && address.tab !== tab.id) return `The lab has no tab called “${address.tab}”.`;
  const unknown = [...address.given.keys()].find((name) => !Object.hasOwn(defaults, name));
  return unknown && `This ebb does not know the link’s setting “${unknown}”, and has left it out.`;
}

/** @param {Catalog} catalog */
function start(catalog) {
  storageEvents.addEventListener("refusal", () =>
    notify("This browser does not let the lab save your work. To keep a view, copy its link."),
  );
  links.forEach((link, i) =>
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return; // for another window
      event.preventDefault();
      if (link.ariaCurrent) return;
      const sheet = sheetOf(tabs[i].id);
      addToHistory(sheet);
      open(catalog, sheet);
    }),
  );
  const arrive = () => open(catalog, presentSheet(tabs[0].id));
  addEventListener("popstate", arrive);
  arrive();
}

new Latest(closing.signal, start, ({ message }) => fill(main, h("p", { class: "fault", role: "alert" }, message))).ask(
  (signal) => call("catalog", {}, signal),
);
