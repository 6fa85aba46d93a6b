"""How well form reads simulated players. The seeds are not the benchmark's."""

from itertools import pairwise

import numpy as np
import pytest

from bench.form import (
    Scenario,
    SimulatedPlayer,
    catch_times,
    forms_of,
    states,
    steady_share,
    upset_share,
    with_wild_samples,
)
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample

SHORT = Scenario(history_sec=600)
MIXED = Scenario(history_sec=600, shapes=("binary", "normal", "skewed"))


@pytest.mark.parametrize("scenario", [SHORT, MIXED], ids=["bell", "mixed"])
def test_steady_players_read_steady(scenario):
    assert steady_share(scenario, range(40)) >= 0.95


@pytest.mark.parametrize("state", ["hot", "cold"])
@pytest.mark.parametrize("scenario", [SHORT, MIXED], ids=["bell", "mixed"])
def test_a_small_shift_is_caught_within_90_seconds(scenario, state):
    assert np.isfinite(catch_times(scenario, range(80), state)).mean() >= 0.85


def test_three_wild_samples_change_no_state():
    assert upset_share(SHORT, range(30)) == 0


def test_three_wild_samples_leave_no_trace_in_the_shares():
    samples = SimulatedPlayer(1, SHORT, 1200).samples()
    calm, wild = forms_of(samples), forms_of(with_wild_samples(samples, 600, 1))
    assert [f.hot for f in wild] == pytest.approx([f.hot for f in calm], abs=0.005)


@pytest.mark.parametrize(("shift", "state"), [(20, "hot"), (-20, "cold")])
def test_wild_play_that_lasts_is_a_streak(shift, state):
    forms = forms_of(SimulatedPlayer(2, SHORT, 700).samples(shift, 600))
    assert forms[-1].state == state


def test_one_signal_alone_can_show_a_streak():
    player = SimulatedPlayer(3, Scenario(shifting=1), 700)
    assert forms_of(player.samples(2.0, 600))[-1].state == "hot"


def test_scale_and_offset_do_not_matter():
    samples = SimulatedPlayer(4, SHORT, 800).samples(1.0, 600)
    scaled = [
        Sample(s.player, s.at, {name: 1e200 * v - 3e203 for name, v in s.signals.items()})
        for s in samples
    ]
    expected = [form.hot for form in forms_of(samples)]
    assert [form.hot for form in forms_of(scaled)] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("rate", [0.0, 0.01, 0.03, 0.1, 0.95])
def test_a_rare_or_constant_signal_reads_steady(rate):
    rng, read = np.random.default_rng(5), []
    for _ in range(10):
        hits = (rng.random(900) < rate).tolist()
        samples = [
            Sample("p", 2.0 * n, {"utility_timing": 0.1 * hit}) for n, hit in enumerate(hits)
        ]
        read += states(forms_of(samples), 600, 1800)
    assert read.count("steady") / len(read) >= 0.95


def test_thin_evidence_reads_steady():
    samples = SimulatedPlayer(6, SHORT, 1000).samples(3.0, 900)
    few = [s for s in samples if s.at < 600 or 900 <= s.at < 916]
    assert set(states(forms_of(few), 900, 920)) == {"steady"}
    newcomer = SimulatedPlayer(6, SHORT, 120).samples(3.0, 40)
    assert {form.state for form in forms_of(newcomer)} == {"steady"}


@pytest.mark.parametrize("hold_sec", [30.0, 200.0])
def test_the_state_holds_and_is_always_the_largest_share(hold_sec):
    player = SimulatedPlayer(7, SHORT, 2400)
    hot, cold = player.samples(4.0, 600), player.samples(-4.0, 600)
    swings = [up if up.at // 70 % 2 else down for up, down in zip(hot, cold)]
    forms = forms_of(swings, FormSettings(hold_sec=hold_sec))
    changes = [after.at for before, after in pairwise(forms) if before.state != after.state]
    assert len(changes) > 4 and min(np.diff(changes)) >= hold_sec
    for form in forms:
        assert form.cold + form.steady + form.hot == pytest.approx(1)
        assert getattr(form, form.state) == max(form.cold, form.steady, form.hot)


def test_a_streak_is_not_swallowed_and_ends_without_a_rebound():
    during, after = [], []
    for seed in range(10):
        forms = forms_of(SimulatedPlayer(seed, SHORT, 1800).samples(1.0, 600, 1200))
        during += states(forms, 900, 1200)
        after += states(forms, 1300, 1800)
    assert during.count("hot") / len(during) > 0.95
    assert after.count("steady") / len(after) > 0.9


@pytest.mark.parametrize("shift", [1.0, -10.0])
def test_a_lasting_change_becomes_the_new_normal(shift):
    forms = forms_of(SimulatedPlayer(8, Scenario(), 14_400).samples(shift, 1800))
    assert states(forms, 12_600, 14_400).count("steady") / 1800 > 0.9
