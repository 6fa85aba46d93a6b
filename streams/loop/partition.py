"""One partition in service: records and the time go in, encoded writes come out. No I/O."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import Any, NoReturn, cast

from confluent_kafka import Message
from msgspec.structs import force_setattr, replace

from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.records import DEFAULT, MAX_NAME_CHARS, Outcome, Seating, Status
from evenmatch.streams.cluster.groupless import Fetched
from evenmatch.streams.cluster.topics import partition_for
from evenmatch.streams.loop.changelog import CHECKPOINT_KEY, encode_checkpoint, signed_offset
from evenmatch.streams.loop.cluster import TopicFacts
from evenmatch.streams.loop.service import CANCEL_BY_KEY, Core, CoreWithUsual, Service, Written
from evenmatch.streams.loop.transactions import Relayed, Writes
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import (
    RECORD_OVERHEAD_BYTES,
    Headers,
    Origin,
    dead_letter,
    headers_of,
    record_bytes,
)
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from evenmatch.streams.wire.stamps import StampRules, each_made_at_ms, made_at_ms

# With nothing due, a core still gets the time this often, to forget old ids.
UPKEEP_SEC = 10.0
# Few enough to stay in the processor's cache from their decoding to their outputs' encoding.
_RECORDS_AT_ONCE = 128
_CRASHES_BEFORE_EVICTING_ALL = 3
_CRASHES_BEFORE_GIVING_UP = 5
# The longest key is a rating's: two names in JSON, at up to six bytes a character.
_MAX_KEY_BYTES = 2 * (6 * MAX_NAME_CHARS + 4)
_NO_FAULT_OF_A_RECORD = (SchemaUnavailableError, SettingsError, MemoryError)


class CrashError(Exception):
    """A core failed, so its memory cannot be trusted. The suspects have been noted."""


@dataclass(slots=True)
class Suspects:
    """What earlier crashes showed. It outlives the core, so that each restore gets further."""

    one_by_one_until: int = 0
    poison: dict[int, str] = field(default_factory=dict)
    timer_crashes: int = 0


@dataclass(frozen=True, slots=True)
class Shared:
    """What all of a service's partitions share."""

    service: Service
    codec: Codec
    source: TopicFacts
    dead_letters: str
    record_limit: int
    stamps: StampRules


@dataclass(slots=True)
class Step:
    writes: Writes
    records_in: int = 0
    count_outputs: Callable[[], None] = lambda: None


