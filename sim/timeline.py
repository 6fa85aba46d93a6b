"""A file's records played into a matcher on a virtual clock, for `match` and `explain`."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any, TypeAlias

from msgspec.structs import replace

from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.notices import warn
from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    MAX_SECONDS,
    Form,
    MatcherInput,
    Rating,
    Result,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.clock import next_moment
from evenmatch.sim.recorded_answers import NOTICE, RecordedAnswers, stand_in
from evenmatch.skill.ratings.results import ended_at
from evenmatch.skill.table import SkillTable

# An `at` from here on, which is 2001, is Unix time and not a virtual clock.
UNIX_TIME = 1e9

Taken: TypeAlias = MatcherInput | Result | Rating | Form
# A dict is a ticket that did not parse as it stands. The matcher judges it, and gives its status.
Input: TypeAlias = Taken | dict[str, Any]
Entry: TypeAlias = tuple[float, int, Input]


class Timeline:
    """Reads the whole file at once, since its records may stand in any order."""

    def __init__(self, file: RecordFile, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._reported: set[int] = set()
        self._has_stood_in = False
        entries = list(self._read())
        moments = [at for at, _, record in entries if _is_dated_ticket(at, record)]
        self.start = min(moments, default=0.0)
        """When the first ticket arrives."""
        last = max(moments, default=inf)
        entries = [self._on_the_tickets_clock(entry, last) for entry in entries]
        self._all_entries = sorted(entries, key=itemgetter(0))
        self.end = self._all_entries[-1][0] if entries else 0.0
        """When the last record arrives."""
        self.rewind()

    def rewind(self) -> None:
        """Start again with a fresh matcher."""
        self.skills = SkillTable(self._settings.form, self._settings.ladders)
        self.matcher = Matcher(self._settings, skills=self.skills)
        self.now = 0.0
        self._entries = deque(self._all_entries)
        recorded = self._all_entries if self.start >= UNIX_TIME else ()
        self._answers = RecordedAnswers(record for _, _, record in recorded)

    def moment(self, seconds: float) -> float:
        """A time that a user gave: in a file on Unix time, it may count from the first ticket."""
        return self.start + seconds if seconds < UNIX_TIME <= self.start else seconds

    def run(self, until: float | None = None) -> Iterator[Events]:
        """Play up to and including `until`, or until every ticket has ended."""
        end = inf if until is None else self.moment(until)
        while (moment := self._next_moment()) <= end and moment < inf:
            self.now = moment
            yield from self._enter(self._take_due())
            yield (events := self.matcher.sweep(moment))
            yield from self._answer(events)
        if until is not None:
            self.now = max(self.now, end)

    def _answer(self, events: Events) -> Iterator[Events]:
        for answer in self._answers.to(events.statuses if self.now <= self.end else ()):
            if not self._has_stood_in:
                self._has_stood_in = True
                warn(NOTICE)
            yield stand_in(self.matcher, answer, self.now)

    def _next_moment(self) -> float:
        return next_moment(self.matcher, self.now, self._entries[0][0] if self._entries else inf)

    def _take_due(self) -> list[Entry]:
        """This moment's records: ratings and forms first, and the rest in the file's order."""
        due = []
        while self._entries and self._entries[0][0] <= self.now:
            due.append(self._entries.popleft())
        return sorted(due, key=lambda entry: not isinstance(entry[2], Rating | Form))

    def _enter(self, entries: list[Entry]) -> Iterator[Events]:
        for _, run in groupby(entries, key=lambda entry: isinstance(entry[2], Ticket)):
            tickets = []
            for _, line, record in run:
                if isinstance(record, Ticket):
                    tickets.append((line, record))
                else:
                    yield from self._apply(line, record)
            if tickets:
                yield self._add(tickets)

    def _apply(self, line: int, record: Input) -> Iterator[Events]:
        try:
            events = self.matcher.apply(record, self.now)
        except RecordError as error:
            self._reject(line, error)
            return
        for status in _rejections(events):
            self._reject(line, status.reason)
        for outcome in events.outcomes:
            if not outcome.done:
                self._reject(line, f"the {outcome.of} is refused: {outcome.reason}")
        yield events

    def _add(self, tickets: list[tuple[int, Ticket]]) -> Events:
        events = self.matcher.add_many([ticket for _, ticket in tickets], self.now)
        if rejected := _rejections(events):
            # Of a pool's tickets with the same id, only the first is answered.
            lines = {(ticket.pool, ticket.ticket_id): line for line, ticket in reversed(tickets)}
            for status in rejected:
                self._reject(lines[status.pool, status.ticket_id], status.reason)
        return events

    def _reject(self, line: int, cause: object) -> None:
        if line not in self._reported:
            self._reported.add(line)
            self._file.reject(line, cause)

    def _read(self) -> Iterator[Entry]:
        for line, fields in self._file:
            try:
                record = parse_record(fields, "ticket")
            except RecordError as error:
                if fields.get("type", "ticket") == "ticket":
                    at = fields.get("at")
                    valid = isinstance(at, int | float) and 0 <= at <= MAX_SECONDS
                    yield float(fields["at"]) if valid else 0.0, line, fields
                else:
                    self._file.reject(line, error)
                continue
            if isinstance(record, Taken):
                yield record.at or 0.0, line, record
            else:
                self._file.reject(
                    line, f"the matcher does not read a record of type {fields['type']}"
                )

    def _on_the_tickets_clock(self, entry: Entry, last_ticket_at: float) -> Entry:
        """A rating or a form is a current value, also if it is dated by another clock.

        A result on Unix time needs no `at` beside its `ended_at`.
        """
        at, line, record = entry
        if isinstance(record, Rating | Form) and last_ticket_at < UNIX_TIME <= at:
            at = 0.0
        elif isinstance(record, Form) and at == 0 and self.start >= UNIX_TIME:
            at = self.start
        elif isinstance(record, Result) and record.at is None and self.start >= UNIX_TIME:
            at = min(ended_at(record, 0.0), MAX_SECONDS)
        else:
            return entry
        return at, line, replace(record, at=at)


def _rejections(events: Events) -> list[Status]:
    return [status for status in events.statuses if status.status == "rejected"]


def _is_dated_ticket(at: float, record: Input) -> bool:
    return isinstance(record, Ticket) or (isinstance(record, dict) and at > 0)
