"""What a run measured: waits, the evenness of lobbies, and how ratings converge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import sqrt

import numpy as np
from msgspec import Struct

from evenmatch.schemas.records import ENDINGS, Backfill, Lobby, Seating, Status, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.outcomes import LOPSIDED_POINTS
from evenmatch.skill.table import SkillTable

# Each band's name and its upper end, as a share of all players in order of rating.
BANDS = {"bottom 2%": 0.02, "low 8%": 0.10, "middle 80%": 0.90, "high 8%": 0.98, "top 2%": 1.0}
CURVE_PERCENTILES = tuple(range(1, 100))
LEAST_NEWCOMERS = 20

Figures = dict[str, float]


class Measures(Struct):
    """A figure that a run gives no ground for is left out."""

    figures: Figures
    bands: dict[str, Figures]
    curves: dict[str, list[float]]  # percentiles 1 to 99 of wait, gap, spread and true_gap
    convergence: list[float]  # newcomers' root mean square error after 0, 1, 2... games
    notes: list[str]


class Tally:
    """Follows the tickets that enter between two times to their end, whenever that comes."""

    def __init__(self, settings: Settings, skills: SkillTable, start: float, end: float) -> None:
        self._settings, self._skills, self._start, self._end = settings, skills, start, end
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
        self._own_ratings.update(ticket.ratings or {})
        if self._start <= now <= self._end and not ticket.backfill:
            ratings = self._ratings(ticket.queue, ticket.players)
            self._tickets.setdefault(ticket.ticket_id, (ticket, now, sum(ratings) / len(ratings)))

    def heard(self, status: Status) -> None:
        if status.status == "rejected":
            self._rejections[status.reason or ""] += 1
        if status.status in ENDINGS and (held := self._tickets.pop(status.ticket_id, None)):
            ticket, since, rating = held
            self._counts[status.status] += len(ticket.players)
            if status.status in ("matched", "expired"):
                wait = status.at - since + ticket.waited_sec
                self._waits += [(rating, wait, status.status == "expired")] * len(ticket.players)

    def formed(self, lobby: Seating, true_strengths: Sequence[float] = ()) -> None:
        if not self._start <= lobby.at <= self._end:
            return
        self._counts["lobbies" if isinstance(lobby, Lobby) else "backfills"] += 1
        if isinstance(lobby, Backfill):
            return
        self._values["quality"].append(lobby.quality)
        means = [team.rating for team in lobby.teams if team.rating is not None]
        if means:
            teams = [self._ratings(lobby.queue, team.players) for team in lobby.teams]
            self._values["spread"].append(max(max(team) - min(team) for team in teams))
        for name, values in (("gap", means), ("true_gap", true_strengths)):
            if len(values) > 1:
                self._values[name].append(max(values) - min(values))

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
        for name in ("gap", "spread", "true_gap", "quality"):
            if name in values:
                figures[f"{name}_mean"] = float(np.mean(values[name]))
        for name in ("gap", "spread"):
            if name in values:
                figures[f"{name}_p95"] = float(np.percentile(values[name], 95))
        # With no hidden skill to go by, as in a replay, ratings are all there is.
        if gaps := values.get("true_gap") or values.get("gap"):
            figures["lopsided"] = float(np.mean(np.array(gaps) > LOPSIDED_POINTS))
        values.pop("quality", None)
        curves = {
            name: np.percentile(each, CURVE_PERCENTILES).tolist() for name, each in values.items()
        }
        return Measures(figures, bands, curves, self._convergence(), self._notes())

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
