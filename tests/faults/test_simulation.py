"""Set EVENMATCH_SEEDS to one seed to replay it, or to a range such as 0-5000 for a long search."""

import os
from collections import Counter
from functools import partial
from itertools import count

import pytest
from msgspec.structs import replace

from evenmatch.matcher.core import Events, Matcher
from evenmatch.schemas.records import Abort, Finish, Leave, Outcome, Status
from evenmatch.schemas.settings_version import lay_over
from evenmatch.skill.ratings import ledger, refunds
from evenmatch.skill.ratings.rater import Rater
from evenmatch.streams.loop.loop import Loop
from evenmatch.streams.loop.membership import Membership
from evenmatch.streams.loop.partition import Partition
from evenmatch.streams.loop.transactions import Transactions, Writes
from evenmatch.streams.services.allocator.service import AllocatorCore
from evenmatch.streams.services.matcher import MatcherCore
from evenmatch.streams.services.ratings import RatingsCore
from evenmatch.streams.services.result_feed import ResultFeed
from evenmatch.streams.services.settings_feed import InForce
from tests.faults.checker import violations
from tests.faults.deployment import QUEUES, VERSIONS
from tests.faults.history import ENDINGS, verdict_of
from tests.faults.rating_checker import stated_cause
from tests.faults.sabotage import findings, leave_out_of_the_queues, meddle_with_outputs
from tests.faults.simulation import CHANCES, OPERATIONS, Simulation
from tests.faults.workload import QUEUE_SHARES

pytestmark = pytest.mark.usefixtures("quiet_logs")
REFUSALS = {
    ("assignment", "aborted"), ("assignment", "finished"), ("assignment", "assigned"),
    ("abort", "finished"), ("finish", "aborted"), ("leave", "aborted"), ("leave", "finished"),
    ("leave", "not_in_lobby"), ("result", "already_reported"), ("result", "unknown_ladder"),
}  # fmt: skip
RANKED_PLAY = {
    "placement", "win", "loss", "left", "bots", "decay", "refund", "import", "season", "settings",
    "bottom", "joined", "shield", "current", "trial", "party bonus", "cooling leaver",
    "seated in a later choice", "returned to several queues",
}  # fmt: skip


def ranked_play_in(history):
    """What a run met, so that no judge of it passes for want of anything to judge."""
    for rating in filter(stated_cause, history.ratings):
        yield from (stated_cause(rating), rating["rank_details"]["exception"])
    for lobby in history.lobbies:
        yield lobby.get("arm")
        for seat in lobby["details"]:
            later_choices = history.tickets[seat["ticket_id"]].get("queues", ())[1:]
            yield lobby["queue"] in later_choices and "seated in a later choice"
            yield seat["party_bonus"] and "party bonus"
    yield from ("cooling leaver" for each in history.outcomes if each["cools_until"])
    yield from ("returned to several queues" for each in history.returns if each.get("searches"))


def test_the_invariants_hold_through_every_fault():
    first, _, last = os.environ.get("EVENMATCH_SEEDS", "0-29").partition("-")
    faults, operations, outcomes, overlaps = Counter(), Counter(), Counter(), 0
    for seed in range(int(first), int(last or first) + 1):
        print(f"EVENMATCH_SEEDS={seed}")
        simulation = Simulation(seed)
        history = simulation.play()
        assert violations(history)[:5] == [], f"replay with EVENMATCH_SEEDS={seed}"
        faults += simulation.faults
        overlaps += simulation.overlaps
        outcomes.update(endings[0]["status"] for endings in history.endings.values())
        outcomes.update((each["type"], each["queue"]) for each in history.lobbies)
        outcomes.update((each["of"], verdict_of(each)) for each in history.outcomes)
        outcomes.update(ranked_play_in(history))
        operations += simulation.operations
    if last:
        assert {(fault, at) for fault in ("kill", "freeze") for at in CHANCES} <= faults.keys()
        assert len({fault for fault, _ in faults}) == 10
        backfills = {("backfill", each) for each in QUEUE_SHARES.keys() - {"event", "checked"}}
        assert outcomes.keys() >= ENDINGS | backfills | {("lobby", each) for each in QUEUE_SHARES}
        commands = "abort", "leave", "finish", "result", "refund", "season"
        assert outcomes.keys() >= {(of, it) for of in commands for it in ("done", "repeat")}
        assert outcomes.keys() >= REFUSALS
        assert RANKED_PLAY - outcomes.keys() == set()
        assert operations.keys() == OPERATIONS.keys()
        assert overlaps > 100


