// The scenarios that the user has written. They outlast any sheet, so that a look at an example loses none.

import { browserStore } from "../storage.js";

/** @returns {string[]} */
export function drafts() {
  return JSON.parse(browserStore.get("scenarios") ?? "[]");
}

/**
 * Puts a draft in the place of another, or at the end if there is no such other.
 * @param {string | undefined} before
 * @param {string | undefined} after none deletes
 */
export function replaceDraft(before, after) {
  const all = drafts();
  const place = before !== undefined && all.includes(before) ? all.indexOf(before) : all.length;
  browserStore.set("scenarios", JSON.stringify([...new Set(all.toSpliced(place, 1, ...(after === undefined ? [] : [after])))]));
}

/**
 * Each scenario's own name, numbered where several share one.
 * @param {string[]} texts
 */
export function draftNames(texts) {
  const names = texts.map((text) => /^name:[ \t]*(\S.*)$/m.exec(text)?.[1].slice(0, 60) ?? "untitled");
  return names.map((name, i) => (names.indexOf(name) === i ? name : `${name} (${names.slice(0, i + 1).filter((other) => other === name).length})`));
}
