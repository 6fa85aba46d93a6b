// A queue's tickets, a page at a time: those that wait, or those that expired.

import { get, path } from "../lib/api.js";
import * as format from "../lib/format.js";
import { TICKET_COLUMNS, address, card, heading, moving, pager, queueLink, table, time } from "../lib/parts.js";

const { ticket, players, since } = TICKET_COLUMNS;

/** Columns for whichever of the two these tickets give. */
export function placeAndRole(tickets) {
  return ["region", "role"]
    .filter((name) => tickets.some((each) => each[name]))
    .map((name) => ({ name: format.words(name), cell: (each) => each[name] }));
}

export async function waitingTickets(queue, { pool = "default", rating, region, role, after }) {
  const group = { rating, region, role };
  const { tickets, next, at } = await get(path`queues/${queue}/waiting`, { pool, ...group, after });
  const columns = [
    ticket,
    { ...players, isMinor: true },
    { name: "Rating", figure: (each) => format.points(each.rating), isMinor: true },
    ...placeAndRole(tickets),
    { name: "Waited", figure: (each) => format.duration(at - each.since) },
    { ...since, isMinor: true },
  ];
  const named = Object.entries(group).filter(([, label]) => label).map((each) => each.join(" "));
  return [
    heading({ kind: queueLink({ queue, pool }), name: named.length ? `Waiting with ${named.join(", ")}` : "Waiting" }),
    card(
      "Longest first",
      moving(table("Tickets", columns, tickets, "Nobody waits just now.")),
      pager(after && address.waiting(queue, pool, group), next && address.waiting(queue, pool, { ...group, after: next })),
    ),
  ];
}

export async function expiredTickets(queue, { pool = "default", period, code, after }) {
  const { tickets, next } = await get(path`queues/${queue}/expired`, { pool, period, code, after });
  const columns = [
    ticket,
    { ...players, isMinor: true },
    { name: "Why", cell: (each) => each.reason },
    { name: "When", figure: (each) => time(each.at) },
  ];
  return [
    heading({ kind: queueLink({ queue, pool }, period), name: code ? `Expired: ${format.words(code)}` : "Expired" }),
    card(
      "Newest first",
      moving(table("Tickets", columns, tickets, "None in this period.")),
      pager(after && address.expired(queue, pool, { period, code }), next && address.expired(queue, pool, { period, code, after: next })),
    ),
  ];
}
