import { legend, plotted } from "../../../page/web/chart.js";
import { button, card, fill, h } from "../../../page/web/dom.js";
import { figures, prose } from "../../../page/web/sections.js";
import { player } from "../channel/player.js";
import { findProtocol, protocols, protocolTitle } from "../channel/protocols.js";
import { mostSweeps, overlay, sweepDetails, sweepSettings, sweepText } from "../channel/sweeps.js";
import { field, fieldRow, sampling, slider } from "../controls.js";
import { policyEditor } from "../policy-editor.js";
import { cardHead, output, takeaway } from "../results.js";
import { Runner } from "../runner.js";

/** @import {View} from "../../../page/web/types.js" */
/** @import {State} from "../address.js" */
/** @import {Sweep} from "../channel/sweeps.js" */

const replayed = ["protocol", "policy", "bitrate", "payload", "stations", "load", "seed"];
const measured = [...replayed, "slots", "runs"];

// The study says this itself of every protocol that has a policy.
const curves =
  "The ALOHA curves and a backoff curve answer different questions. ALOHA’s load counts every transmission, repeats included; backoff’s counts new frames only, and the policy adds the repeats.";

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
    state.set(Object.fromEntries(Object.entries(usual).map(([name, value]) => [name, state.get(name) || value])));

    const animation = player(context);
    state.watch(replayed, () => animation.show(state.settings(replayed)));
    const end = takeaway(state);
    const measurement = measurements(context, end);

    const editor = policyEditor(closed, (policy) => state.set({ policy }), end.command);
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
      const ownPolicy = kind === "backoff" && protocol?.settings.policy !== policy;
      const words = ownPolicy ? "After each collision a station waits as your policy says, in whole slots. Keep “ethernet” at its start, so that its times suit the slot." : protocol?.note;
      fill(note, h("h2", {}, protocolTitle(kind, policy)), prose([words ?? "", ...(policy ? [] : [curves])]));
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
  const radios = protocols.map(({ title, settings }) => h("input", { type: "radio", name: "protocol", value: title, onchange: () => state.set(settings) }));
  state.watch(["protocol", "policy"], () => {
    // With a policy of one's own none is checked, so that any of them can be chosen again.
    protocols.forEach(({ settings }, i) => (radios[i].checked = settings.protocol === state.get("protocol") && settings.policy === state.get("policy")));
  });
  const rows = protocols.map(({ title }, i) => h("div", {}, h("label", {}, radios[i], title)));
  return h("div", { class: "choices", role: "radiogroup", "aria-label": "Protocol" }, ...rows);
}

/**
 * The long runs: the present settings, and the sweeps of the load.
 * @param {import("../main.js").Context} context
 * @param {ReturnType<typeof takeaway>} end
 */
function measurements({ state, closed }, end) {
  const [chart, longRun, details] = [output(), output(), h("div", { class: "stack folds" })];
  const sweepsCard = card("Sweeps", details);
  /** @type {Map<string, View>} */
  const done = new Map();
  const clear = button("Clear", () => {
    state.set({ sweep: [] });
    measure([]);
    sweep.focus();
  });
  const sweep = button("Sweep the load", () => {
    const text = sweepText(state.settings(measured.filter((name) => name !== "load")));
    measure([...new Set([...state.all("sweep"), text])].slice(-mostSweeps));
  });

  const runner = new Runner(closed, [chart, longRun, end.body], (/** @type {{view: View, sweeps: Sweep[]}} */ { view, sweeps }) => {
    const all = overlay(view.charts[0], sweeps);
    fill(chart, plotted(all), legend(all));
    fill(longRun, h("p", { class: "hint" }, view.title), figures(view), prose(view.notes));
    end.show(view);
    const texts = sweeps.map(({ text }) => text);
    if (details.dataset.sweeps !== texts.join()) fill(details, ...sweepDetails(sweeps));
    details.dataset.sweeps = texts.join();
    state.set({ sweep: texts });
  });

  /**
   * A new sweep joins the state only once it is drawn, so a change of settings cancels it.
   * @param {string[]} texts
   */
  function measure(texts) {
    const settings = state.settings(measured);
    runner.run(async (simulate) => {
      const view = await simulate("channel", settings);
      const sweeps = [];
      for (const text of texts) {
        const swept = done.get(text) ?? (await simulate("channel", [...sweepSettings(text), ["sweep", "true"]]));
        done.set(text, swept);
        sweeps.push({ text, view: swept });
      }
      return { view, sweeps };
    });
  }

  state.watch(measured, () => measure(state.all("sweep").slice(-mostSweeps)));
  state.watch(["sweep"], () => (clear.hidden = sweepsCard.hidden = state.all("sweep").length === 0));
  return {
    chartCard: card("", cardHead(h("h2", {}, "In the long run"), h("div", { class: "actions" }, clear, sweep)), runner.status, chart),
    longRun,
    sweepsCard,
  };
}
