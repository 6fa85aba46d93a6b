import { action } from "../lib/actions.js";
import { get, path } from "../lib/api.js";
import { barColumn } from "../lib/charts.js";
import { asEvent, carryOut, eventTable, whyField, withNote } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { asCode, badge, card, facts, figures, heading, listed, matchLink, own, playerLink, queueLink, table, ticketLink, time, unbroken } from "../lib/parts.js";
import { changeColumn, refundButton } from "./match.js";

const RUNNING = ["formed", "assigned"];

export default async function (id) {
  const lobby = await get(path`lobbies/${id}`);
  const { result, abort, backfills } = lobby;
  const latest = backfills.at(-1);
  // A result finishes its lobby by two ways, and the second always finds that done.
  const outcomes = lobby.outcomes.filter((each) => !(each.of === "finish" && each.repeat));
  // A backfill changes these, so each says which time it is of.
  const figure = (name, show) => [latest ? `${name} as formed` : name, show(lobby), latest && `${show(latest)} after the last backfill`];
  const actions = RUNNING.includes(lobby.state) ? [finishButton(lobby), abortButton(lobby)] : result && lobby.state !== "void" && refundButton(result);
  return [
    heading({ kind: "Lobby", name: id, beside: badge(lobby.state), actions }),
    figures(
      figure("Quality", (seating) => format.decimal(seating.quality)),
      figure("Team gap", (seating) => format.points(teamGap(seating))),
      [latest ? "Longest wait as formed" : "Longest wait", format.duration(Math.max(0, ...lobby.details.map((each) => each.waited_sec)))],
      ["Region", lobby.region ?? format.NONE],
    ),
    h("div.columns", (latest ?? lobby).teams.map((_, place) => teamCard(lobby, place))),
    h(
      "div.columns",
      card("What happened", eventTable([seated(lobby, "Formed"), ...backfills.map((each) => seated(each, "Backfill")), ...outcomes.map(asEvent)])),
      card(
        "About",
        facts([
          ["Server", lobby.connection ? asCode(lobby.connection) : "None has been assigned."],
          ["Queue", queueLink(lobby)],
          ["Mode", lobby.mode && h("bdi", lobby.mode)],
          ["Formed", time(lobby.at)],
          ["Settings", lobby.settings_version && `version ${lobby.settings_version}`],
          ["Experiment", lobby.arm && `formed under the ${lobby.arm} settings`],
          ["Match", result && matchLink(result.match_id, result.ladder)],
          ["Left early", result?.left?.length > 0 && listed(result.left.map(playerLink))],
          ["Aborted for", abort?.reason],
          ...Object.entries(lobby.shared).map(([name, values]) => [name, values.join(", ")]),
        ]),
      ),
      rolesCard(latest ? "Opposing roles as formed" : "Opposing roles", lobby.role_means),
      costsCard(latest ? "Costs as formed" : "Costs", lobby.costs),
    ),
  ];
}

function teamGap({ teams }) {
  const means = teams.map((team) => team.rating).filter(Number.isFinite);
  return means.length > 1 ? Math.max(...means) - Math.min(...means) : null;
}

function seated({ at, tickets, pool }, what) {
  const detail = what === "Formed" ? format.plural(tickets.length, "ticket") : listed(tickets.map((id) => ticketLink(id, pool)));
  return { at, what, detail };
}

function rolesCard(title, byRole) {
  const gap = ([, means]) => Math.max(...means) - Math.min(...means);
  const opposed = Object.entries(byRole).filter(([, means]) => means.length > 1);
  const columns = [
    { name: "Role", cell: ([role]) => h("bdi", role) },
    { name: "Teams' means", cell: ([, means]) => means.map((mean) => format.points(mean)).join(" v ") },
    { name: "Gap", figure: (each) => format.points(gap(each)) },
  ];
  return opposed.length > 0 && card(title, table(title, columns, opposed));
}

function costsCard(title, all) {
  const costs = Object.entries(all).filter(([, cost]) => cost).sort(([, a], [, b]) => b - a);
  const whenEmpty = Object.keys(all).length ? "It cost nothing." : "None is recorded. Costs come with a queue's target_wait_sec.";
  const columns = [
    { name: "Term", cell: ([name]) => format.words(name) },
    barColumn("Share", costs, ([, cost]) => cost, "amber"),
    { name: "Points a player", figure: ([, cost]) => format.decimal(cost, 1) },
  ];
  return card(title, table(title, columns, costs, whenEmpty));
}

