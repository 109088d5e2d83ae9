import { fill, h } from "../../page/web/dom.js";
import { readAddress, writeAddress } from "./address.js";
import { call } from "./api.js";
import { Latest } from "./latest.js";
import { dismiss, notify, removeButton } from "./notice.js";
import { State } from "./state.js";
import { channel } from "./tabs/channel.js";
import { contention } from "./tabs/contention.js";
import { services } from "./tabs/services.js";
import { stability } from "./tabs/stability.js";
import { storm } from "./tabs/storm.js";
import { addToHistory, keep, presentSheet, sheetOf } from "./workspace.js";

/** @import {Catalog} from "./api.js" */
/** @import {Defaults} from "./state.js" */
/** @import {Sheet} from "./workspace.js" */

/** @typedef {{state: State, catalog: Catalog, closed: AbortSignal}} Context */

/**
 * @typedef {object} Tab
 * @property {string} id in the address
 * @property {string} title
 * @property {string} short the title on a phone
 * @property {string} lead
 * @property {(catalog: Catalog) => Defaults} defaults every setting that it has
 * @property {(context: Context) => {controls: Node[], first: Node[], rest: Node[]}} open on a phone, first comes before the controls
 */

const tabs = [channel, storm, services, contention, stability];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const links = tabs.map(({ id, title, short }) => h("a", { href: sheetOf(id).address }, h("span", { class: "long" }, title), h("span", { class: "short" }, short)));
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

  /** @param {string} other */
  function replace(other) {
    open(catalog, { ...sheet, address: other }, true);
    main.querySelector("button")?.focus();
  }
  const startOver = removeButton("Start over", () => {
    const work = state.address();
    replace(writeAddress(tab.id));
    notify("This tab has its first settings again.", () => replace(work));
  });

  document.title = `${tab.title} · ebb lab`;
  for (const other of links) other.ariaCurrent = other === link ? "page" : null;
  const { controls, first, rest } = tab.open({ state, catalog, closed: closing.signal });
  fill(
    main,
    h("header", {}, h("h1", {}, tab.title), startOver, h("p", {}, tab.lead), problem && h("p", { class: "fault", role: "alert" }, problem)),
    h("div", { class: "stack first" }, ...first),
    h("aside", { class: "stack", "aria-label": "Settings" }, ...controls),
    h("div", { class: "stack rest" }, ...rest),
  );
  state.watch([], () => (link.href = state.address()));
  keep(state, { sheet, tab: tab.id, closed: closing.signal, edited, spare: Boolean(problem) });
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

new Latest(closing.signal, start, ({ message }) => fill(main, h("p", { class: "fault", role: "alert" }, message))).ask((signal) => call("catalog", {}, signal));
