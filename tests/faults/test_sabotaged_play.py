"""Ranked play, several queues and experiments are broken one way at a time, and the checker says
how. `test_simulation.py` does the same for the loop and a lobby's life."""

import re

import pytest
from msgspec.structs import replace

from evenmatch.experiments.alternation import Alternation
from evenmatch.experiments.arms import Arms
from evenmatch.experiments.sheet_book import SheetBook
from evenmatch.matcher.tickets.seats import TakenSeat
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Rating, Status
from evenmatch.skill.ratings.rank.reminders import Reminders
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.table import SkillTable
from evenmatch.streams.services.matcher import MatcherCore
from evenmatch.streams.services.ratings import RatingsCore
from tests.faults.sabotage import (
    change_the_queues,
    findings,
    leave_out_of_the_queues,
    meddle_with_inputs,
    meddle_with_outputs,
)
from tests.faults.workload import Mix

pytestmark = pytest.mark.usefixtures("quiet_logs")
MOST_SEEDS = 20
CASES = []


def on_ladders(simulation):
    """Each of these loads dwells on one part, so that a break in it shows within a few seeds."""
    simulation.without_faults()
    simulation.workload.mix, simulation.operation_weights = Mix(0, 1, 0, 0), {"erase": 1}


def in_queues(simulation):
    simulation.without_faults()
    simulation.workload.mix, simulation.operation_weights = Mix(patient=12), {"abort": 1}


def in_a_trial(simulation):
    simulation.without_faults()
    simulation.workload.mix, simulation.operation_weights = Mix(results=0), {"abort": 1}
    simulation.start_an_experiment()


def in_a_trial_with_faults(simulation):
    simulation.operation_weights = {"abort": 1}
    simulation.start_an_experiment()


def shows_as(load, *complaints):
    def register(sabotage):
        CASES.append(pytest.param(sabotage, load, complaints, id=sabotage.__name__))
        return sabotage

    return register


def without(fields, key):
    return {name: value for name, value in fields.items() if name != key}


def meddle_with_teams(patch, meddle):
    def of_a_result(fields):
        return fields | {"teams": [*map(meddle, fields["teams"])]} if "teams" in fields else fields

    meddle_with_inputs(patch, RatingsCore, of_a_result)


def meddle_with_ranks(patch, meddle):
    def of_a_rating(output):
        is_ranked = isinstance(output, Rating) and output.rank
        return [replace(output, rank=meddle(output.rank)) if is_ranked else output]

    meddle_with_outputs(patch, RatingsCore, of_a_rating)


def change_the_ranks(patch, change):
    settings_of = Rater._settings_of

    def changed(*arguments):
        own = settings_of(*arguments)
        return change(own) if own.rank else own

    patch.setattr(Rater, "_settings_of", changed)


@shows_as(on_ladders, "differs from a clean pass")
def learn_no_parties(patch):
    meddle_with_teams(patch, lambda team: without(team, "parties"))


@shows_as(on_ladders, "costs points to a player who joined late")
def overlook_late_joiners(patch):
    meddle_with_teams(patch, lambda team: without(team, "joined"))


@shows_as(on_ladders, "got no rating for")
def ignore_imports(patch):
    nobody = {"type": "erase", "player": "nobody"}
    meddle_with_inputs(patch, RatingsCore, lambda it: nobody if it["type"] == "rating" else it)


@shows_as(on_ladders, "is a win that gained nothing", "is a loss that cost nothing", "is stored as")
def show_ranks_that_never_move(patch):
    meddle_with_ranks(patch, lambda rank: replace(rank, tier="silver", points=50, division=1))


@shows_as(on_ladders, "has no such rank", "does not follow from")
def count_divisions_from_the_bottom(patch):
    meddle_with_ranks(patch, lambda rank: replace(rank, division=3 - rank.division))


@shows_as(on_ladders, "has a rank during placement")
def place_at_once(patch):
    change_the_ranks(patch, lambda ladder: replace(ladder, placement_games=1))


@shows_as(on_ladders, "drops a tier that was only just reached")
def shield_no_one(patch):
    change_the_ranks(patch, lambda it: replace(it, rank=replace(it.rank, shield_games=0)))


@shows_as(on_ladders, "decays after only", "decays below the tier")
def decay_everyone_soon(patch):
    def harsh(ladder):
        decay = replace(ladder.rank.decay, from_tier="silver", after_days=0.0001)
        return replace(ladder, rank=replace(ladder.rank, decay=decay))

    change_the_ranks(patch, harsh)


