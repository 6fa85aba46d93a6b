"""When a record was made, kept true when it is written again: forwarded, or replayed.

A ticket's patience runs from its timestamp. A topic may refuse an old timestamp or overwrite it,
and then the time travels in a header.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from confluent_kafka import Message

from evenmatch.streams.wire.dead_letters import Headers, headers_of

HEADER = "evenmatch.timestamp"
NOW = 0  # As a producer takes it.
_MAX_DIGITS = 18


class StampRules(NamedTuple):
    """What a topic does with a producer's timestamps."""

    keeps_them: bool = True
    before_ms: float = math.inf
    after_ms: float = math.inf

    @classmethod
    def of(cls, config: Mapping[str, str]) -> Self:
        either_way = config.get("message.timestamp.difference.max.ms", math.inf)  # Before Kafka 4.
        before, after = (
            min(float(config.get(f"message.timestamp.{side}.max.ms", math.inf)), float(either_way))
            for side in ("before", "after")
        )
        return cls(config.get("message.timestamp.type") != "LogAppendTime", before, after)

    def carry(self, made_ms: int, headers: Headers, now: float) -> tuple[int, Headers]:
        """The timestamp and the headers to write a record with."""
        headers = [header for header in headers if header[0] != HEADER]
        if made_ms <= 0:
            return NOW, headers
        # Half of what is allowed, which leaves room for the trip and for the broker's clock.
        is_allowed = -self.after_ms / 2 <= now * 1000 - made_ms <= self.before_ms / 2
        if not (is_allowed and self.keeps_them):
            headers.append((HEADER, b"%d" % made_ms))
        return made_ms if is_allowed else NOW, headers


def made_at_ms(message: Message) -> int:
    for name, value in headers_of(message):
        if name == HEADER and (carried := read_stamp(value)):
            return carried
    return message.timestamp()[1]


def each_made_at_ms(messages: Sequence[Message]) -> list[int]:
    with suppress(UnicodeDecodeError, SystemError):  # See `headers_of`.
        if not any(map(Message.headers, messages)):
            return [stamp for _, stamp in map(Message.timestamp, messages)]
    return list(map(made_at_ms, messages))


def read_stamp(digits: bytes | None) -> int:
    return int(digits) if digits and digits.isdigit() and len(digits) <= _MAX_DIGITS else NOW
