"""The studio's backend and game servers: they assign or abort, lose players, and end games."""

from dataclasses import dataclass, field
from functools import partial

from evenmatch.rehearsal.players import Players, Visit
from evenmatch.rehearsal.stage import Stage
from evenmatch.schemas.records import (
    DEFAULT,
    Abort,
    Assignment,
    Backfill,
    Finish,
    Leave,
    Lobby,
    Outcome,
    Result,
    ResultTeam,
    Status,
    Team,
)
from evenmatch.schemas.rehearsals import REHEARSAL

# `.invalid` is reserved, so no one can ever connect to it.
CONNECTION = "rehearsal.invalid:7777"
SERVER_START_SEC = (0.2, 0.8)
# Shares of the mean length of a game.
GAME_SPAN = (0.7, 1.3)
LEAVING_SPAN = (0.05, 0.6)
# An ended game is kept this long, for the news that is still on its way.
KEEP_SEC = 120.0


@dataclass(slots=True, eq=False)
class Game:
    lobby_id: str
    seating: Lobby | Backfill | None = None
    visits: list[Visit] = field(default_factory=list)
    leavers: set[str] = field(default_factory=set)
    joiners: set[str] = field(default_factory=set)
    mode: str | None = None
    has_begun: bool = False
    # Its end has been asked for.
    is_ending: bool = False
    end: Outcome | None = None


