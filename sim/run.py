"""One run: a world wired to the real matcher, rater and form tracker on a virtual clock."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from math import ceil
from typing import Any

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import Form, Rating, Record, Result, Sample, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.clock import next_whole_second
from evenmatch.sim.measures import Measures, Tally
from evenmatch.sim.population import Population
from evenmatch.sim.standings import Convergence, PartyWins, Ranks
from evenmatch.sim.workers import Progress
from evenmatch.sim.world import World
from evenmatch.skill.form.tracker import FormTracker
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.table import SkillTable

# Steady play that each veteran has behind them when the run begins.
HISTORY_SAMPLES = 120
# The share of sessions that may find no idle player before the report says so.
NOTABLE_SHORTFALL = 0.02
# How often the ladders are told the time, by which idle players' ranks decay.
TICK_SEC = 600.0

Recorder = Callable[[Iterable[Record]], object]


class Simulation:
    """`recorder` gets every record but samples, statuses and outcomes, as topics would hold it."""

    def __init__(
        self,
        settings: Settings,
        queues: str | Sequence[str],
        population: Population,
        seed: int = 0,
        recorder: Recorder | None = None,
        pings: bool = False,
    ) -> None:
        self._start = float(ceil(HISTORY_SAMPLES * population.sample_sec))
        # Telemetry is most of a run's cost, and changes nothing unless form counts.
        names = [queues] if isinstance(queues, str) else queues
        telemetry = bool(recorder) or any(settings.queues[name].form_delta for name in names)
        self.world = World(
            population,
            settings,
            names,
            seed=seed,
            start=self._start,
            telemetry=telemetry,
            pings=pings,
        )
        self.skills = SkillTable(settings.form, settings.ladders)
        self._matcher = Matcher(settings, skills=self.skills, notes_obstacles=False)
        self._rater, self._tracker = Rater(settings), FormTracker(settings.form)
        self._counted_from = self.world.settled_at + population.settle_hours * 3600
        self._end = self._counted_from + population.hours * 3600
        self._tally = Tally(settings, self.skills, self._counted_from, self._end, population)
        self._convergence, self._party_wins = Convergence(), PartyWins()
        self._ranks = {
            name: Ranks(ladder, partial(self.world.skill_on, name))
            for name, ladder in settings.ladders.items()
            if ladder.rank and name in self.world.ladders
        }
        self._reads_parties = [
            name for name in self.world.ladders if "parties" in (settings.ladders[name].reads or ())
        ]
        self._strengths: dict[str, list[float]] = {}  # of the games that count, by lobby id
        self._next_tick = self._start
        self._recorder = recorder

    def run(self, progress: Progress | None = None) -> Measures:
        world, now = self.world, self._start
        for ladder in world.ladders:
            for name in world.players:
                self._follow_newcomer(Rating(name, self.skills.start_rating(ladder), ladder))
        for rating in world.imports(0.0):
            self._publish(self._rater.apply(rating, 0.0), 0.0)
        for samples in world.history(0.0, now):
            self._track(samples, now)
        while now <= self._end or self._tally.is_following:
            self._step(now)
            if progress:
                progress(min(1.0, now / self._end))
            now = next_whole_second(self._matcher, now, world.next_due())
        return self._measures()

    def _measures(self) -> Measures:
        world = self.world
        measures = self._tally.measures(world.queues)
        measures.convergence = self._convergence.curve()
        wins = self._party_wins.by_size()
        for size, figures in measures.groups.get("party", {}).items():
            figures |= wins.get(int(size), {})
            if self._reads_parties and size != "1":
                figures["bonus"] = self.skills.party_bonus(self._reads_parties[0], int(size))
        measures.ranks = {ladder: ranks.by_tier() for ladder, ranks in self._ranks.items()}
        shortfall = world.sessions_missed / (world.sessions + world.sessions_missed or 1)
        if shortfall > NOTABLE_SHORTFALL:
            measures.notes.append("Too few players were idle to keep up arrivals: raise `players`.")
        if world.population.has_day and world.population.hours < world.population.day_hours:
            measures.notes.append(
                "The run ends before the day does: raise `hours` or lower `day_hours`."
            )
        return measures

    def _step(self, now: float) -> None:
        tickets: list[Ticket] = []
        samples: list[Sample] = []
        due: list[Any] = self.world.due(now)
        for kind, run in groupby(due, type):
            if kind is Sample:
                samples += run
                continue
            for record in run:
                if self._recorder:
                    self._recorder([record])
                if kind is Ticket:
                    self._tally.entered(record, now)
                    tickets.append(record)
                elif kind is Result:
                    self._rate(record, now)
                else:
                    self._relay(self._matcher.apply(record, now), now)
        if samples:
            self._track(samples, now)
        if now >= self._next_tick or self._rater.busy:
            self._next_tick = now + TICK_SEC
            self._publish(self._rater.tick(now), now)
        if tickets:
            self._relay(self._matcher.add_many(tickets, now), now)
        self._relay(self._matcher.sweep(now), now)

    def _rate(self, result: Result, now: float) -> None:
        self._publish(self._rater.apply(result, now), now)
        if strengths := self._strengths.pop(result.lobby_id or "", None):
            self._party_wins.played(result, strengths)

    def _track(self, samples: list[Sample], now: float) -> None:
        forms: list[Form] = []
        self._tracker.add_many(samples, now, forms)
        forms += self._tracker.finish()
        if self._recorder:
            self._recorder(forms)
        for latest in {form.player: form for form in forms}.values():
            self.skills.update(latest)

    def _publish(self, ratings: list[Rating], now: float) -> None:
        """Ratings, like form, move only as a game ends, so no waiting ticket needs a refresh."""
        if self._recorder:
            self._recorder(ratings)
        for rating in ratings:
            self.skills.update(rating)
            if ranks := self._ranks.get(rating.ladder):
                ranks.rated(rating, is_counted=now >= self._counted_from)
            if rating.match_id:
                self.world.hear(rating, now)
                self._follow_newcomer(rating)

    def _follow_newcomer(self, rating: Rating) -> None:
        """On the first ladder."""
        world, name = self.world, rating.player
        if world.players[name].is_newcomer and rating.ladder == world.ladders[0]:
            error = rating.rating - world.skill_on(rating.ladder, name)
            self._convergence.rated(name, rating.games, error)

    def _relay(self, events: Events, now: float) -> None:
        for lobby in events.lobbies:
            self.world.hear(lobby, now)
            self._tally.formed(lobby, game := self.world.games[lobby.lobby_id])
            if self._counted_from <= now <= self._end and len(game.strengths) > 1:
                self._strengths[lobby.lobby_id] = game.strengths
        for backfill in events.backfills:
            self.world.hear(backfill, now)
            self._tally.formed(backfill)
        if self._recorder:
            self._recorder([*events.lobbies, *events.backfills])
        for status in events.statuses:
            self.world.hear(status, now)
            self._tally.heard(status)


def simulate(
    settings: Settings,
    queues: list[str],
    population: Population,
    seed: int,
    recorder: Recorder | None,
    pings: bool,
    progress: Progress,
) -> Measures:
    """A whole run as one call, for a worker process."""
    return Simulation(settings, queues, population, seed, recorder, pings).run(progress)
