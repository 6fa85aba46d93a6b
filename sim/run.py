"""One run: a world wired to the real matcher, rater and form tracker on a virtual clock."""

from collections.abc import Callable, Iterable
from math import ceil

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import Form, Rating, Record, Result, Sample, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.clock import next_whole_second
from evenmatch.sim.measures import Measures, Tally
from evenmatch.sim.population import Population
from evenmatch.sim.world import World
from evenmatch.skill.form.tracker import FormTracker
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.table import SkillTable

# Steady play that each veteran has behind them when the run begins.
HISTORY_SAMPLES = 120
# The share of sessions that may find no idle player before the report says so.
NOTABLE_SHORTFALL = 0.02

Progress = Callable[[float], None]
Recorder = Callable[[Iterable[Record]], object]


class Simulation:
    """`recorder` gets every record but samples, statuses and outcomes, as topics would hold it."""

    def __init__(
        self,
        settings: Settings,
        queue: str,
        population: Population,
        seed: int = 0,
        recorder: Recorder | None = None,
        pings: bool = False,
    ) -> None:
        self._start = float(ceil(HISTORY_SAMPLES * population.sample_sec))
        # Telemetry is most of a run's cost, and changes nothing unless form counts.
        telemetry = bool(settings.queues[queue].form_delta or recorder)
        self.world = World(
            population,
            settings,
            queue,
            seed=seed,
            start=self._start,
            telemetry=telemetry,
            pings=pings,
        )
        self.skills = SkillTable(settings.form, settings.ladders)
        self._matcher = Matcher(settings, skills=self.skills, notes_obstacles=False)
        self._rater, self._tracker = Rater(settings), FormTracker(settings.form)
        self._end = self.world.settled_at + population.hours * 3600
        self._tally = Tally(settings, self.skills, self.world.settled_at, self._end, population)
        self._record = recorder or (lambda _: None)

    def run(self, progress: Progress | None = None) -> Measures:
        world, now = self.world, self._start
        start_rating = self.skills.start_rating(world.ladder or "")
        for player in world.players.values():
            if player.is_newcomer:
                self._tally.rated(player.name, 0, start_rating - player.skill)
        for rating in world.imports(0.0):
            self._publish(self._rater.apply(rating, 0.0), 0.0)
        for samples in world.history(0.0, now):
            self._track(samples, now)
        while now <= self._end or self._tally.is_following:
            self._step(now)
            if progress:
                progress(min(1.0, now / self._end))
            now = next_whole_second(self._matcher, now, world.next_due())
        measures = self._tally.measures()
        shortfall = world.sessions_missed / (world.sessions + world.sessions_missed or 1)
        if shortfall > NOTABLE_SHORTFALL:
            measures.notes.append("Too few players were idle to keep up arrivals: raise `players`.")
        if world.population.has_day and world.population.hours < world.population.day_hours:
            measures.notes.append(
                "The run ends before the day does: raise `hours` or lower `day_hours`."
            )
        return measures

    def _step(self, now: float) -> None:
        tickets, samples = [], []
        for record in self.world.due(now):
            if isinstance(record, Sample):
                samples.append(record)
                continue
            self._record([record])
            if isinstance(record, Ticket):
                self._tally.entered(record, now)
                tickets.append(record)
            elif isinstance(record, Result):
                self._publish(self._rater.apply(record, now), now)
            else:
                self._relay(self._matcher.apply(record, now), now)
        self._track(samples, now)
        if tickets:
            self._relay(self._matcher.add_many(tickets, now), now)
        self._relay(self._matcher.sweep(now), now)

    def _track(self, samples: list[Sample], now: float) -> None:
        add = self._tracker.add
        forms = [form for sample in samples for form in add(sample, now)]
        self._publish(forms + self._tracker.finish(), now)

    def _publish(self, values: list[Rating] | list[Form], now: float) -> None:
        """Players are rated and read only as a game ends, so no waiting ticket needs a refresh."""
        self._record(values)
        for value in values:
            self.skills.update(value)
            if isinstance(value, Rating) and value.match_id:
                self.world.hear(value, now)
                player = self.world.players[value.player]
                if player.is_newcomer:
                    self._tally.rated(player.name, player.games, player.rating - player.skill)

    def _relay(self, events: Events, now: float) -> None:
        for lobby in events.lobbies:
            self.world.hear(lobby, now)
            self._tally.formed(lobby, self.world.games[lobby.lobby_id].strengths)
        for backfill in events.backfills:
            self.world.hear(backfill, now)
            self._tally.formed(backfill)
        self._record([*events.lobbies, *events.backfills])
        for status in events.statuses:
            self.world.hear(status, now)
            self._tally.heard(status)
