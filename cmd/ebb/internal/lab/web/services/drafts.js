// The scenarios that the user has written. They outlast any sheet, so that a look at an example loses none.

import { browserStore } from "../storage.js";

/** @returns {string[]} */
export function drafts() {
  return JSON.parse(browserStore.get("scenarios") ?? "[]");
}

/** @param {string[]} texts */
function save(texts) {
  browserStore.set("scenarios", JSON.stringify(texts));
}

/**
 * Saves a scenario, unless it is there already.
 * @param {string} text
 * @returns {number} its place
 */
export function addDraft(text) {
  if (!drafts().includes(text)) save([...drafts(), text]);
  return drafts().lastIndexOf(text);
}

/**
 * Saves an edit. A draft is known by its place, since for a moment its text may be that of another.
 * @param {number} place or -1, if what was edited is no draft
 * @param {string} before
 * @param {string} after
 * @returns {number} its place now
 */
export function editDraft(place, before, after) {
  const all = drafts();
  // Another window may have changed what is in that place.
  if (all[place] === before) {
    save(all.with(place, after));
    return place;
  }
  if (all.includes(after)) return -1;
  save([...all, after]);
  return all.length;
}

/**
 * @param {number} place
 * @param {string} text it is deleted only if it is still there
 */
export function deleteDraft(place, text) {
  if (drafts()[place] === text) save(drafts().toSpliced(place, 1));
}

/**
 * Each scenario's own name, numbered where several share one.
 * @param {string[]} texts
 */
export function draftNames(texts) {
  const names = texts.map((text) => /^name:[ \t]*(\S.*)$/m.exec(text)?.[1].slice(0, 60) ?? "untitled");
  return names.map((name, i) =>
    names.indexOf(name) === i ? name : `${name} (${names.slice(0, i + 1).filter((other) => other === name).length})`,
  );
}
