"""One simulated history of matches, written in each layout that `evenmatch rate` reads."""

import json
import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_START = datetime(2024, 1, 1, tzinfo=UTC)
_GAMES_A_PLAYER = 40
_MOVES = ("e4", "e5", "Nf3", "Nc6", "Bb5", "a6", "Ba4", "Nf6", "O-O", "Be7", "Rxe1+", "bxc5")


class Game(NamedTuple):
    match_id: str
    ended_at: datetime
    teams: tuple[list[str], list[str]]
    scores: tuple[int, int]

    @property
    def ranks(self) -> tuple[int, int]:
        first, second = self.scores
        return 1 + (first < second), 1 + (first > second)

    @property
    def chess_result(self) -> str:
        return {(1, 2): "1-0", (2, 1): "0-1", (1, 1): "1/2-1/2"}[self.ranks]


Layout = Callable[[list[Game]], Iterator[str]]


def history(games: int, team_size: int, seed: int) -> list[Game]:
    rng, seats = random.Random(seed), 2 * team_size
    players = [f"player{n}" for n in range(max(games * seats // _GAMES_A_PLAYER, 4 * seats))]
    played, ended_at = [], _START
    for number in range(games):
        names = rng.sample(players, seats)
        ended_at += timedelta(seconds=rng.randrange(1, 120))
        teams, scores = (names[:team_size], names[team_size:]), (rng.randrange(9), rng.randrange(9))
        played.append(Game(f"{number:08x}", ended_at, teams, scores))
    return played


def json_lines(games: list[Game]) -> Iterator[str]:
    for game in games:
        teams = [{"players": names, "rank": rank} for names, rank in zip(game.teams, game.ranks)]
        ended_at = game.ended_at.isoformat()
        yield json.dumps({"match_id": game.match_id, "ended_at": ended_at, "teams": teams})


def chess_table(games: list[Game]) -> Iterator[str]:
    yield "date,white,black,result"
    for game in games:
        yield f"{game.ended_at.date()},{game.teams[0][0]},{game.teams[1][0]},{game.chess_result}"


def league_table(games: list[Game]) -> Iterator[str]:
    """As a spreadsheet saves one, with quotes and the day first."""
    yield '"Date","Time","Home team","Away team","Home score","Away score"'
    for game in games:
        (home,), (away,) = game.teams
        when = f'"{game.ended_at:%d.%m.%Y}","{game.ended_at:%H:%M}"'
        yield f'{when},"{home}","{away}",{game.scores[0]},{game.scores[1]}'


def team_table(games: list[Game]) -> Iterator[str]:
    yield "match_id,ended_at,team1,team2,score1,score2"
    for game in games:
        cells = [*map(";".join, game.teams), *map(str, game.scores)]
        yield f"{game.match_id},{game.ended_at:%Y-%m-%d %H:%M:%S},{','.join(cells)}"


def player_table(games: list[Game]) -> Iterator[str]:
    yield "match_id,ended_at,player,team,rank"
    for game in games:
        match = f"{game.match_id},{game.ended_at.isoformat()}"
        for team, names, rank in zip(("red", "blue"), game.teams, game.ranks):
            yield from (f"{match},{name},{team},{rank}" for name in names)


def pgn(games: list[Game]) -> Iterator[str]:
    """With the tags of a Lichess export, and 20 to 59 moves."""
    for number, game in enumerate(games):
        day = f"{game.ended_at:%Y.%m.%d}"
        tags = {
            "Event": "Rated Blitz game", "Site": f"https://lichess.org/{game.match_id}",
            "Date": day, "White": game.teams[0][0], "Black": game.teams[1][0],
            "Result": game.chess_result, "UTCDate": day, "UTCTime": game.ended_at.time(),
            "WhiteElo": 1500, "BlackElo": 1500, "Variant": "Standard", "TimeControl": "180+2",
            "ECO": "C88", "Termination": "Normal",
        }  # fmt: skip
        yield from (f'[{name} "{text}"]' for name, text in tags.items())
        turns = range(1, 21 + number % 40)
        moves = (f"{n}. {_MOVES[2 * n % 12]} {_MOVES[(2 * n + 1) % 12]}" for n in turns)
        yield f"\n{' '.join(moves)} {game.chess_result}\n"
