"""What has become of the commands that a client sent. No I/O: outcomes are handed in."""

import time
from concurrent.futures import Future
from threading import RLock
from typing import TypeAlias

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import Leave, LobbyCommand, Outcome, Record, Refund, Result, Season
from evenmatch.streams.client.questions import Audience, Awaited

Command: TypeAlias = LobbyCommand | Result | Refund | Season

_HALF_A_MILLISECOND = 0.0005


class SentCommand(Awaited):
    def __init__(self, command: Command, lock: RLock) -> None:
        super().__init__(lock)
        self.of = str(command.__struct_config__.tag)
        self.id, self._pool_or_ladder = id_and_home(command)
        self.made_at = time.time()
        self._sent_at: float | None = None
        self._heard: list[Outcome] = []

    def outcome(self) -> Future[Outcome]:
        return self._ask(SentCommand._own_outcome)

    def stamp(self, sent_at: float) -> None:
        """Takes its record's timestamp, by which its outcome is told from a namesake's."""
        with self._lock:
            self._sent_at = sent_at
            self._settle()

    def hear(self, outcome: Outcome) -> None:
        if (outcome.ladder or outcome.pool) in (None, self._pool_or_ladder):
            self._heard.append(outcome)
            self._settle()

    def still_waiting(self) -> str:
        return f"no outcome yet of {self.of} {self.id}: is `evenmatch run` running?"

    def _own_outcome(self) -> Outcome | None:
        if (stamp := self._sent_at) is None:
            return None
        # A service takes a timestamp that lies in its future as the present.
        return next(
            (
                outcome
                for outcome in self._heard
                if outcome.sent_at is None
                or abs(outcome.sent_at - min(stamp, outcome.at)) < _HALF_A_MILLISECOND
            ),
            None,
        )


class Commands:
    """Routes outcomes to commands. A command is forgotten once nothing holds its handle."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._sent = Audience[SentCommand]()
        self._failure: EvenmatchError | None = None

    def __len__(self) -> int:
        with self._lock:
            return len(self._sent)

    def track(self, command: Command) -> SentCommand:
        with self._lock:
            sent = SentCommand(command, self._lock)
            self._sent.add((sent.of, sent.id), sent)
            if self._failure:
                sent.fail(self._failure)
            return sent

    def oldest_made_at(self) -> float:
        with self._lock:
            return min((sent.made_at for sent in self._sent.everyone()), default=time.time())

    def deliver(self, record: Record) -> None:
        if isinstance(record, Outcome):
            with self._lock:
                for sent in self._sent.of((record.of, record.id)):
                    sent.hear(record)

    def fail(self, cause: EvenmatchError) -> None:
        with self._lock:
            self._failure = self._failure or cause
            for sent in self._sent.everyone():
                sent.fail(self._failure)


def id_and_home(command: Command) -> tuple[str, str]:
    """The id that its outcome bears, and its pool or ladder."""
    match command:
        case Result():
            return command.match_id, command.ladder
        case Refund():
            return command.refund_id, command.ladder
        case Season():
            return command.season, command.ladder
        case Leave(leave_id=str(leave_id)):
            return leave_id, command.pool
        case _:
            return command.lobby_id, command.pool
