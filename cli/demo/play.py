"""The demo's simulated players, sending to Kafka and hearing back from it."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import sqrt
from operator import attrgetter
from statistics import fmean

from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    ENDINGS,
    Backfill,
    Form,
    Input,
    Lobby,
    Output,
    Rating,
    Sample,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.activity import Activity
from evenmatch.sim.population import Population
from evenmatch.sim.world import World
from evenmatch.skill.table import SkillTable
from evenmatch.streams.codec import Codec, Encoded
from evenmatch.streams.sender import Sender
from evenmatch.streams.watch import Feed

# Duellists start unrated, to show ratings converge. Squads start rated, to show all the rest.
DUELLISTS = Population(
    players=50,
    arrivals_per_min=6000,
    skill_deviation=350,
    newcomers=1,
    game_sec=0.6,
    break_sec=0.1,
    games_per_session=40,
    leavers=0,
    form_points=0,
)
SQUADS = Population(
    players=150,
    arrivals_per_min=1700,
    skill_deviation=150,
    newcomers=0,
    game_sec=3,
    break_sec=0.3,
    games_per_session=5,
    leavers=0.04,
    sample_sec=0.1,
    telemetry_sec=3,
)
HISTORY_SEC = 15.0
# However short the demo, it goes on this much longer for the first output of each service.
GRACE_SEC = 30.0
READ_SEC = 0.02
SEND_MS = 10_000  # also how long closing takes if Kafka has died
REMEMBERED_LOBBIES = 20
OWED = {"lobby": "matcher", "rating": "ratings", "form": "form"}


class Play:
    def __init__(self, settings: Settings) -> None:
        self._codec = Codec(settings.kafka)
        self._sender = Sender(replace(settings.kafka, properties={"message.timeout.ms": SEND_MS}))
        self._feed = Feed(settings, ("statuses", "lobbies", "backfills", "ratings", "form"), 0)
        self._failure: EvenmatchError | None = None
        self.started = self.now = time.time()
        self.duels = World(DUELLISTS, settings, "duel", start=self.now, prefix="d", telemetry=False)
        # Results show only differences in skill, so hidden skill is centred where ratings start.
        offset = fmean(each.skill - each.rating for each in self.duels.players.values())
        for each in self.duels.players.values():
            each.skill -= offset
        self.squads = World(SQUADS, settings, "squads", start=self.now, prefix="s")
        self.skills = SkillTable(settings.form)
        self.activity = Activity(window_sec=self.now)
        self.counts: Counter[str] = Counter()
        self.waiting: dict[str, Ticket] = {}
        self.formed: deque[Lobby | Backfill] = deque(maxlen=REMEMBERED_LOBBIES)
        self.states: dict[str, str] = {}
        self.seen_in: dict[str, set[str]] = {"hot": set(), "cold": set(), "steady": set()}
        self.errors = [self._rating_error()]  # the duellists', each second

    def run(self, seconds: float) -> Iterator[None]:
        """Yields many times a second. Raises EvenmatchError if a service publishes nothing."""
        self._send(self.squads.imports(self.now))
        for samples in self.squads.history(self.now - HISTORY_SEC, self.now):
            self._send(samples)
        while (elapsed := self.now - self.started) < seconds or self._silent():
            if elapsed > seconds + GRACE_SEC:
                raise EvenmatchError(f"nothing came from: {', '.join(self._silent())}")
            if self._failure:
                raise self._failure
            records = self._feed.read(READ_SEC)
            self.now = time.time()
            for record in records:
                assert isinstance(record, Output)
                self._hear(record)
            for world in (self.duels, self.squads):
                self._send(world.due(self.now))
            if elapsed > len(self.errors):
                self.errors.append(self._rating_error())
            yield

    def close(self) -> None:
        self._feed.close()
        self._sender.close()

    def _silent(self) -> list[str]:
        return [f"the {service} service" for kind, service in OWED.items() if not self.counts[kind]]

    def _rating_error(self) -> float:
        return sqrt(fmean((each.rating - each.skill) ** 2 for each in self.duels.players.values()))

    def _send(self, records: Iterable[Input]) -> None:
        samples = []
        for record in records:
            self.counts["import" if isinstance(record, Rating) else _kind(record)] += 1
            if isinstance(record, Sample):
                samples.append(record)
                continue
            if isinstance(record, Ticket):
                self.waiting[record.ticket_id] = record
            self._produce(self._codec.encode_input(record))
        for _, own in groupby(samples, attrgetter("player")):
            self._produce(self._codec.encode_samples(list(own)))

    def _produce(self, record: Encoded) -> None:
        self._sender.send(record, self._note_outcome)

    def _note_outcome(self, error: EvenmatchError | None) -> None:
        self._failure = self._failure or error

    def _hear(self, record: Output) -> None:
        for world in (self.duels, self.squads):
            world.hear(record, self.now)
        self.activity.hear(record, self.now)
        if not isinstance(record, Rating) or record.match_id:
            self.counts[_kind(record)] += 1
        if isinstance(record, Status):
            if record.status == "rejected":
                raise EvenmatchError(f"a simulated ticket was rejected: {record.reason}")
            if record.status in ENDINGS:
                self.waiting.pop(record.ticket_id, None)
        elif isinstance(record, Lobby | Backfill):
            self.formed.appendleft(record)
        else:
            self.skills.update(record)
            if isinstance(record, Form) and record.at > self.started:
                self.states[record.player] = record.state
                self.seen_in[record.state].add(record.player)


def _kind(record: Input | Output) -> str:
    return str(record.__struct_config__.tag)
