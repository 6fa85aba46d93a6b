"""Simulated players and game servers, as the matcher's clients would be.

A world has no clock and knows no core: `due` gives the records that it sends by a given time, and
`hear` takes what the services publish. `simulate` wires it to the cores, and `demo` to Kafka.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf
from random import Random
from statistics import fmean

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import (
    DEFAULT,
    ENDINGS,
    Backfill,
    Finish,
    Input,
    Leave,
    Lobby,
    Output,
    Rating,
    Ready,
    Sample,
    Status,
)
from evenmatch.schemas.settings import Settings
from evenmatch.sim.crowd import Crowd
from evenmatch.sim.game import Game
from evenmatch.sim.players import Party, Player
from evenmatch.sim.population import Population
from evenmatch.sim.ticket_writer import TicketWriter

IMPORTED_GAMES = 100
# Shares of their means.
GAME_SPAN = (0.7, 1.3)
BREAK_SPAN = (0.5, 1.5)
# Shares of a game: when a player may leave, and how long their seat is then offered.
LEAVING_SPAN = (0.1, 0.5)
ANSWER_SPAN = (0.1, 0.5)  # shares of a ready check


def minds_pings(queue: QueueSettings) -> bool:
    has_rule = "ping" in queue.rulebook.builtins or "ping" in queue.costs
    has_limit = queue.max_ping_ms is not None or bool(queue.closed_regions)
    return has_rule or has_limit or queue.require_pings


class World:
    def __init__(
        self,
        population: Population,
        settings: Settings,
        queues: str | Sequence[str],
        *,
        seed: int = 0,
        start: float = 0.0,
        prefix: str = "player-",
        pool: str = DEFAULT,
        telemetry: bool = True,
        pings: bool = False,
    ) -> None:
        """With `pings`, tickets carry them even if these queues take no notice."""
        self.population, self.pool = population, pool
        names = [queues] if isinstance(queues, str) else queues
        self.queues = {name: settings.queues[name] for name in names}
        if unknown := sorted(population.queue_weights.keys() - settings.queues.keys()):
            raise SettingsError(f"population: queue_weights names {unknown[0]!r}, not a queue")
        self.ladders = list(dict.fromkeys(q.rated_by for q in self.queues.values() if q.rated_by))
        # Separate streams, so that two settings meet the same players arriving at the same times.
        self._arrivals, self._play = Random(f"{seed} arrivals"), Random(f"{seed} play")
        self._crowd = Crowd(population, self.queues, seed, prefix)
        self._idle = list(self._crowd.parties)
        sends_pings = pings or any(map(minds_pings, self.queues.values()))
        self._tickets = TicketWriter(population, self.queues, pool, prefix, sends_pings)
        self.players = {player.name: player for party in self._idle for player in party.players}
        self.games: dict[str, Game] = {}  # those being played, by lobby id
        self._telemetry = None
        if telemetry:
            from evenmatch.sim.telemetry import (
                Telemetry,
            )  # Only it needs numpy, which loads slowly.

            self._telemetry = Telemetry(population, settings.form, seed)
        self._waiting: dict[str, Party] = {}
        self._agenda: list[tuple[float, int, Callable[[float], None]]] = []
        self._order = count()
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
        error = max(self.population.rating_error, 1)
        return [
            Rating(
                player.name,
                player.rating + self._edge_on(ladder, player),
                ladder,
                error,
                games=IMPORTED_GAMES,
                at=now,
            )
            for ladder in self.ladders
            for player in self.players.values()
            if not player.is_newcomer
        ]

    def skill_on(self, ladder: str, name: str) -> float:
        """The player's hidden skill, which this ladder has to find."""
        player = self.players[name]
        return player.skill + self._edge_on(ladder, player)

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
        if isinstance(record, Status):
            if record.ticket_id in self._waiting:
                self._hear_status(record, now)
        elif isinstance(record, Rating):
            if record.ladder in self.ladders and (player := self.players.get(record.player)):
                player.rating, player.rank = record.rating, record.rank
                player.games += record.match_id is not None
        elif isinstance(record, (Lobby, Backfill)):
            parties = [self._waiting.pop(each) for each in record.tickets if each in self._waiting]
            if parties and isinstance(record, Lobby):
                self._start_game(record, parties, now)
            elif isinstance(record, Backfill) and (game := self.games.get(record.lobby_id)):
                game.join(record, parties)
            else:
                self._release(parties, now)

    def _edge_on(self, ladder: str, player: Player) -> float:
        if not player.queue_skill:
            return 0.0
        own = [name for name, queue in self.queues.items() if queue.rated_by == ladder]
        return fmean([player.queue_skill.get(name, 0.0) for name in own])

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
        if len(party.players) > 1 and session.random() < self._crowd.apart:
            party.still_playing = len(party.players)
            for player in party.players:
                alone = Party([player], party.pings, friends=party)
                alone.queues = self._crowd.choose_queues(alone, session)
                # Friends who came at one moment would meet in one lobby after all.
                later = now + session.random() * population.game_sec
                self._plan(later, partial(self._enqueue, alone))
        else:
            party.queues = self._crowd.choose_queues(party, session)
            self._enqueue(party, now)

    def _end_session(self, party: Party) -> None:
        if friends := party.friends:
            friends.still_playing -= 1
            if not friends.still_playing:
                self._idle.append(friends)
        else:
            self._idle.append(party)

    def _enqueue(self, party: Party, now: float) -> None:
        ticket = self._tickets.write(party, now)
        self._outbox.append(ticket)
        self._waiting[ticket.ticket_id] = party

    def _hear_status(self, status: Status, now: float) -> None:
        if status.status == "proposed":
            for name in status.players:
                accept = self._play.random() >= self.population.declines
                allowed_sec = (status.deadline or status.at) - status.at
                at = now + allowed_sec * self._play.uniform(*ANSWER_SPAN)
                ready = Ready(status.ticket_id, name, accept, self.pool, status.lobby_id, at)
                self._plan(at, partial(self._send, ready))
        elif status.status in ENDINGS and status.status != "matched":
            self._end_session(self._waiting.pop(status.ticket_id))

    def _send(self, record: Input, _: float) -> None:
        self._outbox.append(record)

    def _start_game(self, lobby: Lobby, parties: list[Party], now: float) -> None:
        population, random = self.population, self._play
        teams = [[self.players[name] for name in team.players] for team in lobby.teams]
        game = self.games[lobby.lobby_id] = Game(lobby, teams, parties, population)
        length = population.game_sec * random.uniform(*GAME_SPAN)
        self._plan(now + length, partial(self._end_game, game, now))
        seated = [player for team in teams for player in team]
        if random.random() >= (1 - population.leavers) ** len(seated):
            leaver = random.choice(seated)
            leaving = now + length * random.uniform(*LEAVING_SPAN)
            self._plan(leaving, partial(self._leave, game, leaver))

    def _leave(self, game: Game, leaver: Player, now: float) -> None:
        # No one is sent to play alone in a team that all have left.
        refill = game.leave(leaver) and self.population.backfill
        lobby_id, formation = game.lobby.lobby_id, game.formation()
        self._outbox.append(
            Leave(lobby_id, (leaver.name,), self.pool, refill, None, now, formation)
        )

    def _end_game(self, game: Game, started: float, now: float) -> None:
        del self.games[game.lobby.lobby_id]
        self._outbox.append(Finish(game.lobby.lobby_id, self.pool, now))
        if self._telemetry:
            playing = [p for party in game.parties for p in party.players if p is not game.leaver]
            start = max(started, now - self.population.telemetry_sec)
            self._outbox += self._telemetry.samples(playing, start, now)
        ladder = self.queues[game.lobby.queue].rated_by
        if ladder and (result := game.result(ladder, now - started, now, self._play)):
            self._outbox.append(result)
        self._release(game.parties, now)

    def _release(self, parties: list[Party], now: float) -> None:
        population, random = self.population, self._play
        for party in parties:
            if random.random() * population.games_per_session < 1:
                self._end_session(party)
            else:
                pause = population.break_sec * random.uniform(*BREAK_SPAN)
                self._plan(now + pause, partial(self._enqueue, party))