def test_a_seed_gives_the_same_run_again():
    assert Simulation(3).play(20).topics == Simulation(3).play(20).topics


def keep_memory_after_an_abort(patch):
    commit = Transactions.commit

    def carry_on(self, batch, meanwhile):
        try:
            commit(self, batch, meanwhile)
        except Exception:
            return

    patch.setattr(Transactions, "commit", carry_on)


def lose_the_batch_read_during_a_commit(patch):
    read_into = Loop._read_into

    def forget(self, batch, wait_sec):
        read_into(self, batch, wait_sec)
        if batch is self._waiting:
            batch.ahead.clear()
            batch.steps.clear()

    patch.setattr(Loop, "_read_into", forget)


def commit_offsets_apart_from_outputs(patch):
    commit = Transactions.commit

    def in_two(self, batch, _):
        commit(self, [Writes(w.offset, w.changelog, w.changes) for w in batch])
        commit(self, [Writes(w.offset, w.changelog, [], w.outputs, w.relayed) for w in batch])

    patch.setattr(Transactions, "commit", in_two)


def send_outputs_outside_the_transaction(patch):
    commit = Transactions.commit

    def outputs_first(self, batch, _):
        for writes in batch:
            for topic, key, value in writes.outputs:
                self._cluster.kafka.append(topic, -1, key, value or None)
            writes.outputs = []
        commit(self, batch)

    patch.setattr(Transactions, "commit", outputs_first)


def let_a_replaced_process_commit(patch):
    init, numbers = Transactions.__init__, count()

    def under_ids_of_its_own(self, cluster, membership, group):
        init(self, cluster, membership, f"{group}-{next(numbers)}")

    patch.setitem(CHANCES, "begin", 0.1)
    patch.setattr(Transactions, "__init__", under_ids_of_its_own)
    patch.setattr(Membership, "proof", lambda self: self._consumer.consumer_group_metadata())


def keep_no_changelog(patch):
    patch.setattr(MatcherCore, "take_changes", lambda self: [])


def forget_refund_ids(patch):
    patch.setattr(refunds, "_remember", lambda *_: None)


def drop_unreadable_records(patch):
    patch.setattr(Partition, "_dead_letter", lambda *_: None)


def forward_twice(patch):
    forward = Partition._forward
    patch.setattr(Partition, "_forward", lambda *given: forward(*given) and forward(*given))


def sweep_only_on_input(patch):
    patch.setattr(Partition, "_is_due", lambda *_: False)


def never_restore_again(patch):
    restore = Loop._restore
    patch.setattr(Loop, "_restore", lambda self: self._failures or restore(self))


def form_lobbies_under_older_settings(patch):
    take_up = Matcher.take_up

    def in_name_only(self, settings, version, now):
        return take_up(self, lay_over(settings, QUEUES), version, now)

    patch.setattr(Matcher, "take_up", in_name_only)


def ignore_live_settings(patch):
    patch.setattr(InForce, "offer", lambda *_: None)


def play_in_a_closed_region(patch):
    leave_out_of_the_queues(patch, "closed_regions")


def play_in_a_paused_queue(patch):
    leave_out_of_the_queues(patch, "paused")


def ask_for_no_backfill(patch):
    leave_out_of_the_queues(patch, "auto_backfill")


def cool_no_one_down(patch):
    leave_out_of_the_queues(patch, "cooldown_sec")


def meddle_with_aborts(patch, meddle):
    apply = Matcher.apply

    def meddling(self, record, now):
        if isinstance(record, Abort):
            return meddle(partial(apply, self, now=now), record)
        return apply(self, record, now)

    patch.setattr(Matcher, "apply", meddling)


