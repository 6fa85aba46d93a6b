"""Prints all that a tracker says of awkward simulated telemetry, for two engines to be compared."""

from random import Random

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample
from evenmatch.skill.form.tracker import FormTracker

SIGNALS = {"bell": "higher", "skewed": "lower", "yes_or_no": "higher", "flat": "lower"}
SETTINGS = {
    "usual": FormSettings(signals=SIGNALS),
    "brief": FormSettings(signals=SIGNALS, window_sec=30.0, baseline_sec=100.0, hold_sec=0.0),
    "crowded": FormSettings(signals=SIGNALS, max_live_players=5, long_break_days=0.01),
}
PLAYERS, STEPS = 5, 1200


def telemetry(name, random):
    """By the step at which each arrives: streaks, breaks, gaps, and wild or misdated samples."""
    at, shift = 1000.0, 0.0
    for _ in range(STEPS):
        at += random.choices((2.0, 0.3, 200.0, 2000.0), (500, 50, 1, 1))[0]
        if random.random() < 0.01:
            shift = random.choice((-1.2, 0.0, 0.0, 1.2, 9.0))
        values = {
            "bell": random.gauss(shift, 1) * random.choices((1, 50), (50, 1))[0],
            "skewed": random.lognormvariate(-shift, 1),
            "yes_or_no": float(random.gauss(shift, 1) > 0.5),
            "flat": float(shift > 5),
        }
        sent = {signal: value for signal, value in values.items() if random.random() < 0.9}
        error_sec = random.choices((0.0, -2.0, -7.0, -500.0, 5000.0, 1e6), (400, 10, 10, 1, 1, 1))
        yield Sample(name, at + error_sec[0], sent)


def transcript(settings, has_clock):
    random = Random(1)
    tracker = FormTracker(settings, every_reading=not has_clock, journal=True)
    changelog = {}
    for step, samples in enumerate(zip(*(telemetry(f"p{n}", random) for n in range(PLAYERS)))):
        now = 1000.0 + 6 * step if has_clock else None
        passers_by = [Sample(f"guest{step}", 1000.0)] if step % 200 == 150 else []
        for sample in (*passers_by, *samples):
            try:
                yield from tracker.add(sample, now)
            except RecordError as error:
                yield error
        if has_clock:
            yield from tracker.tick(now)
        is_handed_over = step % 250 == 249
        changelog.update(changes := sorted(tracker.take_changes(with_windows=is_handed_over)))
        yield from changes
        if is_handed_over:
            yield tracker.ignored
            tracker = FormTracker(settings, every_reading=not has_clock, journal=True)
            for name, packed in changelog.items():
                tracker.restore(name, packed)
    yield from tracker.finish()


if __name__ == "__main__":
    print(FormTracker.__module__)
    for case, settings in SETTINGS.items():
        for has_clock in (False, True):
            for said in transcript(settings, has_clock):
                print(case, repr(said))
