"""The `[limits]` settings: each is above real use, and input past it is refused with the cause."""

from msgspec import Struct

from evenmatch.schemas.records import Seconds, Size


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    record_bytes: Size = 1_000_000
    ticket_bytes: Size = 64 * 1024
    # A backfill's `details`, which do not count toward `ticket_bytes`.
    details_bytes: Size = 512 * 1024
    query_bytes: Size = 8 * 1024
    query_clauses: Size = 256
    query_depth: Size = 16
    regex_chars: Size = 1024
    ladder_rungs: Size = 16
    properties: Size = 128
    property_bytes: Size = 1024
    lobby_players: Size = 200
    party_players: Size = 200
    result_players: Size = 1000
    tickets_per_player: Size = 8
    pool_tickets: Size = 2_000_000
    patience_sec: Seconds = 86_400.0
    # How long an ended ticket's id is remembered, and a lobby after its last change.
    ticket_memory_sec: Seconds = 3600.0
    # How long after its last seat was taken a lobby can be aborted.
    abort_sec: Seconds = 900.0
    # The steps that one ticket's search for a lobby may take in one sweep.
    search_steps: Size = 10_000
    # The most new tickets of one queue that are searched together. A longer backlog goes in turns.
    sweep_batch: Size = 8192
    ticket_queues: Size = 8
