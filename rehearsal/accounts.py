"""Sets what the gateway told the players against what Kafka holds, record by record."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from evenmatch.rehearsal.messages import Told
from evenmatch.rehearsal.promises import Breach, Promise
from evenmatch.schemas.records import Backfill, Outcome

Source = Literal["the gateway", "Kafka"]
MOST_SHOWN_CHARS = 400


class _Copy(NamedTuple):
    source: Source
    heard_at: float
    record: Told


class Accounts:
    def __init__(self) -> None:
        self.agreed = 0
        # The records that only one source has given so far.
        self._unmatched: dict[bytes, list[_Copy]] = {}

    def __len__(self) -> int:
        return len(self._unmatched)

    def note(self, source: Source, record: Told, now: float) -> None:
        key = msgspec.json.encode(record, order="sorted")
        copies = self._unmatched.setdefault(key, [])
        if copies and copies[0].source != source:
            self.agreed += 1
            copies.pop()
            if not copies:
                del self._unmatched[key]
        else:
            copies.append(_Copy(source, now, record))

    def pages_to_read(self, before: float) -> set[str]:
        """The lobbies of which Kafka has had news since `before` that no player has asked for."""
        return {
            record.lobby_id
            for (source, heard_at, record), *_ in self._unmatched.values()
            if source == "Kafka" and heard_at < before
            if isinstance(record, Backfill | Outcome) and record.lobby_id
        }

    def differences(self, before: float) -> Iterator[Breach]:
        """Those that have stood since `before`. Each is given once."""
        for key in [key for key, copies in self._unmatched.items() if copies[0].heard_at < before]:
            source = self._unmatched.pop(key)[0].source
            yield Breach(Promise.ACCOUNT, f"only {source} has {key.decode():.{MOST_SHOWN_CHARS}}")
