"""The gateway's costs, each beside its yardstick in one run. All traffic is simulated.

    python -m bench.gateway [--postgres] [post] [fill] [streams] [scale]

post     POST /v1/tickets, against a bare aiohttp route that only parses the same bodies
fill     `ranked_peak` traffic into an empty database, against the time that the traffic spans
streams  from a committed lobby to its event, with 10,000 other streams open and with none
scale    a player's look-up and leaderboards of each kind, with a million players and with 100,000
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from threading import Event, Thread

import msgspec
from aiohttp import web
from confluent_kafka import Producer

from bench.live import SCENARIOS, TICK_SEC
from evenmatch import Matcher, Settings
from evenmatch.gateway.database.connection import Connection, connect
from evenmatch.gateway.database.migrations import migrate
from evenmatch.gateway.filler.batch import Entry, write_batch
from evenmatch.gateway.filler.service import Filler
from evenmatch.gateway.filler.source import BATCH_RECORDS, TOPICS
from evenmatch.gateway.questions import boards, players
from evenmatch.gateway.questions.paging import cursor
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    Assignment,
    Lobby,
    Outcome,
    RankDetails,
    Rating,
    Record,
    Team,
    Ticket,
)
from evenmatch.skill.ratings.rank.scale import RankScale
from evenmatch.streams.broker import LocalBroker
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.cluster.topics import ensure_topics
from evenmatch.streams.services.supervisor import REPORT_INTERVAL_SEC
from evenmatch.streams.services.worker import collect_garbage_rarely
from tests.faults.rig import wait_for
from tests.gateway.harness import KEYS, Api, Postgres, Site, free_port, fresh

PEAK = SCENARIOS["ranked_peak"]
TOML = f"""
[queues.default]
ladder = "default"
{PEAK.queue}
[queues.duel]
teams = 2
team_size = 1
[gateway]
requests_per_sec = 1000000
"""
HEADERS = f"Host: localhost\r\nAuthorization: Bearer {KEYS['service']}\r\n"
CPU_METRIC = 'process_cpu_seconds_total{evenmatch_service="gateway",service="gateway"}'
ROUNDS, POSTS, CONNECTIONS = 5, 10_000, 256
IDLE_STREAMS, LOBBIES, LOBBY_INTERVAL_SEC = 10_000, 160, 0.1  # which spans a round of heartbeats
ATTEMPTS, PATIENCE_SEC = 20, 60
SIZES, QUESTIONS = (100_000, 1_000_000), 500
REGION_SHARES = {"large": 0.6, "middling": 0.39, "small": 0.01}
LOBBY_SIZE, FRIENDS = 10, 200

NewDatabase = Callable[[], str]


@contextmanager
def fresh_site(brokers: str) -> Iterator[Site]:
    kafka = KafkaSettings(brokers, fresh("bench") + ".")
    with tempfile.TemporaryDirectory() as folder, Site(kafka, folder, TOML) as site:
        ensure_topics(site.kafka, TOPICS)
        yield site


def publish(site: Site, producer: Producer, records: Iterable[Record]) -> None:
    for record in records:
        topic, key, value = site.codec.encode(record)
        producer.produce(topic, value, key)
    producer.flush()


def cpu_sec(port: int) -> float:
    """That of the process which serves HTTP, from its metrics."""
    time.sleep(2 * REPORT_INTERVAL_SEC)
    lines = Api(port).get("/metrics").decode().splitlines()
    return float(next(line for line in lines if line.startswith(CPU_METRIC)).split()[-1])


def serve_bare_route(port: int) -> None:
    async def parse(request: web.Request) -> web.Response:
        ticket = parse_record(msgspec.json.decode(await request.read()), "ticket")
        return web.Response(body=msgspec.json.encode({"ticket_id": ticket.ticket_id}), status=202)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(text=f"{CPU_METRIC} {time.process_time()}")

    collect_garbage_rarely()
    app = web.Application()
    app.router.add_get("/metrics", metrics)
    app.router.add_post("/v1/tickets", parse)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, backlog=4096, print=None)


async def post_all(port: int, requests: list[bytes]) -> None:
    unsent = iter(requests)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in unsent:
            writer.write(request)
            answer = await reader.readuntil(b"}")
            assert answer.startswith(b"HTTP/1.1 202"), answer
        writer.close()

    await asyncio.gather(*(client() for _ in range(CONNECTIONS)))


def post(brokers: str, new_database: NewDatabase) -> None:
    rng, numbers, bare_port, metrics_port = random.Random(1), count(), free_port(), free_port()
    bare = multiprocessing.get_context("spawn").Process(
        target=serve_bare_route, args=(bare_port,), daemon=True
    )
    bare.start()
    with fresh_site(brokers) as site:
        running = site.run(
            "gateway", f"--http-port={metrics_port}", database=new_database()
        ).ready()
        servers = {"gateway": (running.port, metrics_port), "bare": (bare_port, bare_port)}
        wall, cpu = ({name: [] for name in servers} for _ in range(2))
        for _ in range(ROUNDS):
            bodies = (json.dumps(PEAK.make(rng, next(numbers))) for _ in range(POSTS))
            start = f"POST /v1/tickets HTTP/1.1\r\n{HEADERS}Content-Type: application/json\r\n"
            requests = [f"{start}Content-Length: {len(b)}\r\n\r\n{b}".encode() for b in bodies]
            for name, (port, metrics) in servers.items():
                cpu_before, began = cpu_sec(metrics), time.perf_counter()
                asyncio.run(post_all(port, requests))
                wall[name].append(POSTS / (time.perf_counter() - began))
                cpu[name].append(POSTS / (cpu_sec(metrics) - cpu_before))
                running.api.until("/v1/health", lambda it: it["stale_sec"] < 0.6)
    bare.kill()
    for unit, rates in (("a second", wall), ("a second of the server's CPU", cpu)):
        ours, theirs = median(rates["gateway"]), median(rates["bare"])
        print(f"post: {ours:,.0f} {unit}, bare {theirs:,.0f}: {ours / theirs:.2f} of its rate")


def peak_traffic(settings: Settings) -> Iterator[list[Record]]:
    """Each tick's tickets and statuses, and each lobby's server, result, outcomes and ratings."""
    rng, matcher, start = random.Random(1), Matcher(settings), time.time() - PEAK.seconds
    per_tick = int(PEAK.per_sec * TICK_SEC)
    for tick in range(int(PEAK.seconds / TICK_SEC)):
        now, numbers = start + tick * TICK_SEC, range(tick * per_tick, (tick + 1) * per_tick)
        tickets = [parse_record(PEAK.make(rng, number), "ticket") for number in numbers]
        added, swept = matcher.add_many(tickets, now), matcher.sweep(now)
        yield [*tickets, *added.statuses, *swept.statuses, *swept.lobbies]
        for lobby in swept.lobbies:
            assigned = matcher.apply(Assignment(lobby.lobby_id, "game.example:7777"), now)
            yield [*assigned.statuses, *assigned.outcomes, *played(lobby, rng)]


def played(lobby: Lobby, rng: random.Random) -> Iterator[Record]:
    teams = [{"players": team.players, "rank": n} for n, team in enumerate(lobby.teams, 1)]
    names = {"match_id": lobby.lobby_id, "lobby_id": lobby.lobby_id}
    yield parse_record(names | {"teams": teams}, "result")
    yield Outcome("result", lobby.lobby_id, lobby.at, True, ladder="default", **names)
    yield Outcome("finish", lobby.lobby_id, lobby.at, True, state="finished", **names)
    for player in (player for team in lobby.teams for player in team.players):
        yield Rating(player, rng.gauss(1500, 300), match_id=lobby.lobby_id)


def fill(brokers: str, new_database: NewDatabase) -> None:
    with (
        fresh_site(brokers) as site,
        closing(connect(url := new_database(), may_create=True)) as db,
    ):
        records = [record for some in peak_traffic(site.settings) for record in some]
        for start in range(0, len(records), 10_000):
            publish(site, site.producer, records[start : start + 10_000])
        total = len(records)
        del records
        migrate(db)
        collect_garbage_rarely()
        stop = Event()
        filler = Thread(target=Filler(url, site.settings).run, args=(stop,))
        filler.start()
        wait_for(lambda: db.value("SELECT is_held FROM progress"), "the filler")
        began, cpu_before = time.perf_counter(), time.process_time()
        wait_for(lambda: db.value("SELECT as_of FROM progress"), "the last record", 600)
        wall, cpu = time.perf_counter() - began, time.process_time() - cpu_before
        stop.set()
        filler.join()
        assert db.value("SELECT count(*) FROM tickets") == PEAK.per_sec * PEAK.seconds
    print(
        f"fill: {total:,} records of {PEAK.seconds} s in {wall:.1f} s ({cpu:.1f} s of the filler's"
        f" CPU): {PEAK.seconds / wall:.2f} times as fast as they come"
    )


async def open_stream(
    port: int, ticket_id: str
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for _ in range(ATTEMPTS):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET /v1/tickets/{ticket_id}/events HTTP/1.1\r\n{HEADERS}\r\n".encode())
        if b" 200 " in (answer := await reader.readline()):
            break
        writer.close()  # The database may be further behind than a look-up waits for.
    else:
        raise ConnectionError(answer)
    await asyncio.wait_for(reader.readuntil(b'"queued"'), PATIENCE_SEC)
    return reader, writer


async def delays_ms(site: Site, port: int, producer: Producer, others: int) -> list[float]:
    """Plays the matcher's part, so that the moment of each commit is known."""

    def commit(records: Iterable[Record]) -> float:
        producer.begin_transaction()
        publish(site, producer, records)
        producer.commit_transaction()
        return time.perf_counter()

    def duelists(number: int) -> list[Ticket]:
        names = [f"{batch}-{next(numbers)}" for _ in range(number)]
        return [Ticket(name, (name,), queue="duel") for name in names]

    batch, numbers, rng, delays = fresh("t"), count(), random.Random(1), []
    idle, streams = duelists(others), []
    commit(Matcher(site.settings).add_many(idle, time.time()).statuses)
    for start in range(0, others, CONNECTIONS):
        some = idle[start : start + CONNECTIONS]
        streams += await asyncio.gather(*(open_stream(port, each.ticket_id) for each in some))
    matcher, pairs = Matcher(site.settings), []
    for _ in range(LOBBIES):
        added = matcher.add_many(duelists(2), time.time())
        pairs.append((added.statuses, matcher.sweep(time.time())))
    commit(status for queued, _ in pairs for status in queued)
    for queued, swept in pairs:
        reader, writer = await open_stream(port, queued[0].ticket_id)
        await asyncio.sleep(rng.uniform(0, 2 * LOBBY_INTERVAL_SEC))
        committed_at = commit([*swept.lobbies, *swept.statuses])
        await asyncio.wait_for(reader.readuntil(b'"matched"'), PATIENCE_SEC)
        delays.append(1000 * (time.perf_counter() - committed_at))
        writer.close()
    assert not any(reader.at_eof() for reader, _ in streams)
    for _, writer in streams:
        writer.close()
    return delays


