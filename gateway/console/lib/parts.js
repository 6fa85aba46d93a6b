// The pieces that views are made of.

import { path, withQuery } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";

const ERASED = "(erased)";
const TONES = {
  queued: "blue", proposed: "violet", matched: "green", assigned: "green", expired: "amber",
  rejected: "red", paused: "amber", aborted: "red", hot: "red", cold: "blue", played: "green",
  finished: "green", void: "amber", done: "green", refused: "red", unknown: "amber",
};

const unlessDefault = (pool) => (pool === "default" ? null : pool);
export const address = {
  player: (name, after) => withQuery(path`#/players/${name}`, { after }),
  ticket: (id, pool) => withQuery(path`#/tickets/${id}`, { pool }),
  lobby: (id) => path`#/lobbies/${id}`,
  queue: (name, pool, period) => withQuery(path`#/queues/${name}`, { pool: unlessDefault(pool), period }),
  waiting: (queue, pool, query) => withQuery(path`#/waiting/${queue}`, { pool: unlessDefault(pool), ...query }),
  expired: (queue, pool, query) => withQuery(path`#/expired/${queue}`, { pool: unlessDefault(pool), ...query }),
  match: (id, ladder) => withQuery(path`#/matches/${id}`, { ladder }),
  ladder: (name, query) => withQuery(path`#/leaderboards/${name}`, query),
};

export const link = (href, text) => h("a", { href }, h("bdi", text));
export const playerLink = (name) => (name === ERASED ? h("span.faint", name) : link(address.player(name), name));
export const ticketLink = (id, pool) => link(address.ticket(id, pool), id);
export const lobbyLink = (id) => (id ? link(address.lobby(id), id) : format.NONE);
export const matchLink = (id, ladder) => link(address.match(id, ladder), id);
export const queueLink = ({ queue, pool }, period) => [
  link(address.queue(queue, pool, period), queue),
  unlessDefault(pool) && h("small", " in ", h("bdi", pool)),
];
export const listed = (items) => items.map((item, place) => [place > 0 && ", ", item]);
export const badge = (word) => h(`span.badge.${Object.hasOwn(TONES, word) ? TONES[word] : "grey"}`, word);
export const time = (at) => h("time", { title: format.fullTime(at) }, format.moment(at));
const SIGN_TONES = { "+": "green", "−": "red" };
export const change = (value, digits) => h(`span.toned.${SIGN_TONES[format.signed(value, digits)[0]] ?? "grey"}`, format.signed(value, digits));
export const pointsChange = (points) => change(points, 0);
export const rankName = ({ tier, division }) => tier && [h("bdi", tier), division && ` ${division}`];
/** For a short name in a narrow column, such as a role. */
export const unbroken = (...content) => h("span.unbroken", content);
/** A map from the API is keyed by users' names, such as `constructor`. */
export const own = (byName, name) => (byName && Object.hasOwn(byName, name) ? byName[name] : null);
export const state = (...words) => h("p.state", words);
export const notice = (tone, ...words) => h(`p.notice.${tone}`, words);

export function heading({ kind, name, beside, actions }) {
  return h(
    "div.heading",
    h("div", kind && h("small", kind), h("div.row", h("h1", h("bdi", name)), beside)),
    h("div.row", actions),
  );
}

export function card(title, ...content) {
  return h("section.card", { "aria-label": title, "data-key": title }, h("h2", title), content);
}

/** Large figures: each is a name, a value and perhaps a remark. */
export function figures(...items) {
  const one = ([name, value, remark]) => h("div", h("dt", name), h("dd", value, remark && h("small", remark)));
  return h("dl.figures", items.filter(Boolean).map(one));
}

/** Names with values, leaving out those that have none. */
export function facts(items) {
  const known = items.filter(([, value]) => value || value === 0);
  return h("dl.facts", known.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

/** A column has a `name`, and a `cell` or a `figure` of a row. `isMinor` hides it on a phone. */
export function table(name, columns, rows, whenEmpty = "None.") {
  if (!rows.length) return state(whenEmpty);
  const shown = columns.filter(Boolean);
  const style = (column) =>
    `${column.figure ? ".number" : ""}${column.isBar ? ".bars" : ""}${column.isMinor ? ".minor" : ""}`;
  const title = (column) => (column.isBar ? h("span.unseen", column.name) : column.name);
  const line = (row) => h("tr", shown.map((each) => h(`td${style(each)}`, (each.figure ?? each.cell)(row))));
  return h(
    "div.scroller",
    h(
      "table",
      { "aria-label": name },
      h("thead", h("tr", shown.map((each) => h(`th${style(each)}`, { scope: "col" }, title(each))))),
      h("tbody", rows.map(line)),
    ),
  );
}

/** For a list whose rows change under the reader. */
export const moving = (...content) => h("div.moving", content);

/** Each choice is its text, its address, and whether it is the current one. */
export function tabs(name, choices) {
  const one = ([text, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, text);
  return h("nav", { "aria-label": name }, choices.map(one));
}

export function pager(first, next) {
  return (
    (first || next) &&
    h("div.row", first && h("a.button", { href: first }, "First page"), next && h("a.button", { href: next }, "Next page"))
  );
}

export const TICKET_COLUMNS = {
  ticket: { name: "Ticket", cell: (each) => [ticketLink(each.ticket_id, each.pool), each.is_backfill && h("small", " backfill"), each.queues.length > 1 && h("small", ` in ${each.queues.length} queues`)] },
  players: { name: "Players", cell: (each) => listed(each.players.map(playerLink)) },
  queue: { name: "Queue", cell: (each) => queueLink(each), isMinor: true },
  status: { name: "Status", cell: (each) => badge(each.status) },
  since: { name: "Since", figure: (each) => time(each.since) },
};

export function lobbyTable(lobbies, whenEmpty, ...more) {
  const means = (lobby) => lobby.teams.map((team) => format.points(team.rating)).slice(0, 4).join(" v ");
  const columns = [
    { name: "Lobby", cell: (lobby) => lobbyLink(lobby.lobby_id) },
    ...more,
    { name: "Teams", cell: means, isMinor: true },
    { name: "Quality", figure: (lobby) => format.decimal(lobby.quality) },
    { name: "Formed", figure: (lobby) => time(lobby.at) },
  ];
  return moving(table("Lobbies", columns, lobbies, whenEmpty));
}

export const asCode = (value) => h("code", typeof value === "string" ? value : JSON.stringify(value));
