"""Notices signals that the settings do not name, since a misspelt one would read steady forever."""

from collections.abc import Callable
from difflib import get_close_matches

from evenmatch.schemas.form_settings import FormSettings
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
                nearest = get_close_matches(name, self._known, n=1)
                hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
                self._tell(f"ignoring {name!r}, which is not in form.signals{hint}")
