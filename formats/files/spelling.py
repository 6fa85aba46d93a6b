"""Numbers and dates as people spell them. What could be read two ways is never guessed."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

from evenmatch.schemas.errors import RecordError

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]

MISSING = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n"})
_SPACERS = str.maketrans("\u2212", "-", " '\u2019\xa0\u202f\u2009")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ACCOUNTING_NEGATIVE = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-")
_SPACED = re.compile(r"[-+\u2212]?\d{1,3}(?:[ '\u2019\xa0\u202f\u2009]\d{3})+(?:[.,]\d*)?")
_POINT = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?")
_COMMA = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?")
# Digits with at most a minus and the decimal mark, which is how nearly all numbers are written.
_IS_PLAIN = {
    "point": re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?").fullmatch,
    "comma": re.compile(r"-?[0-9]{1,30}(?:,[0-9]{1,30})?").fullmatch,
}
_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_TIME = re.compile(
    r"(?:[T\s,]+|\s+at\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([-+])(\d\d?):?(\d\d)?)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_DAY_MONTH = re.compile(r"(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]*([a-z]{3,9})[-/ .,]*(\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"([a-z]{3,9})[-/ .]*(\d\d?)(?:st|nd|rd|th)?[-/ ,]+(\d{4}|\d\d)")
_MAX_CHARS = 64
_MOST_REMEMBERED = 10_000


class AmbiguousError(RecordError):
    """A value that reads two ways. The message names the option that settles it."""


class Spelling:
    """One file's habits: given by options, or learnt from values that can be read only one way."""

    def __init__(self, date_order: DateOrder | None = None, decimal: DecimalMark | None = None):
        self._date_order, self._decimal = date_order, decimal
        self._orders_seen: set[DateOrder] = set()
        self._marks_seen: set[DecimalMark] = set()
        self.mark = decimal  # None while neither the option nor the evidence settles it
        self._has_two_way_date = self._has_two_way_number = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether a value that was observed reads two ways, and none has yet shown the habit."""
        return (self._has_two_way_date and not (self._date_order or self._orders_seen)) or (
            self._has_two_way_number and not (self._decimal or self._marks_seen)
        )

    def observe(self, text: str) -> None:
        if len(text) > _MAX_CHARS or (self.mark and _IS_PLAIN[self.mark](text)):
            return
        if date := _YEAR_LAST.match(text):
            first, second = int(date[1]), int(date[3])
            if (first > 12) != (second > 12) and max(first, second) <= 31:
                self._orders_seen.add("dmy" if first > 12 else "mdy")
            self._has_two_way_date |= first != second and max(first, second) <= 12
        elif "," in text or "." in text:
            readings = _readings(text)
            self._learn_from(readings)
            self._has_two_way_number |= len(set(readings.values())) > 1

    def _learn_from(self, readings: dict[DecimalMark, float]) -> None:
        if len(readings) == 1 and not self._decimal:
            self._marks_seen.update(readings)
            self.mark = next(iter(readings)) if len(self._marks_seen) == 1 else None

    @staticmethod
    def is_missing(text: str) -> bool:
        """Whether a cell is one of the usual ways to write "no value"."""
        return text.strip().lower() in MISSING

    def number(self, text: str) -> float:
        """Reads 1.5, 1,5, 1 234,5, 1,234.5 and 12%. Raises RecordError."""
        if text.isdecimal() and len(text) <= _MAX_CHARS:
            return float(text)
        if self.mark and _IS_PLAIN[self.mark](text):
            return float(text.replace(",", "."))
        text = text.strip().removeprefix("'")
        if not text.isascii():
            text = text.translate(_FULL_WIDTH)
        if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
            text = "-" + (negative[1] or negative[2])
        if text.endswith("%") and text.count("%") == 1:
            return float(f"{self.number(text.rstrip('% ')) / 100:.15g}")
        readings = _readings(text) if len(text) <= _MAX_CHARS else {}
        values = set(readings.values())
        if not values:
            raise RecordError(f"{text!r:.80} is not a number")
        if len(values) == 1:
            self._learn_from(readings)
            return values.pop()
        if self.mark:
            return readings[self.mark]
        if "," not in text and not self._marks_seen:
            return readings["point"]
        raise AmbiguousError(
            f"{text!r} could be {readings['point']:g} or {readings['comma']:g}; "
            "say which with --decimal point or --decimal comma"
        )

    def integer(self, text: str) -> int:
        value = self.number(text)
        if not value.is_integer():
            raise RecordError(f"{text!r:.80} is not a whole number")
        return int(value)

    def moment(self, text: str) -> datetime:
        """A date, with or without a time; in UTC unless it names a zone. Raises RecordError."""
        text = text.strip().removeprefix("'")
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            try:
                moment = self._spelt_moment(text)
            except RecordError:
                raise
            except ValueError:
                raise RecordError(
                    f"{text!r:.80} is not a date; write it like 2024-02-01 or 2024-02-01 18:30:00"
                ) from None
        return moment if moment.tzinfo else datetime.combine(moment, moment.time(), UTC)

    def seconds(self, text: str) -> float:
        """A number of seconds, a clock reading such as 1:02:03, or a date as Unix time."""
        if _IS_PLAIN[self.mark or "point"](text) or _readings(text[:_MAX_CHARS]):
            return self.number(text)
        if clock := re.fullmatch(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", text):
            return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        try:
            return self.moment(text).timestamp()
        except AmbiguousError:
            raise
        except RecordError:
            raise RecordError(
                f"{text!r:.80} is not a time; write seconds, h:mm:ss or 2024-02-01 18:30:00"
            ) from None

    def _spelt_moment(self, text: str) -> datetime:
        if len(text) > _MAX_CHARS:
            raise ValueError(text)
        if weekday := _WEEKDAY.match(text):
            text = text[weekday.end() :]
        time = _TIME.search(text)
        day = datetime(*self._day(text[: time.start()] if time else text))
        if not time:
            return day
        hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = time.groups()
        hour = int(hours)
        if half and hour <= 12:
            hour = hour % 12 + (12 if half.lower() == "p" else 0)
        offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
        return day.replace(
            hour=hour,
            minute=int(minutes),
            second=int(seconds or 0),
            microsecond=int((fraction or "").ljust(6, "0")[:6]),
            tzinfo=timezone(-offset if sign == "-" else offset),
        )

    def _day(self, text: str) -> tuple[int, int, int]:
        if found := _YEAR_FIRST.fullmatch(text):
            return int(found[1]), int(found[2]), int(found[3])
        if found := _DAY_MONTH.fullmatch(text.lower()):
            return _year(found[3]), _month(found[2]), int(found[1])
        if found := _MONTH_DAY.fullmatch(text.lower()):
            return _year(found[3]), _month(found[1]), int(found[2])
        found = _YEAR_LAST.fullmatch(text)
        if not found:
            raise ValueError(text)
        self.observe(text)
        first, second, year = int(found[1]), int(found[3]), _year(found[4])
        order = self._date_order
        if order is None:
            if first == second or max(first, second) > 12:
                order = "dmy" if first > 12 else "mdy"
            elif len(self._orders_seen) == 1:
                (order,) = self._orders_seen
            elif found[2] == "." and not self._orders_seen:
                order = "dmy"  # No country puts the month first with dots.
            else:
                raise AmbiguousError(
                    f"the date {text!r} could be day-first or month-first; say which with "
                    "--date-order dmy or --date-order mdy, or write it like 2024-02-01"
                )
        return (year, second, first) if order == "dmy" else (year, first, second)


class Remembered(dict[str, float]):
    """The number that `read` finds in a text, for a column that holds few texts many times over."""

    def __init__(self, read: Callable[[str], float]) -> None:
        self._read = read

    def __missing__(self, text: str) -> float:
        number = self._read(text)
        # How a decimal mark is read may change with what later rows show.
        if text.isalnum() and len(self) < _MOST_REMEMBERED:
            self[text] = number
        return number


def _readings(text: str) -> dict[DecimalMark, float]:
    """The finite values that the text has under each decimal mark."""
    if _SPACED.fullmatch(text) or text.startswith("\u2212"):
        text = text.translate(_SPACERS)
    spelt: dict[DecimalMark, str] = {}
    if _POINT.fullmatch(text):
        spelt["point"] = text.replace(",", "")
    if _COMMA.fullmatch(text):
        spelt["comma"] = text.replace(".", "").replace(",", ".")
    try:
        values = {mark: float(digits) for mark, digits in spelt.items()}
    except ValueError:
        return {}
    return values if all(map(math.isfinite, values.values())) else {}


def _year(digits: str) -> int:
    """Two digits follow POSIX: 69 is 1969, and 68 is 2068."""
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)


def _month(name: str) -> int:
    for number, month in enumerate(_MONTHS, 1):
        if month.startswith(name):
            return number
    raise ValueError(name)