@shows_as(on_ladders, "has not decayed")
def forget_who_is_idle(patch):
    patch.setattr(Reminders, "add", lambda *_: None)


@shows_as(in_queues, "and not at one of")
def ignore_the_ladders_ratings_by_role(patch):
    update = SkillTable.update

    def blurred(self, record):
        update(self, replace(record, by_role={}) if isinstance(record, Rating) else record)

    patch.setattr(SkillTable, "update", blurred)


@shows_as(in_queues, "a bonus of")
def make_up_a_party_bonus(patch):
    update = SkillTable.update

    def generous(self, record):
        update(self, replace(record, party_bonus=(25,)) if isinstance(record, Rating) else record)

    patch.setattr(SkillTable, "update", generous)


@shows_as(in_queues, "has each team's", "has the mode None")
def ignore_the_gap_in_a_role(patch):
    def careless(queue):
        return replace(queue, max_role_gap=None, mode=None, costs=queue.costs and {"role_gap": 0})

    change_the_queues(patch, careless)


@shows_as(in_queues, "into a cooldown", "was not told that it sits out")
def never_raise_a_cooldown(patch):
    change_the_queues(patch, lambda queue: replace(queue, cooldown_sec=queue.cooldowns[0]))


@shows_as(in_queues, "longer than it has earned")
def forgive_nothing(patch):
    leave_out_of_the_queues(patch, "forgive_sec")


@shows_as(in_queues, "could play, and wait", "and was told of", "lost its queues")
def search_only_the_favourite(patch):
    meddle_with_inputs(patch, MatcherCore, lambda it: it | _first_of(it, "queues"))


def _first_of(fields, key):
    return {key: fields[key][:1]} if fields.get(key) else {}


@shows_as(in_queues, r"~\w+ asked for")
def return_a_ticket_to_one_queue(patch):
    as_sent = TakenSeat.as_sent

    def narrowed(self):
        return replace(ticket := as_sent(self), queues=ticket.queues[:1])

    patch.setattr(TakenSeat, "as_sent", narrowed)


@shows_as(in_queues, "was told twice that it is queued", "was expired after it was expired")
def answer_for_each_queue(patch):
    def repeated(output):
        return [output] * (len(output.searches) or 1) if isinstance(output, Status) else [output]

    meddle_with_outputs(patch, MatcherCore, repeated)


@shows_as(in_queues, "had a head start, and was passed over")
def ignore_head_starts(patch):
    meddle_with_inputs(patch, MatcherCore, lambda fields: without(fields, "priority_sec"))


@shows_as(in_queues, "counts its head start as a wait")
def take_a_head_start_for_a_wait(patch):
    def waited(fields):
        return fields | {"waited_sec": 5.0} if fields.get("priority_sec") else fields

    meddle_with_inputs(patch, MatcherCore, waited)


@shows_as(in_a_trial, r"is of the arm \w+, in a slice of")
def alternate_by_another_seed(patch):
    arm_of = Experiment.arm_of
    patch.setattr(Experiment, "arm_of", lambda self, number: arm_of(self, number + 1))


@shows_as(in_a_trial, "is of the arm None")
def never_begin_a_trial(patch):
    switch = Alternation.switch
    patch.setattr(Alternation, "switch", lambda self, _, now: switch(self, "hold", now))


@shows_as(in_a_trial, r"is \[\d, \d\]")
def name_the_trial_and_play_the_current(patch):
    """So bots come sooner than the trial allows."""
    patch.setattr(Arms, "of", lambda self, arm: self.current)


@shows_as(in_a_trial_with_faults, r"counts \S+ waits")
def forget_the_sums_in_a_restart(patch):
    init = SheetBook.__init__
    patch.setattr(SheetBook, "__init__", lambda self, entries: init(self, {}))


@pytest.mark.parametrize("load", [on_ladders, in_queues, in_a_trial, in_a_trial_with_faults])
def test_a_sound_product_gets_no_complaint(load):
    assert list(findings(load, seeds=1))[:5] == []


@pytest.mark.parametrize(("sabotage", "load", "complaints"), CASES)
def test_the_checker_says_what_is_broken(sabotage, load, complaints, monkeypatch):
    sabotage(monkeypatch)
    unheard = set(complaints)
    for violation in findings(load, MOST_SEEDS):
        if not (unheard := {each for each in unheard if not re.search(each, violation.what)}):
            return
    pytest.fail(f"the checker never said {unheard}")
