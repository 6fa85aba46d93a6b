// Commands that a service decides. That Kafka took one is not that it was done: only its outcome says.

import { Unanswered, action, field, newId } from "./actions.js";
import { get, path, post, withQuery } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { badge, listed, playerLink, table, time } from "./parts.js";

const OUTCOME_MS = 60000;
const LOOK_MS = 300;
const COUNTED = {
  returned: (count) => `${format.plural(count, "ticket")} returned`,
  players: (count) => (count ? `${format.plural(count, "rating")} changed` : "no rating changed"),
  out_of_reach: (count) => count > 0 && `${format.plural(count, "match was", "matches were")} too old to refund`,
};

export const whyField = (name = "note") => field("Why, for the log", name, { maxlength: 200 });
export const withNote = (address, note) => withQuery(address, { note: note || null });

/** Sends a command, and returns its outcome if it was done. A refusal is thrown, with its reason. */
export async function carryOut(address, body, tell) {
  const { of, id, at } = await post(address, body);
  tell("Sent. What becomes of it is unknown until its outcome comes.");
  for (const end = performance.now() + OUTCOME_MS; performance.now() < end; ) {
    const answer = await get(path`outcomes/${of}/${id}`, { since: at }).catch(() => null);
    // Ladders often start a season of the same name together.
    const outcome = answer?.outcomes.find((each) => !body.ladder || each.ladder === body.ladder);
    if (outcome?.done) return outcome;
    if (outcome) throw new Error(`Refused: ${outcome.reason}`);
    await new Promise((wake) => setTimeout(wake, LOOK_MS));
  }
  throw new Unanswered("No service has answered yet.");
}

export function refundAction(label, title, words, subject) {
  return action(label, {}, () => {
    // A second try from this dialog keeps the id, so it cannot pay twice.
    const refund = { refund_id: newId("console"), ...subject };
    return {
      title,
      words: `${words} This cannot be undone.`,
      fields: whyField(),
      async act({ note }, tell) {
        const outcome = await carryOut(withNote("refunds", note), refund, tell);
        return outcome.repeat ? "The refund had been made already." : `The refund is done. ${format.sentence(counts(outcome))}`;
      },
    };
  });
}

function counts({ counts = {} }) {
  return Object.entries(counts).map(([name, count]) => (COUNTED[name] ?? (() => `${name}: ${count}`))(count)).filter(Boolean).join("; ");
}

/** An outcome as a row of `eventTable`. */
export function asEvent(outcome) {
  const { of, at, done, repeat, reason, note, connection, players = [], cools_until = {} } = outcome;
  const details = [
    !done && reason,
    players.length > 0 && [of === "abort" && "not returned: ", listed(players.map(playerLink))],
    ...Object.entries(cools_until).map(([player, until]) => [playerLink(player), " sits out until ", time(until)]),
    connection,
    note && h("q", h("bdi", note)),
    counts(outcome),
  ];
  const detail = details.filter(Boolean).map((each) => h("div", each));
  return { at, what: format.words(of), outcome: !done ? "refused" : repeat ? "repeat" : "done", detail };
}

/** Each event has a time, `what` happened, its `outcome` and a `detail`. */
export function eventTable(events) {
  const columns = [
    { name: "What", cell: (each) => [each.what, " ", each.outcome && badge(each.outcome)] },
    { name: "Detail", cell: (each) => each.detail },
    { name: "When", figure: (each) => time(each.at) },
  ];
  return table("What happened", columns, events.toSorted((a, b) => a.at - b.at), "No service has answered yet.");
}
