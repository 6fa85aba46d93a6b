"""Where a lobby is played: who reaches which region, and the one place where a region is chosen.

`max_ping_ms` and `closed_regions` are the rule that one open region is in everyone's reach.
"""

from collections.abc import Container
from math import inf
from typing import Any

from evenmatch.kernel.arrays import Ints, whole
from evenmatch.matcher.engine.columns import EVERY_BIT, NO_COLUMN, SHARED_BITS, bit_of_name
from evenmatch.matcher.engine.constraints import Check, Common, Limit
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.goal import Choice, Goal, Group
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.schemas.queue_settings import QueueSettings

PING = "ping"
UNMEASURED_LAG_MS = 1000.0
# Where only cost tells regions apart, a search tries the homes of the anchor and of its nearest.
MOST_HOMES_TRIED = 3
# The first regions that a queue meets each get a bit of their own, which then proves who reaches
# them. Any more share the higher bits.
REGIONS_WITH_OWN_BITS = 26
OWN_REGION_BITS = 0x3FFFFFF


class Regions:
    """Without a limit, pings keep no one apart."""

    def __init__(self, settings: QueueSettings) -> None:
        self.has_limit: bool = settings.max_ping_ms is not None
        self.closed: frozenset[str] = frozenset(settings.closed_regions)
        # Set once the queue's rules are lowered: its limit at each rung, and its rules on pings.
        self.limit: Limit = Limit([inf])
        self.ping_rules: Any = None
        self._has_closed: bool = bool(self.closed)
        self._weighs_lag: bool = settings.target_wait_sec is not None
        self.column: int = NO_COLUMN  # under a limit: the bits of the regions in a kind's reach
        self._own_bits: dict[str, int] = {}
        self._by_own_bit: dict[int, str] = {}

    def bit_of(self, region: str) -> int:
        known = self._own_bits.get(region)
        if known is not None:
            return known
        count: int = len(self._own_bits)
        if count < REGIONS_WITH_OWN_BITS:
            self._own_bits[region] = 1 << count
            self._by_own_bit[1 << count] = region
            return 1 << count
        hashed: int = bit_of_name(region)
        return hashed << REGIONS_WITH_OWN_BITS if hashed & OWN_REGION_BITS else hashed

    def reach(self, entry: Entry, rung: int) -> list[str] | None:
        """None is anywhere."""
        if entry.backfill is not None:
            running_in = entry.backfill.region
            return None if running_in is None else [running_in] * (running_in not in self.closed)
        if entry.pings is None or not (entry.pings or self.has_limit):
            return None
        near: list[str] = []
        for region, each in entry.pings.items():
            ping_ms: float = each
            if self._allows(region, ping_ms, rung):
                near.append(region)
        return near

    def reaches(self, entry: Entry, region: str) -> bool:
        """Of a ticket that is no backfill."""
        if entry.pings is None or not (entry.pings or self.has_limit):
            return True
        ping_ms = entry.pings.get(region)
        return ping_ms is not None and self._allows(region, ping_ms, entry.kind.rung)

    def bits_in_reach(self, entry: Entry, rung: int, most_ms: float) -> int:
        """Of the regions that it reaches at this rung, and has a ping of at most so much to."""
        bits: int = 0
        if entry.backfill is not None or not entry.pings:
            reach = self.reach(entry, rung)
            for region in reach or ():
                bits |= self.bit_of(region)
            return EVERY_BIT if reach is None else bits
        for region, each in entry.pings.items():
            ping_ms: float = each
            if ping_ms <= most_ms and self._allows(region, ping_ms, rung):
                bits |= self.bit_of(region)
        return bits

    def shared(self, entries: list[Entry]) -> list[str] | None:
        """Those in everyone's reach. None if no one has said where they can play."""
        if entries[0].backfill is not None and not self.has_limit:
            return self.reach(entries[0], 0)
        for at in range(len(entries)):
            reach = self.reach(entries[at], entries[at].kind.rung)
            if reach is not None:
                return [each for each in reach if self._all_reach(entries, at + 1, each)]
        return None

    def measured_by_all(self, entries: list[Entry]) -> list[Any]:
        """Those shared regions in which rules on pings can be judged. None stands for anywhere."""
        shared, request = self.shared(entries), entries[0].backfill
        if request is not None and request.region is None:
            return [None]
        found: list[Any] = []
        regions: list[Any] = [None] if shared is None else shared
        for region in regions:
            is_measured: bool = True
            for entry in entries:
                is_measured = is_measured and _has_ping_to(entry, region)
            if is_measured:
                found.append(region)
        return found

    def choose(self, lineup: Lineup) -> str | None:
        """A backfill's is where its lobby runs. A new lobby's is the one that everyone reaches and
        that the rules on pings allow; then, with a target wait, the one with the least lag in all;
        then the one with the lowest worst ping."""
        entries = lineup.entries
        request = entries[0].backfill
        if request is not None:
            return request.region
        if self.column != NO_COLUMN:
            only = self._by_own_bit.get(whole(lineup.total.at[self.column]))
            if only is not None:
                return only
        regions: list[Any] = self.shared(entries) or []
        if len(regions) > 1 and self.ping_rules is not None:
            regions = self.measured_by_all(entries) or regions
        if len(regions) < 2:
            return regions[0] if regions else None
        best: str = min([self._standing(lineup, region) for region in regions])[4]
        return best

    def _standing(self, lineup: Lineup, region: str) -> tuple[float, float, float, float, str]:
        excess: float = 0.0
        if self.ping_rules is not None:
            excess = self.ping_rules.excess_in(lineup, region)
        worst: float = -inf
        total: float = 0.0
        for entry in lineup.entries:
            if entry.pings:
                ping_ms: float = entry.pings[region]
                worst, total = max(worst, ping_ms), total + ping_ms
        lag: float = total_lag(lineup.entries, region) if self._weighs_lag else 0.0
        return excess, lag, worst, total, region

    def _allows(self, region: str, ping_ms: float, rung: int) -> bool:
        is_near: bool = ping_ms <= self.limit.values.at[rung]
        return is_near and not (self._has_closed and region in self.closed)

    def _all_reach(self, entries: list[Entry], start: int, region: str) -> bool:
        for at in range(start, len(entries)):
            if not self.reaches(entries[at], region):
                return False
        return True


