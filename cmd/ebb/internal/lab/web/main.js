import { fill, h } from "../../page/web/dom.js";
import { readAddress, State } from "./address.js";
import { call } from "./api.js";
import { channel } from "./tabs/channel.js";
import { contention } from "./tabs/contention.js";
import { services } from "./tabs/services.js";
import { stability } from "./tabs/stability.js";
import { storm } from "./tabs/storm.js";

/** @import {Values} from "./address.js" */
/** @import {Catalog} from "./api.js" */

/** @typedef {{state: State, catalog: Catalog, closed: AbortSignal}} Context */

/**
 * @typedef {object} Tab
 * @property {string} id in the address
 * @property {string} title
 * @property {string} short the title on a phone
 * @property {string} lead
 * @property {(catalog: Catalog) => Values} defaults every setting that it has
 * @property {(context: Context) => {controls: Node[], first: Node[], rest: Node[]}} open on a phone, first comes before the controls
 */

const tabs = [channel, storm, services, contention, stability];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const links = tabs.map(({ id, title, short }) => h("a", { href: `#v1/${id}`, "data-tab": id }, h("span", { class: "long" }, title), h("span", { class: "short" }, short)));
document.querySelector("nav")?.append(...links);

let closing = new AbortController();

/** @param {Catalog} catalog */
function open(catalog) {
  closing.abort();
  closing = new AbortController();
  const address = readAddress(location.hash);
  const tab = tabs.find(({ id }) => id === address.tab) ?? tabs[0];
  const link = links[tabs.indexOf(tab)];
  const defaults = tab.defaults(catalog);
  const state = new State(tab.id, defaults, address.tab === tab.id ? address.given : new URLSearchParams());
  const problem = address.problem ?? unknownPart(address, tab, defaults);

  document.title = `${tab.title} · ebb lab`;
  for (const other of links) other.ariaCurrent = other === link ? "page" : null;
  const { controls, first, rest } = tab.open({ state, catalog, closed: closing.signal });
  fill(
    main,
    h("header", {}, h("h1", {}, tab.title), h("p", {}, tab.lead), problem && h("p", { class: "fault", role: "alert" }, problem)),
    h("div", { class: "stack first" }, ...first),
    h("aside", { class: "stack", "aria-label": "Settings" }, ...controls),
    h("div", { class: "stack rest" }, ...rest),
  );
  keepAddress(state, link, closing.signal, Boolean(problem));
}

/**
 * @param {ReturnType<typeof readAddress>} address
 * @param {Tab} tab
 * @param {Values} defaults
 */
function unknownPart(address, tab, defaults) {
  if (address.tab && address.tab !== tab.id) return `The lab has no tab called “${address.tab}”.`;
  const unknown = [...address.given.keys()].find((name) => !Object.hasOwn(defaults, name));
  return unknown && `This ebb does not know the link’s setting “${unknown}”, and has left it out.`;
}

/**
 * Writes the state to the address, and to the tab's link so that it is there to come back to.
 * @param {State} state
 * @param {HTMLAnchorElement} link
 * @param {AbortSignal} closed
 * @param {boolean} spare leave a link that was not understood as it is, until something changes
 */
function keepAddress(state, link, closed, spare) {
  const opened = state.address();
  let timer = 0;
  function write() {
    timer = 0;
    if (location.hash === state.address() || (spare && state.address() === opened)) return;
    spare = false;
    history.replaceState(null, "", state.address());
    timer = setTimeout(write, 350); // Safari allows 100 changes in 30 seconds
  }
  state.watch([], () => {
    link.href = state.address();
    if (!timer) write();
  });
  closed.addEventListener("abort", () => clearTimeout(timer));
}

try {
  /** @type {Catalog} */
  const catalog = await call("catalog", {});
  addEventListener("popstate", () => open(catalog));
  open(catalog);
} catch (error) {
  fill(main, h("p", { class: "fault", role: "alert" }, /** @type {Error} */ (error).message));
  throw error;
}
