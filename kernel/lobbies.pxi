# Twins for matcher/lobbies.py.

cdef object Team, blake2b, ID_BYTES, record_of
from hashlib import blake2b
from evenmatch.matcher.lobbies import ID_BYTES, record_of
from evenmatch.schemas.records import Team

cdef TicketDetails BLANK_DETAILS = TicketDetails(None, None, None, None)


def records_of(list matches, rules, now):
    cdef Match match
    cdef list records = []
    cdef bint is_plain = rules.is_plain
    moment, blank = str(int(now * 1000)), blake2b(digest_size=ID_BYTES)
    fetch_for_seating([entry for match in matches for entry in match.entries])
    for match in matches:
        record = plain_lobby(match.entries, now, moment, blank) if is_plain else None
        records.append(record_of(match, rules, now) if record is None else record)
    return records


cdef plain_lobby(list entries, now, str moment, blank):
    """None for a backfill, or where there is a region to choose."""
    cdef Entry entry, first = entries[0]
    cdef list ids = untracked([]), players = untracked([]), details = untracked([])
    cdef TicketDetails each
    cdef list seed = [first.pool, moment]
    for entry in entries:
        if entry.backfill is not None or entry.pings:
            return None
        ids.append(entry.ticket_id)
        seed.append(entry.ticket_id)
        for player in entry.players:
            players.append(player)
        each = <TicketDetails>copy_of(BLANK_DETAILS)
        each.ticket_id, each.players, each.party_id = entry.ticket_id, entry.players, entry.party_id
        each.properties = entry.terms.properties.copy()
        details.append(each)
    digest = blank.copy()
    digest.update("\0".join(seed).encode("utf-8", "surrogatepass"))
    lobby_id, teams = digest.hexdigest(), untracked([Team(players)])
    return Lobby(lobby_id, now, first.pool, first.queue, ids, teams, None, 1.0, None, details)