def streams(brokers: str, new_database: NewDatabase) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(2 * IDLE_STREAMS, most_files), most_files))
    collect_garbage_rarely()
    with fresh_site(brokers) as site:
        port = site.run("gateway", database=new_database()).ready().port
        producer = Producer(producer_config(site.kafka, transactional_id=fresh("matcher")))
        producer.init_transactions(60)
        delays = {0: [], IDLE_STREAMS: []}
        for others in (0, IDLE_STREAMS, 0):
            delays[others] += asyncio.run(delays_ms(site, port, producer, others))
    for name, place in (("median", 49), ("95th percentile", 94)):
        few, many = (quantiles(each, n=100)[place] for each in delays.values())
        print(
            f"streams: {name} {few:.0f} ms alone, {many:.0f} ms among many: {many / few:.2f} times"
        )


def populate(db: Connection, size: int) -> None:
    """Each player has a rank, its history, a ticket, and a lobby in some region."""
    migrate(db)
    rng, now = random.Random(size), time.time()
    ranks = RankScale({"bronze": 0, "silver": 1300, "gold": 1600, "diamond": 1900}, 3)
    for start in range(0, size, BATCH_RECORDS):
        names, records = [f"p{number}" for number in range(start, start + BATCH_RECORDS)], []
        for name in names:
            total = ranks.total_at((rating := rng.gauss(1500, 300)) + rng.gauss(0, 40))
            shown = {"rank": ranks.rank_at(total), "rank_details": RankDetails("win", total)}
            records += Rating(name, rating, **shown), Ticket(f"t{name}", (name,))
        for first in range(0, len(names), LOBBY_SIZE):
            [region] = rng.choices(list(REGION_SHARES), REGION_SHARES.values())
            seating = [], [Team(names[first : first + LOBBY_SIZE])], region, 1.0, "default", []
            records.append(Lobby(f"l{start + first}", now, "default", "default", *seating))
        with db.transaction(writes=True):
            write_batch(db, [Entry(record, start, now) for record in records], Settings())