/** Everyone who has sat on a team, with when they joined by a backfill, and whether they have left. */
function seatsOf(lobby, place) {
  const seatings = [lobby, ...lobby.backfills];
  const details = seatings.flatMap((each) => each.details);
  const isOnTeam = (seating, player) => seating.teams[place]?.players.includes(player);
  const leaves = lobby.outcomes.filter((each) => each.of === "leave" && each.done && !each.repeat);
  return [...new Set(seatings.flatMap((each) => each.teams[place]?.players ?? []))].map((player) => {
    const [first, last] = [seatings.find((each) => isOnTeam(each, player)), seatings.findLast((each) => isOnTeam(each, player))];
    const leftAt = leaves.findLast((each) => each.players.includes(player) && each.at >= last.at)?.at;
    return {
      player,
      role: own(last.teams[place].roles, player),
      ticket: details.findLast((each) => each.players.includes(player)),
      joinedAt: first !== lobby && first.at,
      hasLeft: leftAt !== undefined || last !== seatings.at(-1),
      leftAt,
    };
  });
}

function teamCard(lobby, place) {
  const seats = seatsOf(lobby, place);
  const firstChange = (player) => lobby.rating_changes.find((each) => each.player === player);
  const ratingOf = ({ player, ticket }) => own(ticket?.ratings, player) ?? (firstChange(player) && firstChange(player).rating - firstChange(player).change);
  const bonusOf = ({ ticket }) => ticket?.party_bonus;
  const who = ({ player, role, joinedAt, hasLeft, leftAt }) => [
    playerLink(player),
    role && h("small", " ", unbroken(role)),
    joinedAt && h("div", h("small", "joined at ", time(joinedAt))),
    hasLeft && h("div", h("small.toned.amber", "left", leftAt && [" at ", time(leftAt)])),
  ];
  const columns = [
    { name: "Player", cell: who },
    { name: "Ticket", cell: ({ ticket }) => ticket && ticketLink(ticket.ticket_id, lobby.pool), isMinor: true },
    { name: "Waited", figure: ({ ticket }) => format.duration(ticket?.waited_sec), isMinor: seats.some(bonusOf) },
    seats.some(ratingOf) && { name: seats.some((seat) => seat.role) ? "Rating in role" : "Rating", figure: (seat) => format.points(ratingOf(seat)) },
    seats.some(bonusOf) && { name: "Party bonus", figure: (seat) => format.signed(bonusOf(seat) || null, 0) },
    changeColumn(lobby),
  ];
  const rank = lobby.result?.teams.find((team) => seats.some((seat) => team.players.includes(seat.player)))?.rank;
  const [formed, refilled] = [lobby.teams[place], lobby.backfills.at(-1)?.teams[place]];
  const isChanged = refilled || seats.some((seat) => seat.hasLeft);
  const remarks = [rank && `Placed ${rank}`, formed && outlook(isChanged && "As formed", formed), refilled && outlook("After the last backfill", refilled)];
  const title = `Team ${(refilled ?? formed).name ?? place + 1}`;
  return card(title, h("div.faint", remarks.filter(Boolean).map((each) => h("p", each))), table(title, columns, seats));
}

function outlook(when, { rating, win_chance, open_seats }) {
  const known = [
    rating !== null && `rating ${format.points(rating)}`,
    win_chance !== null && `${format.percent(win_chance)} to win`,
    open_seats > 0 && format.plural(open_seats, "open seat"),
  ].filter(Boolean);
  return known.length > 0 && `${when ? `${when}: ` : ""}${known.join(" · ")}`;
}

function abortButton({ lobby_id, pool }) {
  return action("Abort lobby", { role: "service" }, () => ({
    title: `Abort ${lobby_id}?`,
    words: "It will not be played. Its tickets go back to the queue, and keep their wait.",
    fields: whyField("reason"),
    async act({ reason }, tell) {
      const { repeat } = await carryOut(path`lobbies/${lobby_id}/abort`, { pool, reason: reason || null }, tell);
      return repeat ? "It had been aborted already." : "The lobby is aborted.";
    },
  }));
}

function finishButton({ lobby_id, pool }) {
  return action("Finish lobby", { role: "service", tone: "blue" }, () => ({
    title: `Finish ${lobby_id}?`,
    words: "Its game is over: nobody is sent to it any more, and it can no longer be aborted. A result still counts.",
    fields: whyField(),
    async act({ note }, tell) {
      const { repeat } = await carryOut(withNote(path`lobbies/${lobby_id}/finish`, note), { pool }, tell);
      return repeat ? "It had finished already." : "The lobby is finished.";
    },
  }));
}
