// Picks the view for the address, keeps it up to date, and says when it is not.
//
// A view is a function of the address's name and query. It loads what it needs, and returns the
// page, which is patched over the one on screen.

import { Refusal, get, isOutage, session, withQuery } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import * as format from "./lib/format.js";
import { heading, notice, state } from "./lib/parts.js";
import { troubles } from "./lib/troubles.js";
import experiments from "./views/experiments.js";
import leaderboard from "./views/leaderboard.js";
import lobby from "./views/lobby.js";
import log from "./views/log.js";
import match from "./views/match.js";
import player from "./views/player.js";
import queue from "./views/queue.js";
import { expiredTickets, waitingTickets } from "./views/queue_tickets.js";
import queues from "./views/queues.js";
import search from "./views/search.js";
import settings from "./views/settings.js";
import { sessionCorner, signInPage, takeKeyFromAddress } from "./views/sign_in.js";
import ticket from "./views/ticket.js";

const REFRESH_MS = 2000;
const BANNER_MS = 1000;
const VIEWS = {
  "": queues, queues, "queues/": queue, "players/": player, "tickets/": ticket, "lobbies/": lobby,
  "matches/": match, "waiting/": waitingTickets, "expired/": expiredTickets,
  leaderboards: leaderboard, "leaderboards/": leaderboard, search, settings, log,
  experiments, "experiments/": experiments,
};
const ADVICE = {
  0: "See that the gateway is running. This page keeps trying.",
  403: "Sign out, and sign in with a key that has that role.",
  404: "Check the spelling, or search for the start of the id. Old tickets and lobbies are forgotten.",
  409: "Search for the id, and pick the one in the right pool.",
  422: "Check the address, or start again from Queues.",
};

const [main, banner, corner, searchForm] = ["main", "#banner", "#session", "#search"].map((each) =>
  document.querySelector(each),
);
let turn = 0;
let timer;
let hasPage = false;
// What the banner is made from. Times are `performance.now()`.
const contact = { askedAt: null, shownAt: null, failure: null, services: null };

function place() {
  const [route, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, name] = route.split("/");
  return { section, name, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

async function page() {
  const { section, name, query } = place();
  const key = name ? `${section}/` : section;
  if (!Object.hasOwn(VIEWS, key)) throw new Refusal(422, "The console has no such page.");
  return VIEWS[key](name && decodeURIComponent(name), query);
}

async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  contact.askedAt ??= performance.now();
  let content, failure;
  try {
    // Settings can be changed while the database, which the second needs, is down.
    const [health, services] = await Promise.all([get("health"), get("services").catch(() => null)]);
    if (own !== turn) return;
    session.health = health;
    contact.services = services;
    content = await page();
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof URIError)) console.error(error);
    failure = error;
  }
  if (own !== turn) return;
  contact.askedAt = null;
  if (failure?.status === 401) return askForKey();
  // What was last seen is worth more than an error, to someone in the middle of an outage.
  if (!(hasPage && isOutage(failure))) {
    show(failure ? failed(failure) : content);
    if (!hasPage) main.querySelector("mark")?.scrollIntoView({ block: "center" });
    hasPage = !failure;
    contact.shownAt = hasPage ? performance.now() : null;
  }
  contact.failure = isOutage(failure) ? failure : null;
  showHealth();
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

function show(content) {
  patch(main, content);
  document.title = `${main.querySelector("h1")?.textContent ?? "Loading"} · evenmatch`;
}

function failed({ status, message }) {
  const advice = ADVICE[status] ?? "This page keeps trying.";
  const name = status === 404 ? "Not found" : "Cannot show this page";
  return [heading({ name }), notice("red", format.sentence(message)), state(advice)];
}

function showHealth() {
  const found = troubles(session.health, contact, performance.now());
  patch(banner, found.map(({ tone, words }) => h(`p.${tone}`, words)));
  patch(corner, sessionCorner(found[0], open));
}

function askForKey() {
  const wasRefused = session.hasKey();
  session.signOut();
  Object.assign(contact, { shownAt: null, failure: null, services: null });
  hasPage = false;
  document.querySelector("dialog")?.close();
  showHealth();
  show(signInPage(wasRefused, open));
  main.querySelector("input").focus();
}

function open() {
  takeKeyFromAddress();
  const { section, query } = place();
  for (const each of document.querySelectorAll("body > header nav a")) {
    each.ariaCurrent = each.hash === `#/${section || "queues"}` ? "page" : null;
  }
  searchForm.q.value = section === "search" ? (query.q ?? "") : "";
  document.querySelector("dialog")?.close();
  hasPage = false;
  contact.shownAt = null;
  main.replaceChildren(state("Loading…"));
  refresh();
}

addEventListener("hashchange", () => (open(), main.focus({ preventScroll: true }), scrollTo(0, 0)));
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  searchForm.q.select();
});
document.querySelector("#skip").onclick = () => main.focus();
searchForm.onsubmit = (event) => {
  event.preventDefault();
  location.hash = withQuery("#/search", { q: searchForm.q.value.trim() });
};
// By the clock, since a gateway that hangs gives nothing else to react to.
setInterval(showHealth, BANNER_MS);
open();