def scale(new_database: NewDatabase) -> None:
    rng = random.Random(1)

    def anyone(size: int) -> str:
        return f"p{rng.randrange(size)}"

    def page(db: Connection, after: str | None = None, **filters: object) -> object:
        return boards.leaderboard(db, "default", 50, after, **filters).entries

    def any_page(db: Connection, region: str | None = None) -> object:
        return page(db, cursor(-rng.uniform(1, 1200), ""), region=region)

    questions = {
        "look-up": lambda db, size: players.player_view(db, anyone(size)).ranks,
        "first page": lambda db, _: page(db),
        "any page": lambda db, _: any_page(db),
        "around a player": lambda db, size: page(db, around=anyone(size)),
        "a large region": lambda db, _: any_page(db, "large"),
        "a small region": lambda db, _: any_page(db, "small"),
        "friends": lambda db, size: page(db, players=[anyone(size) for _ in range(FRIENDS)]),
        "the list of ladders": lambda db, _: boards.ladders(db, ()),
    }
    with ExitStack() as stack:
        databases = {
            size: stack.enter_context(closing(connect(new_database(), may_create=True)))
            for size in SIZES
        }
        for size, db in databases.items():
            populate(db, size)
        for name, question in questions.items():
            times_us = {size: [] for size in SIZES}
            for _ in range(QUESTIONS):
                for size, db in databases.items():
                    began = time.perf_counter()
                    with db.transaction(writes=False):
                        assert question(db, size)
                    times_us[size].append(1e6 * (time.perf_counter() - began))
            # The lower quartile, which other work on the machine disturbs least.
            small, large = (quantiles(each)[0] for each in times_us.values())
            print(f"scale: {name} {small:.0f} and {large:.0f} µs: {large / small:.2f} times")


def main() -> None:
    on_kafka = {"post": post, "fill": fill, "streams": streams}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[*on_kafka, "scale"])
    parser.add_argument("--postgres", action="store_true", help="start one, and use it")
    args = parser.parse_args()
    if unknown := set(args.names).difference(on_kafka, ["scale"]):
        parser.error(f"no measure is named {min(unknown)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = args.postgres and stack.enter_context(closing(Postgres()))
        new_database = postgres.new_database if postgres else lambda: f"{folder / fresh('db')}"
        if measures := [on_kafka[name] for name in args.names if name in on_kafka]:
            with LocalBroker() as broker:
                for measure in measures:
                    measure(broker.address, new_database)
        if "scale" in args.names:
            scale(new_database)


if __name__ == "__main__":
    main()
