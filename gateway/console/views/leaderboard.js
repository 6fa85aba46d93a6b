import { action, field } from "../lib/actions.js";
import { get, path } from "../lib/api.js";
import { carryOut, whyField, withNote } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, card, change, heading, notice, pager, playerLink, pointsChange, rankName, table, tabs, unbroken } from "../lib/parts.js";

export default async function (name, { after, around, region, players }) {
  const ladders = await get("ladders");
  const ladder = name ?? (ladders.find((each) => each.players) ?? ladders[0]).ladder;
  const known = ladders.find((each) => each.ladder === ladder);
  const filters = { region, players, around };
  // The filters stay on the page, to be mended, if the player to centre on is not on this board.
  const board = await get(path`ladders/${ladder}/leaderboard`, { ...filters, after }).catch((error) => {
    if (!(error.status === 404 && around && known)) throw error;
  });
  const choices = ladders.map((each) => [each.ladder, address.ladder(each.ladder), each.ladder === ladder]);
  return [
    heading({
      kind: ["Leaderboard", known?.season && [" · season ", h("bdi", known.season)]],
      name: ladder,
      actions: [tabs("Ladders", choices), seasonButton(ladder)],
    }),
    filterForm(ladder, known?.regions ?? {}, filters),
    board ? boardCard(board, filters, after) : notice("amber", h("bdi", around), " is not on this board: not rated, still in placement, or last played elsewhere."),
  ];
}

function boardCard({ ladder, entries, players: size, next }, { region, players, around }, after) {
  const hasRanks = entries.some((each) => each.division);
  const columns = [
    { name: "Position", cell: (each) => format.count(each.rank) },
    { name: "Player", cell: (each) => (each.player === around ? h("mark", playerLink(each.player)) : playerLink(each.player)) },
    entries.some((each) => each.tier) && { name: hasRanks ? "Rank" : "Tier", cell: (each) => unbroken(rankName(each)) },
    hasRanks && { name: "Points", figure: (each) => format.count(each.points) },
    { name: "Rating", figure: (each) => format.points(each.rating), isMinor: hasRanks },
    !hasRanks && { name: "Uncertainty", figure: (each) => format.points(each.uncertainty), isMinor: true },
    { name: "Last change", figure: (each) => (hasRanks ? pointsChange(each.points_change) : change(each.change)), isMinor: true },
    !region && entries.some((each) => each.region) && { name: "Region", figure: (each) => each.region ?? format.NONE, isMinor: true },
    { name: "Games", figure: (each) => format.count(each.games), isMinor: hasRanks },
  ];
  const whenEmpty = region || players ? "Nobody who is ranked fits these filters." : "Nobody is ranked yet. Send a match to POST /v1/results.";
  // Among friends, the player in the middle is one of them on every page.
  const friends = players && around ? `${players},${around}` : players;
  return card(
    format.plural(size, "ranked player"),
    table("Leaderboard", columns, entries, whenEmpty),
    pager(
      (after || (around && entries[0]?.rank > 1)) && address.ladder(ladder, { region, players: friends }),
      next && address.ladder(ladder, { region, players, around, after: next }),
    ),
  );
}

function filterForm(ladder, regions, { region, players, around }) {
  function onsubmit(event) {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(event.target));
    const friends = typed.players.split(",").map((each) => each.trim()).filter(Boolean).join(",");
    location.hash = address.ladder(ladder, { region: typed.region || null, players: friends || null, around: typed.around.trim() || null });
  }
  // In the order of the alphabet, so that no option moves under the reader.
  const names = [...new Set([...Object.keys(regions), region].filter(Boolean))].sort();
  const options = names.map((name) => h("option", { value: name, selected: name === region, "data-key": name }, name));
  const asTyped = { autocapitalize: "off", spellcheck: "false" };
  return h(
    "form.card.filters",
    { "aria-label": "Filters", "data-key": "filters", onsubmit },
    names.length > 0 && h("label", "Last played in", h("select", { name: "region" }, h("option", { value: "" }, "Any region"), options)),
    field("Only these players", "players", { value: players, placeholder: "ann, bo, cy", ...asTyped }),
    field("Around the player", "around", { value: around, maxlength: 256, ...asTyped }),
    h("div.row", h("button", "Show"), (region || players || around) && h("a.button", { href: address.ladder(ladder) }, "Clear")),
  );
}

function seasonButton(ladder) {
  return action("Start season", {}, () => ({
    title: `Start a season on ${ladder}?`,
    words: "Every rating moves toward the ladder's start. On a ladder with ranks, everyone is placed again. This cannot be undone.",
    fields: [
      field("The season's name", "season", { required: true, maxlength: 256, placeholder: "spring" }),
      field("How much of its distance from the start a rating keeps, in %", "keep", { type: "number", required: true, min: 0, max: 100, step: "any", value: 50 }),
      whyField(),
    ],
    async act({ season, keep, note }, tell) {
      const { repeat } = await carryOut(withNote("seasons", note), { season: season.trim(), ladder, keep: keep / 100 }, tell);
      return repeat ? "That season had started already, so nothing has changed." : "The season has started.";
    },
  }));
}
