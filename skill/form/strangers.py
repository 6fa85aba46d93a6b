"""Notices signals that the settings do not name, since a misspelt one would read steady forever."""

from collections.abc import Callable

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.misspellings import did_you_mean
from evenmatch.schemas.records import Sample

MAX_NOTICES = 20


class StrangeSignals:
    def __init__(self, settings: FormSettings, tell: Callable[[str], None]) -> None:
        self._known = list(settings.signals)
        self._seen = set(settings.signals)
        self._tell = tell

    def check(self, sample: Sample) -> None:
        if self._seen.issuperset(sample.signals):
            return
        for name in sample.signals:
            if name not in self._seen and len(self._seen) < len(self._known) + MAX_NOTICES:
                self._seen.add(name)
                hint = did_you_mean(name, self._known)
                self._tell(f"ignoring {name!r}, which is not in form.signals{hint}")
