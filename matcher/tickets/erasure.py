"""Removes players from all that a pool holds and remembers, in one pass over it.

Those who played with them keep their seats, and what their tickets asked for.
"""

from bisect import bisect_right
from collections.abc import Set
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.backfills import as_asked
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.lobby_table import LobbyTable
from evenmatch.matcher.tickets.memory import VEILED, Memory, veiled
from evenmatch.matcher.tickets.pages import Page
from evenmatch.matcher.tickets.reasons import ERASED
from evenmatch.matcher.tickets.seats import KnownLobby, without_players
from evenmatch.schemas.records import Ticket


def erase(lifecycle: Lifecycle, players: Set[str], now: float, events: Events) -> bool:
    """True if the pool knew of any of them."""
    book, memory = lifecycle.book, lifecycle.book.memory
    theirs = [e for e in book.open.values() if e.backfill is None and _is_theirs(e, players)]
    lifecycle.end(theirs, "cancelled", ERASED, now, events)
    lobbies = [lobby for lobby in book.lobbies.by_id.values() if _was_in(lobby, players)]
    for lobby in lobbies:
        _strike_from_lobby(book.lobbies, lobby, players)
    backfills = [entry for entry in book.backfills.values() if _tells_of(entry, players)]
    for entry in backfills:
        lifecycle.change_roster(entry, _struck(as_asked(entry), players), now, events)
        entry.leavers = tuple(each for each in entry.leavers if each not in players)
    telling = _veil_ids(memory, players)
    pages = [page for page in memory.pages if _strike_from_page(page, players, telling)]
    pages += [page for page, told in memory.page_lobbies.items() if told.names & players]
    memory.rewritten.update(pages)
    for player in players:
        book.lobbies.forget_player(player)
        for by_player in (memory.cooldowns, memory.offences, memory.head_starts, memory.rivalries):
            by_player.pop(player, None)
    return bool(theirs or lobbies or backfills or pages)


def _is_theirs(ticket: Any, players: Set[str]) -> bool:
    return ticket.owner in players or not players.isdisjoint(ticket.players)


def _was_in(lobby: KnownLobby, players: Set[str]) -> bool:
    return (
        any(_is_theirs(seat.ticket, players) for seat in lobby.seats)
        or any(not players.isdisjoint(team) for team in lobby.teams or ())
        or any(player in players for player, _ in lobby.played)
        or not players.isdisjoint((*lobby.left, *(lobby.roles or ())))
        or any(_holds_a_name(each, players) for each in lobby.leave_ids)
    )


def _holds_a_name(leave_id: str, players: Set[str]) -> bool:
    return not leave_id.startswith(VEILED) and any(player in leave_id for player in players)


def _strike_from_lobby(table: LobbyTable, lobby: KnownLobby, players: Set[str]) -> None:
    size, teams = lobby.size(), enumerate(lobby.teams or ())
    lobby.nameless += tuple(n for n, team in teams for player in team if player in players)
    table.unseat(lobby, set(players))
    # They have not left, so no one is asked for in their place.
    lobby.wanted = max(lobby.wanted - (size - lobby.size()), 0)
    for seat in lobby.seats:
        if _is_theirs(seat.ticket, players):
            seat.ticket = _struck(seat.as_sent(), players)
            seat.gone = tuple(each for each in seat.gone if each not in players)
    lobby.left = tuple(each for each in lobby.left if each not in players)
    lobby.leave_ids = tuple(
        veiled(each) if _holds_a_name(each, players) else each for each in lobby.leave_ids
    )
    lobby.played = tuple(each for each in lobby.played if each[0] not in players)
    table.save(lobby)


def _struck(ticket: Ticket, players: Set[str]) -> Ticket:
    ticket = without_players(ticket, players)
    if ticket.owner in players:
        ticket = replace(ticket, owner=next(iter(ticket.players), None))
    return replace(ticket, party_id=None) if ticket.party_id in players else ticket


def _tells_of(entry: Entry, players: Set[str]) -> bool:
    asked = as_asked(entry).backfill
    assert asked is not None
    quoted = [player for each in asked.details or () for player in each.players]
    named = (entry.owner, *entry.players, *entry.leavers, *quoted, *(asked.roles or ()))
    return not players.isdisjoint(named)


def _veil_ids(memory: Memory, players: Set[str]) -> set[str]:
    """A ticket's id often holds its player's, and must still be known if it comes again."""
    ids = [each for each in (*memory.ended, *memory.cancelled) if not each.startswith(VEILED)]
    text, ends = "".join(ids), list(accumulate(map(len, ids)))
    telling: set[str] = set()
    for player in players:
        at: int = text.find(player)
        while at >= 0:
            number: int = bisect_right(ends, at)
            if player in ids[number]:
                telling.add(ids[number])
            at = text.find(player, ends[number])
    for ticket_id in telling:
        if ticket_id in memory.ended:
            memory.ended[veiled(ticket_id)] = memory.ended.pop(ticket_id)
        if ticket_id in memory.cancelled:
            memory.cancelled.remove(ticket_id)
            memory.cancelled.add(veiled(ticket_id))
    memory.has_veiled_ids = memory.has_veiled_ids or bool(telling)
    return telling


def _strike_from_page(page: Page, players: Set[str], telling: set[str]) -> bool:
    is_changed = False
    for ids in (page.ended, page.cancelled) if telling else ():
        if not telling.isdisjoint(ids):
            ids[:], is_changed = [veiled(each) if each in telling else each for each in ids], True
    for rivalry in page.rivalries:
        for team in rivalry.teams:
            if not players.isdisjoint(team):
                team[:], is_changed = [each for each in team if each not in players], True
    noted = len(page.cooldowns) + len(page.offences) + len(page.head_starts)
    if noted:
        page.cooldowns = [each for each in page.cooldowns if each[0] not in players]
        page.offences = [each for each in page.offences if each.player not in players]
        page.head_starts = [each for each in page.head_starts if each.player not in players]
    return is_changed or noted > len(page.cooldowns) + len(page.offences) + len(page.head_starts)
