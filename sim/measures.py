"""What a run measured: waits, the evenness of lobbies, and how ratings converge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import inf, sqrt
from statistics import pstdev

import numpy as np
from msgspec import Struct

from evenmatch.schemas.records import ENDINGS, Backfill, Lobby, Seating, Status, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.outcomes import LOPSIDED_POINTS
from evenmatch.sim.population import Population
from evenmatch.skill.table import SkillTable

# Each band's name and its upper end, as a share of all players in order of rating.
BANDS = {"bottom 2%": 0.02, "low 8%": 0.10, "middle 80%": 0.90, "high 8%": 0.98, "top 2%": 1.0}
CURVE_PERCENTILES = tuple(range(1, 100))
LEAST_NEWCOMERS = 20
PERIODS_IN_DAY = 8
MOST_GROUPS = 24
_MEANS_ONLY = ("quality", "lag", "off_role")

Figures = dict[str, float]


class Measures(Struct):
    """A figure that a run gives no ground for is left out."""

    figures: Figures
    bands: dict[str, Figures]
    curves: dict[str, list[float]]  # percentiles 1 to 99 of wait, cost, gap, spread and true_gap
    convergence: list[float]  # newcomers' root mean square error after 0, 1, 2... games
    notes: list[str]
    # Waits by "region" (the player's best), "role" (their first choice) and "hour" of the day.
    groups: dict[str, dict[str, Figures]] = {}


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
        self._population = population
        # After this nobody comes, so an expiry says nothing about the settings.
        self.arrivals_end = inf
        self._grouped: dict[str, dict[str, list[tuple[float, float, bool]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._tickets: dict[str, tuple[Ticket, float, float]] = {}  # with its time and rating
        self._own_ratings: dict[str, float] = {}
        self._waits: list[tuple[float, float, bool]] = []  # per player: rating, wait, expired
        self._counts: Counter[str] = Counter()
        self._rejections: Counter[str] = Counter()
        self._values: dict[str, list[float]] = defaultdict(list)
        self._errors: dict[str, dict[int, float]] = defaultdict(dict)

    @property
    def is_following(self) -> bool:
        return bool(self._tickets)

    def entered(self, ticket: Ticket, now: float) -> None:
        for player in ticket.players:
            self._own_ratings.pop(player, None)
        queue = self._settings.queues.get(ticket.queue)
        if queue and (name := queue.rating_attribute):
            default = queue.attributes[name].default if name in queue.attributes else None
            for player in ticket.players:
                own = (ticket.attributes or {}).get(player, {})
                rating = own.get(name, ticket.properties.get(name, default))
                if isinstance(rating, int | float):
                    self._own_ratings[player] = rating
        self._own_ratings.update(ticket.ratings or {})
        if self._start <= now <= self._end and not ticket.backfill:
            ratings = self._ratings(ticket.queue, ticket.players)
            self._tickets.setdefault(ticket.ticket_id, (ticket, now, sum(ratings) / len(ratings)))

    def heard(self, status: Status) -> None:
        if status.status == "rejected":
            self._rejections[status.reason or ""] += 1
        if status.is_of_a_second_ticket:
            return
        if status.status in ENDINGS and (held := self._tickets.pop(status.ticket_id, None)):
            ticket, since, rating = held
            if status.status == "expired" and status.at > self.arrivals_end:
                self._counts["left out"] += 1
                return
            self._counts[status.status] += len(ticket.players)
            if status.status in ("matched", "expired"):
                wait = status.at - since + ticket.waited_sec
                for player in ticket.players:
                    self._waits.append(row := (rating, wait, status.status == "expired"))
                    for kind, group in self._groups_of(ticket, player, since).items():
                        self._grouped[kind][group].append(row)

    def _groups_of(self, ticket: Ticket, player: str, since: float) -> dict[str, str]:
        groups = {}
        if pings := ticket.pings:
            groups["region"] = min(pings, key=pings.__getitem__)
        if (queue := self._settings.queues.get(ticket.queue)) and queue.roles:
            groups["role"] = next(iter((ticket.roles or {}).get(player, ())), "any role")
        if self._population and self._population.has_day:
            period = int(self._population.share_of_day(since - self._start) * PERIODS_IN_DAY)
            hours = 24 // PERIODS_IN_DAY
            groups["hour"] = f"{period * hours:02}-{(period + 1) * hours:02}"
        return groups

    def formed(self, lobby: Seating, true_strengths: Sequence[float] = ()) -> None:
        if not self._start <= lobby.at <= self._end:
            return
        self._counts["lobbies" if isinstance(lobby, Lobby) else "backfills"] += 1
        if isinstance(lobby, Backfill):
            return
        self._values["quality"].append(lobby.quality)
        means = [t.rating for t in lobby.teams if t.players and t.rating is not None]
        if means:
            teams = [self._ratings(lobby.queue, t.players) for t in lobby.teams if t.players]
            self._values["spread"].append(max(max(team) - min(team) for team in teams))
            ratings = [rating for team in teams for rating in team]
            self._cost(lobby, pstdev(ratings) + max(means) - min(means))
        if open_seats := sum(team.open_seats for team in lobby.teams):
            self._counts["open_seats"] += open_seats
        for name, values in (("gap", means), ("true_gap", true_strengths)):
            if len(values) > 1:
                self._values[name].append(max(values) - min(values))

    def _cost(self, lobby: Seating, unevenness: float) -> None:
        """One yardstick for all settings, whatever weights their own `costs` have."""
        roles = {player: role for team in lobby.teams for player, role in team.roles.items()}
        for ticket, _, _ in (
            self._tickets[each] for each in lobby.tickets if each in self._tickets
        ):
            pings, lag = ticket.pings, 0.0
            if pings and lobby.region in pings:
                lag = pings[lobby.region] - min(pings.values())
                self._values["lag"] += [lag] * len(ticket.players)
            self._values["cost"] += [unevenness + lag] * len(ticket.players)
            for player, wanted in (ticket.roles or {}).items():
                if wanted and player in roles:
                    self._values["off_role"].append(roles[player] != wanted[0])

    def rated(self, player: str, games: int, error: float) -> None:
        """How far a newcomer's rating is from their skill after that many games."""
        self._errors[player][games] = error

    def measures(self) -> Measures:
        counts, values = self._counts, dict(self._values)
        figures: Figures = {name: counts[name] for name in ("lobbies", "backfills")}
        bands = {}
        if self._waits:
            table = np.array(self._waits)
            values["wait"] = table[:, 1].tolist()
            figures |= _wait_figures(table)
            ranked = table[np.argsort(table[:, 0], kind="stable")]
            ends = [round(share * len(ranked)) for share in BANDS.values()]
            if ranked[0, 0] < ranked[-1, 0]:
                bands = {
                    name: _wait_figures(band) | {"rating": float(band[:, 0].mean())}
                    for name, band in zip(BANDS, np.split(ranked, ends[:-1]))
                    if len(band)
                }
        if counts["open_seats"]:
            figures["open_seats_mean"] = counts["open_seats"] / counts["lobbies"]
        for name in ("gap", "spread", "true_gap", "cost", *_MEANS_ONLY):
            if name in values:
                figures[f"{name}_mean"] = float(np.mean(values[name]))
        for name in ("gap", "spread"):
            if name in values:
                figures[f"{name}_p95"] = float(np.percentile(values[name], 95))
        # With no hidden skill to go by, as in a replay, ratings are all there is.
        if gaps := values.get("true_gap") or values.get("gap"):
            figures["lopsided"] = float(np.mean(np.array(gaps) > LOPSIDED_POINTS))
        curves = {
            name: np.percentile(each, CURVE_PERCENTILES).tolist()
            for name, each in values.items()
            if name not in _MEANS_ONLY
        }
        return Measures(figures, bands, curves, self._convergence(), self._notes(), self._groups())

    def _groups(self) -> dict[str, dict[str, Figures]]:
        return {
            kind: {
                name: _wait_figures(np.array(groups[name]))
                for name in sorted(
                    sorted(groups, key=lambda name: -len(groups[name]))[:MOST_GROUPS]
                )
            }
            for kind, groups in self._grouped.items()
        }

    def _convergence(self) -> list[float]:
        """Of the same players all along: the third of the newcomers who played most."""
        cohort = sorted(self._errors.values(), key=len, reverse=True)
        cohort = cohort[: max(LEAST_NEWCOMERS, len(cohort) // 3)]
        points: list[float] = []
        while len(cohort) >= LEAST_NEWCOMERS and all(len(points) in each for each in cohort):
            points.append(sqrt(sum(each[len(points)] ** 2 for each in cohort) / len(cohort)))
        return points if len(points) > 1 else []

    def _notes(self) -> list[str]:
        notes = [
            f"Tickets rejected ({count:,}): {reason}"
            for reason, count in self._rejections.most_common(3)
        ]
        if count := self._counts["left out"]:
            notes.append(
                f"Tickets left out ({count:,}): they were open when the recording ended, and "
                "nobody was left to match them."
            )
        return notes if self._counts["lobbies"] else [*notes, "No lobby formed."]

    def _ratings(self, queue_name: str, players: Iterable[str]) -> list[float]:
        queue = self._settings.queues.get(queue_name)
        ladder, own = (queue and queue.rated_by) or "", self._own_ratings
        return [own[name] if name in own else self._skills.rating(ladder, name) for name in players]


def _wait_figures(waits: np.ndarray) -> Figures:
    """A ticket that expired counts with the time that it waited."""
    median, p90, p99 = np.percentile(waits[:, 1], (50, 90, 99)).tolist()
    return {
        "players": len(waits),
        "wait_mean": float(waits[:, 1].mean()),
        "wait_p50": median,
        "wait_p90": p90,
        "wait_p99": p99,
        "expired": float(waits[:, 2].mean()),
    }
