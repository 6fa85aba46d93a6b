// The editor of queues and ladders, and the card that checks, previews and applies an edit.

import { action, redraw } from "../lib/actions.js";
import { post, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, notice, state, table } from "../lib/parts.js";
import { changeDialog, planned } from "./settings_plan.js";

const PREVIEWED = [
  ["Lobbies", "lobbies", format.count],
  ["Median wait", "wait_p50", format.duration],
  ["9 in 10", "wait_p90", format.duration],
  ["Expired", "expired", format.percent],
  ["Quality", "quality_mean", format.decimal],
  ["Team gap", "gap_mean", format.points],
  ["Gap between roles", "role_gap_mean", format.points],
  ["Spread in a team", "spread_mean", format.points],
];
const MOST_PREVIEWS = 5;
const OVERTAKEN = "Someone changed the settings while you were editing. Applying would undo that: check the difference.";

// An edit outlives a visit to another view. It has its `toml`, the text in force when it began as
// its `base`, the key that is its `author`, and `findings` about that very text.
let draft = null;
// The text in force as last seen, which is where the next edit begins.
let startingText = null;
// A field that has been typed in ignores its text, so a discarded edit needs a fresh field.
let fieldNumber = 0;
addEventListener("beforeunload", (event) => draft && event.preventDefault());

export const hasDraft = () => draft !== null;

export function discardDraft() {
  draft = null;
  fieldNumber += 1;
}

export function editor(inForce) {
  if (draft && draft.author !== session.health?.key) discardDraft();
  startingText = inForce.toml;
  const text = draft?.toml ?? inForce.toml;
  const mayEdit = session.may("operator");
  const attributes = {
    "aria-label": "Queues and ladders, as TOML",
    spellcheck: "false",
    autocapitalize: "off",
    readonly: !mayEdit,
    oninput,
    onscroll: ({ target }) => (target.nextSibling.scrollTop = target.scrollTop),
  };
  return card(
    "Queues and ladders",
    h("div.editor", { "data-key": fieldNumber }, h("textarea", attributes, text), h("pre.line-numbers", { "aria-hidden": "true" }, lineNumbers(text))),
    h("p.faint", mayEdit ? "Edit, then check. Nothing changes until you apply." : "Changing these needs an operator's key."),
  );
}

function lineNumbers(text) {
  return text.split("\n").map((_, place) => place + 1).join("\n");
}

function oninput({ target }) {
  const mustRedraw = !draft || draft.findings;
  draft = { toml: target.value, base: draft?.base ?? startingText, author: session.health?.key };
  target.nextSibling.textContent = lineNumbers(target.value);
  if (mustRedraw) redraw();
}

export function review(inForce) {
  if (!draft) return null;
  const { plan, previews, error, work } = draft.findings ?? {};
  const step = (label, doing, run) => h("button", { type: "button", onclick: () => work || find(doing, run) }, label);
  const discardButton = action("Discard", {}, () => ({
    title: "Discard your edit?",
    words: "The editor goes back to the settings in force.",
    act: () => (discardDraft(), "Discarded."),
  }));
  return card(
    "Your edit",
    draft.base !== inForce.toml && notice("amber", OVERTAKEN),
    h("div.row", step("Check", "Checking…", check), step("Preview", "Matching recent tickets again…", preview), plan?.changes.length > 0 && applyButton(), discardButton),
    h("div", { role: "status" }, work ? state(work) : error && notice("red", error)),
    plan && planned(plan),
    previews && (previews.length ? previews.map(previewTable) : state("No queue changes, so there is nothing to preview.")),
  );
}

/** What it finds stays with the text that it was asked of, even if typing has replaced that since. */
async function find(work, run) {
  const findings = (draft.findings = { work });
  redraw();
  await run(draft.toml, findings).catch((error) => (findings.error = error.message));
  findings.work = null;
  redraw();
}

async function check(toml, findings) {
  findings.plan = await post("settings/check", { toml });
}

async function preview(toml, findings) {
  await check(toml, findings);
  const changed = new Set(findings.plan.changes.filter((each) => each.table === "queues").map((each) => each.name));
  const previews = [];
  for (const queue of [...changed].slice(0, MOST_PREVIEWS)) previews.push(await post("settings/preview", { toml, queue }));
  findings.previews = previews;
}

function previewTable({ queue, other_queues, tickets, span_sec, before, after }) {
  if (!tickets) return state(`${queue} has no recent tickets to preview with.`);
  const columns = [
    { name: "Figure", cell: ([name]) => name },
    { name: "In force", figure: ([, key, show]) => show(before.figures[key]) },
    { name: "With the edit", figure: ([, key, show]) => show(after.figures[key]) },
  ];
  return [
    h("h3", `${queue}: the last ${format.plural(tickets, "ticket")}, over ${format.duration(span_sec)}`),
    other_queues.length > 0 && h("p.faint", `They include those of ${other_queues.join(", ")}, since some tickets search both.`),
    table(`Preview of ${queue}`, columns, PREVIEWED),
    after.notes.map((note) => notice("amber", note)),
  ];
}

function applyButton() {
  return action("Apply", { tone: "blue", isMain: true }, () => {
    const { toml } = draft;
    async function publish(plan, note) {
      const answer = await post("settings", { toml, expect: plan.base, note });
      startingText = plan.toml;
      // The dialog may have been closed, and more typed, while this was under way.
      if (draft?.toml === toml) discardDraft();
      else if (draft) draft.base = plan.toml;
      return answer;
    }
    return changeDialog("Apply these settings?", () => post("settings/check", { toml }), publish);
  });
}
