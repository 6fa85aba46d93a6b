"""Checks the terms that many tickets have in common once for all of them."""

from bisect import bisect_right
from collections.abc import Mapping
from sys import intern
from typing import Any

import msgspec

from evenmatch.matcher.query.errors import QueryError
from evenmatch.matcher.query.shapes import ShapeCache
from evenmatch.matcher.query.tree import Asker
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.terms import Schedule, Stage, Terms
from evenmatch.matcher.tickets.sent import UNCHECKED, plain_number
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import PropertyValue, QueryRung, Ticket

MOST_TERMS = 32_768
MOST_TERMS_BYTES = 16_000_000

_TERMS = ("queue", "queries", "ranges", "multiple_of", "patience_sec", "fill", "properties")
_FIELD_TYPES = {field.name: field.type for field in msgspec.structs.fields(Ticket)}
# A party's size and a ticket's terms. Their MessagePack bytes are the key to those already checked.
Packed: Any = msgspec.defstruct(
    "Packed",
    [
        ("party_size", int),  # 0 for a backfill, whose players are no party
        *[
            (name, _FIELD_TYPES[name] | None if name in UNCHECKED else _FIELD_TYPES[name])
            for name in _TERMS
        ],
    ],
    array_like=True,
    gc=False,
)


class TermsCache:
    def __init__(self, rules: Mapping[str, QueueRules], limits: Limits) -> None:
        self._shapes: ShapeCache = ShapeCache(limits)
        self._rules: Mapping[str, QueueRules] = rules
        self._limits: Limits = limits
        self._pack: Any = msgspec.msgpack.Encoder(enc_hook=plain_number).encode
        self._unpack: Any = msgspec.msgpack.Decoder(Packed).decode
        self._terms: dict[bytes, Terms] = {}
        self._askers: dict[str, Asker] = {}
        self._schedules: dict[tuple[Any, ...], Schedule] = {}
        self._bytes: int = 0

    def terms(self, sent: Any, party_size: int) -> Terms:
        """Raises RecordError, or one of UNPACKABLE for a value of the wrong type."""
        # Packed's fields, spelt out: reading them by name costs a tenth of a plain ticket's intake.
        key = self._pack(
            (
                party_size,
                sent.queue,
                sent.queries,
                sent.ranges,
                sent.multiple_of,
                sent.patience_sec,
                sent.fill,
                sent.properties,
            )
        )
        known = self._terms.get(key)
        return self._check(key) if known is None else known

    def _check(self, key: bytes) -> Terms:
        limits = self._limits
        if len(key) > limits.ticket_bytes:
            raise RecordError(
                f"the ticket is over {limits.ticket_bytes} bytes (limits.ticket_bytes)"
            )
        if len(self._terms) >= MOST_TERMS or self._bytes >= MOST_TERMS_BYTES:
            self._terms, self._askers, self._schedules, self._bytes = {}, {}, {}, 0
        self._bytes += len(key)
        packed = self._unpack(key)
        queries, sent = packed.queries or (), packed.properties or {}
        # Queries then find a name by its address alone.
        properties = {intern(name): value for name, value in sent.items()}
        if len(properties) > limits.properties or len(key) > limits.property_bytes:
            _check_properties(properties, limits)
        times, askers = [], []
        for rung in queries or _ANYONE_ALWAYS:
            times.append(rung.at_sec)
            askers.append(self.asker(rung.query, rung.at_sec))
        plan = (
            packed.queue,
            packed.party_size,
            packed.ranges,
            packed.multiple_of,
            packed.patience_sec,
            packed.fill,
            tuple(times),
        )
        schedule = self._schedules.get(plan)
        if schedule is None:
            schedule = self._schedules[plan] = self._schedule(packed, times)
        known = self._terms[key] = Terms(queries, tuple(askers), properties, schedule, len(key))
        return known

    def asker(self, query: str, at_sec: Any) -> Asker:
        asker = self._askers.get(query)
        if asker is None:
            try:
                shape, literals = self._shapes.bind(query)
            except QueryError as error:
                raise RecordError(f"the query at {at_sec:g} s: {error}") from None
            asker = self._askers[query] = Asker(shape, literals)
        return asker

    def count_bytes(self, more: int) -> None:
        """Of queries that are remembered besides those of terms."""
        self._bytes += more

    def _schedule(self, packed: Any, query_times: list[Any]) -> Schedule:
        limits = self._limits
        rules: QueueRules | None = self._rules.get(packed.queue)
        if rules is None:
            known = ", ".join(sorted(self._rules))
            raise RecordError(f"unknown queue {packed.queue!r}; the settings have: {known}")
        range_times = [rung.at_sec for rung in packed.ranges or ()] or [0.0]
        _check_ladder("queries", query_times, limits)
        _check_ladder("ranges", range_times, limits)
        sizes, fill_sizes = rules.seats.allowed(packed), rules.seats.allowed_to_fill(packed)
        patience = (
            rules.settings.patience_sec if packed.patience_sec is None else packed.patience_sec
        )
        if patience > limits.patience_sec:
            raise RecordError(f"patience_sec is over {limits.patience_sec:g} (limits.patience_sec)")
        stages: list[Stage] = []
        for time in sorted({*query_times, *range_times, *rules.rungs.times}):
            if time <= patience:
                query, span = (
                    bisect_right(query_times, time) - 1,
                    bisect_right(range_times, time) - 1,
                )
                stages.append(
                    Stage(time, query, rules.rung_at(time), sizes[span], fill_sizes[span])
                )
        return Schedule(
            stages, patience, rules.seats.taken_by(packed.party_size, packed.fill), packed
        )


_ANYONE_ALWAYS = (QueryRung(0.0, ""),)


def _check_ladder(name: str, times: list[Any], limits: Limits) -> None:
    if len(times) > limits.ladder_rungs:
        raise RecordError(f"{name} has over {limits.ladder_rungs} rungs (limits.ladder_rungs)")
    if times and times[0] != 0:
        raise RecordError(f"{name} must start with a rung at at_sec 0, not {times[0]:g}")
    if sorted(set(times)) != times:
        raise RecordError(f"{name}: at_sec must rise strictly from one rung to the next")


def _check_properties(properties: Mapping[str, PropertyValue], limits: Limits) -> None:
    if len(properties) > limits.properties:
        raise RecordError(f"the ticket has over {limits.properties} properties (limits.properties)")
    for name, value in properties.items():
        texts = value if isinstance(value, tuple) else (value,) if isinstance(value, str) else ()
        value_bytes = sum([len(text.encode()) or 1 for text in texts])
        if max(value_bytes, len(name.encode())) > limits.property_bytes:
            raise RecordError(
                f"property {name[:60]!r} is over {limits.property_bytes} bytes "
                "(limits.property_bytes)"
            )
