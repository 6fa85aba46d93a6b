"""What a run measured: waits, and the evenness of lobbies, in all and for each queue."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from operator import itemgetter
from statistics import fmean

from msgspec import Struct

from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import ENDINGS, Lobby, Seating, Status, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.game import Game
from evenmatch.sim.lobby_values import Values, lobby_values
from evenmatch.sim.outcomes import LOPSIDED_POINTS
from evenmatch.sim.percentiles import percentiles
from evenmatch.sim.population import Population
from evenmatch.skill.table import SkillTable

# Each band's name and its upper end, as a share of all players in order of rating.
BANDS = {"bottom 2%": 0.02, "low 8%": 0.10, "middle 80%": 0.90, "high 8%": 0.98, "top 2%": 1.0}
CURVE_PERCENTILES = tuple(range(1, 100))
PERIODS_IN_DAY = 8
MOST_GROUPS = 24
_CURVES = ("wait", "cost", "gap", "spread", "role_gap", "true_gap")

Figures = dict[str, float]
Wait = tuple[float, float, bool]  # of one player: their rating, the wait, and whether it expired


class Measures(Struct):
    """A figure that a run gives no ground for is left out."""

    figures: Figures
    bands: dict[str, Figures]
    curves: dict[str, list[float]]  # percentiles 1 to 99
    notes: list[str]
    # Waits by "region" (the player's best), "role" (their first choice), "hour" of the day and
    # size of "party".
    groups: dict[str, dict[str, Figures]]
    queues: dict[str, Figures]  # where there are several
    convergence: list[float] = []  # newcomers' root mean square error after 0, 1, 2... games
    ranks: dict[str, dict[str, Figures]] = {}  # by ladder, then by tier


@dataclass(slots=True)
class _Observed:
    """What has been seen in one queue, or in all."""

    waits: list[Wait] = field(default_factory=list)
    values: Values = field(default_factory=lambda: defaultdict(list))
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, values: Values) -> None:
        for name, each in values.items():
            if each:
                self.values[name] += each

    def include(self, other: "_Observed") -> None:
        self.waits += other.waits
        self.counts += other.counts
        self.add(other.values)

    def figures(self) -> Figures:
        values = self.values
        figures: Figures = {name: self.counts[name] for name in ("lobbies", "backfills")}
        if self.waits:
            figures |= _wait_figures(self.waits)
        figures |= {f"{name}_mean": fmean(each) for name, each in values.items()}
        for name in ("gap", "spread", "role_gap"):
            if name in values:
                [figures[f"{name}_p95"]] = percentiles(values[name], [95])
        for name in ("open_seats_mean", "cooled_mean"):
            if figures.get(name) == 0:
                del figures[name]
        if "flexible_wait" not in values:
            figures.pop("one_queue_wait_mean", None)  # it is then the mean wait
        # With no hidden skill to go by, as in a replay, ratings are all there is.
        if gaps := values.get("true_gap") or values.get("gap"):
            figures["lopsided"] = fmean([gap > LOPSIDED_POINTS for gap in gaps])
        return figures


class Tally:
    """Follows the tickets that enter between two times to their end, whenever that comes."""

    def __init__(
        self,
        settings: Settings,
        skills: SkillTable,
        start: float,
        end: float,
        population: Population | None = None,
    ) -> None:
        self._settings, self._skills, self._start, self._end = settings, skills, start, end
        # With a day's curve, waits are also grouped by the hour.
        self._daily = population if population and population.has_day else None
        # After this nobody comes, so an expiry says nothing about the settings.
        self.arrivals_end = inf
        self._grouped: dict[str, dict[str, list[Wait]]] = defaultdict(lambda: defaultdict(list))
        self._tickets: dict[str, tuple[Ticket, float, float]] = {}  # with its time and rating
        self._cooled: set[str] = set()  # those of them that sit out a cooldown
        self._queues: dict[str, _Observed] = defaultdict(_Observed)
        self._left_out = 0
        self._rejections: Counter[str] = Counter()

    @property
    def is_following(self) -> bool:
        return bool(self._tickets)

    def entered(self, ticket: Ticket, now: float) -> None:
        if self._start <= now <= self._end and not ticket.backfill:
            self._tickets.setdefault(ticket.ticket_id, (ticket, now, self._mean_rating(ticket)))

    def heard(self, status: Status) -> None:
        state, ticket_id = status.status, status.ticket_id
        if state == "rejected":
            self._rejections[status.reason or ""] += 1
            if status.is_of_a_second_ticket:
                return
        if ticket_id not in self._tickets:
            return
        if status.cools_until:
            self._cooled.add(ticket_id)
        if state in ENDINGS:
            if state == "expired" and status.at > self.arrivals_end:
                self._left_out += 1
            elif state in ("matched", "expired"):
                self._count_wait(status)
            del self._tickets[ticket_id]
            self._cooled.discard(ticket_id)

    def formed(self, lobby: Seating, game: Game | None = None) -> None:
        if not self._start <= lobby.at <= self._end:
            return
        observed = self._queues[lobby.queue]
        observed.counts["lobbies" if isinstance(lobby, Lobby) else "backfills"] += 1
        if isinstance(lobby, Lobby):
            tickets = [self._tickets[each][0] for each in lobby.tickets if each in self._tickets]
            observed.add(lobby_values(lobby, tickets, game))

    def measures(self, queues: Iterable[str] = ()) -> Measures:
        """`queues` are reported first, and even if no one played in them."""
        whole = _Observed()
        parts = {name: self._queues[name] for name in (*queues, *sorted(self._queues))}
        for part in parts.values():
            whole.include(part)
        values = whole.values | {"wait": [wait for _, wait, _ in whole.waits]}
        curves = {
            name: percentiles(values[name], CURVE_PERCENTILES)
            for name in _CURVES
            if values.get(name)
        }
        by_queue = {
            name: part.figures() | _shares(part, whole)
            for name, part in parts.items()
            if len(parts) > 1
        }
        notes = self._notes([name for name, part in parts.items() if not part.counts["lobbies"]])
        return Measures(
            whole.figures(), _bands(whole.waits), curves, notes, self._groups(), by_queue
        )

    def _count_wait(self, status: Status) -> None:
        """For the queue that seated the ticket, or else for its favourite."""
        ticket, since, rating = self._tickets[status.ticket_id]
        is_matched, size = status.status == "matched", len(ticket.players)
        queue = status.queue if is_matched else _favourite(ticket)
        wait, observed = status.at - since + ticket.waited_sec, self._queues[queue]
        rows = [(rating, wait, not is_matched)] * size
        observed.waits += rows
        self._group(ticket, queue, since, rows)
        observed.counts["seated"] += size * is_matched
        observed.values["cooled"] += [ticket.ticket_id in self._cooled] * size
        if len(ticket.queues) > 1:
            observed.values["flexible_wait"] += [wait] * size
            if is_matched:
                observed.counts["flexible"] += size
                observed.values["favourite"] += [queue == _favourite(ticket)] * size
        else:
            observed.values["one_queue_wait"] += [wait] * size

    def _group(self, ticket: Ticket, queue: str, since: float, rows: list[Wait]) -> None:
        """`rows` has one for each of the ticket's players."""
        grouped = self._grouped
        grouped["party"][str(len(rows))] += rows
        if pings := ticket.pings:
            grouped["region"][min(pings, key=pings.__getitem__)] += rows
        if (rules := self._settings.queues.get(queue)) and rules.roles:
            for player, row in zip(ticket.players, rows):
                listed = (ticket.roles or {}).get(player, ())
                known = [role for role in listed if role in rules.roles]
                grouped["role"][known[0] if known else "any role"].append(row)
        if population := self._daily:
            since_dawn_sec = since - self._start + population.settle_hours * 3600
            period = int(population.share_of_day(since_dawn_sec) * PERIODS_IN_DAY)
            hours = 24 // PERIODS_IN_DAY
            grouped["hour"][f"{period * hours:02}-{(period + 1) * hours:02}"] += rows

    def _groups(self) -> dict[str, dict[str, Figures]]:
        return {
            kind: {
                name: _wait_figures(groups[name])
                for name in in_order(
                    sorted(groups, key=lambda name: -len(groups[name]))[:MOST_GROUPS]
                )
            }
            for kind, groups in self._grouped.items()
            if kind != "party" or list(groups) != ["1"]
        }

    def _notes(self, without_lobbies: list[str]) -> list[str]:
        notes = [
            f"Tickets rejected ({count:,}): {reason}"
            for reason, count in self._rejections.most_common(3)
        ]
        if self._left_out:
            notes.append(
                f"Tickets left out ({self._left_out:,}): they were open when the recording ended, "
                "and nobody was left to match them."
            )
        if len(without_lobbies) == len(self._queues):
            return [*notes, "No lobby formed."]
        return notes + [f"No lobby formed in the queue {name}." for name in without_lobbies]

    def _mean_rating(self, ticket: Ticket) -> float:
        """As the ticket's favourite queue reads it."""
        queue, total = self._settings.queues.get(_favourite(ticket)), 0.0
        for player in ticket.players:
            total += self._rating(ticket, player, queue)
        return total / len(ticket.players)

    def _rating(self, ticket: Ticket, player: str, queue: QueueSettings | None) -> float:
        if ticket.ratings and player in ticket.ratings:
            return ticket.ratings[player]
        if queue and (name := queue.rating_attribute):
            default = queue.attributes[name].default if name in queue.attributes else None
            own = (ticket.attributes or {}).get(player, {})
            rating = own.get(name, ticket.properties.get(name, default))
            if isinstance(rating, int | float):
                return rating
        return self._skills.rating((queue and queue.rated_by) or "", player)


