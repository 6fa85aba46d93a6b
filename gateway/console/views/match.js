import { get, path } from "../lib/api.js";
import { asEvent, eventTable, refundAction } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, badge, card, change, facts, heading, link, lobbyLink, playerLink, state, table } from "../lib/parts.js";

const WITHOUT_A_RESULT = {
  unknown: "A result was sent. Whether it counts is unknown until the ratings service answers.",
  refused: "No result for this match has counted.",
};

export default async function (id, { ladder }) {
  const match = await get(path`matches/${id}`, { ladder });
  const { result } = match;
  const seats = result?.teams.flatMap((team) => team.players.map((player) => ({ player, rank: team.rank })));
  const columns = [
    { name: "Player", cell: ({ player }) => [playerLink(player), result.left?.includes(player) && h("small", " left early")] },
    { name: "Placed", figure: ({ rank }) => format.count(rank) },
    changeColumn(match),
  ];
  return [
    heading({ kind: "Match", name: id, beside: badge(match.state), actions: match.state === "played" && refundButton(match) }),
    h(
      "div.columns",
      card("Result", result ? table("Result", columns, seats) : state(WITHOUT_A_RESULT[match.state] ?? "The result itself is no longer kept.")),
      card(
        "About",
        facts([
          ["Ladder", link(address.ladder(match.ladder), match.ladder)],
          ["Lobby", match.lobby_id ? lobbyLink(match.lobby_id) : "The result names none."],
        ]),
      ),
    ),
    card("What happened", eventTable(match.outcomes.map(asEvent))),
  ];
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
