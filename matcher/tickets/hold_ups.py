"""Notes what holds a long wait up while it lasts, since the obstacle is gone once it ends.

Just before a sweep the pool still stands as it has since the last one. Now and then some of its
long waits are explained at that moment, and the time since each was last looked at is put down to
the obstacle found. The ticket's `matched` status names the one with the most time.
"""

from math import inf
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import RESTING
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.schemas.records import Status

# The obstacle of a ticket that had lobbies on offer, and spent its target wait on a better one.
BETTER_LOBBY = "better_lobby"
HOLDS_OUT = Reason(BETTER_LOBBY, "it was holding out for a better lobby than those on offer")
# That of a flexible ticket that was held for another of its queues.
OTHER_QUEUE = "other_queue"
LONG_WAIT_SEC = 30.0
LOOK_EVERY_SEC = 2.0
# A ticket is looked at again once its wait has grown by this much, and on both sides of a rung.
LOOK_AGAIN_GROWTH = 1.5
# One explanation compares a ticket with several others. So a pool explains at most so many in one
# look, and only so many a second of tickets that it has explained before.
MOST_EXPLANATIONS = 128
REPEATS_PER_SEC = 0.5


class HoldUps:
    """One ticket's obstacles so far."""

    def __init__(self, start: float) -> None:
        self.seen_at: float = start
        self.stage: Any = None  # the one in force then
        # By code: the seconds put down to it, when it was last seen, and its words then.
        self._by_code: dict[str, tuple[float, float, str]] = {}

    def note(self, reason: Reason, now: float) -> None:
        held_sec: float = self._by_code[reason.code][0] if reason.code in self._by_code else 0.0
        self._by_code[reason.code] = (held_sec + now - self.seen_at, now, reason.words)
        self.seen_at = now

    def longest(self, now: float) -> tuple[float, float, str, str]:
        """Its seconds, its end, its code and its words. The last one seen held until now."""
        found: list[Any] = []
        for code, (held_sec, until, words) in self._by_code.items():
            since_seen_sec: float = now - until if until == self.seen_at else 0.0
            found.append((held_sec + since_seen_sec, until + since_seen_sec, code, words))
        most: tuple[float, float, str, str] = max(found)
        return most


class HoldUpWatch:
    def __init__(self, book: Book, explainer_for: Any) -> None:
        """`explainer_for` is `ExpiryReasons`, which lies in a layer above this one."""
        self._book: Book = book
        self._explainer_for: Any = explainer_for
        self._looked_at: float = -inf

    def look(self, now: float) -> None:
        if now < self._looked_at + LOOK_EVERY_SEC:
            return
        repeats_left: float = min((now - self._looked_at) * REPEATS_PER_SEC, MOST_EXPLANATIONS)
        self._looked_at = now
        explainers: dict[Lane, Any] = {}
        # Tickets of one kind meet the same obstacle, so only the first of them costs anything.
        by_kind: dict[Any, Reason] = {}
        for entry in self._due_a_look(now):
            is_cooling: bool = self._book.memory.cools_until(entry) > now
            key = entry if is_cooling else entry.kind
            reason = HOLDS_OUT if entry.holds_out and not is_cooling else by_kind.get(key)
            is_affordable: bool = entry.hold_ups is None or repeats_left > 0
            if reason is None and is_affordable and len(by_kind) < MOST_EXPLANATIONS:
                repeats_left -= entry.hold_ups is not None
                lane = self._book.lane(entry)
                if lane not in explainers:
                    explainers[lane] = self._explainer_for(lane, self._book.memory, now, True)
                reason = by_kind[key] = _as_obstacle(explainers[lane].of(entry), lane)
            if reason is not None:
                entry.hold_ups = entry.hold_ups or HoldUps(_searched_from(entry))
                entry.hold_ups.note(reason, now)
                entry.hold_ups.stage = entry.kind.stage

    def _due_a_look(self, now: float) -> list[Entry]:
        """Those never looked at come first."""
        unseen: list[Entry] = []
        seen: list[Entry] = []
        for entry in self._long_waits(now):
            waited_sec: float = now - entry.since
            if entry.state != RESTING or entry.backfill is not None:
                continue
            if entry.hold_ups is None:
                unseen += [entry] if _searched_from(entry) < now else []
                continue
            seen_sec: float = entry.hold_ups.seen_at - entry.since
            stage = entry.kind.stage
            is_by_a_rung: bool = stage is not entry.hold_ups.stage or (
                seen_sec < stage.until_sec <= waited_sec + LOOK_EVERY_SEC
            )
            if is_by_a_rung or waited_sec >= seen_sec * LOOK_AGAIN_GROWTH:
                seen.append(entry)
        return unseen + seen

    def _long_waits(self, now: float) -> list[Entry]:
        found: list[Entry] = []
        for each in self._book.open.values():
            entry: Entry = each
            if now - entry.since - entry.waited_sec < LONG_WAIT_SEC - LOOK_EVERY_SEC:
                break  # The rest came later still.
            if entry.flexible is None:
                found.append(entry)
            else:
                found += self._book.entries_of(entry)
        return found


def note_held_elsewhere(entry: Entry, held_for: str | None, now: float) -> None:
    """It has been kept out of this queue until now."""
    if held_for is not None and now > _searched_from(entry):
        entry.hold_ups = HoldUps(_searched_from(entry))
        entry.hold_ups.note(Reason(OTHER_QUEUE, f"it was held for the queue {held_for}"), now)


def with_obstacle(status: Status, entry: Entry, now: float) -> Status:
    """The `matched` status of a ticket that was looked at, or that aborts have returned."""
    found: list[Any] = [] if entry.hold_ups is None else [entry.hold_ups.longest(now)]
    origin = entry.origin
    if origin is not None and origin.lost_sec > 0:
        words = reasons.no_server(origin.returns, origin.lost_sec).words
        found.append((origin.lost_sec, min(origin.not_before, now), reasons.NO_SERVER, words))
    if not found or now - entry.since < LONG_WAIT_SEC:
        return status
    _, until, code, words = max(found)
    return replace(status, held_by=code, held_reason=words, held_until=until)


def _searched_from(entry: Entry) -> float:
    arrived: float = entry.since + entry.waited_sec
    return arrived if entry.origin is None else max(arrived, float(entry.origin.not_before))


def _as_obstacle(reason: Reason, lane: Lane) -> Reason:
    if reason.code == reasons.NO_LOBBY and lane.rules.settings.target_wait_sec is not None:
        return reason._replace(code=BETTER_LOBBY)
    return reason
