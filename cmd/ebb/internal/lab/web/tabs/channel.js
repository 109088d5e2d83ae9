import { card, fill, h } from "../../../page/web/dom.js";
import { prose } from "../../../page/web/sections.js";
import { measurements } from "../channel/measurements.js";
import { player } from "../channel/player.js";
import { findProtocol, protocolNote, protocols, protocolTitle } from "../channel/protocols.js";
import { field, fieldRow, sampling, slider } from "../controls.js";
import { notify } from "../notice.js";
import { policyEditor } from "../policy-editor.js";
import { takeaway } from "../results.js";

/** @import {State} from "../state.js" */

const replayed = ["protocol", "policy", "bitrate", "payload", "stations", "load", "seed"];
const measured = [...replayed, "slots", "runs"];

// The study says this itself of every protocol that has a policy.
const curves =
  "The ALOHA curves and a backoff curve answer different questions. " +
  "ALOHA’s load counts every transmission, repeats included; backoff’s counts new frames only, and the policy " +
  "adds the repeats.";

/** @type {import("../main.js").Tab} */
export const channel = {
  id: "channel",
  title: "Shared channel",
  short: "Channel",
  lead: "Stations share one wire, and frames that overlap are lost. What should a station do after a collision?",
  defaults: () => ({
    protocol: "backoff",
    policy: "",
    bitrate: "",
    payload: "",
    stations: "20",
    load: "0.3",
    slots: "100000",
    runs: "4",
    seed: "1",
    speed: "",
    slot: "156",
    sweep: [],
  }),

  open(context) {
    const { state, closed } = context;
    const usual = findProtocol(state.get("protocol"), state.get("policy"))?.settings ?? {};
    state.adjust(Object.fromEntries(Object.entries(usual).map(([name, value]) => [name, state.get(name) || value])));

    const animation = player(context);
    state.watch(replayed, () => animation.show(state.settings(replayed)));
    const job = () => ({ study: "channel", settings: state.settings(measured) });
    const end = takeaway(state, job);
    const measurement = measurements(context, job, end.show);

    const editor = policyEditor(closed, (policy) => state.set({ policy }), {
      command: end.command,
      verdict: measurement.verdict,
    });
    const policyCard = card("Policy", editor.element);
    policyCard.classList.add("later");
    const link = fieldRow(field(state, "bitrate", "Mbit/s"), field(state, "payload", "Payload, bytes"));
    const note = h("div", { class: "stack tight" });
    state.watch(["protocol", "policy"], () => {
      const [kind, policy] = [state.get("protocol"), state.get("policy")];
      const protocol = findProtocol(kind, policy);
      policyCard.hidden = !policy;
      link.hidden = !protocol?.settings.bitrate;
      if (policy) editor.show(policy);
      fill(
        note,
        h("h2", {}, protocolTitle(kind, policy)),
        prose([protocolNote(kind, policy), ...(policy ? [] : [curves])]),
      );
    });

    return {
      first: [h("div", { class: "duo" }, animation.element, measurement.chartCard)],
      controls: [
        card("Protocol", protocolPicker(state)),
        card(
          "",
          slider(state, "stations", "Stations", { min: 2, max: 50 }),
          slider(state, "load", "Load", { min: 0.05, max: 2, step: 0.01 }),
          link,
          sampling(state, field(state, "slots", "Slots")),
        ),
        policyCard,
      ],
      rest: [card("", note, h("hr"), measurement.longRun), measurement.sweepsCard, end.element],
    };
  },
};

/** @param {State} state */
function protocolPicker(state) {
  /** @param {(typeof protocols)[number]["settings"]} settings */
  function choose({ protocol, policy, bitrate, payload }) {
    const before = Object.fromEntries(
      ["protocol", "policy", "bitrate", "payload"].map((name) => [name, state.get(name)]),
    );
    state.set({ protocol, policy, bitrate, payload });
    if (findProtocol(before.protocol, before.policy)?.settings.policy !== before.policy)
      notify(`Your policy “${before.policy}” is replaced.`, () => state.set(before));
  }
  const radios = protocols.map(({ title, settings }) =>
    h("input", { type: "radio", name: "protocol", value: title, onchange: () => choose(settings) }),
  );
  state.watch(["protocol", "policy"], () => {
    // With a policy of one's own none is checked, so that any of them can be chosen again.
    protocols.forEach(
      ({ settings }, i) =>
        (radios[i].checked = settings.protocol === state.get("protocol") && settings.policy === state.get("policy")),
    );
  });
  const rows = protocols.map(({ title }, i) => h("div", {}, h("label", {}, radios[i], title)));
  return h("div", { class: "choices", role: "radiogroup", "aria-label": "Protocol" }, ...rows);
}
