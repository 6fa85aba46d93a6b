"""Time, order, memory and storage."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bench.form import Scenario, SimulatedPlayer, forms_of
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample
from evenmatch.skill.form.layout import decode_player, encode_player
from evenmatch.skill.form.player import MAX_WINDOW_SAMPLES
from evenmatch.skill.form.tracker import QUIET_SEC, FormTracker

DAY = 86_400
PLAYER = SimulatedPlayer(11, Scenario(), 800)
STREAK = PLAYER.samples(1.5, 600)
# PLAYER's first 700 seconds of STREAK, window included.
VERSION_1 = Path(__file__).with_name("player-v1.bin")


def feed(tracker, samples, now=None):
    return [form for sample in samples for form in tracker.add(sample, now)]


def restored(changes, form_settings=None):
    tracker = FormTracker(form_settings)
    for name, packed in changes:
        tracker.restore(name, packed)
    return tracker


def test_repeats_change_nothing():
    twice = [copy for sample in STREAK for copy in (sample, sample)]
    assert forms_of(twice + STREAK) == forms_of(STREAK)


def test_late_samples_count_within_the_window_and_not_beyond():
    jitter = random.Random(1)
    shuffled = sorted(STREAK, key=lambda sample: sample.at + jitter.uniform(0, 30))
    tracker = FormTracker()
    last = (feed(tracker, shuffled) + tracker.finish())[-1]
    assert tracker.ignored == 0
    assert (last.at, last.hot) == (798, pytest.approx(forms_of(STREAK)[-1].hot, abs=0.001))
    stale = [replace(s, at=s.at + 1) for s in PLAYER.samples(-3.0) if s.at < 700]
    assert forms_of(STREAK + stale) == forms_of(STREAK)


def test_signals_may_come_in_samples_of_their_own():
    apart = [Sample("p", s.at, {name: v}) for s in STREAK for name, v in s.signals.items()]
    assert forms_of(apart)[-1].hot == pytest.approx(forms_of(STREAK)[-1].hot, abs=0.001)


def test_samples_without_signals_read_steady():
    empty = [Sample("p", s.at, {"utility_timing": None, "kills": 9.0}) for s in STREAK]
    assert {form.steady for form in forms_of(empty)} == {1}


@pytest.mark.parametrize("place", [0, 1, 200])
@pytest.mark.parametrize("count", [1, 3])
def test_misdated_samples_do_not_blind_a_player(place, count):
    future = [replace(STREAK[0], at=400.0 * DAY + n) for n in range(count)]
    assert forms_of(STREAK[:place] + future + STREAK[place:]) == forms_of(STREAK)


def test_with_a_clock_a_sample_from_the_far_future_is_refused():
    with pytest.raises(RecordError, match="form.max_ahead_sec"):
        FormTracker().add(Sample("p", 2.0 * DAY), now=1.0 * DAY)


@pytest.mark.parametrize(
    ("idle_sec", "state", "hot"),
    [(120, "hot", 0.87), (1200, "steady", 0.25), (14 * DAY, "steady", 0), (15 * DAY, "cold", 0)],
)
def test_a_player_returns_with_faded_form_or_cold(idle_sec, state, hot):
    back = SimulatedPlayer(11, Scenario(), 200).samples(origin=798 + idle_sec)
    forms = [form for form in forms_of(STREAK + back) if form.at > 798]
    assert (forms[0].at, forms[0].state) == (back[0].at, state)
    assert forms[0].hot == pytest.approx(hot, abs=0.01)
    assert forms[-1].state == "steady"


def test_few_forms_are_published_and_the_last_is_dated_when_play_stopped():
    tracker = FormTracker()
    forms = [form for sample in STREAK for form in tracker.add(sample, sample.at)]
    assert len(forms) < len(STREAK) / 10 and forms[-1].at < 798
    assert tracker.tick(798 + QUIET_SEC - 1) == []
    assert [(form.at, form.state) for form in tracker.tick(798 + QUIET_SEC)] == [(798, "hot")]
    assert tracker.tick(2000) == [] and (tracker.live_players, len(tracker)) == (0, 1)


def test_memory_is_bounded():
    tracker = FormTracker(FormSettings(max_players=50, max_live_players=10))
    feed(tracker, STREAK[:300] + [Sample(f"other{n}", 0.0) for n in range(30)])
    assert (len(tracker), tracker.live_players) == (31, 10)
    assert (feed(tracker, STREAK[300:]) + tracker.finish())[-1].state == "hot"
    feed(tracker, [Sample(f"more{n}", 0.0) for n in range(500)])
    assert (len(tracker), tracker.live_players) == (50, 10)
    feed(tracker, [Sample("flood", n / 1000) for n in range(MAX_WINDOW_SAMPLES + 7)])
    assert tracker.ignored == 7


@pytest.mark.parametrize("cut", [5, 100, 310, 350])
def test_a_hand_over_goes_on_exactly(cut):
    first = FormTracker(journal=True)
    forms = feed(first, STREAK[:cut])
    second = restored(first.take_changes() + first.take_changes(with_windows=True))
    assert first.take_changes(with_windows=True) == []
    assert forms + feed(second, STREAK[cut:]) + second.finish() == forms_of(STREAK)


def test_a_crash_keeps_the_baseline():
    first = FormTracker(journal=True)
    feed(first, STREAK[:300])
    ((_, packed),) = changes = first.take_changes()
    assert len(packed) < 1000
    assert feed(restored(changes), STREAK[300:340])[-1].state == "hot"


def test_the_first_stored_format_opens():
    tracker = restored([("p", VERSION_1.read_bytes())])
    assert feed(tracker, STREAK[:350]) == [] and tracker.ignored == 350
    assert {form.state for form in feed(tracker, STREAK[350:])} == {"hot"}


def test_stored_players_open_under_other_signals():
    changed = FormSettings(signals={"utility_timing": "higher", "aim": "higher"})
    tracker = restored([("p", VERSION_1.read_bytes())], changed)
    assert feed(tracker, STREAK[350:])[-1].state == "hot"


def test_later_and_damaged_formats_are_named():
    with pytest.raises(StateError, match="format 2"):
        restored([("p", b"\x02")])
    with pytest.raises(StateError, match="damaged"):
        restored([("p", VERSION_1.read_bytes()[:-9])]).add(STREAK[0])


@pytest.mark.parametrize("column", ["points", "weights", "lagged", "values", "scores", "kinds"])
@pytest.mark.parametrize("more_bytes", [1, 8, 800])
def test_a_stored_column_of_the_wrong_length_is_damage(column, more_bytes):
    stored = decode_player("p", VERSION_1.read_bytes())
    signal = stored.signals["utility_timing"]
    setattr(signal, column, getattr(signal, column) + bytes(more_bytes))
    with pytest.raises(StateError, match="damaged"):
        restored([("p", encode_player(stored))]).add(STREAK[0])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.floats(-1e300, 1e300) | st.none(), min_size=1, max_size=40),
    st.lists(st.sampled_from([2.0, 2.0, 2.0, 0.0, 1e-6, -7.0, 40.0]), min_size=1, max_size=9),
    st.sampled_from([0.001, 90.0, 1e9]),
    st.sampled_from([0.001, 3600.0]),
)
def test_any_values_at_any_times_give_sound_shares(values, steps, window_sec, baseline_sec):
    at, samples, pick = 5000.0, [], random.Random(0).choice
    for _ in range(400):
        at += pick(steps)
        samples.append(Sample("p", at, {"utility_timing": pick(values[: len(samples) // 9 + 1])}))
    forms = forms_of(samples, FormSettings(window_sec=window_sec, baseline_sec=baseline_sec))
    assert [form.at for form in forms] == sorted({form.at for form in forms})
    for form in forms:
        assert min(form.cold, form.steady, form.hot) >= 0
        assert form.cold + form.steady + form.hot == pytest.approx(1)
