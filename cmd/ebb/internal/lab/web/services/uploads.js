// Files that the user chooses.

import { button, h } from "../../../page/web/dom.js";
import { Fault } from "../fault.js";

/**
 * A button that asks for files.
 * @param {string} label
 * @param {{name: string, title: string, multiple?: boolean}} attributes
 * @param {(files: File[]) => void} take
 */
export function fileButton(label, { name, title, multiple }, take) {
  function pick() {
    const files = [...(picker.files ?? [])];
    if (files.length > 0) take(files);
    picker.value = ""; // so that the same file can be chosen again
  }
  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", name, multiple, hidden: true, "aria-label": title, onchange: pick });
  return [button(label, () => picker.click(), { title }), picker];
}

/**
 * A file as the simulators take it.
 * @param {File} file
 * @param {string} setting the field that it was chosen in
 * @returns {Promise<{name: string, data: string}>}
 */
export function encoded(file, setting) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split(",").slice(1).at(-1) ?? "" });
    reader.onerror = () =>
      reject(new Fault({ setting, message: `${file.name} could not be read. If it has changed, choose it again.` }));
    reader.readAsDataURL(file);
  });
}

/**
 * A file's text. It may be in UTF-16, as Windows saves some.
 * @param {File} file
 */
export async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes);
}