def ignore_aborts(patch):
    meddle_with_aborts(patch, lambda apply, abort: Events())


def return_the_excepted(patch):
    meddle_with_aborts(patch, lambda apply, abort: apply(replace(abort, except_=())))


def return_tickets_at_every_abort(patch):
    told = {}

    def again(apply, abort):
        events = apply(abort)
        return told.setdefault(abort.lobby_id, events)

    meddle_with_aborts(patch, again)


def return_tickets_without_their_wait(patch):
    def forgetful(apply, abort):
        events = apply(abort)
        events.statuses[:] = [replace(each, waited_sec=None) for each in events.statuses]
        return events

    meddle_with_aborts(patch, forgetful)


def is_refusal(output):
    return isinstance(output, Outcome) and not output.done


def answer_no_refused_lobby_command(patch):
    meddle_with_outputs(patch, MatcherCore, lambda each: [] if is_refusal(each) else [each])


def answer_no_refused_rating_command(patch):
    meddle_with_outputs(patch, RatingsCore, lambda each: [] if is_refusal(each) else [each])


def call_a_refusal_done(patch):
    def boast(output):
        return [replace(output, done=True, code=None) if is_refusal(output) else output]

    meddle_with_outputs(patch, MatcherCore, boast)


def call_a_resend_new(patch):
    patch.setattr(Rater, "knows_id_of", lambda *_: False)


def commit_outcomes_after_their_effects(patch):
    commit = Transactions.commit

    def in_two(self, batch, _):
        later = []
        for writes in batch:
            outcomes = [each for each in writes.outputs if each[0].endswith("outcomes")]
            writes.outputs = [each for each in writes.outputs if each not in outcomes]
            later.append(Writes(writes.offset, writes.changelog, [], outcomes))
        commit(self, batch)
        commit(self, later)

    patch.setattr(Transactions, "commit", in_two)


def answer_an_assignment_and_tell_no_player(patch):
    def mute(output):
        return [] if isinstance(output, Status) and output.status == "assigned" else [output]

    meddle_with_outputs(patch, MatcherCore, mute)


def answer_a_leave_and_keep_the_seat(patch):
    apply = Matcher.apply

    def idle(self, record, now):
        if type(record) is not Leave:
            return apply(self, record, now)
        events = apply(self, replace(record, players=("nobody",)), now)
        said_done = {"done": True, "code": None, "reason": None, "players": record.players}
        return replace(events, outcomes=[replace(each, **said_done) for each in events.outcomes])

    patch.setattr(Matcher, "apply", idle)


def fill_no_leavers_seat(patch):
    apply = Matcher.apply

    def stingy(self, record, now):
        return apply(self, replace(record, refill=False) if type(record) is Leave else record, now)

    patch.setattr(Matcher, "apply", stingy)


def hear_of_no_result(patch):
    poll = ResultFeed.poll
    patch.setattr(ResultFeed, "poll", lambda self: poll(self)[:0])


def say_that_a_lobby_ended_and_fill_it(patch, kind):
    apply = Matcher.apply

    def in_word_only(self, record, now):
        if type(record) is not kind:
            return apply(self, record, now)
        of, state = ("abort", "aborted") if kind is Abort else ("finish", "finished")
        events = Events()
        events.outcomes.append(
            Outcome(
                of, record.lobby_id, now, True, record.lobby_id, state=state, counts={"returned": 0}
            )
        )
        return events

    patch.setattr(Matcher, "apply", in_word_only)


def seat_players_in_a_finished_lobby(patch):
    say_that_a_lobby_ended_and_fill_it(patch, Finish)


def seat_players_in_an_aborted_lobby(patch):
    say_that_a_lobby_ended_and_fill_it(patch, Abort)


def refund_what_was_won_back(patch):
    def in_full(lines, serials):
        return sum(line.change for line in ledger.lines_in(lines) if line.serial in serials)

    patch.setattr(ledger, "still_felt", in_full)


def keep_a_lobby_after_its_answer(patch):
    take = AllocatorCore.take_changes
    patch.setattr(AllocatorCore, "take_changes", lambda self: [c for c in take(self) if c[1]])


