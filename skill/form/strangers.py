"""Notices signals that the settings do not name, since a misspelt one would read steady forever."""

from collections.abc import Callable, Iterable

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.misspellings import did_you_mean
from evenmatch.schemas.records import Sample

MAX_NOTICES = 20


class StrangeSignals:
    def __init__(self, settings: FormSettings, tell: Callable[[str], None]) -> None:
        self._known: list[str] = list(settings.signals)
        self._seen: set[str] = set(settings.signals)
        self._tell: Callable[[str], None] = tell

    def check(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            signals: dict[str, float | None] = sample.signals
            for name in signals:
                if name not in self._seen and len(self._seen) < len(self._known) + MAX_NOTICES:
                    self._seen.add(name)
                    hint = did_you_mean(name, self._known)
                    self._tell(f"ignoring {name!r}, which is not in form.signals{hint}")
