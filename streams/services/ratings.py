"""The ratings service: a `Rater` for each partition of `results`."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

from msgspec import to_builtins

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Erase, Outcome, Rating, Refund, Result
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import fingerprint
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.services.outcome_metrics import OutcomeTally
from evenmatch.streams.services.rating_doubts import Doubts
from evenmatch.streams.services.rating_outcomes import Command, done, refund_counts, refused
from evenmatch.streams.services.settings_feed import InForce, SettingsFeed, own_entries
from evenmatch.streams.wire.codec import ErasedRating


class RatingsCore:
    def __init__(self, in_force: InForce, entries: Mapping[str, bytes], now: float) -> None:
        self.in_force = in_force
        self.fingerprint = fingerprint(in_force.settings.ladders)
        self._rater = Rater(in_force.settings, journal=True, unix_time=True)
        self._rater.restore(entries, now)
        self._ratings: list[Rating | ErasedRating] = []
        self._outcomes: list[Outcome] = []
        self._taken = 0
        self._doubts = Doubts()
        self._answered = OutcomeTally(metrics.RATINGS_OUTCOMES)

    def add(self, fields: dict[str, Any], at: float, now: float) -> None:
        if fields["type"] in ("result", "rating"):
            fields["at"] = at
        self._add(fields, at, now)

    def add_checked(self, result: Any, now: float) -> None:
        self._add(result, result.at, now)

    def _add(self, sent: Result | dict[str, Any], at: float, now: float) -> None:
        if at >= self.in_force.due_at:
            self.in_force.catch_up(at, self._take_up)
        try:
            self._take(sent, at, now)
        except RecordError as error:
            fields = sent if isinstance(sent, dict) else to_builtins(sent)
            if isinstance(error, RefusedError):
                self._outcomes += refused(fields, error.code, error.reason, at, now)
            else:
                self._outcomes += refused(fields, "invalid", str(error), at, now)
            raise  # It is dead-lettered too, so that it can be replayed.

    def _take(self, sent: Result | dict[str, Any], at: float, now: float) -> None:
        left_out: list[str] = []
        record = parse_record(sent, left_out=left_out) if isinstance(sent, dict) else sent
        rater = self._rater
        if isinstance(record, Erase):
            ladders = rater.erase(record.player)
            self._ratings += [ErasedRating(ladder, record.player) for ladder in ladders]
        elif isinstance(record, Rating):
            self._ratings += rater.apply(record, now)
        else:
            assert isinstance(record, Command)  # The codec lets no other type through.
            is_repeat, counts = rater.knows_id_of(record), {}
            ratings = rater.apply(record, now)
            if isinstance(record, Result):
                self._doubts.note(rater, record, left_out)
            elif isinstance(record, Refund) and not is_repeat:
                counts = refund_counts(ratings, rater.out_of_reach(record))
            self._ratings += ratings
            self._outcomes.append(done(record, at, now, is_repeat, counts))

    def reject(self, fields: dict[str, Any], cause: str, now: float) -> None:
        """`cause` quotes an exception, which may name a player, so only the dead letter has it."""
        reason = "it crashed the ratings service; the dead letter has the cause"
        self._outcomes += refused(fields, "internal_error", reason, None, now)

    def next_due(self) -> float | None:
        return 0.0 if self._rater.busy or self.in_force.due_at < inf else None

    def advance(self, now: float) -> None:
        self.in_force.catch_up(inf, self._take_up)
        self._ratings += self._rater.tick(now)

    def evict(self, now: float, everything: bool) -> None:
        """No rating may be given up, so a tick that keeps crashing stops the service."""

    def take_outputs(self, now: float) -> Sequence[Rating | ErasedRating | Outcome]:
        ratings, self._ratings = self._ratings, []
        outcomes, self._outcomes = self._outcomes, []
        self._taken += len(ratings)
        self._answered.add(outcomes)
        return [*ratings, *outcomes]

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        return self._rater.take_changes() + self.in_force.take_changes()

    def take_tally(self) -> Callable[[], None]:
        taken, self._taken = self._taken, 0
        answered, self._answered = self._answered, OutcomeTally(metrics.RATINGS_OUTCOMES)
        count_ratings = self._doubts.take_tally(taken)

        def tally() -> None:
            count_ratings()
            answered.publish()

        return tally

    def __len__(self) -> int:
        return 0

    def _take_up(self, settings: Settings, version: int) -> None:
        self._rater.take_up(settings)
        self.fingerprint = fingerprint(settings.ladders)


class RatingsService:
    name = "ratings"
    key_field = "ladder"
    usual = Result

    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        topics = Topics(settings.kafka)
        self.source = topics.results
        self.changelog = topics.ratings_changelog
        self.outputs: tuple[str, ...] = (topics.ratings, topics.outcomes)
        self._live = SettingsFeed(settings, cluster, settings.kafka.prefix + self.name)

    def follow(self, cores: Sequence[RatingsCore]) -> bool:
        self._live.poll([core.in_force for core in cores])
        return self._live.loaded

    def restore(self, entries: Mapping[str, bytes], now: float) -> RatingsCore:
        return RatingsCore(self._live.restore(entries), own_entries(entries), now)

    def close(self) -> None:
        self._live.close()
