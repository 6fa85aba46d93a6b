import { action } from "../lib/actions.js";
import { get, path, remove } from "../lib/api.js";
import { barColumn } from "../lib/charts.js";
import { whyField } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { asCode, badge, card, facts, figures, heading, listed, lobbyLink, notice, playerLink, queueLink, state, table, ticketLink, time } from "../lib/parts.js";

const OPEN = ["accepted", "queued", "proposed"];

export default async function (id, { pool }) {
  const view = await get(path`tickets/${id}`, { pool });
  const { history = [] } = view;
  const isOpen = OPEN.includes(view.status);
  const why = isOpen && (await get(path`tickets/${id}/explanation`, { pool: view.pool }).catch((error) => error));
  const ending = history.findLast((each) => each.status !== "assigned");
  const replaces = history.find((each) => each.ticket_id === id && each.replaces)?.replaces;
  const columns = [
    { name: "Status", cell: (each) => badge(each.status) },
    { name: "Detail", cell: detail },
    { name: "When", figure: (each) => time(each.at) },
  ];
  return [
    heading({ kind: view.ticket?.backfill ? "Backfill ticket" : "Ticket", name: id, beside: badge(view.status), actions: isOpen && cancelButton(id, view.pool) }),
    !isOpen && view.reason && notice("amber", format.sentence(view.reason)),
    isOpen && cooldown(history),
    why && whyCards(why),
    searchesCard(view),
    holdUpsCard(history, view.since),
    h(
      "div.columns",
      card(
        "About",
        facts([
          ["Players", listed(view.players.map(playerLink))],
          ["Queue", queueLink(view)],
          ["Since", time(view.since)],
          ["Waited", !isOpen && ending && format.duration(ending.at - view.since)],
          ["Lobby", view.lobby && lobbyLink(view.lobby_id)],
          ["Server", view.connection && asCode(view.connection)],
          ["Replaces", replaces && ticketLink(replaces, view.pool)],
          ["Goes on as", view.replaced_by && ticketLink(view.replaced_by, view.pool)],
        ]),
      ),
      card("Statuses", table("Statuses", columns, history, "None yet. See that a matcher is running.")),
    ),
    card("As it was sent", view.ticket ? asSent(view.ticket) : state("The ticket itself is not kept.")),
  ];
}

/** What the matcher recorded when a long wait ended, as a sentence. */
export function holdUp({ held_by, held_reason: reason, held_until: until }, since) {
  return [h("strong", `${format.words(held_by)}. `), format.sentence(reason), until && [" That held until ", time(until), `, ${format.duration(until - since)} into the wait.`]];
}

/** A ticket whose lobby was aborted has waited, and may have been held up, more than once. */
function holdUpsCard(history, since) {
  const held = history.filter((each) => each.held_by);
  const one = (each) => notice("blue", holdUp(each, since));
  return held.length > 0 && card("What held it up", held.map(one));
}

function cooldown(history) {
  const until = history.findLast((each) => each.status === "queued")?.cools_until;
  return until > Date.now() / 1000 && notice("amber", "It sits out a cooldown until ", time(until), ".");
}

/** Of a ticket in several queues. */
function searchesCard({ searches = [], pool, queue: seatedBy, status, lobby_id }) {
  function standing({ queue, code, reason, estimated_wait_sec: estimate }) {
    if (code) return [badge(status === "expired" ? "expired" : "left out"), h("div", format.sentence(reason ?? format.words(code)))];
    if (lobby_id && queue === seatedBy) return badge(status);
    if (!OPEN.includes(status)) return h("span.faint", "searched");
    return [badge("queued"), estimate !== null && ` expected to wait ${format.duration(estimate)}`];
  }
  const columns = [
    { name: "Favourite first", cell: ({ queue }) => queueLink({ queue, pool }) },
    { name: "There", cell: standing },
  ];
  return searches.length > 0 && card("Its queues", table("Its queues", columns, searches));
}

