import { get, path } from "../lib/api.js";
import { asEvent, eventTable, refundAction } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, badge, card, change, facts, heading, link, listed, lobbyLink, own, playerLink, pointsChange, state, table, unbroken } from "../lib/parts.js";

const WITHOUT_A_RESULT = {
  unknown: "A result was sent. Whether it counts is unknown until the ratings service answers.",
  refused: "No result for this match has counted.",
};

export default async function (id, { ladder }) {
  const match = await get(path`matches/${id}`, { ladder });
  const { result } = match;
  return [
    heading({ kind: "Match", name: id, beside: badge(match.state), actions: match.state === "played" && refundButton(match) }),
    h(
      "div.columns",
      card("Result", result ? resultTable(match) : state(WITHOUT_A_RESULT[match.state] ?? "The result itself is no longer kept.")),
      card(
        "About",
        facts([
          ["Ladder", link(address.ladder(match.ladder), match.ladder)],
          ["Mode", result?.mode && h("bdi", result.mode)],
          ["Lobby", match.lobby_id ? lobbyLink(match.lobby_id) : "The result names none."],
        ]),
      ),
    ),
    pointsCard(match),
    card("What happened", eventTable(match.outcomes.map(asEvent))),
  ];
}

/** A row for each player, and one for each team's bots. */
function resultTable(match) {
  const { teams, left = [] } = match.result;
  const seats = teams.flatMap((team, place) => [...team.players.map((player) => ({ team, place, player })), ...(team.bots ? [{ team, place }] : [])]);
  function who({ team, player }) {
    if (player === undefined) return h("span.faint", format.plural(team.bots, "bot"));
    const mates = team.parties.find((party) => party.includes(player))?.filter((each) => each !== player);
    const remarks = [
      mates?.length > 0 && ["in a party with ", listed(mates.map((each) => h("bdi", each)))],
      team.joined.includes(player) && "joined late",
      left.includes(player) && "left early",
    ];
    return [playerLink(player), remarks.filter(Boolean).map((each) => h("div", h("small", each)))];
  }
  const roleOf = ({ team, player }) => own(team.roles, player);
  const columns = [
    { name: "Player", cell: who },
    seats.some(roleOf) && { name: "Role", cell: (seat) => unbroken(roleOf(seat)) },
    seats.length > teams.length && { name: "Team", figure: ({ team, place }) => team.side ?? place + 1 },
    { name: "Placed", figure: ({ team }) => format.count(team.rank) },
    changeColumn(match),
  ];
  return table("Result", columns, seats);
}

/** On a ladder with ranks: what the game gave each player, and why. */
function pointsCard({ rating_changes }) {
  const explained = rating_changes.filter((each) => each.why);
  const columns = [
    { name: "Player", cell: (each) => playerLink(each.player) },
    { name: "Why", cell: (each) => each.why },
    { name: "Points", figure: (each) => pointsChange(each.rank?.change) },
  ];
  return explained.length > 0 && card("Rank points", table("Rank points", columns, explained));
}

/** What a match, or a lobby's match, did to each player's rating. */
export function changeColumn({ rating_changes, state }) {
  const figure = ({ player }) => change(rating_changes.find((each) => each.player === player)?.change);
  return rating_changes.length > 0 && { name: state === "void" ? "Before refund" : "Change", figure };
}

export function refundButton({ match_id, ladder }) {
  const words = "The match becomes void, and every player's rating change from it is taken back.";
  return refundAction("Refund match", `Refund ${match_id}?`, words, { match_id, ladder });
}
