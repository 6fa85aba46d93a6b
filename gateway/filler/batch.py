"""Some committed records, written to the tables inside one transaction.

Each partition is in order, but partitions and topics are read in any order: a status may come
before its ticket, and an erasure before the records that it covers. The tables end up the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.filler import boards, erasure
from evenmatch.gateway.filler.figures import Figures
from evenmatch.gateway.filler.lobbies import LobbyWriter
from evenmatch.gateway.filler.mentions import Mentions
from evenmatch.gateway.filler.skills import Forgotten, SkillWriter
from evenmatch.gateway.filler.tickets import TicketWriter
from evenmatch.schemas.records import (
    Backfill,
    Erase,
    Form,
    Lobby,
    Outcome,
    Rating,
    Record,
    Result,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings


class Entry(NamedTuple):
    record: Record | Forgotten
    offset: int
    at: float  # Kafka's timestamp


def write_batch(db: Connection, entries: Sequence[Entry], settings: Settings) -> set[str]:
    """Returns whom it erased."""
    records = [entry.record for entry in entries]
    figures, mentions = Figures(), Mentions()
    skills = SkillWriter(db, records, settings)
    tickets = TicketWriter(db, records, settings, figures, mentions)
    lobbies = LobbyWriter(db, mentions)
    erasures: dict[str, float] = {}
    for record, offset, at in entries:
        match record:
            case Status() if not record.is_of_a_second_ticket:
                tickets.hear(record, offset)
                if record.status == "assigned" and record.lobby_id:
                    lobbies.assigned(record.lobby_id, record)
            case Ticket():
                tickets.sent(record, at, skills.mean_ratings(record))
            case Lobby() | Backfill():
                lobbies.seated(record)
                figures.count_seating(record)
            case Outcome():
                lobbies.decided(record)
            case Result():
                lobbies.reported(record, offset, at)
            case Rating() | Form() | Forgotten():
                skills.hear(record, offset, at)
            case Erase():
                erasures[record.player] = max(record.at or at, erasures.get(record.player, 0.0))
    for writer in (tickets, lobbies, skills, figures, mentions):
        writer.write(db)
    boards.follow_regions(db, records, skills.newly_rated)
    mentions.players |= skills.players
    erased = erasure.enforce(db, erasures, mentions)
    # A rating made while the erasure was on its way goes with its tombstone.
    tombstones = {each.player for each in records if isinstance(each, Forgotten)}
    return erased.union(erasure.erased_among(db, tombstones))
