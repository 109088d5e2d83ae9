import { chartGrid, legend, plotted } from "../../../page/web/chart.js";
import { card, fill, h } from "../../../page/web/dom.js";
import { figures, prose } from "../../../page/web/sections.js";
import { definitions } from "../../../page/web/table.js";
import { field, sampling, slider, toggle } from "../controls.js";
import { policyList } from "../policy-list.js";
import { selected } from "../policy-readings.js";
import { split } from "../policy-rules.js";
import { cardHead, nearbyVerdict, output, takeaway, watchJob } from "../results.js";
import { Runner } from "../runner.js";

/** @import {View} from "../../../page/web/types.js" */

/** @type {Record<string, string>} */
const notes = {
  "next tick":
    "Everyone retries at once, on every tick. " +
    "The server faces the whole crowd again and again, and clients burn their attempts while it is still down.",
  "no jitter":
    "The wait doubles, but it is the same for everyone, so the crowd comes back as one wave. " +
    "Each wave is mostly turned away, and between waves the server sits idle.",
  "full jitter":
    "Each client waits a random time between zero and a ceiling that doubles. " +
    "The waves melt into a slope, and the server’s capacity gets used.",
  "equal jitter":
    "Each client waits half of the ceiling, and a random part of the other half. " +
    "No retry comes very early, but the waves are only partly smoothed.",
  decorrelated:
    "Each wait is drawn between the base and three times the wait before it, so clients drift further apart with " +
    "every retry.",
};

/** @type {import("../main.js").Tab} */
export const storm = {
  id: "storm",
  title: "Retry storm",
  short: "Storm",
  lead:
    "A server goes down, and a whole crowd fails at the same moment. " +
    "How they retry decides what it faces when it comes back.",
  defaults: (catalog) => ({
    clients: "200",
    capacity: "20",
    down: "6",
    tick: "100ms",
    compare: "false",
    selected: "3",
    policy: catalog.policies.storm,
    runs: "50",
    seed: "1",
  }),

  open(context) {
    const { state, catalog, closed } = context;
    const stock = catalog.policies.storm;
    const shown = () =>
      state.get("compare") === "true"
        ? state.settings(["policy"])
        : state.settings(["policy"]).slice(selected(state), selected(state) + 1);
    const job = () => ({
      study: "storm",
      settings: [
        ...state.settings(["clients", "capacity", "down", "tick"]),
        ...shown(),
        ...state.settings(["runs", "seed"]),
      ],
    });
    const { label, source } = split(shown()[0]?.[1] ?? "");
    const [title, charts, story, verdict, end] = [
      h("h2", {}, label || source),
      output(),
      output(),
      nearbyVerdict(),
      takeaway(state, job),
    ];

    const runner = new Runner(closed, [charts, story, verdict], (/** @type {View} */ view, current) => {
      const known = view.results.filter(({ name, policy }) => stock.includes(`${name}: ${policy}`) && notes[name]);
      if (view.results.length === 1) {
        title.textContent = view.results[0].name;
        const shortfall = view.charts[0].caveat && h("p", { class: "shortfall" }, view.notes[0]);
        fill(charts, plotted(view.charts[0]), legend(view.charts[0]), shortfall, h("hr"), figures(view));
        fill(story, prose([...known.map(({ name }) => notes[name]), ...view.notes]));
      } else {
        title.textContent = `${view.results.length} policies, on the same axes`;
        fill(charts, h("p", { class: "answer" }, view.notes[0]), chartGrid(view.charts), figures(view));
        fill(story, prose(view.notes.slice(1)), definitions(known.map(({ name }) => [name, notes[name]])));
      }
      fill(verdict, view.notes[0]);
      end.show(view, current);
    });

    watchJob(state, job, (next) => runner.run((simulate) => simulate(next)));

    return {
      first: [card("", cardHead(title, toggle(state, "compare", "Compare all policies")), runner.status(), charts)],
      controls: [
        card(
          "",
          slider(state, "clients", "Clients", { min: 20, max: 500 }),
          slider(state, "capacity", "Capacity per tick", { min: 5, max: 60 }),
          slider(state, "down", "Ticks down", { min: 1, max: 20 }),
          sampling(state, field(state, "tick", "Tick")),
        ),
        card("Policy", policyList(context, { stock, command: end.command, verdict })),
      ],
      rest: [card("What happened", story), end.element],
    };
  },
};
