"""One simulated game: who plays in it, how strong its teams really are, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from statistics import fmean

from evenmatch.schemas.records import Backfill, Formation, Lobby, Result, ResultTeam
from evenmatch.sim.outcomes import EMPTY_SEAT_POINTS, draw_ranks, hidden_level, team_strength
from evenmatch.sim.players import Party, Player
from evenmatch.sim.population import Population


@dataclass(slots=True)
class Side:
    seats: int
    # The hidden level of each who has played for it, a leaver included.
    levels: dict[Player, float] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    joined: list[str] = field(default_factory=list)
    awaits_substitute: bool = False


def _party_sizes(parties: Sequence[Party]) -> dict[Player, int]:
    return {player: len(party.players) for party in parties for player in party.players}


class Game:
    def __init__(
        self,
        lobby: Lobby,
        teams: Sequence[Sequence[Player]],
        parties: list[Party],
        population: Population,
    ) -> None:
        self.lobby, self.parties, self._population = lobby, parties, population
        self.leaver: Player | None = None
        self.sides = [
            Side(len(team.players) + team.open_seats, roles=dict(team.roles))
            for team in lobby.teams
        ]
        sizes = _party_sizes(parties)
        for side, team in zip(self.sides, teams):
            self._seat(side, team, sizes)
        humans = [level for side in self.sides for level in side.levels.values()]
        self._bot_level = fmean(humans) - population.bot_points
        self.strengths = [self._strength(side) for side in self.sides if side.levels]
        """Hidden, of the teams that have players, as the game began."""

    def join(self, backfill: Backfill, parties: list[Party]) -> None:
        self.parties += parties
        players = [player for party in parties for player in party.players]
        for side, team in zip(self.sides, backfill.teams):
            if joiners := [player for player in players if player.name in team.players]:
                side.roles |= team.roles
                side.joined += [player.name for player in joiners]
                side.awaits_substitute = False
                self._seat(side, joiners, _party_sizes(parties))

    def leave(self, player: Player) -> bool:
        """Returns whether any of their team plays on."""
        [side] = [side for side in self.sides if player in side.levels]
        self.leaver, side.awaits_substitute = player, True
        return len(side.levels) > 1

    def formation(self) -> Formation:
        teams = tuple(tuple(player.name for player in side.levels) for side in self.sides)
        roles = {name: role for side in self.sides for name, role in side.roles.items()}
        return Formation(self.lobby.queue, teams, self.lobby.region, roles)

    def result(self, ladder: str, length_sec: float, now: float, random: Random) -> Result | None:
        """None if there was only one side."""
        sides = [side for side in self.sides if side.levels or self._bots(side)]
        if len(sides) < 2:
            return None
        ranks = draw_ranks([self._strength(side) for side in sides], random)
        return Result(
            match_id=f"match-{self.lobby.lobby_id}",
            teams=tuple(map(self._result_team, sides, ranks)),
            ended_at=datetime.fromtimestamp(now, UTC),
            ladder=ladder,
            lobby_id=self.lobby.lobby_id,
            left=(self.leaver.name,) if self.leaver else (),
            at=now,
            mode=self.lobby.mode,
            duration_sec=length_sec,
        )

    def _seat(self, side: Side, players: Sequence[Player], sizes: dict[Player, int]) -> None:
        queue, population = self.lobby.queue, self._population
        for player in players:
            role, size = side.roles.get(player.name), sizes.get(player, 1)
            side.levels[player] = hidden_level(player, queue, role, size, population)

    def _seat_levels(self, side: Side) -> list[float]:
        """Of the seats that are not open. A substitute takes the leaver's place."""
        if not self.leaver:
            return list(side.levels.values())
        levels = [level for player, level in side.levels.items() if player is not self.leaver]
        if side.awaits_substitute:
            levels.append(side.levels[self.leaver] - EMPTY_SEAT_POINTS)
        return levels

    def _bots(self, side: Side) -> int:
        return max(0, side.seats - len(self._seat_levels(side))) if self._population.bots else 0

    def _strength(self, side: Side) -> float:
        levels = self._seat_levels(side) + [self._bot_level] * self._bots(side)
        return team_strength(levels, self._population)

    def _result_team(self, side: Side, rank: int) -> ResultTeam:
        return ResultTeam(
            tuple([player.name for player in side.levels]),
            rank,
            roles=side.roles,
            parties=tuple(
                tuple([player.name for player in party.players])
                for party in self.parties
                if len(party.players) > 1 and party.players[0] in side.levels
            ),
            bots=self._bots(side),
            joined=tuple(side.joined),
        )
