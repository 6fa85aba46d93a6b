"""The demo's simulated players, sending to Kafka and hearing back from it."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import sqrt
from operator import attrgetter
from statistics import fmean

from msgspec.structs import replace

from evenmatch.cli.demo.cast import make_worlds
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    ENDINGS,
    Assignment,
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
from evenmatch.sim.players import Player
from evenmatch.skill.table import NEW_PLAYER_RATING, SkillTable
from evenmatch.streams.operations.watch import Feed
from evenmatch.streams.wire.codec import Codec, Encoded
from evenmatch.streams.wire.sender import Sender

HISTORY_SEC = 15.0
# However short the demo, it goes on this much longer for the first output of each service.
GRACE_SEC = 30.0
READ_SEC = 0.02
SEND_MS = 10_000  # also how long closing takes if Kafka has died
REMEMBERED_LOBBIES = 20
# A demo that is being explored plays slowly enough to follow, and for any length of time.
EXPLORED_SLOWDOWN = 3
EXPLORED_WINDOW_SEC = 120.0
GAME_SERVERS = 8
OWED = {"lobby": "matcher", "rating": "ratings", "form": "form"}


class Play:
    def __init__(self, settings: Settings, explored: bool = False) -> None:
        self._codec = Codec(settings.kafka)
        self._sender = Sender(replace(settings.kafka, properties={"message.timeout.ms": SEND_MS}))
        self._feed = Feed(settings, ("statuses", "lobbies", "backfills", "ratings", "form"), 0)
        self._failure: EvenmatchError | None = None
        self.started = self.now = time.time()
        self._explored = explored
        self._worlds = make_worlds(settings, self.now, EXPLORED_SLOWDOWN if explored else 1)
        self.players = sum(len(world.players) for world in self._worlds.values())
        self.duellists = list(self._worlds["duel"].players.values())
        self.squads = self._worlds["squads"]
        self.skills = SkillTable(settings.form, settings.ladders)
        self.activity = Activity(window_sec=EXPLORED_WINDOW_SEC if explored else self.now)
        self.counts: Counter[str] = Counter()
        self.waiting: dict[str, Ticket] = {}
        self.formed: deque[Lobby | Backfill] = deque(maxlen=REMEMBERED_LOBBIES)
        self.maps: Counter[str] = Counter()  # lobbies, by the map that won their vote
        self._squads_seated, self._squads_waited_sec = 0, 0.0
        self.states: dict[str, str] = {}
        self.seen_in: dict[str, set[str]] = {"hot": set(), "cold": set(), "steady": set()}
        self.errors = [self._rating_error()]  # the duellists', each second

    def run(self, seconds: float) -> Iterator[None]:
        """Yields many times a second. Raises EvenmatchError if a service publishes nothing."""
        for world in self._worlds.values():
            self._send(world.imports(self.now))
        for samples in self.squads.history(self.now - HISTORY_SEC, self.now):
            self._send(samples)
        while (elapsed := self.now - self.started) < seconds or self._silent():
            if elapsed > seconds + GRACE_SEC:
                raise EvenmatchError(f"nothing came from: {', '.join(self._silent())}")
            # One that is explored outlives a stall, such as the machine's sleep.
            if self._failure and not self._explored:
                raise self._failure
            records = self._feed.read(READ_SEC)
            self.now = time.time()
            for record in records:
                if isinstance(record, Output):
                    self._hear(record)
            for world in self._worlds.values():
                self._send(world.due(self.now))
            if elapsed > len(self.errors):
                self.errors.append(self._rating_error())
                self.activity.queues(self.now)  # which forgets what has left its window
            yield

    def squads_wait_sec(self) -> float:
        """The mean over the players seated so far."""
        return self._squads_waited_sec / max(self._squads_seated, 1)

    def close(self) -> None:
        self._feed.close()
        self._sender.close()

    def _silent(self) -> list[str]:
        return [f"the {service} service" for kind, service in OWED.items() if not self.counts[kind]]

    def _rating_error(self) -> float:
        return sqrt(fmean((each.rating - each.skill) ** 2 for each in self.duellists))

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

    def _host(self, lobby: Lobby) -> None:
        """Gives a lobby a server, and takes in players whose tickets a visitor sent."""
        world = self._worlds.get(lobby.queue)
        if world is None or lobby.pool != world.pool:
            return
        for name in (name for team in lobby.teams for name in team.players):
            guest = Player(name, NEW_PLAYER_RATING, NEW_PLAYER_RATING, is_newcomer=True, roles=())
            world.players.setdefault(name, guest)
        server = f"{lobby.region or 'game'}-{self.counts['lobby'] % GAME_SERVERS + 1}.example:7777"
        self._send([Assignment(lobby.lobby_id, server, lobby.pool)])

    def _count_squads(self, lobby: Lobby) -> None:
        if lobby.queue == "squads":
            self.maps.update(filter(None, [voted_map(lobby)]))
            for seated in lobby.details:
                self._squads_seated += len(seated.players)
                self._squads_waited_sec += len(seated.players) * seated.waited_sec

    def _hear(self, record: Output) -> None:
        if isinstance(record, Lobby):
            self._host(record)
            self._count_squads(record)
        for world in self._worlds.values():
            world.hear(record, self.now)
        self.activity.hear(record, self.now)
        if not isinstance(record, Rating) or record.match_id:
            self.counts[_kind(record)] += 1
        if isinstance(record, Status):
            # A visitor may send a bad ticket, or apply settings that refuse ours.
            is_ours = record.ticket_id in self.waiting
            if record.status == "rejected" and is_ours and not self._explored:
                raise EvenmatchError(f"a simulated ticket was rejected: {record.reason}")
            if record.status in ENDINGS:
                self.waiting.pop(record.ticket_id, None)
        elif isinstance(record, Lobby | Backfill):
            self.formed.appendleft(record)
        elif isinstance(record, Rating | Form):
            self.skills.update(record)
            if isinstance(record, Form) and record.at > self.started:
                self.states[record.player] = record.state
                self.seen_in[record.state].add(record.player)


def voted_map(lobby: Lobby) -> str | None:
    return next(iter(lobby.shared.get("map_vote", ())), None)


def _kind(record: Input | Output) -> str:
    return str(record.__struct_config__.tag)
