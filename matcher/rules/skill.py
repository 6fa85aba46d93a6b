"""Reads players' ratings and form as one queue counts them.

A player counts at their rating in the queue's mode and in the role that they are given, plus the
ladder's bonus for the size of their party.
"""

from typing import Any

from evenmatch.matcher.rules.rule import Party
from evenmatch.matcher.store.entry import Entry
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import MAX_RATING, Ticket
from evenmatch.skill.table import SkillTable


class SkillReader:
    def __init__(self, settings: QueueSettings, table: SkillTable) -> None:
        self.ladder: str | None = settings.rated_by
        self._mode: str | None = settings.mode
        self._form_delta: float = settings.form_delta if self.ladder else 0.0
        self._table: SkillTable = table
        self._rated: Any = table.ratings(self.ladder or "")
        self._role_offsets: Any = table.role_offsets(self.ladder or "")
        self._attribute: str | None = settings.rating_attribute
        declared = settings.attributes.get(settings.rating_attribute or "")
        self._default: Any = None if declared is None else declared.default

    def party(self, entry: Entry, players: tuple[str, ...], now: float) -> Party:
        """Before they are given roles, or in a backfill's lobby in the roles that they hold."""
        party = Party(entry, players)
        if entry.backfill is not None and entry.backfill.roles:
            party.roles = tuple([entry.backfill.roles.get(player) for player in players])
        if self.ladder is None or not players:
            return party
        if entry.backfill is not None:
            party.count_at([self._seated(entry, player) for player in players])
        else:
            party.bonus = self.party_bonus(len(players)) if len(players) > 1 else 0.0
            party.count_at([self.rating_of(entry, each, None) + party.bonus for each in players])
        if self._form_delta and self._table.has_forms:
            for player in players:
                party.shift += self._form_delta * self._table.lean(player, now)
            party.shift /= len(players)
        return party

    def rating_of(self, entry: Entry, player: str, role: str | None) -> float:
        """Raises RecordError if the ticket lacks the queue's `rating_attribute`."""
        own = _own_rating(entry.ratings, entry.role_ratings, player, role)
        if own is None and self._attribute is not None:
            own = self._attribute_of(entry.attributes, entry.properties, player)
            if own is None:
                raise RecordError(
                    f"the queue evens teams on the attribute {self._attribute!r}, so player "
                    f"{player!r} needs it in `attributes` or `properties`, as a number within "
                    f"{MAX_RATING:,.0f} of 0"
                )
        rating: float = self._on_the_ladder(player, role) if own is None else own
        return rating

    def rating_by(self, ticket: Ticket, player: str, role: str | None) -> float:
        """Of a player whom this ticket seated. It raises nothing, whatever the settings are now."""
        own = _own_rating(ticket.ratings, ticket.role_ratings, player, role)
        if own is None and self._attribute is not None:
            own = self._attribute_of(ticket.attributes, ticket.properties, player)
        rating: float = self._on_the_ladder(player, role) if own is None else own
        return rating

    def party_bonus(self, size: int) -> float:
        """An attribute need not be on the ladder's scale, so it gets none."""
        if self._attribute is not None:
            return 0.0
        bonus: float = self._table.party_bonus(self.ladder or "", size)
        return bonus

    def may_differ_by_role(self, entry: Entry) -> bool:
        if self.ladder is None:
            return False
        return bool(entry.role_ratings or self._role_offsets)

    def is_new(self, entry: Entry, player: str) -> bool:
        if player in self._rated:
            return False
        if entry.backfill is None:
            return player not in (entry.ratings or ()) and player not in (entry.role_ratings or ())
        # A backfill quotes the start rating for a newcomer.
        return bool(self._quoted(entry, player)[0] == self._on_the_ladder(player, None))

    def _seated(self, backfill: Entry, player: str) -> float:
        rating, bonus = self._quoted(backfill, player)
        counted: float = rating + bonus
        return counted

    def _quoted(self, backfill: Entry, player: str) -> tuple[Any, Any]:
        """A seated player's rating and party bonus. A backfill need not describe them."""
        request = backfill.backfill
        assert request is not None
        role = (request.roles or {}).get(player)
        rating = _own_rating(backfill.ratings, backfill.role_ratings, player, role)
        bonus = 0.0
        for details in request.details or ():
            if player in details.ratings:
                rating = details.ratings[player] if rating is None else rating
                bonus = details.party_bonus
                break
        if rating is None and self._attribute is not None:
            rating = self._attribute_of(backfill.attributes, backfill.properties, player)
        return self._on_the_ladder(player, role) if rating is None else rating, bonus

    def _on_the_ladder(self, player: str, role: str | None) -> Any:
        if role is None and self._mode is None:
            return self._table.rating(self.ladder or "", player)
        return self._table.rating_in(self.ladder or "", player, self._mode, role)

    def _attribute_of(self, attributes: Any, properties: Any, player: str) -> Any:
        """None unless it is a number that can be a rating."""
        value: Any = properties.get(self._attribute, self._default)
        if attributes is not None and player in attributes:
            value = attributes[player].get(self._attribute, value)
        is_rating: bool = isinstance(value, (int, float)) and abs(value) <= MAX_RATING
        return float(value) if is_rating else None


def _own_rating(ratings: Any, role_ratings: Any, player: str, role: str | None) -> Any:
    """What the ticket itself says, or None."""
    if role_ratings is not None and player in role_ratings and role in role_ratings[player]:
        return role_ratings[player][role]
    return None if ratings is None else ratings.get(player)
