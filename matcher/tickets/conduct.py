"""What a game's end means for its players' next tickets: a cooldown for those who left it, and a
head start for those whom it failed."""

from collections.abc import Collection, Iterable

from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.seats import KnownLobby


def punish_leavers(
    lifecycle: Lifecycle, lobby: KnownLobby, leavers: Iterable[str], now: float, events: Events
) -> dict[str, float]:
    """Each is counted once for a lobby. Returns until when those counted now sit out."""
    memory, queue = lifecycle.book.memory, lifecycle.book.queues.settings.queues.get(lobby.queue)
    if queue is None or not queue.counts_offences:
        return {}
    cools_until = {}
    for player in leavers:
        if memory.offence_in(player, lobby.lobby_id) is None:
            memory.punish(player, queue, lobby.lobby_id, now)
            if (until := memory.cooldown_of(player)) > now:
                cools_until[player] = until
    lifecycle.follow_cooldowns(list(cools_until), now, events)
    return cools_until


def pardon_leavers(
    lifecycle: Lifecycle, lobby: KnownLobby, at_fault: Collection[str], now: float, events: Events
) -> dict[str, float]:
    """There was no game to leave, unless their leaving is why. Returns the cooldowns that stand."""
    memory, freed, standing = lifecycle.book.memory, [], {}
    for player in dict.fromkeys([*lobby.left, *lobby.players()]):
        offence = memory.offence_in(player, lobby.lobby_id)
        if offence and player in at_fault:
            standing[player] = offence.cools_until
        elif offence:
            memory.pardon(offence)
            freed += [player] if offence.cools_until > now else []
    lifecycle.follow_cooldowns(freed, now, events)
    return standing


def give_head_starts(
    lifecycle: Lifecycle, lobby: KnownLobby, at_fault: Collection[str], now: float
) -> None:
    """To those who stayed in a game that failed."""
    memory, queue = lifecycle.book.memory, lifecycle.book.queues.settings.queues.get(lobby.queue)
    if queue is None or not queue.failed_game_priority_sec:
        return
    seated_at = dict(lobby.played) | {p: seat.at for seat in lobby.seats for p in seat.players()}
    for player, at in seated_at.items():
        if player not in at_fault and player not in lobby.left:
            memory.give_head_start(player, queue.failed_game_priority_sec, at, now)
