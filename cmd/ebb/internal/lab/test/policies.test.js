import assert from "node:assert/strict";
import test from "node:test";

import { withDecimalPoint } from "../web/numbers.js";
import { cleaned, fitted, hasRoom, keptAsName, split, withUniqueNames } from "../web/policy-rules.js";

/** Reads policies as the simulators would under a scenario that has these calls. */
const under =
  (...calls) =>
  (policy) =>
    calls.includes(split(policy).label) ? { label: "", source: policy, forCalls: true, fits: true } : split(policy);

test("a comma is a decimal point, unless it may group thousands", () => {
  const typed = {
    "0,5": "0.5",
    " 1,25 ": "1.25",
    ",5": ".5",
    "0,125": "0.125",
    "1,000": "1,000",
    "1,2,3": "1,2,3",
    "50ms": "50ms",
  };
  for (const [text, want] of Object.entries(typed)) assert.equal(withDecimalPoint(text), want);
});

test("what is typed reaches the simulators with its colon", () => {
  assert.equal(cleaned(" ethernet  jitter:none "), "ethernet jitter:none");
  assert.equal(cleaned("--policy 'ours: base=1s'"), "ours: base=1s");
  assert.equal(cleaned("# agreed: in May\nbase=1s\n"), "base=1s");
  assert.equal(cleaned(""), "default");
});

test("a call's policy goes and comes back with its scenario", () => {
  const lists = { policies: ["a.b: none", "my.own: none", "default"], selected: 2, aside: [] };
  const away = fitted(lists, under("a.b"), under(), 8);
  assert.deepEqual(away, { policies: ["my.own: none", "default"], selected: 1, aside: ["a.b: none"] });
  assert.deepEqual(fitted(away, under(), under("c.d"), 8), away);
  assert.deepEqual(fitted(away, under(), under("a.b"), 8), {
    policies: ["my.own: none", "default", "a.b: none"],
    selected: 1,
    aside: [],
  });
  assert.deepEqual(fitted(away, under(), under("a.b"), 2), away, "a full list has no room for it");
});

test("a name with a dot is not taken for a call that does not exist", () => {
  const policy = "web.v2: none";
  assert.equal(
    keptAsName(policy, split(policy), { label: "", source: policy, forCalls: true, fits: false }),
    "web v2: none",
  );
  assert.equal(keptAsName(policy, split(policy), under("web.v2")(policy)), policy);
  assert.equal(keptAsName(policy, split(policy), split(policy)), policy);
});

test("no two policies have one name", () => {
  const unique = (selected, ...policies) => withUniqueNames({ policies, selected, aside: [] }, under("a.b"));
  assert.deepEqual(unique(0, "x: none", "x: default"), ["x 2: none", "x: default"]);
  assert.deepEqual(unique(0, "none", "none: default"), ["none", "none 2: default"]);
  assert.deepEqual(unique(0, "none", "x: none", "x: none", "x 2: none"), ["none", "x: none", "x 3: none", "x 2: none"]);
  assert.deepEqual(unique(0, "a.b: none", "a.b: default"), ["a.b: none", "a.b: default"]);
  assert.deepEqual(unique(0), []);
});

test("the scenario's own policies take no room", () => {
  assert.ok(hasRoom(["as written", "none"], 2));
  assert.ok(!hasRoom(["default", "none"], 2));
});
