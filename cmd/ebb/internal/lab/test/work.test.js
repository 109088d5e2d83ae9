import assert from "node:assert/strict";
import test, { beforeEach } from "node:test";

import { readAddress } from "../web/address.js";
import { addDraft, deleteDraft, drafts, editDraft } from "../web/services/drafts.js";
import { State } from "../web/state.js";
import { keep, newSheet, ownWork } from "../web/workspace.js";

function storage() {
  const items = new Map();
  return { getItem: (key) => items.get(key) ?? null, setItem: (key, text) => items.set(key, text) };
}

beforeEach(() =>
  Object.assign(globalThis, {
    localStorage: storage(),
    sessionStorage: storage(),
    location: { hash: "" },
    history: { replaceState() {} },
  }),
);

function open(t, address, own) {
  const closing = new AbortController();
  t.after(() => closing.abort());
  const state = new State(
    "storm",
    { policy: ["none"], selected: "1", at: null, cell: null },
    readAddress(address).given,
  );
  keep(state, { sheet: newSheet(address, own), tab: "storm", closed: closing.signal, edited: false, spare: false });
  return state;
}

test("nothing that is done in a link changes one's own work", (t) => {
  open(t, "#v1/storm", true).set({ policy: "mine: base=1s" });
  const work = ownWork("storm");
  const link = open(t, "#v1/storm?policy=a&policy=b", false);
  for (const change of [{ selected: "2" }, { at: "3" }, { cell: "db pause" }, { policy: "c" }]) link.set(change);
  assert.match(work, /mine/);
  assert.equal(ownWork("storm"), work);
});

test("with no work to lose, an edit of a link is kept, but a look is not", (t) => {
  const link = open(t, "#v1/storm?policy=a&policy=b", false);
  link.set({ selected: "2" });
  assert.equal(ownWork("storm"), undefined);
  link.set({ policy: "c" });
  assert.equal(ownWork("storm"), link.address());
});

test("a look in an old window does not replace the work of a new one", (t) => {
  const old = open(t, "#v1/storm", true);
  old.set({ policy: "old" });
  old.set({ at: "1" });
  assert.equal(ownWork("storm"), old.address());
  open(t, old.address(), true).set({ policy: "new" });
  old.set({ at: "2" });
  assert.match(ownWork("storm"), /new/);
});

test("a draft that is for a moment the same as another leaves that one alone", () => {
  addDraft("rate: 1");
  let place = addDraft("rate: 12");
  place = editDraft(place, "rate: 12", "rate: 1");
  editDraft(place, "rate: 1", "rate: 13");
  assert.deepEqual(drafts(), ["rate: 1", "rate: 13"]);
});

test("so does an example or a link that is edited into a draft's text", () => {
  addDraft("rate: 1");
  editDraft(editDraft(-1, "rate: ", "rate: 1"), "rate: 1", "rate: 14");
  assert.deepEqual(drafts(), ["rate: 1", "rate: 14"]);
});

test("a draft that another window has moved is not taken for its neighbour", () => {
  addDraft("a");
  const place = addDraft("b");
  addDraft("c");
  deleteDraft(0, "a");
  deleteDraft(place, "b");
  editDraft(place, "b", "b2");
  assert.deepEqual(drafts(), ["b", "c", "b2"]);
});
