import { get, path, withQuery } from "../lib/api.js";
import { barColumn, timeChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, figures, heading, pager, queueLink, table, tabs } from "../lib/parts.js";

const PERIODS = { "15m": "15 minutes", "2h": "2 hours", "24h": "24 hours" };
const CHARTED = 4;
const FEWEST_STEPS = 6;

export const WAITS = [
  { name: "Median", colour: "blue", value: (span) => span.wait_p50_sec },
  { name: "9 in 10", colour: "violet", value: (span) => span.wait_p90_sec },
];

export function periodTabs(current, addressOf) {
  return tabs("Period", Object.entries(PERIODS).map(([key, text]) => [text, addressOf(key), key === current]));
}

/** Without the time before anything happened, which would squeeze a young queue into a corner. */
export function sinceActive(series) {
  const first = series.findIndex((span) => span.waiting || span.matched || span.expired);
  return series.slice(Math.max(0, Math.min(first, series.length - FEWEST_STEPS)));
}

export function expiredShare({ matched, expired }) {
  return matched + expired ? expired / (matched + expired) : null;
}

export default async function (_, { period = "15m", after }) {
  const { queues, next } = await get("queues", { period, after });
  const busiest = queues.filter((each) => each.matched).sort((a, b) => b.matched - a.matched);
  const charted = queues.filter((each) => busiest.slice(0, CHARTED).includes(each));
  const views = await Promise.all(charted.map(({ queue, pool }) => get(path`queues/${queue}`, { pool, period })));
  const sum = (name) => queues.reduce((total, each) => total + each[name], 0);
  const longest = Math.max(...queues.map((each) => each.longest_wait_sec ?? -Infinity));
  const columns = [
    { name: "Queue", cell: (each) => [queueLink(each, period), " ", each.paused && badge("paused")] },
    { name: "Waiting", figure: (each) => format.count(each.waiting_players) },
    { ...barColumn("Share of those waiting", queues, (each) => each.waiting_players), isMinor: true },
    { name: "Longest", figure: (each) => format.duration(each.longest_wait_sec) },
    { name: "Median wait", figure: (each) => format.duration(each.wait_p50_sec), isMinor: true },
    { name: "9 in 10", figure: (each) => format.duration(each.wait_p90_sec), isMinor: true },
    { name: "Lobbies", figure: (each) => format.count(each.lobbies), isMinor: true },
    { name: "Quality", figure: (each) => format.decimal(each.quality), isMinor: true },
    { name: "Expired", figure: (each) => format.percent(expiredShare(each)) },
  ];
  const onPage = (next || after) && "on this page";
  const chart = ({ summary: { queue, pool }, series }) =>
    card(
      `Waits in ${queue}${pool === "default" ? "" : `, pool ${pool}`}`,
      timeChart({ name: "Waits", points: sinceActive(series), series: WAITS, show: format.duration }),
    );
  return [
    heading({ name: "Queues", actions: periodTabs(period, (key) => `#/queues?period=${key}`) }),
    figures(
      ["Players waiting", format.count(sum("waiting_players") - sum("waiting_guest_players")), onPage],
      ["Longest wait now", format.duration(Number.isFinite(longest) ? longest : null)],
      ["Lobbies formed", format.count(sum("lobbies")), `in ${PERIODS[period]}`],
      ["Tickets expired", format.percent(expiredShare({ matched: sum("matched"), expired: sum("expired") - sum("expired_guests") }))],
    ),
    card(
      "All queues",
      table("Queues", columns, queues),
      sum("waiting_guests") > 0 && h("small", "A ticket that searches several queues counts in each of their rows, and once in the totals."),
      !sum("waiting") && !sum("matched") && h("p.state", "Nobody has waited in this period. Send a ticket to POST /v1/tickets, or pick a longer period."),
      pager(after && `#/queues?period=${period}`, next && withQuery("#/queues", { period, after: next })),
    ),
    h("div.columns", views.map(chart)),
  ];
}
