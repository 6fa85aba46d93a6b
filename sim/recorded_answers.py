"""Ready checks in a recording, whose answers name lobbies that only the live matcher made."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Ready, Status

NOTICE = (
    "the recorded ready checks were for other lobbies, so each player answers at once as they did "
    "then, or else accepts, until the recording ends"
)


def stand_in(matcher: Matcher, answer: Ready, now: float) -> Events:
    """Answers for a player. A backfill hears of a check too, but its players are not asked."""
    try:
        return matcher.apply(answer, now)
    except RecordError:
        return Events()


class RecordedAnswers:
    def __init__(self, records: Iterable[object]) -> None:
        self._lobby_ids: set[str] = set()
        self._accepts: dict[tuple[str, str, str], deque[bool]] = defaultdict(deque)
        self._addressed: set[tuple[str, str]] = set()
        for record in records:
            if isinstance(record, Ready) and record.lobby_id:
                self._lobby_ids.add(record.lobby_id)
                self._accepts[record.pool, record.ticket_id, record.player].append(record.accept)
            elif isinstance(record, Ready):
                self._addressed.add((record.pool, record.ticket_id))
        self._stands_in = bool(self._lobby_ids)

    def to(self, statuses: Iterable[Status]) -> Iterator[Ready]:
        """Answers to the checks proposed here, unless the file turns out to know these lobbies."""
        for status in statuses:
            if status.status != "proposed":
                continue
            self._stands_in &= status.lobby_id not in self._lobby_ids
            if self._stands_in and (status.pool, status.ticket_id) not in self._addressed:
                for player in status.players:
                    recorded = self._accepts[status.pool, status.ticket_id, player]
                    accept = recorded.popleft() if recorded else True
                    yield Ready(status.ticket_id, player, accept, status.pool, status.lobby_id)
