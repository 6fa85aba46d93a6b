"""How the gateway's delays grow with its streams and its players. All traffic is simulated.

    python -m bench.gateway [--postgres] [streams] [scale]

streams  from a committed lobby to its event, with 10,000 other streams open and with none
scale    a player's look-up and leaderboards of each kind, with a million players and with 100,000
"""

import argparse
import asyncio
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from statistics import quantiles

from confluent_kafka import Producer

from bench.broker import broker_address
from bench.deployment import HEADERS, NO_RATE_LIMIT, fresh_site
from bench.gateway_traffic import publish
from evenmatch import Matcher, Settings
from evenmatch.gateway.database.connection import Connection, connect
from evenmatch.gateway.database.migrations import migrate
from evenmatch.gateway.filler.batch import Entry, write_batch
from evenmatch.gateway.filler.source import BATCH_RECORDS
from evenmatch.gateway.questions import boards, players
from evenmatch.gateway.questions.paging import cursor
from evenmatch.schemas.records import (
    Lobby,
    RankDetails,
    Rating,
    Record,
    Team,
    Ticket,
)
from evenmatch.skill.ratings.rank.scale import RankScale
from evenmatch.streams.cluster.connection import producer_config
from evenmatch.streams.services.worker import collect_garbage_rarely
from tests.gateway.harness import Postgres, Site, fresh

TOML = f"[queues.duel]\nteams = 2\nteam_size = 1\n{NO_RATE_LIMIT}"
CONNECTIONS = 256
IDLE_STREAMS, LOBBIES, LOBBY_INTERVAL_SEC = 10_000, 160, 0.1  # which spans a round of heartbeats
ATTEMPTS, PATIENCE_SEC = 20, 60
SIZES, QUESTIONS = (100_000, 1_000_000), 500
REGION_SHARES = {"large": 0.6, "middling": 0.39, "small": 0.01}
LOBBY_SIZE, FRIENDS = 10, 200

NewDatabase = Callable[[], str]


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
        publish(site.codec, producer, records)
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
    with fresh_site(brokers, TOML) as site:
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
    names = ["streams", "scale"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=names)
    parser.add_argument("--postgres", action="store_true", help="start one, and use it")
    args = parser.parse_args()
    if unknown := set(args.names).difference(names):
        parser.error(f"no measure is named {min(unknown)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = args.postgres and stack.enter_context(closing(Postgres()))
        new_database = postgres.new_database if postgres else lambda: f"{folder / fresh('db')}"
        if "streams" in args.names:
            with broker_address() as brokers:
                streams(brokers, new_database)
        if "scale" in args.names:
            scale(new_database)


if __name__ == "__main__":
    main()