class ReachesOneRegion(Check):
    def __init__(self, regions: Regions) -> None:
        Check.__init__(self, False, 0)
        self._regions: Regions = regions

    def excess(self, lineup: Lineup) -> float:
        if whole(lineup.total.at[self._regions.column]) & OWN_REGION_BITS:
            return 0.0
        # A lineup that is being repaired has its region, and is drawn from those who reach it.
        return lineup.region is None and self._regions.shared(lineup.entries) == []


class RegionChoice(Choice):
    """A group for each region that the anchor reaches, of those who reach it too.

    With `must_be_measured`, as for a rule on pings, they must also have given a ping to it.
    """

    def __init__(self, regions: Regions, must_be_measured: bool) -> None:
        Choice.__init__(self)
        self._regions: Regions = regions
        self._must_be_measured: bool = must_be_measured

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        regions = self._options(goal.anchor, group) if group.region is None else [group.region]
        if regions is None:
            return [group]
        # Where a lobby already runs, only a limit asks that its joiners reach it.
        is_open: bool = goal.anchor.backfill is not None and not self._regions.has_limit
        column: int = self._regions.column
        found: list[Group] = []
        can_play: Ints = Ints(len(group.candidates))
        for region in regions:
            bit: int = 0 if column == NO_COLUMN else self._regions.bit_of(region) & OWN_REGION_BITS
            for at in range(len(group.candidates)):
                entry = group.candidates[at]
                if bit:
                    is_near: bool = whole(entry.kind.numbers.at[column]) & bit != 0
                else:
                    is_near = is_open or self._regions.reaches(entry, region)
                can_play.at[at] = is_near and (
                    not self._must_be_measured or _has_ping_to(entry, region)
                )
            part = group.part(goal, can_play)
            if part is not None:
                part.region = region
                found.append(part)
        return found

    def _options(self, anchor: Entry, group: Group) -> list[str] | None:
        own = self._regions.reach(anchor, anchor.kind.rung)
        if own is not None or anchor.backfill is not None:
            return own
        anyones: dict[str, None] = {}
        for entry in group.candidates:
            for region in self._regions.reach(entry, entry.kind.rung) or ():
                anyones[region] = None
        return list(anyones) or None


