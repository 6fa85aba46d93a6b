"""The gateway: the routes that a game calls for each player, and the filling of its database.

The time is the CPU's, in the process that serves or that fills. The database is SQLite. With
EVENMATCH_TEST_DATABASE=postgres it is a PostgreSQL that is started here, whose time counts too.
"""

import asyncio
import json
import multiprocessing
import os
import random
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache, cached_property, partial
from itertools import count

import msgspec
from confluent_kafka import Producer

from bench import bare_routes
from bench.deployment import HEADERS, NO_RATE_LIMIT, Services, family_cpu_sec, fresh_site
from bench.gateway_traffic import PEAK, QUEUE, peak_traffic, publish
from bench.speed.measure import Measure, Rivals, Workshop
from evenmatch import Settings
from evenmatch.schemas.records import Lobby, Outcome, Record
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import publish_schemas
from tests.faults.rig import wait_for
from tests.gateway.harness import Api, Postgres, free_port, fresh, is_listening

TOML = f"{QUEUE}\n{NO_RATE_LIMIT}"
CONNECTIONS = 256
# How many tickets have been played before anything is read.
PLAYED_TICKETS = 4000
SAMPLES_PER_POST = 10
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_numbers = count(PLAYED_TICKETS)

# Makes a request that no other has the ids of, about one of the lobbies that were played.
Maker = Callable[[random.Random, Lobby], bytes]


class Gateway:
    """One Python's, with some games in its database."""

    def __init__(self, shared: "Shared", python: str) -> None:
        self._postgres, keep = shared.postgres, shared.keep
        self.site = site = keep(fresh_site(shared.workshop.brokers, TOML))
        publish_schemas(site.kafka)
        url = self._postgres.new_database() if self._postgres else f"{site.directory}/gateway.db"
        self.services = Services(site, "gateway", database=url, python=python)
        self._producer = Producer(producer_config(site.kafka, transactional_id=fresh("bench")))
        self._producer.init_transactions(60)
        self.fill(shared.played)

    def fill(self, records: list[Record]) -> float:
        """In one transaction, so that the filler finds them all waiting."""
        self._producer.begin_transaction()
        publish(self.site.codec, self._producer, records)
        stored_before, cpu_before = self._stored(), self._cpu_sec("filler")
        self._producer.commit_transaction()
        # Version 0.2 has no outcomes.
        least = stored_before + sum(not isinstance(each, Outcome) for each in records)
        wait_for(lambda: self._stored() >= least, "the filler", 600)
        self._catch_up()
        return self._cpu_sec("filler") - cpu_before

    def serve(self, requests: list[bytes], expected: bytes) -> float:
        cpu_before = self._cpu_sec("gateway")
        asyncio.run(ask_all(self.services.port, requests, expected))
        seconds = self._cpu_sec("gateway") - cpu_before
        self._catch_up()
        return seconds

    def _catch_up(self) -> None:
        began = time.time()
        self.services.api.until("/v1/health", lambda it: it["stale_sec"] < time.time() - began)

    def _stored(self) -> float:
        return self.services.metric("evenmatch_filled_records_total")["filler"]

    def _cpu_sec(self, service: str) -> float:
        own = self.services.cpu_sec()[service]
        return own + (family_cpu_sec(self._postgres.pid) if self._postgres else 0.0)


class Shared:
    """The servers take seconds to start, so every measure uses the same."""

    def __init__(self, workshop: Workshop) -> None:
        self.workshop, self.rng = workshop, random.Random(workshop.seed)
        self.keep = workshop.stack.enter_context
        self.settings = Settings.from_toml(TOML)
        self.played = list(peak_traffic(self.settings, range(PLAYED_TICKETS), self.rng))
        self.lobbies = [each for each in self.played if isinstance(each, Lobby)]
        is_postgres = os.environ.get("EVENMATCH_TEST_DATABASE") == "postgres"
        self.postgres = self.keep(closing(Postgres())) if is_postgres else None
        self.gateway = cache(partial(Gateway, self))

    @cached_property
    def bare(self) -> Api:
        port, context = free_port(), multiprocessing.get_context("spawn")
        context.Process(target=bare_routes.serve, args=(port,), daemon=True).start()
        wait_for(lambda: is_listening(port), "the bare routes")
        return Api(port)


shared_in = cache(Shared)


async def ask_all(port: int, requests: list[bytes], expected: bytes) -> None:
    """Each must succeed, and its answer hold the `expected` bytes."""
    unsent = iter(requests)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in unsent:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if length := _LENGTH.search(head):
                body = await reader.readexactly(int(length[1]))
            else:
                body = await reader.readuntil(b"\r\n0\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 20") and expected in body, head + body
        writer.close()

    await asyncio.gather(*(client() for _ in range(CONNECTIONS)))


