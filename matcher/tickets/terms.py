"""The part of a ticket that many tickets have in common, checked once for all of them."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from evenmatch.matcher.query import QueryError
from evenmatch.matcher.query.shapes import Bound, ShapeCache
from evenmatch.matcher.rules import Rules
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import PropertyValue, QueryRung, RangeRung

MAX_REMEMBERED = 32_768
MAX_REMEMBERED_BYTES = 16_000_000


class Schedule(Struct, gc=False):
    """What changes as a ticket waits. Stage n begins at `times[n]`."""

    times: tuple[float, ...]
    query_rungs: tuple[int, ...]
    # Per stage, the lobby sizes allowed, as a bitset.
    sizes: tuple[int, ...]
    # The same for joining a running lobby, whose teams may be left uneven.
    fill_sizes: tuple[int, ...]
    patience_sec: float
    first_change_sec: float
    ranges: tuple[RangeRung, ...]

    def stage(self, wait_sec: float) -> int:
        return bisect_right(self.times, wait_sec) - 1


class Terms(Struct, eq=False, gc=False):
    queries: tuple[QueryRung, ...]
    properties: dict[str, PropertyValue]
    bound: tuple[Bound, ...]
    fields: frozenset[str]  # the properties that any of the queries reads
    schedule: Schedule
    size_bytes: int


class Packed(Struct, array_like=True, gc=False):
    """The fields that make terms. Their MessagePack bytes are the key to those already checked."""

    queue: str
    party_size: int  # 0 for a backfill, whose players are no party
    queries: tuple[QueryRung, ...] | None
    ranges: tuple[RangeRung, ...] | None
    multiple_of: int
    patience_sec: float | None
    properties: dict[str, PropertyValue] | None


class TermsCache(dict[bytes, Terms]):
    """Look up packed fields to get their terms. A miss checks them, and may raise RecordError."""

    def __init__(self, rules: Mapping[str, Rules], limits: Limits) -> None:
        self.shapes = ShapeCache(limits)
        self._rules = rules
        self._limits = limits
        self._unpack = msgspec.msgpack.Decoder(Packed).decode
        self._bound: dict[str, Bound] = {}
        self._schedules: dict[tuple[Any, ...], Schedule] = {}
        self._bytes = 0

    def __missing__(self, key: bytes) -> Terms:
        limits = self._limits
        if len(key) > limits.ticket_bytes:
            raise RecordError(
                f"the ticket is over {limits.ticket_bytes} bytes (limits.ticket_bytes)"
            )
        if len(self) >= MAX_REMEMBERED or self._bytes >= MAX_REMEMBERED_BYTES:
            self._forget()
        self._bytes += len(key)
        packed = self._unpack(key)
        queries, properties = packed.queries or (), packed.properties or {}
        if len(properties) > limits.properties or len(key) > limits.property_bytes:
            _check_properties(properties, limits)
        times, bound, known = [], [], self._bound
        for rung in queries or _ANYONE:
            times.append(rung.at_sec)
            bound.append(known.get(rung.query) or self._bind(rung))
        plan = (
            packed.queue,
            packed.party_size,
            packed.ranges,
            packed.multiple_of,
            packed.patience_sec,
            *times,
        )
        if (schedule := self._schedules.get(plan)) is None:
            schedule = self._schedules[plan] = self._schedule(packed, times)
        fields = bound[0][0].fields
        for shape, _ in bound:
            fields = fields if shape.fields <= fields else fields | shape.fields
        terms = self[key] = Terms(queries, properties, tuple(bound), fields, schedule, len(key))
        return terms

    def _forget(self) -> None:
        self.clear()
        self._bound.clear()
        self._schedules.clear()
        self._bytes = 0

    def _bind(self, rung: QueryRung) -> Bound:
        try:
            bound = self._bound[rung.query] = self.shapes.bind(rung.query)
        except QueryError as error:
            raise RecordError(f"the query at {rung.at_sec:g} s: {error}") from None
        return bound

    def _schedule(self, packed: Packed, query_times: Sequence[float]) -> Schedule:
        limits = self._limits
        rules = self._rules.get(packed.queue)
        if rules is None:
            known = ", ".join(sorted(self._rules))
            raise RecordError(f"unknown queue {packed.queue!r}; the settings have: {known}")
        ranges = packed.ranges or ()
        range_times = [rung.at_sec for rung in ranges] or [0.0]
        _check_ladder("queries", query_times, limits)
        _check_ladder("ranges", range_times, limits)
        sizes = _allowed_sizes(packed, rules, limits)
        patience = rules.patience_sec if packed.patience_sec is None else packed.patience_sec
        if patience > limits.patience_sec:
            raise RecordError(f"patience_sec is over {limits.patience_sec:g} (limits.patience_sec)")
        every_time = {*query_times, *range_times, *rules.rung_times}
        times = sorted(time for time in every_time if time <= patience)
        range_rungs = [bisect_right(range_times, time) - 1 for time in times]
        fill_sizes = _fill_sizes(packed, limits)
        return Schedule(
            times=tuple(times),
            query_rungs=tuple(max(bisect_right(query_times, time) - 1, 0) for time in times),
            sizes=tuple(sizes[rung] for rung in range_rungs),
            fill_sizes=tuple(fill_sizes[rung] for rung in range_rungs),
            patience_sec=patience,
            first_change_sec=times[1] if len(times) > 1 else patience,
            ranges=ranges,
        )


_ANYONE = (QueryRung(0.0, ""),)


def _check_ladder(name: str, times: Sequence[float], limits: Limits) -> None:
    if len(times) > limits.ladder_rungs:
        raise RecordError(f"{name} has over {limits.ladder_rungs} rungs (limits.ladder_rungs)")
    if times and times[0] != 0:
        raise RecordError(f"{name} must start with a rung at at_sec 0, not {times[0]:g}")
    if any(later <= earlier for earlier, later in zip(times, times[1:])):
        raise RecordError(f"{name}: at_sec must rise strictly from one rung to the next")


def _check_properties(properties: Mapping[str, PropertyValue], limits: Limits) -> None:
    if len(properties) > limits.properties:
        raise RecordError(f"the ticket has over {limits.properties} properties (limits.properties)")
    for name, value in properties.items():
        texts = value if isinstance(value, tuple) else (value,) if isinstance(value, str) else ()
        value_bytes = sum(len(text.encode()) or 1 for text in texts)
        if max(value_bytes, len(name.encode())) > limits.property_bytes:
            raise RecordError(
                f"property {name[:60]!r} is over {limits.property_bytes} bytes "
                "(limits.property_bytes)"
            )


def _allowed_sizes(packed: Packed, rules: Rules, limits: Limits) -> list[int]:
    """For each range rung, the lobby sizes that the ticket can be part of, as a bitset."""
    party = packed.party_size
    if party > limits.party_players:
        raise RecordError(
            f"the party is over {limits.party_players} players (limits.party_players)"
        )
    if rules.team_size and party > rules.team_size:
        raise RecordError(f"a party of {party} is too big for a team of {rules.team_size}")
    if packed.ranges:
        spans = [(rung.min, rung.max) for rung in packed.ranges]
    elif rules.lobby_size:
        spans = [(rules.lobby_size, rules.lobby_size)]
    else:
        raise RecordError(f"ranges is required, because queue {packed.queue!r} has no size")

    def fits(size: int) -> bool:
        if size % packed.multiple_of:
            return False
        if not party:
            return size <= (rules.lobby_size or size)
        teams = rules.team_sizes(size)
        return teams is not None and party <= teams[0]

    allowed = []
    for least, most in spans:
        if not 2 <= least <= most:
            raise RecordError(f"ranges: need 2 <= min <= max, not min {least} and max {most}")
        if most > limits.lobby_players:
            raise RecordError(
                f"ranges: max is over {limits.lobby_players} players (limits.lobby_players)"
            )
        allowed.append(sum(1 << size for size in range(least, most + 1) if fits(size)))
    if not any(allowed):
        raise RecordError(_why_no_size(packed, rules, spans))
    return allowed


def _fill_sizes(packed: Packed, limits: Limits) -> list[int]:
    """A ticket that names no range of its own leaves the size of a fill to the backfill."""
    spans = [(rung.min, rung.max) for rung in packed.ranges or ()] or [(2, limits.lobby_players)]
    return [
        sum(1 << size for size in range(least, most + 1) if size % packed.multiple_of == 0)
        for least, most in spans
    ]


def _why_no_size(packed: Packed, rules: Rules, spans: list[tuple[int, int]]) -> str:
    least, most = min(span[0] for span in spans), max(span[1] for span in spans)
    if packed.party_size * rules.teams > most:
        where = "a team in " if rules.teams > 1 else ""
        return f"a party of {packed.party_size} is too big for {where}a lobby of {most}"
    needs = [f"is a multiple of {packed.multiple_of}"] if packed.multiple_of > 1 else []
    if rules.teams > 1:
        needs.append(f"makes {rules.teams} equal teams")
    if rules.lobby_size:
        needs.append(f"is at most the queue's {rules.lobby_size}")
    return f"no lobby size from {least} to {most} {' and '.join(needs)}"