class HomeChoice(Choice):
    """For a cost on ping where nothing limits it: the same candidates, in each of a few homes."""

    def groups(self, goal: Goal, group: Group) -> list[Group]:
        anchor = goal.anchor
        if group.region is not None:
            return [group]
        if anchor.backfill is not None:
            return [Group(group.candidates, anchor.backfill.region)]
        homes: list[Any] = [nearest_region(anchor)] if anchor.pings else []
        for entry in group.candidates:
            home = nearest_region(entry)
            if home not in homes and len(homes) < MOST_HOMES_TRIED:
                homes.append(home)
        if not homes or homes == [None]:
            return [group]
        return [Group(group.candidates, home) for home in homes]


class Region(Rule):
    def __init__(self, settings: QueueSettings, regions: Regions) -> None:
        Rule.__init__(self, PING, {"max_ping_ms": settings.max_ping_ms})
        self._regions: Regions = regions

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        self._column: int = demands.columns.claim(SHARED_BITS)
        demands.add(PING, Common(None, self._column, rungs.constant(1), False))
        if self._regions.has_limit:
            self._regions.column = self._column
            demands.add(PING, ReachesOneRegion(self._regions))
            demands.guide(PING, RegionChoice(self._regions, False))

    def check(self, party: Party) -> None:
        if self._regions.closed:
            find_home(party.entry, self._regions.closed)

    def write(self, party: Party, kind: Kind) -> Any:
        bits: int = self._regions.bits_in_reach(party.entry, kind.rung, inf)
        # With closed regions and no limit, all that is asked is that some region is open to it.
        kind.numbers.at[self._column] = bits if self._regions.has_limit or not bits else EVERY_BIT

    def apart(self, name: str) -> str:
        return "no region in common within the ping limit"

    def own_side(self, entry: Entry) -> str:
        reach = self._regions.reach(entry, entry.kind.rung)
        return "" if reach is None else f"; it reaches {', '.join(sorted(reach)) or 'no region'}"

    def bars(self, entry: Entry) -> str | None:
        if entry.kind.numbers.at[self._column]:
            return None
        limit: float = self._regions.limit.by_rung[entry.kind.rung]
        pings = {entry.backfill.region: 0.0} if entry.backfill else entry.pings or {}
        if closed := sorted([str(region) for region, ms in pings.items() if ms <= limit]):
            return f"every region in its reach is closed (closed_regions): {', '.join(closed)}"
        return f"none of its pings is within max_ping_ms, which is {limit:g}"

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        closed = ", ".join(sorted(self._regions.closed))
        said = f"no one region is within the ping limit for enough of {among}"
        return f"{said} (closed_regions: {closed})" if closed else said


def nearest_region(entry: Entry) -> str | None:
    """Of those that are open, once `find_home` has been told of any that are not."""
    if entry.home is None:
        find_home(entry, ())
    return entry.home


def find_home(entry: Entry, closed: Container[str]) -> None:
    if entry.pings is not None:
        for region, ping_ms in entry.pings.items():
            if (entry.home is None or ping_ms < entry.home_ms) and region not in closed:
                entry.home, entry.home_ms = region, ping_ms


def lag_ms(entry: Entry, region: str | None) -> float:
    """Over its nearest region's ping."""
    if region is None or region == entry.home or entry.pings is None:
        return 0.0
    if nearest_region(entry) is None:
        return 0.0
    ping_ms = entry.pings.get(region)
    if ping_ms is None:
        return UNMEASURED_LAG_MS
    measured_ms: float = ping_ms
    return measured_ms - entry.home_ms


def total_lag(entries: list[Entry], region: str | None) -> float:
    total: float = 0.0
    for entry in entries:
        total += len(entry.players) * lag_ms(entry, region)
    return total


def _has_ping_to(entry: Entry, region: str | None) -> bool:
    """A ticket that gives no pings at all, like a backfill, is not asked for one."""
    return entry.pings is None or entry.backfill is not None or region in entry.pings
