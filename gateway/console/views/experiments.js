// The list of experiments with the form that starts one, and one experiment's report.

import { action, field } from "../lib/actions.js";
import { get, path, post, withQuery } from "../lib/api.js";
import { timeChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { asCode, card, facts, heading, link, notice, pager, state, table, tabs, time } from "../lib/parts.js";
import { changeDialog, planned } from "./settings_plan.js";

// A report reads Kafka, so it is not asked for at every redraw.
const FRESH_MS = 6000;
const LISTED = 20;
const TONES = { running: "blue", stopped: "red", adopted: "green", replaced: "amber" };
const VERDICTS = { lower: "lower", higher: "higher", alike: "alike", undecided: "cannot tell", no_data: "none" };
const SHOWN = {
  seconds: (value) => (value === null ? format.NONE : `${Number(value.toFixed(2))} s`),
  points: (value) => (value === null ? format.NONE : String(Number(value.toFixed(1)))),
  share: (value) => (value === null ? format.NONE : `${Number((100 * value).toFixed(1))}%`),
};
const TERMS = [
  ["Slice, in seconds", "slice_sec", { value: 1200, min: 1, max: 86400 }],
  ["Stop when waits or expiries are this many times higher", "guard", { value: 2, min: 1.1, max: 1000 }],
  ["Count results and next tickets for, in seconds", "follow_sec", { value: 3600, min: 1, max: 86400 }],
  ["Stop after, in days", "days", { value: 14, min: 0.001, max: 365 }],
];

let last = null;

/** The last answer, while it is fresh and the settings are at the same version. */
async function getSeldom(address, version) {
  if (last?.address === address && last.version === version && performance.now() < last.at + FRESH_MS) return last.answer;
  const answer = await get(address);
  last = { address, version, answer, at: performance.now() };
  return answer;
}

export default async function (id, { before, queue }) {
  const inForce = await get("settings");
  if (id) return report(await getSeldom(withQuery(path`experiments/${id}`, { queue }), inForce.version), queue);
  return overview(await getSeldom(withQuery("experiments", { before, limit: LISTED }), inForce.version), inForce, before);
}

const addressOf = (id, queue) => withQuery(path`#/experiments/${id}`, { queue });
const stateBadge = (name) => h(`span.badge.${TONES[name] ?? "grey"}`, name);

function overview(standings, inForce, before) {
  const running = standings.find((each) => each.state === "running");
  const columns = [
    { name: "Experiment", cell: ({ experiment, note }) => [link(addressOf(experiment.id), `Experiment ${experiment.id}`), " ", h("small", h("bdi", note))] },
    { name: "State", cell: (each) => stateBadge(each.state) },
    { name: "Started", figure: (each) => time(each.experiment.started_at) },
  ];
  const older = standings.length === LISTED && withQuery("#/experiments", { before: standings.at(-1).experiment.id });
  return [
    heading({ name: "Experiments" }),
    h(
      "div.columns",
      running ? card("New experiment", state("One runs at a time. Adopt or drop its trial first.")) : proposal(inForce),
      card("Experiments", table("Experiments", columns, standings, "None has been started."), pager(before && "#/experiments", older)),
    ),
  ];
}

function proposal(inForce) {
  const attributes = { name: "toml", "aria-label": "The trial's queues and ladders, as TOML", spellcheck: "false", autocapitalize: "off" };
  return card(
    "New experiment",
    h("p.faint", "Edit the settings in force into a trial. All players then get one or the other, by slices of time in a random order."),
    h(
      "form.stack",
      { id: "proposal", onsubmit: (event) => event.preventDefault() },
      h("textarea", { ...attributes, rows: 16, wrap: "off" }, inForce.toml),
      TERMS.map(([label, name, bounds]) => field(label, name, { type: "number", step: "any", ...bounds })),
      h("div.row", action("Start", { tone: "blue", isMain: true }, startDialog)),
    ),
  );
}

function startDialog() {
  const { toml, ...terms } = Object.fromEntries(new FormData(document.querySelector("#proposal")));
  const numbers = Object.entries(terms).flatMap(([name, value]) => (value === "" ? [] : [[name, Number(value)]]));
  const proposed = { toml, ...Object.fromEntries(numbers) };
  let plan;
  return {
    title: "Start this experiment?",
    words: "The first slice is on the current settings, and the second on the trial's.",
    fields: field("Note for the history", "note", { maxlength: 200 }),
    prepare: async () => planned((plan = await post("experiments/check", proposed))),
    async act({ note }) {
      const { id } = await post("experiments", { ...proposed, expect: plan.base, note });
      location.hash = addressOf(id);
      return `Experiment ${id} has started.`;
    },
  };
}

function report(found, queue) {
  const { experiment, figures, points } = found;
  const { id } = experiment;
  const choices = [
    [experiment.queues.length ? "Changed queues" : "All queues", addressOf(id), !queue],
    ...found.known_queues.map((name) => [name, addressOf(id, name), name === queue]),
  ];
  const columns = [
    { name: "Figure", cell: (each) => each.label },
    { name: "Current", figure: (each) => SHOWN[each.unit](each.current) },
    { name: "Trial", figure: (each) => SHOWN[each.unit](each.trial) },
    { name: "Verdict", cell: verdictBadge },
    { name: "The trial against the current", cell: (each) => each.words.replaceAll("`", ""), isMinor: true },
  ];
  const charted = figures.filter(({ name }) => points.some((point) => point.current[name] || point.trial[name]));
  return [
    heading({
      kind: link("#/experiments", "Experiments"),
      name: `Experiment ${id}`,
      beside: stateBadge(found.state),
      actions: [found.state === "running" && stopButton(id, false), found.can_adopt && stopButton(id, true)],
    }),
    notice(TONES[found.state] ?? "grey", found.words),
    found.known_queues.length > 1 && tabs("Queues", choices),
    card("Report", h("p", found.summary), table("Report", columns, figures), found.notes.map((note) => h("p.faint", note))),
    h("div.columns", charted.map((figure) => chart(figure, points))),
    card(
      "Terms",
      facts([
        ["Note", found.note && h("bdi", found.note)],
        ["The trial", experiment.changes.length ? h("div.lines", experiment.changes.map(asCode)) : "No difference is known."],
        ["Started", time(experiment.started_at)],
        ["Ended", found.ended_at && time(found.ended_at)],
        ["Slices", `${format.duration(experiment.slice_sec)}, less the first ${format.duration(experiment.settle_sec)}`],
        ["Guard", `${experiment.guard} times the wait or the expiries`],
        ["Seed", experiment.seed],
      ]),
    ),
  ];
}

/** Whether higher is better is for the reader to say, so a difference has one colour either way. */
function verdictBadge({ verdict }) {
  return h(`span.badge.${verdict === "lower" || verdict === "higher" ? "violet" : "grey"}`, VERDICTS[verdict]);
}

function chart({ name, label, unit }, points) {
  const series = [
    { name: "Current", colour: "blue", value: (point) => point.current[name] },
    { name: "Trial", colour: "amber", value: (point) => point.trial[name] },
  ];
  return card(label, timeChart({ name: label, points, series, show: SHOWN[unit] }));
}

function stopButton(id, adopt) {
  return action(adopt ? "Adopt the trial" : "Drop the trial", { tone: adopt ? "blue" : "red" }, () =>
    changeDialog(
      adopt ? "Go on with the trial's settings?" : "Go on with the current settings?",
      () => post(path`experiments/${id}/stop/check`, { adopt }),
      (plan, note) => post(path`experiments/${id}/stop`, { adopt, expect: plan.base, note }),
    ),
  );
}
