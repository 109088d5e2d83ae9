// Keeps the user's work. A sheet is one tab's settings, saved at every change in the form of
// an address. An entry in the browser's history only names a sheet, so Back, Forward and a
// reload all find its latest state.
//
// Each tab also has its own work, which outlasts the window. Only a sheet that is the user's own
// changes that. A link from outside starts a sheet that is not, until the user keeps it.

import { readAddress, writeAddress } from "./address.js";
import { looks } from "./state.js";
import { browserStore, windowStore } from "./storage.js";

/** @import {State} from "./state.js" */

/** @typedef {{id: string, address: string, own: boolean}} Sheet */

const addressMilliseconds = 350; // Safari allows 100 changes in 30 seconds

/**
 * The id of the sheet that each tab last showed, even if it is a link's. It lasts as long as the page.
 * @type {Map<string, string>}
 */
const shown = new Map();

/**
 * @param {string} address
 * @param {boolean} own
 * @returns {Sheet}
 */
export function newSheet(address, own) {
  return { id: crypto.getRandomValues(new Uint32Array(2)).join("-"), address, own };
}

/** @param {string | undefined} id */
function savedSheet(id) {
  const address = id && windowStore.get(`sheet/${id}`);
  return id && address ? { id, address, own: windowStore.get(`own/${id}`) === "true" } : undefined;
}

/**
 * The address of the user's last edit of a tab, in any window.
 * @param {string} tab
 */
export function ownWork(tab) {
  return browserStore.get(`last/${tab}`);
}

/**
 * Whether an address has the user's own work, wherever in it they are looking.
 * @param {string} tab
 * @param {string} address
 */
export function isOwnWork(tab, address) {
  const edits = (/** @type {string} */ text) =>
    JSON.stringify([...readAddress(text).given].filter(([name]) => !looks.includes(name)));
  const work = ownWork(tab);
  return work !== undefined && edits(work) === edits(address);
}

/**
 * The sheet that a tab last showed in this window, or else its own work.
 * @param {string} tab
 */
export function sheetOf(tab) {
  return (
    savedSheet(shown.get(tab) ?? windowStore.get(`tab/${tab}`)) ?? newSheet(ownWork(tab) ?? writeAddress(tab), true)
  );
}

/**
 * The sheet of the present entry in the history.
 * @param {string} firstTab for an address that names none
 */
export function presentSheet(firstTab) {
  return savedSheet(history.state?.sheet) ?? (location.hash ? newSheet(location.hash, false) : sheetOf(firstTab));
}

/** @param {Sheet} sheet */
export function addToHistory({ id, address }) {
  history.pushState({ sheet: id }, "", address);
}

/**
 * Saves every change of the state in its sheet, and shows it in the address bar.
 * @param {State} state
 * @param {{sheet: Sheet, tab: string, closed: AbortSignal, edited: boolean, spare: boolean}} place
 *   edited opens the sheet as an edit; spare leaves a link that was not understood as it is, until something changes
 */
export function keep(state, { sheet, tab, closed, edited, spare }) {
  const opened = state.address();
  let before = opened;
  let timer = 0;
  let saved = false;
  function show() {
    timer = 0;
    const id = saved ? sheet.id : undefined; // or else the address is newer than what a reload would find
    if (location.hash === state.address() && history.state?.sheet === id) return;
    history.replaceState({ sheet: id }, "", state.address());
    timer = setTimeout(show, addressMilliseconds);
  }
  state.beforeEdit(() => {
    edited = true;
    sheet.own ||= ownWork(tab) === undefined; // there is nothing that it could replace
  });
  state.watch([], () => {
    const address = state.address();
    spare &&= address === opened && !edited;
    if (closed.aborted || spare) return;
    saved = windowStore.set(`sheet/${sheet.id}`, address);
    shown.set(tab, sheet.id);
    if (sheet.own) {
      windowStore.set(`own/${sheet.id}`, "true");
      windowStore.set(`tab/${tab}`, sheet.id);
      // A look around must not put an old sheet in the place of newer work from another window.
      if (edited || isOwnWork(tab, before)) browserStore.set(`last/${tab}`, address);
    }
    [before, edited] = [address, false];
    if (!timer) show();
  });
  closed.addEventListener("abort", () => clearTimeout(timer));
}
