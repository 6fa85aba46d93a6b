"""Sums what one partition's matcher does, on the sheet of the slice that it happens in.

A wait or an ending belongs to the slice in which it ends. A result, a leaver and a player's next
ticket belong to the slice in which their lobby formed, whenever they come.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evenmatch.experiments.arms import Arms
from evenmatch.experiments.followed import Followed, Mark, digest
from evenmatch.experiments.sheet_book import SheetBook
from evenmatch.experiments.sheets import Sheet
from evenmatch.experiments.stored import Change
from evenmatch.experiments.yardstick import Yardstick
from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import ENDINGS, Lobby, Outcome, Result, Seating, Status
from evenmatch.schemas.rehearsals import REHEARSAL

# Each is a share of the tickets that ended in one of these ways, or were matched.
UNSEATED = ("expired", "cancelled", "rejected")
# A result is lopsided if the runner-up scored at most this share of what the winner did.
LOPSIDED_SHARE = 0.5


class Counting(NamedTuple):
    """A slice whose start has been left behind."""

    arms: Arms
    slice: int


class Tally:
    def __init__(self, matcher: Matcher, entries: Mapping[str, bytes]) -> None:
        self.sheets = SheetBook(entries)
        self._matcher = matcher
        self._players = Followed("players", entries)
        self._lobbies = Followed("lobbies", entries)
        self._yardsticks: dict[str, Yardstick] = {}
        # By pool and id, the open tickets that are a server's and not a player's.
        self._backfills: set[tuple[str, str]] = set()

    def begin(self) -> None:
        """Call once the matcher holds its tickets, before the first `note` of an experiment."""
        self._yardsticks = {}
        self._backfills = {
            (book.pool, entry.ticket_id)
            for book in self._matcher.books()
            for entry in book.backfills.values()
        }

    def end(self, now: float) -> None:
        self.sheets.cut(now)
        self._players.clear()
        self._lobbies.clear()

    def note(self, events: Events, counting: Counting | None, now: float, is_intake: bool) -> None:
        for status in events.statuses:
            name = status.status
            if self._is_of_a_backfill(status):
                continue
            if name == "queued" and is_intake:
                self._note_arrival(status, counting, now)
            elif name == "queued" and status.replaces:
                # Their lobby was aborted, so they had no game to come back from.
                for mark in self._stop_following(status.players):
                    self._amend(mark, "again", 0, -1, now)
            elif counting and (name == "matched" or name in UNSEATED):
                self._note_ending(status, counting, now)
        if counting is not None:
            for seating in (*events.lobbies, *events.backfills):
                self._note_seating(seating, counting, now)
        for outcome in events.outcomes:
            self._note_outcome(outcome, now)

    def note_waiting(self, seconds: float, counting: Counting, now: float) -> None:
        """For the guard, which cannot wait for tickets to end: a bad trial may seat no one."""
        for book in self._matcher.books():
            backfills = Counter(entry.terms.schedule.queue for entry in book.backfills.values())
            for queue, lane in book.lanes.items():
                waiting = lane.open - backfills[queue]
                if waiting and (sheet := self._sheet(counting, book.pool, queue, now)):
                    sheet.add(queue, "waiting", waiting * seconds, 0)

    def follows(self, lobby_id: str | None) -> bool:
        return bool(self._lobbies.rows) and digest(lobby_id or "") in self._lobbies.rows

    def follows_any_lobby(self) -> bool:
        return bool(self._lobbies.rows)

    def hear(self, result: Result, now: float) -> None:
        """Only a lobby's first result counts, so hearing one twice changes nothing."""
        mark = self._lobbies.pop(digest(result.lobby_id or ""))
        if mark is None:
            return
        # Those who left were most likely named by a `leave` too.
        self._add_leavers(mark, len(set(result.left)) - mark.leavers, now)
        if (is_lopsided := _is_lopsided(result)) is not None:
            self._amend(mark, "lopsided", is_lopsided, 1, now)

    def erase(self, players: Iterable[str]) -> None:
        self._stop_following(players)

    def forget(self, now: float) -> None:
        self._players.forget(now)
        self._lobbies.forget(now)

    def take_changes(self) -> list[Change]:
        followed = self._players.take_changes() + self._lobbies.take_changes()
        return self.sheets.take_changes() + followed

    def _is_of_a_backfill(self, status: Status) -> bool:
        key = status.pool, status.ticket_id
        if status.status == "queued" and (book := self._matcher.book(status.pool)):
            entry = book.open.get(status.ticket_id) if book.backfills else None
            if entry is not None and entry.backfill is not None:
                self._backfills.add(key)
        is_one = key in self._backfills
        if is_one and status.status in ENDINGS:
            self._backfills.remove(key)
        return is_one

    def _note_arrival(self, status: Status, counting: Counting | None, now: float) -> None:
        sent_at = now - (status.waited_sec or 0.0)
        for mark in self._stop_following(status.players):
            if sent_at <= mark.until:
                self._amend(mark, "again", 1, 0, now)
        if counting and (sheet := self._sheet(counting, status.pool, status.queue, now)):
            sheet.add(status.queue, "waiting", 0, 1)

    def _note_ending(self, status: Status, counting: Counting, now: float) -> None:
        if sheet := self._sheet(counting, status.pool, status.queue, now):
            for figure in UNSEATED:
                sheet.add(status.queue, figure, status.status == figure, 1)

    def _stop_following(self, players: Iterable[str]) -> list[Mark]:
        marks = (self._players.pop(digest(player)) for player in players)
        return [mark for mark in marks if mark is not None]

    def _note_seating(self, seating: Seating, counting: Counting, now: float) -> None:
        arms, number = counting
        assert arms.experiment is not None
        # A ready check may have been opened by the other arm.
        if isinstance(seating, Lobby) and seating.arm != arms.experiment.arm_of(number):
            return
        queue, until = seating.queue, now + arms.experiment.follow_sec
        if (sheet := self._sheet(counting, seating.pool, queue, now)) is None:
            return
        players = [player for details in seating.details for player in details.players]
        waited_sec = sum(each.waited_sec * len(each.players) for each in seating.details)
        sheet.add(queue, "wait", waited_sec, len(players))
        for key in map(digest, players):
            self._players.pop(key)  # A row that is put again would keep its place in the order.
            if weight := self._players.weight_for(key, number):
                self._players.put(key, Mark(number, queue, weight, until))
                sheet.add(queue, "again", 0, weight)
        key = digest(seating.lobby_id)
        if isinstance(seating, Lobby) and (weight := self._lobbies.weight_for(key, number)):
            self._lobbies.put(key, Mark(number, queue, weight, until, len(players)))
            seats = weight * len(players)
            sheet.add(queue, "cost", seats * self._cost(seating, arms), seats)
            sheet.add(queue, "leavers", 0, seats)

    def _note_outcome(self, outcome: Outcome, now: float) -> None:
        if outcome.of not in ("leave", "abort") or outcome.repeat or not outcome.done:
            return
        key = digest(outcome.lobby_id or "")
        if (mark := self._lobbies.rows.get(key)) is None:
            return
        if outcome.of == "leave":
            self._add_leavers(mark, len(outcome.players), now)
            self._lobbies.put(key, mark)
        else:
            self._lobbies.pop(key)
            self._amend(mark, "leavers", -mark.leavers, -mark.players, now)

    def _add_leavers(self, mark: Mark, more: int, now: float) -> None:
        if (more := min(more, mark.players - mark.leavers)) > 0:
            mark.leavers += more
            self._amend(mark, "leavers", more, 0, now)

    def _amend(self, mark: Mark, figure: str, total: float, count: float, now: float) -> None:
        sheet = self.sheets.amend(mark.slice, now)
        sheet.add(mark.queue, figure, mark.weight * total, mark.weight * count)

    def _sheet(self, counting: Counting, pool: str, queue: str, now: float) -> Sheet | None:
        """None for simulated players, a paused queue, and one that a rejected ticket made up."""
        arms, number = counting
        settings = arms.current.queues.get(queue)
        if settings is None or settings.paused or pool.startswith(REHEARSAL):
            return None
        assert arms.experiment is not None
        return self.sheets.open(arms.experiment, number, pool, now)

    def _cost(self, lobby: Lobby, arms: Arms) -> float:
        queue, book = lobby.queue, self._matcher.book(lobby.pool)
        if queue not in self._yardsticks:
            self._yardsticks[queue] = Yardstick(
                arms.current.queues[queue], arms.trial.queues[queue]
            )
        known = None if book is None else book.lobbies.by_id.get(lobby.lobby_id)
        tickets = [] if known is None else [seat.as_sent() for seat in known.seats]
        return self._yardsticks[queue].cost(lobby, tickets)


def _is_lopsided(result: Result) -> bool | None:
    """None if it has no scores to tell by. Of a race, where less is better, it is the reverse."""
    best = [team.score for team in sorted(result.teams, key=lambda team: team.rank)[:2]]
    scores = [score for score in best if score is not None and score >= 0]
    if result.void or len(scores) < 2:
        return None
    return max(scores) > 0 and min(scores) <= LOPSIDED_SHARE * max(scores)