def in_order(groups: Iterable[str]) -> list[str]:
    """By name, but a party of 2 before one of 10."""
    return sorted(groups, key=lambda name: (len(name) * name.isdigit(), name))


def _favourite(ticket: Ticket) -> str:
    return ticket.queues[0] if ticket.queues else ticket.queue


def _shares(part: _Observed, whole: _Observed) -> Figures:
    return {
        f"{name}_share": part.counts[name] / whole.counts[name]
        for name in ("seated", "flexible")
        if whole.counts[name]
    }


def _bands(waits: list[Wait]) -> dict[str, Figures]:
    ranked = sorted(waits, key=itemgetter(0))
    if not waits or ranked[0][0] == ranked[-1][0]:
        return {}
    ends = [round(share * len(ranked)) for share in BANDS.values()]
    return {
        name: _wait_figures(band) | {"rating": fmean([rating for rating, _, _ in band])}
        for name, (start, end) in zip(BANDS, pairwise([0, *ends]))
        if (band := ranked[start:end])
    }


def _wait_figures(waits: list[Wait]) -> Figures:
    """A ticket that expired counts with the time that it waited."""
    seconds = [wait for _, wait, _ in waits]
    median, p90, p99 = percentiles(seconds, (50, 90, 99))
    return {
        "players": len(waits),
        "wait_mean": fmean(seconds),
        "wait_p50": median,
        "wait_p90": p90,
        "wait_p99": p99,
        "expired": sum(map(itemgetter(2), waits)) / len(waits),
    }
