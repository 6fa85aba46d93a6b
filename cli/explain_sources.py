"""Finds the ticket to explain, and the pool around it, in a file or on Kafka."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from math import inf

from msgspec.structs import replace

from evenmatch.formats.files.record_file import RecordFile
from evenmatch.matcher.core import Events, Matcher
from evenmatch.matcher.explain.analysis import explain
from evenmatch.matcher.explain.lobby import explain_lobby
from evenmatch.matcher.explain.report import Explanation
from evenmatch.matcher.explain.wording import ending, seconds
from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.records import ENDINGS, Lobby, Status
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.text import printable
from evenmatch.sim.clock import next_moment
from evenmatch.sim.timeline import Timeline

JUST_BEFORE_SEC = 0.001
# The most real time spent on a live ticket's outcome, be it a forecast or a search of statuses.
OUTCOME_SEC = 10.0


def from_file(
    ticket_id: str, pool: str | None, file: RecordFile, at: float | None, settings: Settings
) -> Explanation:
    """Plays the file twice: to learn when the ticket came and went, and up to the moment."""
    timeline = Timeline(file, settings)
    stays = _stays(timeline.run(), ticket_id, pool)
    if not stays:
        timeline.rewind()
        for lobby in (lobby for events in timeline.run() for lobby in events.lobbies):
            if lobby.lobby_id == ticket_id:
                return explain_lobby(lobby)
        raise EvenmatchError(f"the file has no {_name(ticket_id, pool)}, and forms no such lobby")
    begun = [each for each in stays if at is None or each[0].at <= timeline.moment(at)]
    history = begun[-1] if begun else stays[0]
    first, last = history[0], history[-1]
    moment = min(timeline.end, last.at - JUST_BEFORE_SEC) if at is None else timeline.moment(at)
    if at is not None and moment < first.at:
        raise EvenmatchError(f"{_name(ticket_id, pool)} arrives later, at {seconds(first.at)}")
    if not first.at <= moment < last.at:
        return _ended(last)
    timeline.rewind()
    for _ in timeline.run(moment):
        pass
    found = _explain_in(timeline.matcher, first.ticket_id, first.pool, settings, moment)
    return replace(found, outcome=last) if found else _ended(last)


def from_kafka(ticket_id: str, pool: str | None, settings: Settings) -> Explanation:
    from evenmatch.streams.operations.snapshot import LiveState

    with closing(LiveState(settings, pool)) as state:
        matchers = list(zip(state.matchers(), state.settings()))
    if found := _live(matchers, ticket_id, pool):
        return found
    match _published(ticket_id, pool, settings):
        case Lobby() as lobby:
            return explain_lobby(lobby)
        case Status() as status if status.status in ENDINGS:
            return _ended(status)
        case Status() as status if found := _live(matchers, status.ticket_id, status.pool):
            return found
    raise EvenmatchError(
        f"no {_name(ticket_id, pool)} is waiting, and no recent status of it was found; "
        "if it was sent, see that the matcher runs and look in `evenmatch tail dead-letters`"
    )


def _live(
    matchers: list[tuple[Matcher, Settings]], ticket_id: str, pool: str | None
) -> Explanation | None:
    now = time.time()
    for matcher, in_force in matchers:
        restored = _history([matcher.add_many([], now)], ticket_id, pool)
        if restored and restored[-1].status == "rejected":
            raise EvenmatchError(
                f"{_name(ticket_id, pool)} is waiting, but not under these settings "
                f"({printable(str(restored[-1].reason))}); "
                "give the --config that the matcher runs with"
            )
        if found := _explain_in(matcher, ticket_id, pool, in_force, now):
            if found.state != "waiting":
                return found
            ahead = _history(_sweeps(matcher, now), ticket_id, found.pool, ENDINGS | {"proposed"})
            return replace(found, outcome=ahead[-1] if ahead else None)
    return None


def _explain_in(
    matcher: Matcher, ticket_id: str, pool: str | None, settings: Settings, now: float
) -> Explanation | None:
    waiting = matcher.waiting()
    for each in waiting:
        if each.ticket.ticket_id == ticket_id and pool in (None, each.ticket.pool):
            return explain(each, waiting, settings, matcher.skills, max(now, each.since))
    return None


def _history(
    events: Iterable[Events], ticket_id: str, pool: str | None, until: frozenset[str] = ENDINGS
) -> list[Status]:
    """The ticket's statuses, in the first pool where it has any."""
    history = []
    for status in (status for batch in events for status in batch.statuses):
        if status.ticket_id == ticket_id and pool in (None, status.pool):
            history.append(status)
            pool = status.pool
            if status.status in until:
                break
    return history


def _stays(events: Iterable[Events], ticket_id: str, pool: str | None) -> list[list[Status]]:
    """As `_history`, and then the same for each ticket that took its place after an abort."""
    by_id: dict[str, list[Status]] = {}
    for status in (status for batch in events for status in batch.statuses):
        if _is_about(status, ticket_id, pool):
            history, pool = by_id.setdefault(status.ticket_id, []), status.pool
            if not history or history[-1].status not in ENDINGS:
                history.append(status)
    return list(by_id.values())


def _is_about(status: Status, ticket_id: str, pool: str | None) -> bool:
    is_named = ticket_id == status.ticket_id or ticket_id in status.stands_for
    return is_named and pool in (None, status.pool) and not status.is_of_a_second_ticket


def _sweeps(copy: Matcher, now: float) -> Iterator[Events]:
    give_up = time.monotonic() + OUTCOME_SEC
    yield copy.sweep(now)
    while (now := next_moment(copy, now)) < inf and time.monotonic() < give_up:
        yield copy.sweep(now)


def _published(ticket_id: str, pool: str | None, settings: Settings) -> Status | Lobby | None:
    """The lobby of that id, or the last word on the ticket or on one that took its place."""
    from evenmatch.streams.cluster.follower import Follower
    from evenmatch.streams.cluster.topics import Topics
    from evenmatch.streams.wire.codec import Codec

    topics, key = Topics(settings.kafka), ticket_id.encode(errors="replace")
    since = max(time.time() - settings.limits.ticket_memory_sec, 0)
    give_up = time.monotonic() + OUTCOME_SEC
    statuses = []
    with (
        closing(Follower(settings.kafka, [topics.statuses, topics.lobbies], since)) as follower,
        closing(Codec(settings.kafka, looks_on=True)) as codec,
    ):
        while not follower.caught_up and time.monotonic() < give_up:
            for message in follower.poll(0.1):
                if key not in (message.value() or b""):
                    continue
                with suppress(RecordError):
                    match codec.read(message.topic() or "", message.value()):
                        case [Lobby() as lobby] if lobby.lobby_id == ticket_id:
                            return lobby
                        case [Status() as status] if _is_about(status, ticket_id, pool):
                            statuses.append(status)
    return max(statuses, key=_lateness, default=None)


def _lateness(status: Status) -> tuple[int, bool, float]:
    """A replacement's statuses are in another partition, so the order of reading says nothing."""
    return len(status.stands_for), status.status in ENDINGS, status.at


def _ended(status: Status) -> Explanation:
    summary = f"It is not waiting: {ending(status)}."
    names = status.ticket_id, status.pool, status.queue
    return Explanation(*names, status.at, "ended", summary, outcome=status)


def _name(ticket_id: str, pool: str | None) -> str:
    return printable(f"ticket {ticket_id}" + (f" in pool {pool}" if pool else ""))