def store_no_lobbies(patch):
    take = AllocatorCore.take_changes
    patch.setattr(AllocatorCore, "take_changes", lambda self: [c for c in take(self) if not c[1]])


def erase_no_tickets(patch):
    patch.setattr(Matcher, "erase_many", lambda *_: Events())


def erase_no_ratings(patch):
    patch.setattr(Rater, "erase", lambda *_: [])


def publish_no_tombstones(patch):
    erase = Rater.erase
    patch.setattr(Rater, "erase", lambda *given: erase(*given)[:0])


def under_a_pause_and_a_closed_region(simulation):
    simulation.operation_weights = {"abort": 1}
    simulation.apply(VERSIONS[1])


def with_many_erasures(simulation):
    simulation.operation_weights = {"erase": 1}


# What these break is rare under the usual operations.
DWELLS_ON = {
    form_lobbies_under_older_settings: under_a_pause_and_a_closed_region,
    play_in_a_closed_region: under_a_pause_and_a_closed_region,
    play_in_a_paused_queue: under_a_pause_and_a_closed_region,
    erase_no_ratings: with_many_erasures,
    publish_no_tombstones: with_many_erasures,
}


@pytest.mark.parametrize(
    ("sabotage", "invariants"),
    [
        (keep_memory_after_an_abort, {1, 4}),
        (lose_the_batch_read_during_a_commit, {1}),
        (commit_offsets_apart_from_outputs, {1, 4}),
        (send_outputs_outside_the_transaction, {1, 2, 4}),
        (let_a_replaced_process_commit, {1, 4}),
        (keep_no_changelog, {5}),
        (forget_refund_ids, {14}),
        (refund_what_was_won_back, {4}),
        (drop_unreadable_records, {6}),
        (forward_twice, {1}),
        (sweep_only_on_input, {7}),
        (never_restore_again, {7}),
        (form_lobbies_under_older_settings, {3, 8}),
        (ignore_live_settings, {8}),
        (play_in_a_closed_region, {3}),
        (play_in_a_paused_queue, {8}),
        (ignore_aborts, {9}),
        (return_tickets_at_every_abort, {9}),
        (return_tickets_without_their_wait, {9}),
        (return_the_excepted, {9}),
        (keep_a_lobby_after_its_answer, {10}),
        (store_no_lobbies, {10}),
        (erase_no_tickets, {11}),
        (erase_no_ratings, {11}),
        (publish_no_tombstones, {11}),
        (ask_for_no_backfill, {12}),
        (cool_no_one_down, {13}),
        (answer_no_refused_lobby_command, {14}),
        (answer_no_refused_rating_command, {14}),
        (call_a_refusal_done, {14}),
        (call_a_resend_new, {14}),
        (commit_outcomes_after_their_effects, {14}),
        (answer_an_assignment_and_tell_no_player, {14}),
        (answer_a_leave_and_keep_the_seat, {14}),
        (fill_no_leavers_seat, {14}),
        (hear_of_no_result, {14}),
        (seat_players_in_a_finished_lobby, {15}),
        (seat_players_in_an_aborted_lobby, {15}),
    ],
)
def test_the_checker_catches_a_broken_product(sabotage, invariants, monkeypatch):
    sabotage(monkeypatch)
    broken = set()
    for violation in findings(DWELLS_ON.get(sabotage)):
        if (broken := broken | {violation.invariant}) >= invariants:
            return
    pytest.fail(f"only invariants {broken} were found broken")


def test_the_checker_catches_illegal_lobbies():
    history = Simulation(1).play()
    squad = next(each for each in history.lobbies if each["queue"] == "squads")
    squad["teams"][0]["players"].append(squad["teams"][1]["players"].pop())
    other = next(e for e in history.lobbies if e["queue"] == "default" and len(e["tickets"]) > 1)
    # Copied, since the ticket that replaces it after an abort has the same properties.
    changed = other["tickets"][0]
    history.tickets[changed] = history.tickets[changed] | {"properties": {"mode": "another"}}
    blamed = {each.what.split()[0] for each in violations(history) if each.invariant == 3}
    assert blamed == {squad["lobby_id"], other["lobby_id"]}
