"""A game's result, from the lobby that it was played in. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import DEFAULT, Backfill, Lobby, Name, Result
from evenmatch.streams.client.building import Fields, checked


def result_of(
    lobby: Lobby, teams: Sequence[Fields], backfills: Iterable[Backfill] = (), **fields: Any
) -> Result:
    """A result with the lobby's ladder and mode, and each team's players, roles and parties.

    `teams` are in the lobby's order. Each needs only its `rank`, and its other fields are laid over
    the lobby's. Any beyond the lobby's own, such as a team of bots, stand as they are. With the
    lobby's `backfills`, those who came late are `joined`, and those whom they replaced have `left`.
    `fields` are a result's. The `match_id` is by default the lobby's id.
    """
    return checked(result_fields(lobby, teams, backfills, fields), Result)


def result_fields(
    lobby: Lobby,
    teams: Sequence[Fields],
    backfills: Iterable[Backfill],
    fields: Fields,
    leavers: Iterable[str] = (),
) -> dict[str, Any]:
    """As `result_of`, unchecked. `leavers` have left since the last of the `backfills`."""
    if not isinstance(lobby, Lobby):
        raise RecordError("give the lobby as it formed, and what came later as `backfills`")
    if not isinstance(teams, list | tuple) or not all(isinstance(it, Mapping) for it in teams):
        raise RecordError('`teams` must be a list such as [{"rank": 1}, {"rank": 2}]')
    seatings: list[Lobby | Backfill] = [lobby, *sorted(backfills, key=lambda it: it.revision)]
    if any(each.lobby_id != lobby.lobby_id for each in seatings):
        raise RecordError(f"one of the `backfills` is not of lobby {lobby.lobby_id}")
    # One who left and came back on another team played for the later one.
    team_of = {
        player: number
        for seating in seatings
        for number, team in enumerate(seating.teams)
        for player in team.players
    }
    if len(teams) < (needed := max(team_of.values(), default=0) + 1):
        raise RecordError(f"`teams` has {len(teams)}, and the lobby had players in {needed}")
    whole = [
        _team(seatings, number, [it for it in team_of if team_of[it] == number], given)
        for number, given in enumerate(teams)
    ]
    stayed = {player for team in seatings[-1].teams for player in team.players}.difference(leavers)
    left = [it for team in whole for it in team["players"] if it in team_of and it not in stayed]
    return {
        "match_id": lobby.lobby_id,
        "lobby_id": lobby.lobby_id,
        "ladder": lobby.ladder or DEFAULT,
        "mode": lobby.mode,
        **fields,
        "teams": whole,
        "left": list(dict.fromkeys([*left, *_names(fields, "left", ())])),
    }


def _team(
    seatings: Sequence[Lobby | Backfill], number: int, seated: list[str], given: Fields
) -> dict[str, Any]:
    players = _names(given, "players", seated)
    own = [seating.teams[number] for seating in seatings if number < len(seating.teams)]
    roles = {player: role for team in own for player, role in team.roles.items()}
    ticket_of = {
        it: each for seating in seatings for each in seating.details for it in each.players
    }
    parties: dict[str, list[str]] = {}
    for player in filter(ticket_of.__contains__, players):
        parties.setdefault(ticket_of[player].ticket_id, []).append(player)
    return {
        "side": own[0].name if own else None,
        "roles": {player: roles[player] for player in players if player in roles},
        "parties": [party for party in parties.values() if len(party) > 1],
        "joined": [it for it in players if it in seated and it not in own[0].players],
        **given,
        "players": players,
    }


def _names(fields: Fields, key: str, otherwise: Sequence[str]) -> list[str]:
    try:
        return msgspec.convert(otherwise if fields.get(key) is None else fields[key], list[Name])
    except msgspec.ValidationError as error:
        raise RecordError(f"invalid `{key}`: {error}") from None
