"""Simulated players and game servers, as the matcher's clients would be.

A world has no clock and knows no core: `due` gives the records that it sends by a given time, and
`hear` takes what the services publish. `simulate` wires it to the cores, and `demo` to Kafka.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf
from random import Random
from typing import Any

from msgspec.structs import replace

from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import (
    DEFAULT,
    ENDINGS,
    Backfill,
    Finish,
    Formation,
    Input,
    Leave,
    Lobby,
    Output,
    RangeRung,
    Rating,
    Ready,
    Result,
    ResultTeam,
    Sample,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.attributes import give_attributes, guessed
from evenmatch.sim.outcomes import EMPTY_SEAT_POINTS, Telemetry, draw_ranks, team_strength
from evenmatch.sim.players import Party, Player, draw_parties
from evenmatch.sim.population import Population

IMPORTED_GAMES = 100
# After a game this brief, a ticket would be taken for a straggler unless it carried some wait.
BRIEF_GAME_SEC = 5.0
# Shares of their means.
GAME_SPAN = (0.7, 1.3)
BREAK_SPAN = (0.5, 1.5)
# Shares of a game: when a player may leave, and how long their seat is then offered.
LEAVING_SPAN = (0.1, 0.5)
ANSWER_SPAN = (0.1, 0.5)  # shares of a ready check


@dataclass(slots=True, eq=False)
class Game:
    lobby: Lobby
    teams: list[list[Player]]
    parties: list[Party]
    strengths: list[float]  # hidden, of the teams that have players
    leaver: Player | None = None
    refilled: bool = False


def minds_pings(queue: QueueSettings) -> bool:
    has_rule = "ping" in queue.rulebook.builtins or "ping" in queue.costs
    has_limit = queue.max_ping_ms is not None or bool(queue.closed_regions)
    return has_rule or has_limit or queue.require_pings


class World:
    def __init__(
        self,
        population: Population,
        settings: Settings,
        queue: str,
        *,
        seed: int = 0,
        start: float = 0.0,
        prefix: str = "player-",
        pool: str = DEFAULT,
        telemetry: bool = True,
        pings: bool = False,
    ) -> None:
        """With `pings`, tickets carry them even if this queue takes no notice."""
        self.population, self.queue_name, self.pool = population, queue, pool
        self.queue = settings.queues[queue]
        self.ladder = self.queue.rated_by
        self._prefix = prefix
        # Separate streams, so that two settings meet the same players arriving at the same times.
        self._arrivals, self._play = Random(f"{seed} arrivals"), Random(f"{seed} play")
        self._idle = draw_parties(population, self.queue, Random(f"{seed} players"), prefix)
        self._sends_pings = pings or minds_pings(self.queue)
        draws = population.attributes | guessed([self.queue], population)
        give_attributes(self._idle, replace(population, attributes=draws), seed)
        self.players = {player.name: player for party in self._idle for player in party.players}
        self.games: dict[str, Game] = {}  # those being played, by lobby id
        self._telemetry = Telemetry(population, settings.form, seed) if telemetry else None
        self._waiting: dict[str, Party] = {}
        self._agenda: list[tuple[float, int, Callable[[float], None]]] = []
        self._order, self._ticket_numbers = count(), count(1)
        self._outbox: list[Input] = []
        players_per_session = population.games_per_session * len(self.players) / len(self._idle)
        peak_per_min = population.arrivals_per_min * population.peak_over_mean
        self._sessions_per_sec = peak_per_min / 60 / players_per_session
        self.sessions = self.sessions_missed = 0  # missed, because no party was idle
        self._next_session = start
        self.settled_at = start + population.game_sec + population.break_sec
        self._plan(start, self._start_session)

    def imports(self, now: float) -> list[Rating]:
        """The ratings of those who have played before."""
        error, ladder = max(self.population.rating_error, 1), self.ladder
        return [
            Rating(player.name, player.rating, ladder, error, games=IMPORTED_GAMES, at=now)
            for player in self.players.values()
            if ladder and not player.is_newcomer
        ]

    def history(self, start: float, end: float) -> Iterator[list[Sample]]:
        """Earlier play by each veteran, from which their baseline is learnt."""
        for player in self.players.values():
            if self._telemetry and not player.is_newcomer:
                yield self._telemetry.samples([player], start, end)

    def next_due(self) -> float:
        return self._agenda[0][0] if self._agenda else inf

    def due(self, now: float) -> list[Input]:
        while self._agenda and self._agenda[0][0] <= now:
            heappop(self._agenda)[2](now)
        records, self._outbox = self._outbox, []
        return records

    def hear(self, record: Output, now: float) -> None:
        """Records about other worlds are ignored."""
        if isinstance(record, Rating):
            if record.ladder == self.ladder and (player := self.players.get(record.player)):
                player.rating = record.rating
                player.games += record.match_id is not None
        elif isinstance(record, Status):
            self._hear_status(record, now)
        elif isinstance(record, Lobby | Backfill):
            parties = [self._waiting.pop(each) for each in record.tickets if each in self._waiting]
            if parties and isinstance(record, Lobby):
                self._start_game(record, parties, now)
            elif parties and (game := self.games.get(record.lobby_id)):
                game.parties += parties
                game.refilled = True
            else:
                self._release(parties, now)

    def _plan(self, at: float, action: Callable[[float], None]) -> None:
        heappush(self._agenda, (at, next(self._order), action))

    def _start_session(self, now: float) -> None:
        random, population = self._arrivals, self.population
        # Until the first players return, new sessions make up the whole arrival rate.
        boost = population.games_per_session if self._next_session < self.settled_at else 1
        self._next_session += random.expovariate(boost * self._sessions_per_sec)
        self._plan(self._next_session, self._start_session)
        session = Random(random.getrandbits(32))
        if population.has_day and random.random() >= population.share_of_peak(
            now - self.settled_at
        ):
            return
        if not self._idle:
            self.sessions_missed += 1
            return
        place = session.randrange(len(self._idle))
        self._idle[place], self._idle[-1] = self._idle[-1], self._idle[place]
        party = self._idle.pop()
        self.sessions += 1
        hot, cold = population.hot_sessions, population.cold_sessions
        for player in party.players:
            player.form, unrelated = session.choices((1, -1, 0), (hot, cold, 1 - hot - cold), k=2)
            is_true = session.random() < population.signal_truth
            player.shown_form = player.form if is_true else unrelated
        self._enqueue(party, now)

    def _enqueue(self, party: Party, now: float) -> None:
        attributes = {p.name: p.attributes for p in party.players if p.attributes}
        if (name := self.queue.rating_attribute) and name not in self.population.attributes:
            # The game is taken to send its own estimate of each player's skill.
            attributes = {p.name: p.attributes | {name: p.rating} for p in party.players}
        ticket = self._ticket(
            now,
            players=tuple([player.name for player in party.players]),
            roles={p.name: p.roles for p in party.players} if self.queue.roles else None,
            pings=party.pings if self._sends_pings else None,
            attributes=attributes or None,
        )
        self._waiting[ticket.ticket_id] = party

    def _ticket(self, now: float, **fields: Any) -> Ticket:
        if self.queue.lobby_size is None:
            size = self.population.lobby_size
            fields["ranges"] = (RangeRung(0.0, size, size),)
        if self.population.game_sec < BRIEF_GAME_SEC:
            fields["waited_sec"] = 0.001
        ticket_id = f"{self._prefix}ticket-{next(self._ticket_numbers)}"
        ticket = Ticket(ticket_id, pool=self.pool, queue=self.queue_name, at=now, **fields)
        self._outbox.append(ticket)
        return ticket

    def _hear_status(self, status: Status, now: float) -> None:
        if status.ticket_id not in self._waiting:
            return
        if status.status == "proposed":
            for name in status.players:
                accept = self._play.random() >= self.population.declines
                delay = self.queue.ready_check_sec * self._play.uniform(*ANSWER_SPAN)
                at = now + delay
                ready = Ready(status.ticket_id, name, accept, self.pool, status.lobby_id, at)
                self._plan(at, partial(self._send, ready))
        elif status.status in ENDINGS and status.status != "matched":
            self._idle.append(self._waiting.pop(status.ticket_id))

    def _send(self, record: Input, _: float) -> None:
        self._outbox.append(record)

    def _start_game(self, lobby: Lobby, parties: list[Party], now: float) -> None:
        population, random = self.population, self._play
        teams = [[self.players[name] for name in team.players] for team in lobby.teams]
        strengths = [team_strength(team, population) for team in teams if team]
        game = self.games[lobby.lobby_id] = Game(lobby, teams, parties, strengths)
        length = population.game_sec * random.uniform(*GAME_SPAN)
        self._plan(now + length, partial(self._end_game, game, now))
        seated = [player for team in teams for player in team]
        if random.random() >= (1 - population.leavers) ** len(seated):
            game.leaver = random.choice(seated)
            leaving = now + length * random.uniform(*LEAVING_SPAN)
            self._plan(leaving, partial(self._leave, game))

    def _leave(self, game: Game, now: float) -> None:
        assert game.leaver
        lobby = game.lobby
        teams = tuple(tuple(team.players) for team in lobby.teams)
        roles = {name: role for team in lobby.teams for name, role in team.roles.items()}
        # No one is sent to play alone in a team that all have left.
        refill = self.population.backfill and [game.leaver] not in game.teams
        formation = Formation(lobby.queue, teams, lobby.region, roles)
        self._outbox.append(
            Leave(lobby.lobby_id, (game.leaver.name,), self.pool, refill, None, now, formation)
        )

    def _end_game(self, game: Game, started: float, now: float) -> None:
        """The teams that began are the ones rated: a substitute is not."""
        del self.games[game.lobby.lobby_id]
        self._outbox.append(Finish(game.lobby.lobby_id, self.pool, now))
        if self._telemetry:
            playing = [p for party in game.parties for p in party.players if p is not game.leaver]
            start = max(started, now - self.population.telemetry_sec)
            self._outbox += self._telemetry.samples(playing, start, now)
        teams = [team for team in game.teams if team]
        if self.ladder and len(teams) > 1:
            short = None if game.refilled else game.leaver
            strengths = [
                strength - (short in team) * EMPTY_SEAT_POINTS / len(team)
                for team, strength in zip(teams, game.strengths)
            ]
            ranks = draw_ranks(strengths, self._play)
            result = Result(
                match_id=f"match-{game.lobby.lobby_id}",
                teams=tuple(
                    ResultTeam(tuple(p.name for p in team), rank)
                    for team, rank in zip(teams, ranks)
                ),
                ended_at=datetime.fromtimestamp(now, UTC),
                ladder=self.ladder,
                lobby_id=game.lobby.lobby_id,
                left=(game.leaver.name,) if game.leaver else (),
                at=now,
            )
            self._outbox.append(result)
        self._release(game.parties, now)

    def _release(self, parties: list[Party], now: float) -> None:
        population, random = self.population, self._play
        for party in parties:
            if random.random() * population.games_per_session < 1:
                self._idle.append(party)
            else:
                pause = population.break_sec * random.uniform(*BREAK_SPAN)
                self._plan(now + pause, partial(self._enqueue, party))
