"""The matcher service: a `Matcher` for each partition of `tickets`, and one table of skills."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Any, get_args

from evenmatch.experiments.alternation import Alternation, settings_in_force
from evenmatch.experiments.stored import experiments_entries
from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import (
    DEFAULT,
    MAX_NAME_CHARS,
    Cancel,
    Erase,
    LobbyCommand,
    MatcherInput,
    Outcome,
    Output,
    Result,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import fingerprint
from evenmatch.skill.table import SkillTable
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.loop.service import CANCEL_BY_KEY
from evenmatch.streams.services.experiment_feed import ExperimentFeed
from evenmatch.streams.services.matcher_metrics import QueueGauges, Tally, label_queues
from evenmatch.streams.services.missed_targets import MissedTargets
from evenmatch.streams.services.result_feed import Heard, ResultFeed
from evenmatch.streams.services.settings_feed import InForce, SettingsFeed, own_entries
from evenmatch.streams.services.skill_feed import SkillFeed

_EVICTED = "internal error: the search for a lobby failed"
_COMMANDS = tuple(kind.__struct_config__.tag for kind in get_args(LobbyCommand))


class MatcherCore:
    def __init__(
        self,
        in_force: InForce,
        skills: SkillTable,
        heard: Heard,
        experiments: ExperimentFeed,
        entries: Mapping[str, bytes],
        now: float,
    ) -> None:
        stored = experiments_entries(entries)
        settings, version = settings_in_force(in_force.arms, stored), in_force.version
        skills.take_up(settings.ladders)
        self.matcher = Matcher(settings, skills=skills, journal=True, settings_version=version)
        self.in_force = in_force
        self.fingerprint = fingerprint(in_force.settings.queues)
        label_queues(settings.queues)
        self.rerated: set[str] = set()
        self._skills = skills
        self._heard = heard
        self._experiments = experiments
        self._now = now
        self._tickets: list[Any] = []  # Either all checked, or all plain fields.
        self._are_checked = False
        self._erased: list[str] = []
        self._outputs: list[Output] = []
        self._tally = Tally()
        self.matcher.restore(own_entries(entries), now)
        self._alternation = Alternation(self.matcher, in_force.arms, version, stored)
        # Tickets that today's settings refuse must be told in the transaction that deletes them.
        self._emit(self.matcher.add_many([], now), now)

    def hear(self, results: Sequence[Result]) -> None:
        heeds, follows = self.matcher.heeds, self._alternation.tally.follows
        self._heard.pending += [r for r in results if heeds(r) or follows(r.lobby_id)]

    def add(self, fields: dict[str, Any], at: float, now: float) -> None:
        self._act_on_news(at, now)
        fields["at"] = at
        if fields["type"] == "ticket":
            if not _is_name(fields.get("ticket_id")):  # No status could find its owner.
                raise RecordError(f"`ticket_id` must be text of 1 to {MAX_NAME_CHARS} characters")
            return self._hold(fields, False, now)
        if fields["type"] == CANCEL_BY_KEY:
            self._flush(now)
            return self._cancel_if_open(fields, now)
        try:
            record = parse_record(fields)
        except RecordError as error:
            self._refuse_command(fields, "invalid", str(error), now)
            raise
        if isinstance(record, Erase):
            return self._erased.append(record.player)
        assert isinstance(record, MatcherInput)  # The codec lets no other type through.
        self._flush(now)
        self._emit(self.matcher.apply(record, now), now)

    def add_checked(self, ticket: Any, now: float) -> None:
        self._act_on_news(ticket.at, now)
        self._hold(ticket, True, now)

    def reject(self, fields: dict[str, Any], cause: str, now: float) -> None:
        ticket_id, pool = fields.get("ticket_id", ""), fields.get("pool", DEFAULT)
        if fields["type"] == "ticket" and _is_name(ticket_id) and _is_name(pool):
            self._emit(self.matcher.reject(ticket_id, pool, cause, now), now)
        self._refuse_command(fields, "internal_error", cause, now)

    def next_due(self) -> float | None:
        has_news = self.rerated or self._heard.pending or self.in_force.due_at < inf
        if has_news:
            return 0.0
        sweep_at = self.matcher.next_due()
        due = min(inf if sweep_at is None else sweep_at, self._alternation.next_due())
        return due if due < inf else None

    def advance(self, now: float) -> None:
        self._flush(now)
        self._finish_played_lobbies(now)
        self._catch_up(inf, now)
        if self.rerated:
            players, self.rerated = self.rerated, set()
            self.matcher.refresh(players, now)
        clearance = self._experiments.clearance(self.in_force.arms.experiment)
        self._emit(self._alternation.switch(clearance, now), now)
        self._emit(self.matcher.sweep(now), now)
        self._alternation.look(now)

    def evict(self, now: float, everything: bool) -> None:
        """Bisects on scratch matchers for the tickets that a sweep cannot get past."""
        tickets = [waiting.ticket for waiting in self.matcher.waiting()]
        culprits = tickets if everything else []
        while not everything and tickets and self._crashes(tickets, now):
            last = bisect_left(
                range(len(tickets)), True, key=lambda n: self._crashes(tickets[: n + 1], now)
            )
            culprits.append(tickets.pop(min(last, len(tickets) - 1)))
        for ticket in culprits:
            self._emit(self.matcher.reject(ticket.ticket_id, ticket.pool, _EVICTED, now), now)

    def take_outputs(self, now: float) -> Sequence[Output]:
        self._flush(now)
        outputs, self._outputs, self._now = self._outputs, [], now
        return outputs

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        follows_lobbies = self._alternation.tally.follows_any_lobby()
        awaits_results = self.matcher.awaits_results() or follows_lobbies
        return [
            *self.matcher.take_changes(),
            *self.in_force.take_changes(),
            *self._alternation.take_changes(),
            *self._heard.take_changes(awaits_results, self._now),
        ]

    def take_tally(self) -> Callable[[], None]:
        tally, self._tally = self._tally, Tally()
        sheets = self._alternation.take_sheets(self._now)

        def publish() -> None:
            tally.publish()
            self._experiments.publish(sheets, self._alternation.tally.sheets.confirm)

        return publish

    def __len__(self) -> int:
        return len(self.matcher)

    def _act_on_news(self, at: float, now: float) -> None:
        """On results and settings from before the record that is stamped `at`."""
        if self._heard.pending:
            self._finish_played_lobbies(now)
        if at >= self.in_force.due_at:
            self._catch_up(at, now)

    def _hold(self, ticket: object, is_checked: bool, now: float) -> None:
        """Until the next `_flush`."""
        if self._erased or is_checked is not self._are_checked:
            self._flush(now)
            self._are_checked = is_checked
        self._tickets.append(ticket)

    def _catch_up(self, at: float, now: float) -> None:
        in_force = self.in_force
        in_force.catch_up(at)
        if in_force.arms is not self._alternation.arms:
            self._flush(now)
            self._skills.take_up(in_force.settings.ladders)
            self._emit(self._alternation.take_up(in_force.arms, in_force.version, now), now)
            self.fingerprint = fingerprint(in_force.settings.queues)
            label_queues(in_force.settings.queues)

    def _finish_played_lobbies(self, now: float) -> None:
        results, self._heard.pending = self._heard.pending, []
        for result in results:
            self._emit(self.matcher.apply(result, now), now)
            self._alternation.tally.hear(result, now)

    def _refuse_command(self, fields: dict[str, Any], code: str, cause: str, now: float) -> None:
        """One that is dead-lettered is answered too, if it names its lobby."""
        lobby_id, own_id, pool = (fields.get(name) for name in ("lobby_id", "leave_id", "pool"))
        if fields["type"] in _COMMANDS and _is_name(lobby_id):
            about = (fields["type"], str(own_id if _is_name(own_id) else lobby_id), now)
            pool, sent_at = pool if _is_name(pool) else DEFAULT, fields.get("at")
            sent_at = sent_at if type(sent_at) is float else None
            refusal = Outcome(*about, False, lobby_id, code, cause, sent_at=sent_at, pool=pool)
            self._outputs.append(refusal)
            self._tally.add_outcomes([refusal])

    def _cancel_if_open(self, fields: dict[str, Any], now: float) -> None:
        """Were it not open, the cancel would be remembered against a ticket yet to come."""
        self._tally.miskeyed_cancels += 1
        with suppress(RecordError):  # It gets its dead letter in the default pool.
            cancel = parse_record(fields | {"type": "cancel"})
            if isinstance(cancel, Cancel) and self.matcher.can_cancel(
                cancel.ticket_id, cancel.pool
            ):
                self._emit(self.matcher.apply(cancel, now), now)

    def _flush(self, now: float) -> None:
        """Hands over a run of tickets and the run of erasures behind it: bulk costs far less."""
        if self._tickets:
            tickets, self._tickets = self._tickets, []
            add = self.matcher.add_checked if self._are_checked else self.matcher.add_many
            self._emit(add(tickets, now), now, is_intake=True)
        if self._erased:
            players, self._erased = self._erased, []
            self._emit(self.matcher.erase_many(players, now), now)
            self._alternation.tally.erase(players)

    def _emit(self, events: Events, now: float, is_intake: bool = False) -> None:
        self._outputs += events.lobbies
        self._outputs += events.backfills
        self._outputs += events.outcomes
        self._outputs += events.statuses
        self._tally.add(events)
        self._alternation.note(events, now, is_intake)

    def _crashes(self, tickets: list[Ticket], now: float) -> bool:
        scratch = Matcher(self._alternation.settings, skills=self._skills)
        try:
            scratch.add_many(tickets, now)
            scratch.sweep(now)
        except Exception:
            return True
        return False


class MatcherService:
    name = "matcher"
    key_field = "pool"
    usual = Ticket

    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        topics = Topics(settings.kafka)
        self.source = topics.tickets
        self.changelog = topics.matcher_changelog
        self.outputs: tuple[str, ...] = (
            topics.lobbies,
            topics.backfills,
            topics.statuses,
            topics.outcomes,
        )
        self._live = SettingsFeed(settings, cluster, settings.kafka.prefix + self.name)
        self._feed = SkillFeed(settings, cluster, settings.kafka.prefix + self.name)
        self._results = ResultFeed(settings, cluster, settings.kafka.prefix + self.name)
        self._experiments = ExperimentFeed(settings, cluster, settings.kafka.prefix + self.name)
        self._missed = MissedTargets()
        self._gauges = QueueGauges()

    def follow(self, cores: Sequence[MatcherCore]) -> bool:
        self._live.poll([core.in_force for core in cores])
        if self._live.loaded and self._live.versions:
            self._experiments.poll(self._live.versions[-1])
        self._missed.report([core.matcher for core in cores])
        self._gauges.report(cores)
        if players := self._feed.poll():
            for core in cores:
                if len(core):
                    core.rerated |= players
        if results := self._results.poll():
            for core in cores:
                core.hear(results)
        return self._feed.loaded and self._live.loaded and self._results.loaded

    def restore(self, entries: Mapping[str, bytes], now: float) -> MatcherCore:
        in_force, heard = self._live.restore(entries), self._results.restore(entries)
        return MatcherCore(in_force, self._feed.table, heard, self._experiments, entries, now)

    def close(self) -> None:
        self._feed.close()
        self._results.close()
        self._experiments.close()
        self._live.close()


def _is_name(value: object) -> bool:
    return type(value) is str and 0 < len(value) <= MAX_NAME_CHARS
