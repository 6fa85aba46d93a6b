"""Tells each matcher of the results that name its running lobbies.

A result is keyed by ladder and need not name a pool, so every matcher process reads all of
`results`. Each partition stores how far it has heard, in the transaction that finishes the lobbies.
Whoever restores it reads on from there before it takes another ticket, so no result is missed.
Hearing one twice changes nothing.
"""

import logging
from collections.abc import Mapping
from math import inf
from typing import Any

import msgspec
from confluent_kafka import Message
from msgspec import Struct

from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.records import MAX_NAME_CHARS, Real, Result, ResultTeam, Size
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.reader import Reader
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from evenmatch.streams.wire.stamps import made_at_ms

log = logging.getLogger("evenmatch.matcher")

HEARD_KEY = "\0results"
FORMAT = 1
# A restore reads again about this many seconds of results.
STORE_EVERY_SEC = 10.0
RECORDS_PER_POLL = 2000
LOAD_WAIT_SEC = 0.01
REGISTRY_PAUSE_SEC = 10.0


class _Stored(Struct):
    v: int
    offsets: dict[int, int] = {}


class _Placing(Struct, gc=False):
    rank: Size
    score: Real | None = None


class Heard:
    """One partition's place in `results`, and the results that it has yet to act on."""

    def __init__(self, entries: Mapping[str, bytes], offsets: Mapping[int, int]) -> None:
        self.pending: list[Result] = []
        self.stored = _decode(entries[HEARD_KEY]) if HEARD_KEY in entries else None
        self.offsets = offsets  # the feed's own, as it moves on
        self._stored_at = -inf

    def take_changes(self, has_lobbies: bool, now: float) -> list[tuple[str, bytes | None]]:
        """A partition with no running lobby has nothing to miss, and stores no place."""
        if not has_lobbies:
            stored, self.stored = self.stored, None
            return [] if stored is None else [(HEARD_KEY, None)]
        is_due = self.offsets != self.stored and now >= self._stored_at + STORE_EVERY_SEC
        if self.pending or not (is_due or self.stored is None):
            return []
        self.stored, self._stored_at = dict(self.offsets), now
        return [(HEARD_KEY, msgspec.json.encode(_Stored(FORMAT, self.stored)))]


class ResultFeed:
    def __init__(self, settings: Settings, cluster: Cluster, group: str) -> None:
        self.offsets: dict[int, int] = {}  # by partition, the next to read
        self._cluster = cluster
        self._codec = Codec(settings.kafka, settings.limits)
        self._reader = Reader(cluster, Topics(settings.kafka).results, group)
        self._most_players = settings.limits.result_players
        self._unread: dict[int, int] = {}  # the ends that a restored partition waits for
        self._lost: set[int] = set()
        self._paused_until = -inf

    @property
    def loaded(self) -> bool:
        return bool(self.offsets) and not self._unread

    def restore(self, entries: Mapping[str, bytes]) -> Heard:
        heard = Heard(entries, self.offsets)
        if heard.stored is not None:
            for number, end in self._ends().items():
                if (offset := heard.stored.get(number, end)) < self.offsets.get(number, 0):
                    self._start(number, offset)
                if self.offsets.get(number, end) < end:
                    self._unread[number] = end
        return heard

    def poll(self) -> list[Result]:
        """The results that name a lobby, without their teams' players. Never waits once loaded."""
        if not self.offsets:
            for number, end in self._ends().items():
                self._start(number, end)
        for number in sorted(self._lost):
            self._start_over(number)
        results: list[Result] = []
        wait_sec = 0.0 if self.loaded else LOAD_WAIT_SEC
        if self._cluster.monotonic() < self._paused_until:
            self._cluster.sleep(wait_sec)
            return results
        for number, fetched in self._reader.read(RECORDS_PER_POLL, wait_sec).items():
            if not self._take(number, fetched.messages, results):
                continue
            self.offsets[number] = max(self.offsets[number], fetched.position)
            if fetched.error is not None:
                self._lost.add(number)
            elif self.offsets[number] >= self._unread.get(number, 0):
                self._unread.pop(number, None)
        return results

    def close(self) -> None:
        self._reader.close()
        self._codec.close()

    def _ends(self) -> dict[int, int]:
        topic = self._reader.topic
        numbers = range(self._cluster.describe(topic).partitions)
        return self._cluster.offsets(topic, numbers, "stable")

    def _start(self, number: int, offset: int) -> None:
        self.offsets[number] = offset
        self._reader.start(number, offset)

    def _start_over(self, number: int) -> None:
        """The client was replaced, or the log no longer has our place."""
        topic, offset = self._reader.topic, self.offsets[number]
        first = self._cluster.offsets(topic, [number], "first")[number]
        last = self._cluster.offsets(topic, [number], "written")[number]
        self._start(number, offset if first <= offset <= last else first)
        self._lost.remove(number)

    def _take(self, number: int, messages: list[Message], results: list[Result]) -> bool:
        """False if the registry is down: matching goes on, and the rest is read again later."""
        for message in messages:
            try:
                if self._cluster.monotonic() < self._paused_until:
                    raise SchemaUnavailableError("it was down a moment ago")
                fields = self._codec.decode(self._reader.topic, message.value())
            except RecordError:
                continue  # Ratings write its dead letter.
            except SchemaUnavailableError as error:
                log.warning("results will be heard late", extra={"cause": str(error)})
                self._paused_until = self._cluster.monotonic() + REGISTRY_PAUSE_SEC
                self._start(number, message.offset() or 0)
                return False
            # Even a result that ratings refuse says that the game is over.
            if fields["type"] == "result" and type(fields.get("lobby_id")) is str:
                results.append(_gist(fields, made_at_ms(message) / 1000, self._most_players))
        return True


def _gist(fields: dict[str, Any], at: float, most_players: int) -> Result:
    """What a matcher needs of a result. A part of the wrong shape is left out."""
    match_id, left = fields.get("match_id"), fields.get("left")
    leavers = left[:most_players] if isinstance(left, list | tuple) else ()
    try:
        placings = msgspec.convert(fields.get("teams"), list[_Placing], from_attributes=True)
    except msgspec.ValidationError:
        placings = []
    return Result(
        match_id[:MAX_NAME_CHARS] if type(match_id) is str else "",
        tuple(ResultTeam((), each.rank, score=each.score) for each in placings[:most_players]),
        lobby_id=fields["lobby_id"],
        left=tuple(player for player in leavers if type(player) is str),
        void=fields.get("void") is True,
        at=at,
    )


def _decode(value: bytes) -> dict[int, int]:
    try:
        stored = msgspec.json.decode(value, type=_Stored)
    except msgspec.DecodeError as error:
        raise StateError(f"the matcher's place in `results` is damaged: {error}") from None
    if stored.v > FORMAT:
        raise StateError(f"the matcher's place in `results` is in format {stored.v}, a later one")
    return stored.offsets