def get(path: str) -> bytes:
    return f"GET /v1/{path} HTTP/1.1\r\n{HEADERS}\r\n".encode()


def post(path: str, fields: object) -> bytes:
    body = json.dumps(fields)
    start = f"POST /v1/{path} HTTP/1.1\r\n{HEADERS}Content-Type: application/json\r\n"
    return f"{start}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def anyone(rng: random.Random, lobby: Lobby) -> str:
    return rng.choice(rng.choice(lobby.teams).players)


def send_ticket(rng: random.Random, _: Lobby) -> bytes:
    return post("tickets", PEAK.make(rng, next(_numbers)))


def send_result(_: random.Random, lobby: Lobby) -> bytes:
    teams = [{"players": team.players, "rank": n} for n, team in enumerate(lobby.teams, 1)]
    names = {"match_id": f"m{next(_numbers)}", "lobby_id": lobby.lobby_id}
    return post("results", names | {"teams": teams})


def send_samples(rng: random.Random, lobby: Lobby) -> bytes:
    """What a game server has of its players at one moment."""
    players = [player for team in lobby.teams for player in team.players][:SAMPLES_PER_POST]
    signals = [{"kills": rng.randrange(3), "damage": rng.uniform(0, 90)} for _ in players]
    at = time.time()
    return post(
        "samples", [{"player": p, "at": at, "signals": s} for p, s in zip(players, signals)]
    )


def read_ticket(rng: random.Random, lobby: Lobby) -> bytes:
    return get(f"tickets/{rng.choice(lobby.tickets)}")


def read_events(rng: random.Random, lobby: Lobby) -> bytes:
    return get(f"tickets/{rng.choice(lobby.tickets)}/events")


def read_lobby(_: random.Random, lobby: Lobby) -> bytes:
    return get(f"lobbies/{lobby.lobby_id}")


def read_player(rng: random.Random, lobby: Lobby) -> bytes:
    return get(f"players/{anyone(rng, lobby)}")


def read_board(rng: random.Random, lobby: Lobby) -> bytes:
    return get(f"ladders/default/leaderboard?limit=20&around={anyone(rng, lobby)}")


def route(make: Maker, expected: bytes, workshop: Workshop, size: int) -> Rivals:
    shared = shared_in(workshop)

    def requests() -> list[bytes]:
        return [make(shared.rng, shared.rng.choice(shared.lobbies)) for _ in range(size)]

    def floor() -> float:
        before = shared.bare.get("/cpu")
        asyncio.run(ask_all(shared.bare.port, requests(), b"}"))
        return shared.bare.get("/cpu") - before

    return Rivals(lambda python: shared.gateway(python).serve(requests(), expected), floor)


def filling(workshop: Workshop, size: int) -> Rivals:
    shared = shared_in(workshop)

    def traffic() -> list[Record]:
        numbers = [next(_numbers) for _ in range(size)]
        return list(peak_traffic(shared.settings, range(numbers[0], numbers[-1] + 1), shared.rng))

    def floor() -> float:
        codec = Codec(shared.settings.kafka)
        messages = codec.encode_all(traffic())
        with closing(sqlite3.connect(workshop.folder / fresh("floor"))) as db:
            db.execute("CREATE TABLE records (key BLOB, body BLOB)")
            db.execute("CREATE INDEX records_by_key ON records (key)")
            began = time.process_time()
            rows = ((k, msgspec.json.encode(codec.read(t, value))) for t, k, value in messages)
            with db:
                stored = db.executemany("INSERT INTO records VALUES (?, ?)", rows).rowcount
            assert stored == len(messages)
            return time.process_time() - began

    return Rivals(lambda python: shared.gateway(python).fill(traffic()), floor)


PARSES, READS = "a route that only parses", "a route that reads one row"
MEASURES = [
    Measure(name, "HTTP", "request", floor, large // 5, large, partial(route, make, expected))
    for name, make, expected, floor, large in (
        ("POST a ticket", send_ticket, b'"ticket_id"', PARSES, 10_000),
        ("POST a result", send_result, b'"accepted":true', PARSES, 5000),
        ("POST ten samples", send_samples, b'"accepted":true', PARSES, 5000),
        ("GET a ticket", read_ticket, b'"assigned"', READS, 4000),
        ("GET a ticket's events", read_events, b'"assigned"', READS, 4000),
        ("GET a lobby", read_lobby, b'"rating_changes"', READS, 2500),
        ("GET a player", read_player, b'"ranks":{"default"', READS, 2500),
        ("GET a board of 20", read_board, b'"rank"', READS, 2500),
    )
] + [
    Measure(
        "Filling the gateway's database",
        *("Kafka", "played ticket", "decode each record, and store it under its key"),
        *(2000, 10_000, filling),
    )
]
