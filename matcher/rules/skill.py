"""Reads players' ratings and form as one queue counts them."""

from typing import Any

from evenmatch.matcher.rules.rule import Party
from evenmatch.matcher.store.entry import Entry
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import MAX_RATING
from evenmatch.skill.table import SkillTable


class SkillReader:
    def __init__(self, settings: QueueSettings, table: SkillTable) -> None:
        self.ladder: str | None = settings.rated_by
        self._form_delta: float = settings.form_delta if self.ladder else 0.0
        self._table: SkillTable = table
        self._attribute: str | None = settings.rating_attribute
        declared = settings.attributes.get(settings.rating_attribute or "")
        self._default: Any = None if declared is None else declared.default

    def rating_of(self, entry: Entry, player: str) -> float:
        if entry.ratings is not None and player in entry.ratings:
            own: float = entry.ratings[player]
            return own
        for details in () if entry.backfill is None else entry.backfill.details or ():
            if player in details.ratings:
                quoted: float = details.ratings[player]
                return quoted
        if self._attribute is not None:
            return self._from_attribute(entry, player, self._attribute)
        return self._table.rating(self.ladder or "", player)

    def _from_attribute(self, entry: Entry, player: str, name: str) -> float:
        """Raises RecordError. A backfill need not describe the players who are seated."""
        value: Any = entry.properties.get(name, self._default)
        if entry.attributes is not None and player in entry.attributes:
            value = entry.attributes[player].get(name, value)
        if isinstance(value, (int, float)) and abs(value) <= MAX_RATING:
            return float(value)
        if entry.backfill is not None:
            return self._table.rating(self.ladder or "", player)
        raise RecordError(
            f"the queue evens teams on the attribute {name!r}, so player {player!r} needs it in "
            f"`attributes` or `properties`, as a number within {MAX_RATING:,.0f} of 0"
        )

    def party(self, entry: Entry, players: tuple[str, ...], now: float) -> Party:
        party = Party(entry, players)
        if self.ladder is None or not players:
            return party
        total: float = 0.0
        for player in players:
            rating: float = self.rating_of(entry, player)
            party.ratings.append(rating)
            party.low, party.high = min(party.low, rating), max(party.high, rating)
            total += rating
        party.rating = total / len(players)
        if self._form_delta and self._table.has_forms:
            for player in players:
                party.shift += self._form_delta * self._table.lean(player, now)
            party.shift /= len(players)
        return party