class Servers:
    def __init__(self, stage: Stage, players: Players) -> None:
        self._stage, self._players, self._habits = stage, players, stage.plan.habits
        self._games: dict[str, Game] = {}
        self._leaving: dict[str, Visit] = {}
        # One that something else gave to a lobby, though the plan is to take none.
        self.real_server: str | None = None

    def hear_seating(self, seating: Lobby | Backfill) -> None:
        stage, game = self._stage, self._game(seating.lobby_id)
        if isinstance(seating, Backfill) or game.seating is None:
            game.seating = seating
        if isinstance(seating, Lobby):
            game.mode = seating.mode
        else:
            game.joiners.update(player for seat in seating.details for player in seat.players)
        if stage.is_closing:
            self._call_off(game)
        elif isinstance(seating, Lobby) and not stage.plan.real_servers:
            stage.within(SERVER_START_SEC, partial(self._find_a_server, game, seating))

    def hear_status(self, visit: Visit, status: Status) -> None:
        if status.status not in ("matched", "assigned") or status.lobby_id is None:
            return
        game = self._game(status.lobby_id)
        if visit not in game.visits:
            game.visits.append(visit)
        if game.end:
            self._see_off(game, visit)
        elif status.status == "assigned" and not visit.is_playing:
            self._connect(game, visit)

    def hear_outcome(self, outcome: Outcome) -> None:
        if outcome.connection not in (None, CONNECTION) and not self._stage.plan.real_servers:
            self.real_server = outcome.connection
        if leaver := self._leaving.pop(outcome.id, None):
            leaver.has_left = outcome.done
            if outcome.done:
                self._players.release(leaver, is_eager=True)
        if not outcome.lobby_id or (game := self._game(outcome.lobby_id)).end:
            return
        if outcome.done and outcome.state in ("aborted", "finished") and outcome.of != "result":
            self._close(game, outcome)
        elif outcome.of == "result" and not outcome.done:
            self._call_off(game)

    def call_off_all(self) -> None:
        for game in self._games.values():
            self._call_off(game)

    def _game(self, lobby_id: str) -> Game:
        if lobby_id not in self._games:
            self._games[lobby_id] = Game(lobby_id)
        return self._games[lobby_id]

    def _find_a_server(self, game: Game, lobby: Lobby) -> None:
        if self._stage.happens(self._habits.gets_no_server):
            self._abort(game, "rehearsal: no server")
        elif not game.is_ending:
            self._stage.send(Assignment(lobby.lobby_id, CONNECTION, lobby.pool))

    def _connect(self, game: Game, visit: Visit) -> None:
        stage = self._stage
        visit.is_playing = True
        if not game.has_begun:
            game.has_begun = True
            stage.within(self._in_seconds(GAME_SPAN), partial(self._end, game))
        if visit.has_cancelled:
            self._leave(game, visit)
        elif stage.happens(self._habits.leaves):
            stage.within(self._in_seconds(LEAVING_SPAN), partial(self._leave, game, visit))

    def _in_seconds(self, shares: tuple[float, float]) -> tuple[float, float]:
        game_sec = self._stage.plan.mean_game_sec
        return shares[0] * game_sec, shares[1] * game_sec

    def _leave(self, game: Game, visit: Visit) -> None:
        if game.is_ending or visit.has_left:
            return
        visit.has_left = True
        stage, ticket, leave_id = self._stage, visit.ticket, self._stage.new_id("leave")
        self._maybe_block(game, visit)
        game.leavers.update(ticket.players)
        self._leaving[leave_id] = visit
        refill = not stage.happens(self._habits.wants_no_refill)
        stage.send(
            Leave(
                lobby_id=game.lobby_id,
                players=ticket.players,
                pool=ticket.pool,
                refill=refill,
                leave_id=leave_id,
            )
        )

    def _abort(self, game: Game, reason: str) -> None:
        if game.is_ending or game.seating is None:
            return
        game.is_ending = True
        left_out: tuple[str, ...] = ()
        if game.visits and self._stage.happens(self._habits.abort_leaves_one_out):
            left_out = self._stage.random.choice(game.visits).ticket.players[:1]
        self._stage.send(Abort(game.lobby_id, game.seating.pool, left_out, reason))

    def _end(self, game: Game) -> None:
        stage, habits, seating = self._stage, self._habits, game.seating
        if game.is_ending:
            return
        if seating is None:
            return stage.within(SERVER_START_SEC, partial(self._end, game))
        playing = [each for each in game.visits if each.is_playing and not each.has_left]
        if playing and stage.happens(habits.loses_someone_at_the_end):
            self._leave(game, stage.random.choice(playing))
        if stage.happens(habits.server_crashes):
            return self._abort(game, "rehearsal: the server crashed")
        game.is_ending = True
        teams = [team for team in seating.teams if team.players or team.open_seats]
        if len(teams) > 1 and not stage.happens(habits.ends_with_no_result):
            stage.send(self._result(game, seating, teams))
            if stage.happens(habits.ends_with_only_a_result):
                return
        stage.send(Finish(game.lobby_id, seating.pool))

    def _result(self, game: Game, seating: Lobby | Backfill, teams: list[Team]) -> Result:
        ranks = self._stage.random.sample(range(1, len(teams) + 1), len(teams))
        return Result(
            self._stage.new_id("match"),
            tuple(_reported(game, team, rank) for team, rank in zip(teams, ranks)),
            ladder=REHEARSAL + (seating.ladder or DEFAULT),
            lobby_id=game.lobby_id,
            left=tuple(
                player for team in teams for player in team.players if player in game.leavers
            ),
            mode=game.mode,
        )

    def _call_off(self, game: Game) -> None:
        if game.seating and not game.end:
            game.is_ending = True
            self._stage.send(Finish(game.lobby_id, game.seating.pool))

    def _close(self, game: Game, end: Outcome) -> None:
        stage, game.end, game.is_ending = self._stage, end, True
        for visit in game.visits:
            self._see_off(game, visit)
        is_late = not stage.is_closing and stage.happens(self._habits.is_aborted_too_late)
        if is_late and end.of == "finish" and game.seating:
            stage.send(Abort(game.lobby_id, game.seating.pool, (), "rehearsal: too late"))
        stage.within((KEEP_SEC, KEEP_SEC), partial(self._forget, game))

    def _see_off(self, game: Game, visit: Visit) -> None:
        """After an abort, the ticket's own statuses say what becomes of it."""
        if game.end and game.end.of != "abort":
            self._maybe_block(game, visit)
            self._players.release(visit)

    def _maybe_block(self, game: Game, visit: Visit) -> None:
        if self._stage.happens(self._habits.blocks_afterwards):
            visit.party.block(self._stage.random.choice(game.visits).ticket.players[0])

    def _forget(self, game: Game) -> None:
        del self._games[game.lobby_id]


def _reported(game: Game, team: Team, rank: int) -> ResultTeam:
    """Bots have played in its open seats."""
    # A party that left and came back to the same game has two visits.
    parties = dict.fromkeys(visit.ticket.players for visit in game.visits)
    return ResultTeam(
        tuple(team.players),
        rank,
        roles=team.roles,
        parties=tuple(each for each in parties if len(each) > 1 and {*each} <= {*team.players}),
        bots=team.open_seats,
        joined=tuple(player for player in team.players if player in game.joiners),
    )
