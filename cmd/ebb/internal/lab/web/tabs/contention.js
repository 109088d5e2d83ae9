import { chartGrid } from "../../../page/web/chart.js";
import { card, fill, h } from "../../../page/web/dom.js";
import { figures, prose } from "../../../page/web/sections.js";
import { sampling, slider, toggle } from "../controls.js";
import { policyList } from "../policy-list.js";
import { nearbyVerdict, output, takeaway, watchJob } from "../results.js";
import { Runner } from "../runner.js";

/** @type {import("../main.js").Tab} */
export const contention = {
  id: "contention",
  title: "Contention",
  short: "Contention",
  lead:
    "Writers race for one row, and each round has one winner. " +
    "Which way of retrying wastes the least work, and the least time?",
  defaults: ({ policies }) => ({
    sweep: "true",
    clients: "100",
    selected: "4",
    policy: policies.contend,
    runs: "10",
    seed: "1",
  }),

  open(context) {
    const { state, catalog, closed } = context;
    const sweeps = () => state.get("sweep") === "true";
    const job = () => ({
      study: "contend",
      settings: state.settings([sweeps() ? "sweep" : "clients", "policy", "runs", "seed"]),
    });
    const [charts, story, verdict, end] = [output(), output(), nearbyVerdict(), takeaway(state, job)];
    const runner = new Runner(
      closed,
      [charts, story, verdict],
      (/** @type {import("../../../page/web/types.js").View} */ view, current) => {
        fill(charts, h("p", { class: "answer" }, view.notes[0]), chartGrid(view.charts));
        fill(story, prose(view.notes.slice(1)), figures(view));
        fill(verdict, view.notes[0]);
        end.show(view, current);
      },
    );

    const clients = slider(state, "clients", "Clients", { min: 2, max: 200 });
    state.watch(["sweep"], () => (clients.hidden = sweeps()));
    watchJob(state, job, (next) => runner.run((simulate) => simulate(next)));

    return {
      first: [card("", runner.status(), charts)],
      controls: [
        card("", toggle(state, "sweep", "Sweep from 10 to 190 clients"), clients, sampling(state)),
        card("Policies", policyList(context, { stock: catalog.policies.contend, command: end.command, verdict })),
      ],
      rest: [card("What happened", story), end.element],
    };
  },
};
