"""A file's records played into a matcher on a virtual clock, for `match` and `explain`."""

from bisect import bisect_right
from collections.abc import Iterator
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
    UNIX_TIME,
    Form,
    MatcherInput,
    Rating,
    Record,
    Result,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.clock import next_moment
from evenmatch.sim.recorded_answers import NOTICE, RecordedAnswers, stand_in
from evenmatch.skill.ratings.results import ended_at
from evenmatch.skill.table import SkillTable

Skill: TypeAlias = Rating | Form
Taken: TypeAlias = MatcherInput | Result | Skill
# A dict is a ticket that did not parse as it stands. The matcher judges it, and gives its status.
Input: TypeAlias = Taken | dict[str, Any]
Entry: TypeAlias = tuple[float, int, Input]  # with its `at` and its line

_AT = itemgetter(0)


class Timeline:
    """Reads the whole file at once, since its records may stand in any order."""

    def __init__(self, file: RecordFile, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._reported: set[int] = set()
        self._has_stood_in = False
        self._entries = entries = self._read()
        moments = [at for at, _, r in entries if isinstance(r, Ticket) or (at and type(r) is dict)]
        self.start = min(moments, default=0.0)
        """When the first ticket arrives."""
        last = max(moments, default=inf)
        for place, entry in enumerate(entries):
            if not isinstance(entry[2], Ticket):
                entries[place] = self._on_the_tickets_clock(entry, last)
        entries.sort(key=_AT)
        self.end = entries[-1][0] if entries else 0.0
        """When the last record arrives."""
        self.rewind()

    def rewind(self) -> None:
        """Start again with a fresh matcher."""
        self.skills = SkillTable(self._settings.form, self._settings.ladders)
        self.matcher = Matcher(self._settings, skills=self.skills)
        self.now = 0.0
        self._played = 0  # how many of the entries
        recorded = self._entries if self.start >= UNIX_TIME else ()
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
        is_over = self._played == len(self._entries)
        return next_moment(
            self.matcher, self.now, inf if is_over else self._entries[self._played][0]
        )

    def _take_due(self) -> list[Entry]:
        start, self._played = self._played, bisect_right(self._entries, self.now, key=_AT)
        return self._entries[start : self._played]

    def _enter(self, entries: list[Entry]) -> Iterator[Events]:
        """Ratings and forms first, and the rest in the file's order."""
        rest = []
        for entry in entries:
            if isinstance(entry[2], Ticket) or not isinstance(entry[2], Skill):
                rest.append(entry)
            else:
                yield from self._apply(entry[1], entry[2])
        tickets: list[Ticket] = []
        lines: list[int] = []
        for _, line, record in rest:
            if isinstance(record, Ticket):
                tickets.append(record)
                lines.append(line)
                continue
            if tickets:
                yield self._add(tickets, lines)
                tickets, lines = [], []
            yield from self._apply(line, record)
        if tickets:
            yield self._add(tickets, lines)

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

    def _add(self, tickets: list[Ticket], lines: list[int]) -> Events:
        events = self.matcher.add_checked(tickets, self.now)
        if rejected := _rejections(events):
            # Of a pool's tickets with the same id, only the first is answered.
            line_of = {(t.pool, t.ticket_id): line for t, line in zip(tickets[::-1], lines[::-1])}
            for status in rejected:
                self._reject(line_of[status.pool, status.ticket_id], status.reason)
        return events

    def _reject(self, line: int, cause: object) -> None:
        if line not in self._reported:
            self._reported.add(line)
            self._file.reject(line, cause)

    def _read(self) -> list[Entry]:
        entries: list[Entry] = []
        for line, found in self._file.records(Ticket):
            if isinstance(found, Ticket):
                entries.append((found.at or 0.0, line, found))
                continue
            entry = (
                self._parsed(line, found) if isinstance(found, dict) else self._entry(line, found)
            )
            if entry:
                entries.append(entry)
        return entries

    def _parsed(self, line: int, fields: dict[str, Any]) -> Entry | None:
        try:
            return self._entry(line, parse_record(fields, "ticket"))
        except RecordError as error:
            if fields.get("type", "ticket") == "ticket":
                at = fields.get("at")
                is_valid = isinstance(at, int | float) and 0 <= at <= MAX_SECONDS
                return float(fields["at"]) if is_valid else 0.0, line, fields
            self._file.reject(line, error)
            return None

    def _entry(self, line: int, record: Record) -> Entry | None:
        if isinstance(record, Taken):
            return record.at or 0.0, line, record
        kind = record.__struct_config__.tag
        self._file.reject(line, f"the matcher does not read a record of type {kind}")
        return None

    def _on_the_tickets_clock(self, entry: Entry, last_ticket_at: float) -> Entry:
        """A rating or a form is a current value, also if it is dated by another clock.

        A result on Unix time needs no `at` beside its `ended_at`.
        """
        at, line, record = entry
        if isinstance(record, Skill) and last_ticket_at < UNIX_TIME <= at:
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
