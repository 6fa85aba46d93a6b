"""Why a ticket has a status: a `code` that never changes, and words that may."""

from typing import NamedTuple

from msgspec.structs import replace

from evenmatch.schemas.records import USED_ID, Status
from evenmatch.schemas.searches import PAUSED


class Reason(NamedTuple):
    code: str
    words: str
    at_fault: tuple[str, ...] = ()

    def on(self, status: Status) -> Status:
        return replace(status, code=self.code, reason=self.words, at_fault=self.at_fault)


SEATED_ELSEWHERE = Reason("seated_elsewhere", "a player was seated by another ticket")
NEWER_BACKFILL = Reason("newer_backfill", "a newer backfill for the lobby came")
ALL_LEFT = Reason("all_left", "every listed player has left or queued again")
CHECK_FAILED = Reason("check_failed", "the ready check failed")
NO_ANSWER = Reason("no_answer", "no answer to the ready check")
MISSED_SWEEP = Reason("missed_sweep", "its patience ran out before the matcher could sweep")
LOBBY_ABORTED = Reason("lobby_aborted", "its lobby was aborted")
LOBBY_FINISHED = Reason("lobby_finished", "its lobby has finished")
NO_SEAT_WANTED = Reason("no_seat_wanted", "its lobby wants no more players")
ID_IS_USED = Reason(USED_ID, "another ticket has had this id (limits.ticket_memory_sec)")
ERASED = Reason("erased", "one of its players was erased")
NO_REGION = Reason("no_region", "the backfill names no region, so no ping limit is checked")
QUEUE_IS_PAUSED = Reason(PAUSED, "the queue is paused")

DECLINED = "declined"
INVALID = "invalid"
UNKNOWN_QUEUE = "unknown_queue"
POOL_FULL = "pool_full"
TOO_MANY_TICKETS = "too_many_tickets"
BAD_REVISION = "bad_revision"
EXPIRED = "expired"  # of one of a flexible ticket's queues

# Why a ticket expired.
NO_OTHER_TICKETS = "no_other_tickets"
REFUSED_BY_QUERIES = "refused_by_queries"
QUEUE_RULES = "queue_rules"
TOO_FEW_PLAYERS = "too_few_players"
NO_LOBBY = "no_lobby"
COOLDOWN = "cooldown"
NO_SERVER = "no_server"


def lapsed(words: str) -> Reason:
    return Reason(EXPIRED, words)


def lobby_ended(state: str) -> Reason:
    return LOBBY_ABORTED if state == "aborted" else LOBBY_FINISHED


def no_server(aborts: int, waited_sec: float) -> Reason:
    lobbies = "its lobby was" if aborts == 1 else f"{aborts} of its lobbies were"
    return Reason(NO_SERVER, f"no game in {waited_sec:.0f} s: {lobbies} aborted")
