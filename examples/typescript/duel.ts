// Two players queue, get a server, play and are rated, through the gateway. Run it with `npm start`,
// which first generates api.d.ts from the gateway's OpenAPI document.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { EventSourceParserStream } from "eventsource-parser/stream";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Status = components["schemas"]["Status"];

const { EVENMATCH_URL: baseUrl = "http://127.0.0.1:8080", EVENMATCH_API_KEY, XDG_STATE_HOME } = process.env;
// A gateway that is given no key makes one, and keeps it here.
const keyFile = `${XDG_STATE_HOME || `${homedir()}/.local/state`}/evenmatch/gateway.key`;
const key = EVENMATCH_API_KEY || readFileSync(keyFile, "utf8").trim();
const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

function answerOf<T>({ data, error }: { data?: T; error?: { error: string } | string }): NonNullable<T> {
  if (!data) throw new Error(typeof error === "string" ? error : error?.error);
  return data;
}

async function enqueue(player: string): Promise<string> {
  const body = { ticket_id: randomUUID(), players: [player], ranges: [{ at_sec: 0, min: 2, max: 2 }] };
  return answerOf(await api.POST("/v1/tickets", { body })).ticket_id;
}

async function* statuses(ticket_id: string): AsyncGenerator<Status> {
  const options = { params: { path: { ticket_id } }, parseAs: "stream" } as const;
  const text = answerOf(await api.GET("/v1/tickets/{ticket_id}/events", options)).pipeThrough(new TextDecoderStream());
  for await (const event of text.pipeThrough(new EventSourceParserStream())) yield JSON.parse(event.data);
}

const ticket = await enqueue("ann");
await enqueue("bob");
for await (const { status, lobby_id, connection } of statuses(ticket)) {
  console.log(status === "assigned" ? `assigned to ${connection}` : status);
  if (!lobby_id) continue;
  if (status === "matched") {
    const body = { connection: "game.example:7777" };
    answerOf(await api.POST("/v1/lobbies/{lobby_id}/assignment", { params: { path: { lobby_id } }, body }));
  } else if (status === "assigned") {
    const teams = [{ players: ["ann"], rank: 1 }, { players: ["bob"], rank: 2 }];
    // A result that names its lobby finishes it, so that no one joins a game that is over.
    answerOf(await api.POST("/v1/results", { body: { match_id: lobby_id, lobby_id, teams } }));
    const { state, rating_changes } = await onceRated(lobby_id);
    console.log(`the lobby is ${state}`);
    for (const { player, rating } of rating_changes) console.log(`${player} is rated ${Math.round(rating)}`);
  }
}

// A 202 says only that Kafka has a command. What became of it is among the lobby's outcomes.
async function onceRated(lobby_id: string) {
  for (;;) {
    const lobby = answerOf(await api.GET("/v1/lobbies/{lobby_id}", { params: { path: { lobby_id } } }));
    const { state, outcomes = [], rating_changes = [] } = lobby;
    const outcome = outcomes.find(({ of }) => of === "result");
    if (outcome && !outcome.done) throw new Error(`the result was refused: ${outcome.reason}`);
    if (outcome && rating_changes.length === 2) return { state, rating_changes };
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
}
