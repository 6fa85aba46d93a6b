// Why the page may not show what is happening now: one entry for each cause, the worst first.

import * as format from "./format.js";

// An answer that takes longer than this is overdue.
const OVERDUE_MS = 4000;
const STALE_SEC = 10;
// A database that has never been filled is as stale as the Unix clock is old.
const NEVER_SEC = 1e9;
const WITHOUT = {
  matcher: ["The matcher", "No lobby forms"],
  ratings: ["The ratings service", "Results and refunds wait for it"],
  form: ["The form service", "Form stands still"],
  allocator: ["The allocator", "New lobbies get no server"],
};

/** Each has a `tone`, a `label` for the header's light, and `words`. */
export function troubles(health, { askedAt, shownAt, failure, services }, now) {
  const isOverdue = askedAt !== null && now - askedAt > OVERDUE_MS;
  const staleSec = (health?.stale_sec ?? 0) + (now - (shownAt ?? now)) / 1000;
  const age = staleSec > NEVER_SEC ? "These figures are incomplete." : `These figures are ${format.duration(Math.round(staleSec))} old.`;
  if (failure || isOverdue) {
    const cause = failure ? format.sentence(failure.message) : "The gateway has not answered yet.";
    return [{ tone: "red", label: "No contact", words: `${cause} ${shownAt === null ? "" : age} Still trying.` }];
  }
  if (!health) return [];
  if (!health.kafka_is_up) {
    return [{ tone: "red", label: "Kafka down", words: `Kafka cannot be reached, so nothing can be changed. ${age}` }];
  }
  const found = (services?.down ?? []).map((each) => outage(each, services.unanswered));
  if (health.stale_sec > STALE_SEC) found.push({ tone: "amber", label: "Behind", words: `The database is behind Kafka. ${age}` });
  return found;
}

function outage({ service, has_process, silent_sec }, unanswered) {
  const [name, effect] = WITHOUT[service];
  const words = [
    `${name} ${has_process ? "does not answer" : "is down"}. ${effect}.`,
    silent_sec !== null && `Its figures are ${format.duration(silent_sec)} old.`,
    service === "matcher" && unanswered > 0 && `Those waiting do not include ${format.plural(unanswered, "ticket")} that it has not answered.`,
  ];
  return { tone: "red", label: `${format.words(service)} down`, words: words.filter(Boolean).join(" ") };
}
