"""A queue's figures for a span of time. Two spans add up to a longer one, percentiles included."""

import math
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct, field

# Figures are kept at each of these steps, for this long.
KEPT_SEC_BY_STEP = {10: 1200, 60: 7200, 900: 86_400}
QUALITY_BANDS = 10
RATING_BAND = 200
# Regions, roles and causes are whatever tickets say. Past this many, the rest count together.
MAX_LABELS = 40
# Waits are counted in bands that grow by a tenth, so a percentile is right to within 5%.
SHORTEST_WAIT_SEC = 0.01
WAIT_GROWTH = 1.1

Grouping: TypeAlias = Literal["rating", "region", "role"]
Key = TypeVar("Key", str, int)


class Waits(Struct, omit_defaults=True):
    matched: int = 0
    expired: int = 0
    total_sec: float = 0.0  # of both
    bands: dict[int, int] = {}  # of the matched

    def count(self, status: str, wait_sec: float) -> None:
        self.total_sec += wait_sec
        if status == "expired":
            self.expired += 1
        else:
            self.matched += 1
            band = round(math.log(max(wait_sec / SHORTEST_WAIT_SEC, 1), WAIT_GROWTH))
            self.bands[band] = self.bands.get(band, 0) + 1

    def add(self, other: "Waits") -> None:
        self.matched += other.matched
        self.expired += other.expired
        self.total_sec += other.total_sec
        _add_counts(self.bands, other.bands)

    def percentile(self, share: float) -> float | None:
        left = share * self.matched
        for band in sorted(self.bands):
            if (left := left - self.bands[band]) <= 0:
                return round(SHORTEST_WAIT_SEC * WAIT_GROWTH**band, 2)
        return None


class Totals(Struct, omit_defaults=True):
    """The part of a tally that a list of queues needs, which is much quicker to read."""

    # How many more tickets wait at the end of the span than at its start.
    growth: int = 0
    cancelled: int = 0
    rejected: int = 0
    # Of tickets in several queues: those that another seated, and the expiries of those whose
    # favourite was another.
    matched_elsewhere: int = 0
    expired_guests: int = 0
    lobbies: int = 0
    backfills: int = 0
    total_quality: float = 0.0
    lobbies_with_gap: int = 0
    total_gap: float = 0.0
    waits: Waits = field(default_factory=Waits)

    def add_totals(self, other: "Totals") -> None:
        for name in Totals.__struct_fields__:
            if name != "waits":
                setattr(self, name, getattr(self, name) + getattr(other, name))
        self.waits.add(other.waits)

    @property
    def quality(self) -> float | None:
        return self.total_quality / self.lobbies if self.lobbies else None

    @property
    def gap(self) -> float | None:
        return self.total_gap / self.lobbies_with_gap if self.lobbies_with_gap else None


class Tally(Totals, omit_defaults=True):
    qualities: dict[int, int] = {}
    expiries: dict[str, int] = {}
    groups: dict[Grouping, dict[str, Waits]] = {}

    def group(self, grouping: Grouping, label: str) -> Waits:
        groups = self.groups.setdefault(grouping, {})
        if (waits := groups.get(label)) is None:
            waits = groups.setdefault(label if len(groups) < MAX_LABELS else "other", Waits())
        return waits

    def count_expiries(self, cause: str, count: int) -> None:
        has_room = cause in self.expiries or len(self.expiries) < MAX_LABELS
        _add_counts(self.expiries, {cause if has_room else "other": count})

    def add(self, other: "Tally") -> None:
        self.add_totals(other)
        _add_counts(self.qualities, other.qualities)
        for cause, count in other.expiries.items():
            self.count_expiries(cause, count)
        for grouping, groups in other.groups.items():
            for label, waits in groups.items():
                self.group(grouping, label).add(waits)


def labels(rating: float | None, region: str | None, role: str | None) -> dict[Grouping, str]:
    band = "none"
    if rating is not None:
        low = int(rating // RATING_BAND) * RATING_BAND
        band = f"{low}-{low + RATING_BAND - 1}"
    return {"rating": band, "region": region or "none", "role": role or "none"}


def _add_counts(counts: dict[Key, int], more: dict[Key, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count