function asSent({ type, ticket_id, players, pool, queue, at, waited_sec, priority_sec, queries = [], ...rest }) {
  const rungs = queries.map((rung) => [`Query from ${format.duration(rung.at_sec)}`, asCode(rung.query)]);
  const earlier = waited_sec ? [["Had waited", format.duration(waited_sec)]] : [];
  const headStart = priority_sec ? [["Head start", format.duration(priority_sec)]] : [];
  const all = [...rungs, ...earlier, ...headStart, ...Object.entries(rest).map(([name, value]) => [name, asCode(value)])];
  return all.length ? facts(all) : state("It asks for nothing beyond its queue's rules.");
}

function detail({ reason, connection, lobby_id, estimated_wait_sec: estimate }) {
  return reason ?? connection ?? (lobby_id && lobbyLink(lobby_id)) ?? (estimate === undefined ? "" : `expected to wait ${format.duration(estimate)}`);
}

function whyCards(why) {
  if (why instanceof Error) return card("Why it waits", notice("red", format.sentence(why.message), " Still trying."));
  const searched = (why.queues ?? []).filter((each) => each.state !== "left_out");
  return searched.length > 0 ? searched.map((each) => whyCard(`Why it waits in ${each.queue}`, each)) : whyCard("Why it waits", why);
}

function whyCard(title, why) {
  const obstacles = [
    ...why.clauses.map((each) => ({ by: "Its query", what: asCode(each.clause), ...each })),
    ...why.refusals.map((each) => ({ by: "Their query", what: asCode(each.example), rules_out: each.tickets })),
    ...why.rules.map((each) => ({ by: "The queue", what: `${each.rule}: ${each.detail}`, ...each })),
  ].sort((a, b) => b.rules_out - a.rules_out);
  const columns = [
    { name: "Set by", cell: (each) => each.by, isMinor: true },
    { name: "Obstacle", cell: (each) => each.what },
    { ...barColumn("Share", obstacles, (each) => each.rules_out, "amber"), isMinor: true },
    { name: "Rules out", figure: (each) => format.count(each.rules_out) },
    { name: "By this alone", figure: (each) => format.count(each.alone), isMinor: true },
  ];
  const misspelt = ({ name, nearest }) =>
    h("p", "No other ticket has the property ", asCode(name), ".", nearest && [" The nearest spelling is ", asCode(nearest), "."]);
  return card(
    title,
    notice("blue", why.summary),
    why.players_needed > 0 &&
      figures(
        ["Waited", format.duration(why.waited_sec), `expires in ${format.duration(why.expires_in_sec)}`],
        ["Tickets that fit", format.count(why.candidates), `of ${format.plural(why.others, "other")}`],
        ["Players at hand", format.count(why.players_available), `a lobby needs ${why.players_needed}`],
      ),
    why.missing_properties.map(misspelt),
    why.obstacles.filter(({ detail }) => !why.summary.includes(detail.slice(1))).map(({ detail }) => h("p", format.sentence(detail))),
    obstacles.length > 0 && table("Obstacles", columns, obstacles),
    why.next_rung && nextRung(why.next_rung),
  );
}

function nextRung({ in_sec, changes, candidates }) {
  const moves = Object.entries(changes).map(([name, value]) => [name, " becomes ", asCode(value)]);
  return h("p", `In ${format.duration(in_sec)}, `, listed(moves), `. Then ${format.count(candidates)} of those waiting would fit.`);
}

function cancelButton(id, pool) {
  return action("Cancel ticket", { role: "service" }, () => ({
    title: `Cancel ${id}?`,
    words: "Its players leave the queue and lose their place.",
    fields: whyField(),
    async act({ note }) {
      await remove(path`tickets/${id}`, { pool, note: note || null });
      return "The cancel has been sent. The ticket's status will show what came of it.";
    },
  }));
}
