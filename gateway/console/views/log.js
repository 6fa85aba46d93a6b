import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, badge, card, heading, link, lobbyLink, matchLink, pager, playerLink, table, ticketLink, time } from "../lib/parts.js";

export default async function (_, { after }) {
  const { actions, next } = await get("actions", { after });
  const columns = [
    { name: "Action", cell: (each) => [format.words(each.action), things(each), each.why && h("div", h("q", h("bdi", each.why)))] },
    { name: "Outcome", cell: (each) => [badge(each.outcome), each.cause && h("div", each.cause)] },
    { name: "Who and when", figure: (each) => [h("div.wraps", h("bdi", each.key)), h("small", time(each.at))] },
  ];
  return [
    heading({ name: "Log" }),
    card(
      "What operators have done",
      table("Actions", columns, actions, "Nothing yet. Settings, pauses, aborts, cancels, refunds, seasons, imports and erasures will be listed here."),
      pager(after && "#/log", next && withQuery("#/log", { after: next })),
    ),
  ];
}

/** What it was done to. Rows from an earlier release have only words. */
function things({ about, target }) {
  const { lobby_id, ticket_id, pool, match_id, ladder, player, queue, version, restores, season, ratings, experiment } = about;
  const named = [
    lobby_id && ["lobby ", lobbyLink(lobby_id)],
    ticket_id && ["ticket ", ticketLink(ticket_id, pool)],
    match_id && ["match ", matchLink(match_id, ladder)],
    season && ["season ", h("bdi", season)],
    ratings > 1 && format.plural(ratings, "rating"),
    (season || ratings) && ladder && ["ladder ", link(address.ladder(ladder), ladder)],
    player && ["player ", playerLink(player)],
    queue && ["queue ", link(address.queue(queue), queue)],
    experiment && ["experiment ", link(`#/experiments/${experiment}`, String(experiment))],
    version && ["version ", link(withQuery("#/settings", { before: Number(version) + 1 }), String(version))],
    restores !== undefined && (Number(restores) ? `back to version ${restores}` : "back to the services' own files"),
  ].filter(Boolean);
  return (named.length ? named : [target]).map((each) => h("div.faint", each));
}
