import { action, field } from "../lib/actions.js";
import { get, path, post } from "../lib/api.js";
import { barColumn } from "../lib/charts.js";
import { whyField, withNote } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { TICKET_COLUMNS, address, badge, card, heading, lobbyTable, moving, notice, own, pager, state, table, time } from "../lib/parts.js";
import { ladderCard } from "./player_ladder.js";
import { holdUp } from "./ticket.js";

const CHARTED_CHANGES = 200;
const GAVE_UP = ["cancelled", "superseded"];
const WAITS_ON_A_PAGE = 10;

export default async function (name, { after }) {
  const [player, waits] = await Promise.all([get(path`players/${name}`), get(path`players/${name}/tickets`, { after, limit: WAITS_ON_A_PAGE })]);
  const ratings = Object.values(player.ratings);
  const histories = await Promise.all(
    ratings.map(({ ladder }) => get(path`players/${name}/history`, { ladder, limit: CHARTED_CHANGES })),
  );
  return [
    heading({ kind: ["Player", player.region && [" · last played in ", h("bdi", player.region)]], name, actions: eraseButton(name) }),
    player.cools_until && notice("amber", "Sits out a cooldown until ", time(player.cools_until), ", for dodging a ready check or leaving a game."),
    waitsCard(name, waits, after),
    ratings.length ? ratings.map((each, place) => ladderCard(each, own(player.ranks, each.ladder), histories[place].changes))
      : card("Ratings", state("No rating yet. One comes with the first result that names this player.")),
    h("div.columns", card("Recent lobbies", lobbyTable(player.lobbies, "No recent lobby.")), formCard(player.form)),
  ];
}

function waitsCard(player, { tickets, next }, after) {
  const { ticket, queue, since } = TICKET_COLUMNS;
  const why = (each) => (each.held_by ? holdUp(each, each.since) : each.reason && format.sentence(each.reason));
  const columns = [
    ticket,
    queue,
    { name: "What came of it", cell: (each) => [badge(each.status), why(each) && h("div", why(each))] },
    { name: "Waited", figure: (each) => format.duration(each.waited_sec ?? (GAVE_UP.includes(each.status) ? each.at - each.since : null)) },
    { ...since, isMinor: true },
  ];
  return card(
    "Waits",
    // A backfill names those who are playing, and is no wait of theirs.
    moving(table("Waits", columns, tickets.filter((each) => !each.is_backfill), next ? "None on this page." : "No recent ticket.")),
    pager(after && address.player(player), next && address.player(player, next)),
  );
}

function formCard(form) {
  if (!form) return card("Form", state("No form. It comes from telemetry, sent to POST /v1/samples."));
  const states = ["hot", "steady", "cold"];
  const columns = [
    { name: "State", cell: format.words },
    barColumn("Bar", states, (each) => form[each], "violet"),
    { name: "Share", figure: (each) => format.percent(form[each]) },
  ];
  return card("Form", h("p", badge(form.state), " as of ", time(form.at)), table("Form", columns, states));
}

function eraseButton(player) {
  return action("Erase", {}, () => ({
    title: `Erase ${player}?`,
    words: "Their ratings, history, form and waiting tickets are removed for good, from every service and from this console.",
    fields: [field("Type the player's id to confirm", "typed", { required: true }), whyField()],
    async act({ typed, note }) {
      // A field of one line cannot hold a line break.
      if (typed !== player.replace(/[\r\n]/g, "")) throw new Error("That is not this player's id.");
      const { services } = await post(withNote("erasures", note), { player });
      const late = Object.keys(services).filter((name) => services[name] !== "done");
      return late.length ? `Erased. Still to do their part: ${late.join(", ")}.` : "Erased.";
    },
  }));
}
