"""Ratings, their history and form, into the tables."""

from collections.abc import Sequence
from math import isfinite
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import from_json, to_json
from evenmatch.gateway.filler.boards import Standing, recount
from evenmatch.schemas.ranks import board_score
from evenmatch.schemas.records import Form, Rating, Ticket
from evenmatch.schemas.settings import Settings


class Forgotten(NamedTuple):
    """A tombstone: of a rating, or with no ladder of a form."""

    player: str
    ladder: str | None


class SkillWriter:
    def __init__(self, db: Connection, records: Sequence[object], settings: Settings) -> None:
        self.players: set[str] = set()
        self.newly_rated: set[str] = set()
        self._queues = settings.queues
        asked = {each.player for each in records if isinstance(each, Rating | Forgotten)}
        for each in records:
            if isinstance(each, Ticket) and any(map(self._ladder_of, _queues_of(each))):
                asked.update(set(each.players).difference(each.ratings or ()))
        sql = "SELECT player, ladder, region, place, body FROM ratings WHERE player IN"
        self._standings: dict[tuple[str, str], Standing] = {}
        self._bodies: dict[tuple[str, str], str] = {}
        for player, ladder, region, place, body in db.among(sql, asked):
            self._standings[player, ladder] = ladder, region, place
            self._bodies[player, ladder] = body
        self._ratings: dict[tuple[str, str], tuple[Rating, float] | None] = {}
        self._forms: dict[str, tuple[Form, float] | None] = {}
        self._changes: list[tuple[object, ...]] = []
        self._forgotten: list[tuple[str, str, int]] = []

    def mean_ratings(self, ticket: Ticket) -> dict[str, float | None]:
        """In each of its queues, favourite first: that of those of its players who have one."""
        means: dict[str, float | None] = {}
        for queue in _queues_of(ticket):
            ratings = [self._rating_in(queue, ticket, player) for player in ticket.players]
            known = [each for each in ratings if each is not None]
            means[queue] = fmean(known) if known else None
        return means

    def hear(self, record: Rating | Form | Forgotten, offset: int, at: float) -> None:
        player = record.player
        self.players.add(player)
        if isinstance(record, Rating):
            if not isfinite(record.change):  # Avro can carry that, and JSON cannot.
                record = replace(record, change=0.0)
            self._ratings[player, record.ladder] = record, at
            change = player, record.ladder, at, offset, record.match_id, to_json(record)
            self._changes.append(change)
        elif isinstance(record, Form):
            self._forms[player] = record, at
        elif record.ladder is None:
            self._forms[player] = None
        else:
            self._ratings[player, record.ladder] = None
            self._forgotten.append((player, record.ladder, offset))

    def write(self, db: Connection) -> None:
        rows, gone, come = [], [], []
        for key, new in self._ratings.items():
            if old := self._standings.get(key):
                gone.append(old)
            else:
                self.newly_rated.add(key[0])
            if new:
                region, place = old[1] if old else None, _place(new[0])
                come.append((key[1], region, place))
                rows.append((*key, place, new[1], to_json(new[0]), region))
        recount(db, gone, come)
        db.insert(
            "ratings",
            rows,
            "ON CONFLICT (player, ladder) "
            "DO UPDATE SET place = excluded.place, at = excluded.at, body = excluded.body",
        )
        db.run_each(
            "DELETE FROM ratings WHERE player = ? AND ladder = ?",
            [key for key, new in self._ratings.items() if not new],
        )
        db.insert("rating_changes", self._changes)
        db.run_each(
            "DELETE FROM rating_changes WHERE player = ? AND ladder = ? AND event_id < ?",
            self._forgotten,
        )
        db.insert(
            "forms",
            [(player, new[1], to_json(new[0])) for player, new in self._forms.items() if new],
            "ON CONFLICT (player) DO UPDATE SET at = excluded.at, body = excluded.body",
        )
        db.run_each(
            "DELETE FROM forms WHERE player = ?",
            [(player,) for player, new in self._forms.items() if not new],
        )

    def _ladder_of(self, queue: str) -> str | None:
        return self._queues[queue].rated_by if queue in self._queues else None

    def _rating_in(self, queue: str, ticket: Ticket, player: str) -> float | None:
        """In the queue's mode, and in the role that the player asks for first."""
        role = next(iter((ticket.roles or {}).get(player, ())), None)
        if role in (by_role := (ticket.role_ratings or {}).get(player, {})):
            return by_role[role]
        if ticket.ratings and player in ticket.ratings:
            return ticket.ratings[player]
        key = player, self._ladder_of(queue) or ""
        if heard := self._ratings.get(key):
            rating = heard[0]
        elif key in self._bodies:
            rating = from_json(self._bodies[key], Rating)
        else:
            return None
        in_mode = rating.by_mode.get(self._queues[queue].mode or "", rating.rating)
        return in_mode + rating.by_role.get(role or "", rating.rating) - rating.rating


def _queues_of(ticket: Ticket) -> tuple[str, ...]:
    return ticket.queues or (ticket.queue,)


def _place(rating: Rating) -> float | None:
    return None if (score := board_score(rating)) is None else -score
