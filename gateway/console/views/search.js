import { get } from "../lib/api.js";
import { TICKET_COLUMNS, card, heading, lobbyLink, matchLink, playerLink, state, table } from "../lib/parts.js";

const MOST = 10;

export default async function (_, { q }) {
  if (!q) return [heading({ name: "Search" }), state("Type a player's, ticket's, lobby's or match's id above, or its start.")];
  const { players, tickets, lobbies, matches } = await get("search", { q });
  const { ticket, queue, status, since } = TICKET_COLUMNS;
  const found = (title, columns, rows) =>
    rows.length > 0 &&
    card(title, table(title, columns, rows), rows.length === MOST && state("There may be more. Type more of the id."));
  return [
    heading({ kind: "Search", name: q }),
    found("Players", [{ name: "Player", cell: playerLink }], players),
    found("Tickets", [ticket, queue, status, since], tickets),
    found("Lobbies", [{ name: "Lobby", cell: lobbyLink }], lobbies),
    found("Matches", [{ name: "Match", cell: (each) => matchLink(each.match_id, each.ladder) }, { name: "Ladder", cell: (each) => each.ladder }], matches),
    !(players.length + tickets.length + lobbies.length + matches.length) &&
      state("No id starts with this. Capitals count, and old tickets and lobbies are forgotten."),
  ];
}
