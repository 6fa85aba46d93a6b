import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, card, change, heading, pager, playerLink, table, tabs } from "../lib/parts.js";

export default async function (name, { after, around }) {
  const ladders = await get("ladders");
  const ladder = name ?? (ladders.find((each) => each.players) ?? ladders[0]).ladder;
  const { entries, players, next } = await get(path`ladders/${ladder}/leaderboard`, { after, around });
  const columns = [
    { name: "Rank", cell: (each) => format.count(each.rank) },
    { name: "Player", cell: (each) => (each.player === around ? h("mark", playerLink(each.player)) : playerLink(each.player)) },
    entries.some((each) => each.tier) && { name: "Tier", cell: (each) => each.tier },
    { name: "Rating", figure: (each) => format.points(each.rating) },
    { name: "Uncertainty", figure: (each) => format.points(each.uncertainty), isMinor: true },
    { name: "Last change", figure: (each) => change(each.change), isMinor: true },
    { name: "Games", figure: (each) => format.count(each.games) },
  ];
  const choices = ladders.map((each) => [each.ladder, address.ladder(each.ladder), each.ladder === ladder]);
  return [
    heading({ kind: "Leaderboard", name: ladder, actions: tabs("Ladders", choices) }),
    card(
      format.plural(players, "ranked player"),
      table("Leaderboard", columns, entries, "Nobody is ranked yet. Send a match to POST /v1/results."),
      pager((after || around) && address.ladder(ladder), next && address.ladder(ladder, { after: next })),
    ),
  ];
}
