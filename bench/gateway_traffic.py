"""What a busy ranked game leaves in the topics that a gateway reads. All of it is simulated."""

import random
import time
from collections.abc import Iterable, Iterator

from confluent_kafka import Producer

from bench.live import SCENARIOS, TICK_SEC
from evenmatch import Matcher, Settings
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Assignment, Lobby, Outcome, Rating, Record
from evenmatch.streams.wire.codec import Codec

PEAK = SCENARIOS["ranked_peak"]
QUEUE = f'[queues.default]\nladder = "default"\n{PEAK.queue}'


def publish(codec: Codec, producer: Producer, records: Iterable[Record]) -> None:
    for topic, key, value in codec.encode_all(records):
        while True:
            try:
                producer.produce(topic, value, key)
                break
            except BufferError:
                producer.flush()
    producer.flush()


def peak_traffic(settings: Settings, numbers: range, rng: random.Random) -> Iterator[Record]:
    """These tickets and their statuses, and each lobby's server, result, outcomes and ratings."""
    matcher, per_tick = Matcher(settings), int(PEAK.per_sec * TICK_SEC)
    now = time.time() - len(numbers) / PEAK.per_sec - TICK_SEC
    for start in range(0, len(numbers), per_tick):
        now += TICK_SEC
        tickets = [parse_record(PEAK.make(rng, n), "ticket") for n in numbers[start:][:per_tick]]
        added, swept = matcher.add_many(tickets, now), matcher.sweep(now)
        yield from (*tickets, *added.statuses, *swept.statuses, *swept.lobbies)
        for lobby in swept.lobbies:
            assigned = matcher.apply(Assignment(lobby.lobby_id, "game.example:7777"), now)
            yield from (*assigned.statuses, *assigned.outcomes, *_played(lobby, rng))


def _played(lobby: Lobby, rng: random.Random) -> Iterator[Record]:
    teams = [{"players": team.players, "rank": n} for n, team in enumerate(lobby.teams, 1)]
    names = {"match_id": lobby.lobby_id, "lobby_id": lobby.lobby_id}
    yield parse_record(names | {"teams": teams}, "result")
    yield Outcome("result", lobby.lobby_id, lobby.at, True, ladder="default", **names)
    yield Outcome("finish", lobby.lobby_id, lobby.at, True, state="finished", **names)
    for player in (player for team in lobby.teams for player in team.players):
        yield Rating(player, rng.gauss(1500, 300), match_id=lobby.lobby_id)
