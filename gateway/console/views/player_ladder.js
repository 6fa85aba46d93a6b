// A player on one ladder: their rank and ratings, and what each game gave.

import { timeChart } from "../lib/charts.js";
import { refundAction } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, card, change, figures, link, matchLink, pointsChange, rankName, table, time } from "../lib/parts.js";

const LISTED = 5;

export function ladderCard(rating, position, changes) {
  const { ladder, player, rank_details: details } = rating;
  const line = { name: "Rating", colour: "blue", value: (each) => each.rating };
  const chart = { name: "Rating over time", points: changes.toReversed(), series: [line], show: format.points, fromZero: false };
  const parts = [partsTable("Role", rating.by_role, rating.rating), partsTable("Mode", rating.by_mode, rating.rating)].filter(Boolean);
  const history = (some) => table("Rating changes", changeColumns(changes), some, "No recent change.");
  return card(
    `Ladder ${ladder}`,
    figures(
      details && rankFigure(rating),
      [details ? "Hidden rating" : "Rating", format.points(rating.rating), rating.uncertainty !== null && `± ${format.points(rating.uncertainty)}`],
      position ? ["Position", link(address.ladder(ladder, { around: player }), format.count(position)), !details && rating.tier] : !details && ["Position", "Provisional"],
      ["Games", format.count(rating.games)],
    ),
    details?.shield_left > 0 && h("p", `Newly promoted, so cannot drop a tier for ${format.plural(details.shield_left, "more game")}.`),
    details?.decays_at && h("p", "Loses points from ", time(details.decays_at), " unless they play."),
    parts.length > 0 && h("div.columns.narrow", parts),
    h(
      "div.columns",
      timeChart(chart),
      h("div.stack", history(changes.slice(0, LISTED)), changes.length > LISTED && h("details.earlier", h("summary", "Earlier changes"), history(changes.slice(LISTED)))),
    ),
    h("div.row", refundButton(rating)),
  );
}

function rankFigure({ rank, rank_details }) {
  return rank ? ["Rank", rankName(rank), format.plural(rank.points, "point")] : ["Rank", "In placement", `${format.plural(rank_details.placement_left, "game")} to go`];
}

/** Ratings by role or by mode, best first. */
function partsTable(kind, ratings, overall) {
  const rows = Object.entries(ratings).sort(([, a], [, b]) => b - a);
  const columns = [
    { name: kind, cell: ([name]) => h("bdi", name) },
    { name: "Rating", figure: ([, rating]) => format.points(rating) },
    { name: "From overall", figure: ([, rating]) => change(rating - overall) },
  ];
  return rows.length > 0 && h("div", table(`Ratings by ${kind.toLowerCase()}`, columns, rows));
}

function changeColumns(changes) {
  const source = (each) => (each.refund_id ? !each.why && "refund" : each.match_id ? matchLink(each.match_id, each.ladder) : !each.why && "import or new season");
  const hasRanks = changes.some((each) => each.rank_details);
  const rank = (each) => each.rank && [pointsChange(each.rank.change), h("div", h("small", rankName(each.rank), ` · ${each.rank.points}`))];
  const rating = (each) => [change(each.change), h("div", h("small", format.points(each.rating)))];
  return [
    { name: hasRanks ? "What happened" : "Match", cell: (each) => [source(each), each.why && h("div", each.why)] },
    hasRanks ? { name: "Points", figure: rank } : { name: "Change", figure: (each) => change(each.change) },
    { name: "Rating", figure: hasRanks ? rating : (each) => format.points(each.rating) },
    { name: "When", figure: (each) => time(each.at), isMinor: true },
  ];
}

function refundButton({ player, ladder }) {
  const words = `Those who lost rating to this player on ${ladder} get it back, as after a ban for cheating.`;
  return refundAction("Refund opponents", `Refund the opponents of ${player}?`, words, { player, ladder });
}
