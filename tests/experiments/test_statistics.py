"""The report and the guard, on drawn sheets. bench/experiments.py draws them with the matcher."""

import math

import numpy as np
import pytest
from scipy import stats

from evenmatch.cli.experiment import report_lines
from evenmatch.experiments.guard import broken_guard
from evenmatch.experiments.intervals import interval, share_interval
from evenmatch.experiments.report import report_of
from evenmatch.experiments.sheets import Findings, Sheet, Stop, decode
from evenmatch.experiments.standing import standing_of
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.experiment import Experiment, Terms
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion


def drawn(seed, slices=72, again=0.0, longer=1.0, players=300):
    """A day rises and falls, and each slice has luck of its own that all its players share."""
    rng, findings = np.random.default_rng(seed), Findings()
    experiment = Experiment.on(Terms(seed=seed), 1, 0.0, "")
    peak = rng.uniform(0, 72)
    for number in range(slices):
        busy = math.cos(2 * math.pi * (number - peak) / 72)
        is_trial, count = (
            experiment.arm_of(number) == "trial",
            rng.poisson(players * (1 + busy / 2)),
        )
        wait = (20 - 8 * busy) * rng.lognormal(0, 0.15) * (longer if is_trial else 1)
        chance = 0.5 + busy / 10 + rng.normal(0, 0.02) + again * is_trial
        sums = {
            "wait": (wait * count, count),
            "waiting": (wait * count, count),
            "expired": (rng.binomial(count, 0.02), count),
            "again": (rng.binomial(count, chance), count),
        }
        findings.add(Sheet("", number, "", 0.0, {"duel": sums}, "final"))
    return experiment, findings


def report(experiment, findings, later=(), stop=None):
    now = experiment.start_of(len(findings.slices))
    versions = [SettingsVersion(FORMAT, 1, 0.0, "a", experiment=experiment), *later]
    return report_of(standing_of(experiment, versions, stop, now), findings, now)


def figure(found, name):
    return next(each for each in found.figures if each.name == name)


def test_equal_arms_are_seldom_called_different_and_break_no_guard():
    days = [drawn(seed) for seed in range(200)]
    verdicts = [{each.verdict for each in report(*day).figures} for day in days]
    assert sum(bool(each & {"lower", "higher"}) for each in verdicts) <= 16
    assert not any(broken_guard(*day) for day in days)


def test_a_planted_effect_is_covered_and_found():
    found = [figure(report(*drawn(seed, again=0.05)), "again") for seed in range(100)]
    assert sum(each.low <= 0.05 <= each.high for each in found) >= 90
    assert sum(each.verdict == "higher" for each in found) >= 80


def test_with_equal_counts_it_is_the_paired_t_interval():
    current, trial = [3, 5, 4, 8, 6], [4, 7, 4, 9, 9]
    pairs = [((10 * c, 10), (10 * t, 10)) for c, t in zip(current, trial)]
    expected = stats.t.interval(0.95, 4, 1.4, stats.sem(np.subtract(trial, current)))
    assert interval(pairs, 0.95)[:2] == pytest.approx(expected)


def test_a_few_players_who_all_did_the_same_prove_nothing():
    assert share_interval([((4, 4), (4, 4))] * 5, 0.95)[:2] == pytest.approx((-0.123, 0.123), 0.01)


def test_it_says_when_it_cannot_tell_and_for_how_long():
    early = report(*drawn(1, slices=4))
    assert figure(early, "wait").words == (
        "A verdict needs 5 pairs of slices, and this has 1. That takes at least another 3 hours."
    )
    assert figure(early, "again").more_sec == 8 * 1200 + 3600
    assert early.summary.startswith("Cannot tell yet: mean wait, expired")
    assert any("the same sitting, not the next week" in note for note in early.notes)
    day = report(*drawn(1, again=0.01))
    assert figure(day, "lopsided").verdict == "no_data"
    undecided = figure(day, "again")
    assert undecided.verdict == "undecided" and "may take another" in undecided.words
    slices = 72 + 4 * math.ceil(undecided.more_sec / 2400)
    assert figure(report(*drawn(1, slices, again=0.01)), "again").verdict != "undecided"


@pytest.mark.parametrize("slices", [0, 4, 14])
def test_the_printed_report_says_only_once_that_it_cannot_tell(slices):
    lines = list(report_lines(report(*drawn(1, slices=slices))))
    assert "\n".join(lines).count("Cannot tell") == 1
    assert sum("A verdict needs" in line for line in lines) <= 4


def test_only_whole_pairs_before_the_end_count_and_players_followed_to_the_last():
    experiment, findings = drawn(2, slices=30)
    found = report(experiment, findings, stop=Stop("", experiment.start_of(21), "why"))
    assert (figure(found, "wait").pairs, figure(found, "again").pairs) == (9, 8)
    assert found.words == "It stopped by itself: why." and "yet" not in found.summary


@pytest.mark.parametrize(
    ("later", "state", "can_adopt"),
    [
        ({"toml": "a", "pauses": {"duel": True}, "experiment": drawn(0, 0)[0]}, "running", True),
        ({"toml": "a"}, "dropped", True),
        ({"toml": "b"}, "replaced", False),
        ({"toml": "b", "adopts": 1}, "adopted", False),
    ],
)
def test_later_versions_say_how_it_stands(later, state, can_adopt):
    found = report(*drawn(0, 4), [SettingsVersion(FORMAT, 2, 9.0, **later)])
    assert (found.state, found.can_adopt) == (state, can_adopt)


@pytest.mark.parametrize(
    ("longer", "slices", "players", "is_broken"),
    [(1.5, 72, 300, False), (2.3, 72, 300, True), (5, 2, 300, True), (5, 2, 10, False)],
)
def test_the_guard_breaks_on_a_doubled_wait_that_chance_cannot_explain(
    longer, slices, players, is_broken
):
    assert bool(broken_guard(*drawn(3, slices, longer=longer, players=players))) == is_broken


def test_the_guard_sees_harm_in_the_last_hours_of_a_harmless_day():
    (experiment, findings), (_, night) = drawn(4), drawn(4, longer=4)
    findings.slices |= {number: night.slices[number] for number in range(66, 72)}
    assert "tickets waited" in broken_guard(experiment, findings)


def test_format_1_opens_and_a_later_one_says_so():
    stored = (
        b'[1,{"type":"sheet","experiment":"4@9.000","slice":3,"source":"ab","at":70.5,'
        b'"queues":{"duel":{"wait":[12.5,4.0]}},"state":"final"}]'
    )
    assert decode(stored, Sheet).queues == {"duel": {"wait": (12.5, 4)}}
    with pytest.raises(StateError, match="later release"):
        decode(b"[2,{}]", Sheet)
