"""The form settings that every sample needs, as fields that compiled code reads at no cost."""

from evenmatch.kernel.arrays import Floats
from evenmatch.schemas.form_settings import FormSettings


class Config:
    def __init__(self, settings: FormSettings) -> None:
        self.window_sec: float = settings.window_sec
        self.hold_sec: float = settings.hold_sec
        self.half_life_sec: float = settings.half_life_sec
        self.long_break_sec: float = settings.long_break_days * 86_400
        self.baseline_sec: float = settings.baseline_sec
        self.max_ahead_sec: float = settings.max_ahead_sec
        # A signal is known by its place in this list.
        self.signals: list[str] = list(settings.signals)
        # For each signal, 1 if higher is better and -1 if lower is.
        self.signs: Floats = Floats(len(self.signals))
        for signal in range(len(self.signals)):
            is_higher = settings.signals[self.signals[signal]] == "higher"
            self.signs.at[signal] = 1.0 if is_higher else -1.0
