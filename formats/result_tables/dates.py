"""When a table's matches were played, and the order in which they are therefore rated."""

import re
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from evenmatch.formats.files.spelling import MISSING, AmbiguousError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.cells import Match, value
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError

_CLOCK = re.compile(r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:\s*[a-zA-Z+-].*)?")
# `2024`, `2024-03`, and PGN's `2024.03.??` and `????.??.??`.
_PARTIAL = re.compile(r"([12]\d{3}|[\d?]{4})(?:[-/.](\d\d|\?\?)(?:[-/.](?:\?\?|00))?)?")
_DATE_WORD = re.compile(r"(?:.*_)?(?:date|datetime|timestamp)(?:_.*)?|.*ed_(?:at|on)")
_BIRTH = re.compile(r"birth|born|dob")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SECOND = timedelta(seconds=1)


class Dates:
    def __init__(self, file: ResultFile) -> None:
        self._file = file
        named = file.among(cells.ENDED)
        clocks = [name for name in named if self._holds_clocks(name)]
        dates = [name for name in named if name not in clocks and not self._holds_durations(name)]
        self.column, self.clock = file.column(tuple(dates)), file.column(tuple(clocks))
        # By line, the first and last moment of a date that is known only in part.
        self._spans: dict[int, tuple[datetime, datetime]] = {}
        # Most rows have the date of the row above, and often its time too.
        self._last_text: str | None = None
        self._last_clock: str | None = None
        self._last_date = self._last_moment = datetime.min

    def of(self, line: int, row: Row) -> datetime | None:
        """None unless the day is known. Raises RecordError."""
        text, clock = row.get(self.column), row.get(self.clock)
        if text is None:
            return None
        try:
            if text == self._last_text:
                if clock == self._last_clock:
                    return self._last_moment
                date = self._last_date
            elif partial := _PARTIAL.fullmatch(text):
                self._note_span(line, partial[1], partial[2])
                return None
            elif "?" in text or text.lower() in MISSING:
                return None
            else:
                date = cells.moment(text, self._file.spelling)
            moment = date
            if clock and ":" not in text and _CLOCK.fullmatch(clock):
                moment = self._file.spelling.moment(f"{date.date()} {clock}")
        except AmbiguousError:
            raise
        except RecordError as error:
            raise RecordError(f"{error} (--column {self.column}= leaves it out)") from None
        self._last_text, self._last_clock = text, clock
        self._last_date, self._last_moment = date, moment
        return moment

    def in_order(self, matches: list[Match]) -> list[Match]:
        """Earliest first. A match with no date, or part of one, stays as near its row as it can."""
        known = next(filter(None, (result.ended_at for _, result in matches)), None)
        if known is None and not self._spans:
            if name := self.unread_column():
                warn(
                    f"{self._file.name}: the column {name!r} is ignored, so matches are rated as "
                    f"listed; --column date={name} puts them in its order"
                )
            return matches
        above = known or min(self._spans.values())[0]
        moments = []
        for place, (line, result) in enumerate(matches):
            if result.ended_at is None:
                first, last = self._spans.get(line, (above, above))
                above = min(max(above, first), last)
                # With no date it would count as played in 1970, and its players as long away.
                matches[place] = line, replace(result, ended_at=above)
            else:
                above = result.ended_at
            moments.append(above)
        if moments == sorted(moments):
            return matches
        warn(f"{self._file.name} is not in date order: rating the earliest matches first")
        # A list that is newest first is so within each day too.
        if moments == sorted(moments, reverse=True):
            return matches[::-1]
        return [matches[place] for place in sorted(range(len(matches)), key=moments.__getitem__)]

    def _note_span(self, line: int, year: str, month: str | None) -> None:
        if "?" in year:
            return
        first, last = (1, 12) if month in (None, "??", "00") else (int(month or 0),) * 2
        try:
            start = datetime(int(year), first, 1, tzinfo=UTC)
            end = datetime(int(year) + last // 12, last % 12 + 1, 1, tzinfo=UTC)
        except ValueError:
            raise RecordError(f"{year}-{month} is not a month") from None
        self._spans[line] = start, end - _SECOND

    def _values(self, name: str) -> list[str]:
        return [text for row in self._file.first_rows if (text := value(row, name))]

    def _holds_clocks(self, name: str) -> bool:
        """Times of day, with perhaps a `TBA` among them, but no `42:10`, which is a duration."""
        texts = [text for text in self._values(name) if text[0].isdigit()]
        return bool(texts) and all(map(_CLOCK.fullmatch, texts))

    def _holds_durations(self, name: str) -> bool:
        """`time` may be a lap, a match's length or a time control, such as `83456` or `5+0`."""
        if name != "time" or name in self._file.chosen:
            return False
        texts = self._values(name)[:20]
        return not any(len(text) > 5 and self._is_date(text) for text in texts)

    def unread_column(self) -> str:
        """One that seems to hold dates. It orders nothing unasked: it may date something else."""
        for name, text in next(iter(self._file.first_rows), {}).items():
            if name in cells.ENDED or _BIRTH.search(name):
                continue
            if (_DATE_WORD.fullmatch(name) or not _NUMBER.fullmatch(text)) and self._is_date(text):
                return name
        return ""

    def _is_date(self, text: str) -> bool:
        try:
            return bool(cells.moment(text, self._file.spelling))
        except RecordError as error:
            return isinstance(error, AmbiguousError)