class Partition:
    def __init__(
        self, number: int, core: Core, position: int, shared: Shared, suspects: Suspects
    ) -> None:
        self.number = number
        self.core = core
        self.position = position
        # Until the input is read up to `backlog_end`, which the loop looks up, time stands still.
        self.caught_up = False
        self.backlog_end: int | None = None
        # Set to write a checkpoint although nothing was read, which makes an accepted loss final.
        self.unsaved = False
        self._shared = shared
        self._suspects = suspects
        self._advanced_at = 0.0
        self._key_at_home = object()  # The last key that belonged here, once one has.

    def fall_behind(self) -> None:
        """A backlog that is being read keeps its end, or a slow loop would never catch up."""
        if self.caught_up:
            self.caught_up, self.backlog_end = False, None

    def step(self, fetched: Fetched | None, now: float) -> Step | None:
        """None if there is nothing to commit. Raises CrashError."""
        messages = fetched.messages if fetched else []
        position = max(fetched.position, self.position) if fetched else self.position
        moved = position != self.position or self.unsaved
        self.position, self.unsaved = position, False
        if not self.caught_up and self.backlog_end is not None and position >= self.backlog_end:
            self.caught_up, self._advanced_at = True, 0.0
        advancing = self.caught_up and (bool(messages) or self._is_due(now))
        if not moved and not advancing:
            return None

        service = self._shared.service
        offset = signed_offset(service.source, self.number, position)
        step = Step(Writes(offset, service.changelog), len(messages))
        if messages and (messages[0].offset() or 0) < self._suspects.one_by_one_until:
            for message in messages:
                self._take([message], step, now, last=True)
        elif messages:
            self._take(messages, step, now, last=not advancing)
        if advancing:
            self._advance(step, now)
        if not moved and not len(step.writes):
            return None
        step.count_outputs = self.core.take_tally()
        checkpoint = encode_checkpoint(position, self._shared.source, self.core.fingerprint)
        step.writes.changes.append((CHECKPOINT_KEY, checkpoint))
        return step

    def _is_due(self, now: float) -> bool:
        due = self.core.next_due()
        return (due is not None and due <= now) or abs(now - self._advanced_at) >= UPKEEP_SEC

    def _take(self, messages: Sequence[Message], step: Step, now: float, last: bool) -> None:
        try:
            for start in range(0, len(messages), _RECORDS_AT_ONCE):
                self._add(messages[start : start + _RECORDS_AT_ONCE], step, now)
                self._collect_outputs(step, now)
            if last:  # Otherwise after the sweep: a ticket seated at once need never be stored.
                self._collect_changes(step)
        except _NO_FAULT_OF_A_RECORD:
            raise
        except Exception as error:
            self._suspect_the_batch()
            if len(messages) == 1:
                offset, poison = messages[0].offset() or 0, self._suspects.poison
                cause = f"internal error: {type(error).__name__}: {error!s:.300}"
                poison[offset] = "" if offset in poison else cause
            raise CrashError from error

    def _add(self, messages: Sequence[Message], step: Step, now: float) -> None:
        decode_as, service = self._shared.codec.decode_as, self._shared.service
        source, usual, key_of = service.source, service.usual, attrgetter(service.key_field)
        poison, core = self._suspects.poison, cast("CoreWithUsual", self.core)
        for message, made_ms in zip(messages, each_made_at_ms(messages)):
            try:
                if poison and message.offset() in poison:
                    self._refuse_poison(message, now)
                record, made_at = decode_as(usual, source, message.value()), made_ms / 1000
                at = made_at if 0.0 < made_at < now else now
                if isinstance(record, dict):
                    self._add_fields(message, record, at, step, now)
                    continue
                key = key_of(record)
                if key == self._key_at_home or not self._forward(message, key, step, now):
                    force_setattr(record, "at", at)  # No one else has the record yet.
                    core.add_checked(record, now)
            except RecordError as error:
                self._dead_letter(message, str(error), step)

    def _add_fields(
        self, message: Message, fields: dict[str, Any], at: float, step: Step, now: float
    ) -> None:
        key, kind = fields.get(self._shared.service.key_field, DEFAULT), fields["type"]
        if kind == "cancel" and key in (DEFAULT, None):
            self._cancel_by_key(message, fields, step, now)
        # Every partition is sent an erasure of its own.
        is_here = key == self._key_at_home or kind == "erase"
        if is_here or not self._forward(message, key, step, now):
            self.core.add(fields, at, now)

    def _cancel_by_key(
        self, message: Message, fields: dict[str, Any], step: Step, now: float
    ) -> None:
        """In Avro a `pool` that was left out reads as the default one, so the key is heeded too."""
        pool = (message.key() or b"").decode(errors="replace") or DEFAULT
        if pool != DEFAULT and not self._forward(message, pool, step, now):
            self.core.add(fields | {"type": CANCEL_BY_KEY, "pool": pool}, now, now)

    def _refuse_poison(self, message: Message, now: float) -> NoReturn:
        shared, cause = self._shared, self._suspects.poison[message.offset() or 0]
        if not cause:  # Even decoding or rejecting it crashed.
            raise RecordError("internal error: this record cannot be handled")
        self.core.reject(shared.codec.decode(shared.service.source, message.value()), cause, now)
        raise RecordError(cause)

    def _advance(self, step: Step, now: float) -> None:
        crashes = self._suspects.timer_crashes
        try:
            if crashes:
                self.core.evict(now, everything=crashes >= _CRASHES_BEFORE_EVICTING_ALL)
            self.core.advance(now)
            self._collect_outputs(step, now)
            self._collect_changes(step)
        except _NO_FAULT_OF_A_RECORD:
            raise
        except Exception as error:
            self._suspect_the_batch()
            self._suspects.timer_crashes += 1
            if self._suspects.timer_crashes >= _CRASHES_BEFORE_GIVING_UP:
                raise
            raise CrashError from error
        self._suspects.timer_crashes = 0
        self._advanced_at = now

    def _suspect_the_batch(self) -> None:
        self._suspects.one_by_one_until = max(self._suspects.one_by_one_until, self.position)

    def _collect_outputs(self, step: Step, now: float) -> None:
        room = self._shared.record_limit - RECORD_OVERHEAD_BYTES
        outputs = self.core.take_outputs(now)
        records = self._shared.codec.encode_all(outputs)
        if max(map(len, map(itemgetter(2), records)), default=0) + _MAX_KEY_BYTES <= room:
            step.writes.outputs += records
        else:
            for output, record in zip(outputs, records):
                if len(record[1]) + len(record[2]) <= room:
                    step.writes.outputs.append(record)
                else:
                    self._cut_to_fit(output, record, step, now)

    def _collect_changes(self, step: Step) -> None:
        room = self._shared.record_limit - RECORD_OVERHEAD_BYTES
        changes = self.core.take_changes()
        for name, state in changes:
            # Four bytes is the most that a character takes.
            if state is not None and 4 * len(name) + len(state) > room:
                raise OverflowError(f"{len(state)} bytes of state are too many for one record")
        step.writes.changes += changes

    def _cut_to_fit(
        self, output: Written, whole: tuple[str, bytes, bytes], step: Step, now: float
    ) -> None:
        """Sends what matters of an output that Kafka would refuse, and leaves a dead letter."""
        shared = self._shared
        cause = f"an output of {len(whole[2])} bytes is over the limit of {shared.record_limit}"
        for record in map(shared.codec.encode, _ever_lighter(output)):
            if record_bytes(record[1], record[2]) <= shared.record_limit:
                step.writes.outputs.append(record)
                cause += "; it was sent without its bulkiest field"
                break
        self._letter(cause, Origin(whole[0], -1, -1, int(now * 1000)), whole[1], whole[2], [], step)

    def _forward(self, message: Message, key: object, step: Step, now: float) -> bool:
        """False if the record belongs here, or has no key that says where."""
        key = DEFAULT if key is None else key
        if type(key) is not str or len(key) > MAX_NAME_CHARS:
            return False
        home = partition_for(key.encode(), self._shared.source.partitions)
        if home == self.number:
            self._key_at_home = key
            return False
        value = message.value()
        stamp, headers = self._shared.stamps.carry(made_at_ms(message), headers_of(message), now)
        if record_bytes(key.encode(), value, headers) > self._shared.record_limit:
            raise RecordError(f"the record belongs in partition {home} and is too large to move")
        source = self._shared.service.source
        step.writes.relayed.append(Relayed(source, key.encode(), value, headers, home, stamp))
        return True

    def _dead_letter(self, message: Message, cause: str, step: Step) -> None:
        source = self._shared.service.source
        origin = Origin(source, self.number, message.offset() or 0, made_at_ms(message))
        self._letter(cause, origin, message.key(), message.value(), headers_of(message), step)

    def _letter(
        self,
        cause: str,
        origin: Origin,
        key: bytes | None,
        value: bytes | None,
        headers: Headers,
        step: Step,
    ) -> None:
        shared = self._shared
        letter = dead_letter(
            shared.service.name, cause, origin, key, value, headers, shared.record_limit
        )
        step.writes.relayed.append(Relayed(shared.dead_letters, *letter))


def _ever_lighter(output: Written) -> Iterator[Written]:
    if isinstance(output, Seating):
        yield replace(output, details=[replace(each, properties={}) for each in output.details])
        yield replace(output, details=[])
    elif isinstance(output, Status | Outcome):
        yield replace(output, players=())
