// Keeps the user's work. A sheet is one tab's settings, saved at every change in the form of
// an address. An entry in the browser's history only names a sheet, so Back, Forward and a
// reload all find its latest state. A link from outside starts a new sheet, and overwrites none.

import { writeAddress } from "./address.js";
import { browserStore, windowStore } from "./storage.js";

/** @import {State} from "./state.js" */

/** @typedef {{id: string, address: string}} Sheet */

const addressMilliseconds = 350; // Safari allows 100 changes in 30 seconds

/**
 * @param {string} address
 * @returns {Sheet}
 */
function newSheet(address) {
  return { id: crypto.getRandomValues(new Uint32Array(2)).join("-"), address };
}

/** @param {string | undefined} id */
function savedSheet(id) {
  const address = id && windowStore.get(`sheet/${id}`);
  return id && address ? { id, address } : undefined;
}

/**
 * The sheet that a tab last showed in this window, or else its last edit in any.
 * @param {string} tab
 */
export function sheetOf(tab) {
  return savedSheet(windowStore.get(`tab/${tab}`)) ?? newSheet(browserStore.get(`last/${tab}`) ?? writeAddress(tab));
}

/**
 * The sheet of the present entry in the history.
 * @param {string} firstTab for an address that names none
 */
export function presentSheet(firstTab) {
  return savedSheet(history.state?.sheet) ?? (location.hash ? newSheet(location.hash) : sheetOf(firstTab));
}

/** @param {Sheet} sheet */
export function addToHistory({ id, address }) {
  history.pushState({ sheet: id }, "", address);
}

/**
 * Saves every change of the state in its sheet, and shows it in the address bar.
 * @param {State} state
 * @param {{sheet: Sheet, tab: string, closed: AbortSignal, edited: boolean, spare: boolean}} place
 *   spare leaves a link that was not understood as it is, until something changes
 */
export function keep(state, { sheet, tab, closed, edited, spare }) {
  const opened = state.address();
  let timer = 0;
  let saved = false;
  function show() {
    timer = 0;
    const id = saved ? sheet.id : undefined; // or else the address is newer than what a reload would find
    if (location.hash === state.address() && history.state?.sheet === id) return;
    history.replaceState({ sheet: id }, "", state.address());
    timer = setTimeout(show, addressMilliseconds);
  }
  state.watch([], () => {
    const address = state.address();
    edited ||= address !== opened;
    if (closed.aborted || (spare && !edited)) return;
    saved = windowStore.set(`sheet/${sheet.id}`, address);
    windowStore.set(`tab/${tab}`, sheet.id);
    if (edited) browserStore.set(`last/${tab}`, address);
    if (!timer) show();
  });
  closed.addEventListener("abort", () => clearTimeout(timer));
}
