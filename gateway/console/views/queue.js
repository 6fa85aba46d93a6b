import { action } from "../lib/actions.js";
import { get, path, post } from "../lib/api.js";
import { barColumn, timeChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { TICKET_COLUMNS, address, badge, card, figures, heading, link, lobbyTable, moving, table, time } from "../lib/parts.js";
import { placeAndRole } from "./queue_tickets.js";
import { WAITS, expiredShare, periodTabs, sinceActive } from "./queues.js";

// Labels past the most that the gateway tells apart count together under this one.
const OTHER = "other";
const UNGROUPED = {
  rating: "No ticket here has a rating.",
  region: "No ticket here gives pings.",
  role: "No ticket here asks for a role.",
};

export function pauseButton(queue, isPaused) {
  const [label, verb] = isPaused ? ["Resume", "resume"] : ["Pause", "pause"];
  return action(label, { tone: isPaused ? "blue" : "red" }, () => ({
    title: `${label} ${queue}?`,
    words: isPaused
      ? "Lobbies will form again, in every pool."
      : "No lobby will form in this queue, in any pool. Tickets keep their place, and still expire.",
    async act() {
      await post(path`queues/${queue}/${verb}`);
      return `${queue} is ${isPaused ? "running" : "paused"}.`;
    },
  }));
}

export default async function (name, { pool = "default", period = "15m" }) {
  const view = await get(path`queues/${name}`, { pool, period });
  const [summary, series] = [view.summary, sinceActive(view.series)];
  const chart = (title, lines, show) => card(title, timeChart({ name: title, points: series, series: lines, show }));
  // The last step is under way, and its count would look like a collapse.
  const finished = (name) => (span) => (span === series.at(-1) ? null : span[name]);
  // By the gateway's clock, which the browser's may differ from.
  const now = view.longest_waiting[0]?.since + summary.longest_wait_sec;
  const causes = Object.entries(view.expiries).map(([code, count]) => [
    link(address.expired(name, pool, { period, code: code === OTHER ? null : code }), format.words(code)),
    count,
  ]);
  const flow = [
    { name: "Waiting", colour: "blue", value: (span) => span.waiting },
    { name: "Matched", colour: "green", value: finished("matched") },
    { name: "Expired", colour: "amber", value: finished("expired") },
  ];
  const { ticket, players } = TICKET_COLUMNS;
  const waiting = [
    ticket,
    { ...players, isMinor: true },
    { name: "Rating", figure: (each) => format.points(each.rating), isMinor: true },
    ...placeAndRole(view.longest_waiting),
    { name: "Waited", figure: (each) => format.duration(now - each.since) },
  ];
  const expired = [
    ticket,
    { name: "Why", cell: (each) => each.reason },
    { name: "When", figure: (each) => time(each.at), isMinor: true },
  ];
  return [
    heading({
      kind: pool === "default" ? "Queue" : ["Queue in pool ", h("bdi", pool)],
      name,
      beside: summary.paused && badge("paused"),
      actions: [periodTabs(period, (key) => address.queue(name, pool, key)), pauseButton(name, summary.paused)],
    }),
    figures(
      ["Players waiting", format.count(summary.waiting_players), [format.plural(summary.waiting, "ticket"), summary.waiting_guests > 0 && `, ${format.count(summary.waiting_guests)} with another favourite`]],
      ["Longest wait now", format.duration(summary.longest_wait_sec)],
      ["Median wait", format.duration(summary.wait_p50_sec), `9 in 10: ${format.duration(summary.wait_p90_sec)}`],
      ["Lobbies", format.count(summary.lobbies), format.plural(summary.backfills, "backfill")],
      summary.matched_elsewhere > 0 && ["Seated by other queues", format.count(summary.matched_elsewhere), "tickets that searched here too"],
      ["Quality", format.decimal(summary.quality), `team gap ${format.points(summary.team_gap)}`],
      ["Expired", format.percent(expiredShare(summary)), `${format.count(summary.rejected)} rejected`],
    ),
    h(
      "div.columns",
      chart("Waits", WAITS, format.duration),
      chart(`Tickets, in steps of ${format.duration(view.step_sec)}`, flow),
    ),
    h("div.columns.narrow", Object.entries(view.groups).map((each) => groupCard(summary, ...each))),
    h(
      "div.columns",
      card(
        "Longest waiting",
        moving(table("Longest waiting", waiting, view.longest_waiting, "Nobody waits just now.")),
        summary.waiting > view.longest_waiting.length && h("p", link(address.waiting(name, pool), "All who wait")),
      ),
      card("Latest lobbies", lobbyTable(view.last_lobbies, "None has formed. Open a waiting ticket to see why.")),
    ),
    h(
      "div.columns.narrow",
      chart("Lobby quality", [{ name: "Mean", colour: "green", value: (span) => span.quality }], format.decimal),
      counts("Lobbies by quality", "Quality", qualityBands(view.qualities), "green", "No lobby formed in this period."),
      counts("Expiries by cause", "Cause", causes, "amber", "No ticket expired in this period."),
    ),
    card("Latest expiries", moving(table("Latest expiries", expired, view.last_expired.slice(0, 5), "No ticket has expired."))),
  ];
}

function groupCard({ queue, pool }, grouping, groups) {
  const title = `Waits by ${grouping}`;
  const columns = [
    { name: format.words(grouping), cell: ({ label, waiting }) => (waiting && label !== OTHER ? link(address.waiting(queue, pool, { [grouping]: label }), label) : label) },
    { name: "Now", figure: (each) => format.count(each.waiting) },
    { name: "Longest", figure: (each) => format.duration(each.longest_wait_sec) },
    { name: "Median", figure: (each) => format.duration(each.wait_p50_sec) },
    { name: "9 in 10", figure: (each) => format.duration(each.wait_p90_sec), isMinor: true },
    { name: "Expired", figure: (each) => format.percent(expiredShare(each)) },
  ];
  const rows = groups.some((each) => each.label !== "none") ? groups : [];
  const legend = rows.length > 0 && h("small", "Now and longest are of those waiting. The rest is of waits that have ended.");
  return card(title, table(title, columns, rows, UNGROUPED[grouping]), legend);
}

function qualityBands(qualities) {
  const edge = (band) => format.decimal(band / qualities.length, 1);
  return qualities.map((count, band) => [`${edge(band)} to ${edge(band + 1)}`, count]).filter(([, count]) => count).reverse();
}

function counts(title, what, rows, colour, whenEmpty) {
  const columns = [
    { name: what, cell: ([label]) => label },
    barColumn("Share", rows, ([, count]) => count, colour),
    { name: "Count", figure: ([, count]) => format.count(count) },
  ];
  return card(title, table(title, columns, rows, whenEmpty));
}
