"""Does a team with a `win_chance` of 60% win six games in ten? Needs DuckDB and matplotlib.

python examples/python/calibration.py FOLDER

FOLDER holds lobbies.jsonl, results.jsonl and ratings.jsonl from `evenmatch tail`. The plot goes to
calibration.png there. Lobbies with a newcomer are shown apart, since a first rating is a guess.
"""

import argparse
from itertools import groupby
from math import sqrt
from pathlib import Path
from typing import NamedTuple

import duckdb
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

NEWCOMER_GAMES = 10
POINTS = 8  # on each line, at most
LEAST_GAMES_A_POINT = 100

# Naming the columns skips all others, and reads files from any release alike.
COLUMNS = {
    "lobbies": {"lobby_id": "TEXT", "teams": "STRUCT(players TEXT[], win_chance DOUBLE)[]"},
    "results": {
        "lobby_id": "TEXT",
        "match_id": "TEXT",
        "ladder": "TEXT",
        "at": "DOUBLE",
        "teams": "STRUCT(players TEXT[], rank INTEGER)[]",
    },
    "ratings": {"match_id": "TEXT", "ladder": "TEXT", "games": "INTEGER"},
}

# One row for each lobby that was rated. Only its favourite counts, since the other teams' fates
# follow from that one. `tail` may repeat a line, and a server a result: neither counts twice.
GAMES = """
CREATE TABLE games AS
WITH favourites AS (
    SELECT lobby_id, arg_max(team, team.win_chance) AS team
    FROM (SELECT lobby_id, unnest(teams) AS team FROM lobbies)
    WHERE team.win_chance IS NOT NULL
    GROUP BY lobby_id
), first_results AS (
    SELECT DISTINCT ON (lobby_id) *, list_min([each.rank FOR each IN teams]) AS best
    FROM results
    ORDER BY lobby_id, "at"
), winners AS (
    SELECT *, [each.players FOR each IN teams IF each.rank = best] AS winners FROM first_results
), rated AS (
    SELECT ladder, match_id, min(games) AS fewest_games FROM ratings GROUP BY ALL
)
SELECT
    lobby_id,
    fewest_games <= $newcomer_games AS has_newcomer,
    team.win_chance AS chance,
    -- A draw between two counts as half a win.
    list_has_any(flatten(winners), team.players)::INTEGER / len(winners) AS won
FROM favourites JOIN winners USING (lobby_id) JOIN rated USING (ladder, match_id)
"""

# Most lobbies are nearly even, so each point has as many games as the next, not as wide a range.
CALIBRATION = """
WITH placed AS (
    SELECT *,
        count(*) OVER (PARTITION BY has_newcomer) AS total,
        row_number() OVER (PARTITION BY has_newcomer ORDER BY chance, lobby_id) - 1 AS place
    FROM games
)
SELECT has_newcomer, count(*), avg(chance) AS promised, avg(won)
FROM placed
GROUP BY has_newcomer, place * least($points, greatest(total // $least_games, 1)) // total
ORDER BY has_newcomer, promised
"""


class Point(NamedTuple):
    has_newcomer: bool
    games: int
    promised: float
    won: float

    @property
    def margin(self) -> float:
        """Were the chances true, `won` would be this near to them 19 times in 20."""
        return 1.96 * sqrt(self.promised * (1 - self.promised) / self.games)


def calibration(folder: Path) -> list[Point]:
    db = duckdb.connect()
    for table, columns in COLUMNS.items():
        file = str(folder / f"{table}.jsonl")
        db.read_json(file, columns=columns, format="newline_delimited").to_table(table)
    db.execute(GAMES, {"newcomer_games": NEWCOMER_GAMES})
    rows = db.execute(CALIBRATION, {"points": POINTS, "least_games": LEAST_GAMES_A_POINT})
    return [Point(*row) for row in rows.fetchall()]


def plot(points: list[Point], file: Path) -> None:
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    start = points[0].promised
    axes.axline((start, start), slope=1, color="grey", linestyle="--", label="as promised")
    for has_newcomer, line in groupby(points, lambda point: point.has_newcomer):
        line = list(line)
        _, games, promised, won = zip(*line)
        who = "with a newcomer" if has_newcomer else f"all past {NEWCOMER_GAMES} games"
        label = f"{who} ({sum(games):,} lobbies)"
        axes.errorbar(promised, won, [each.margin for each in line], fmt="o-", label=label)
    axes.set(
        title="How often the favourite wins, with 95% margins",
        xlabel="The favourite's win_chance",
        ylabel="Its share of wins",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(file, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        points = calibration(folder)
    except duckdb.Error as error:
        parser.error(str(error))
    if not points:
        parser.error("no rated result names the `lobby_id` of a lobby that has a `win_chance`")
    print("newcomer  lobbies  promised     won")
    for each in points:
        print(
            f"{'yes' if each.has_newcomer else 'no':8} {each.games:8,} {each.promised:9.1%} "
            f"{each.won:7.1%} ± {each.margin:.1%}"
        )
    plot(points, folder / "calibration.png")
    print(f"wrote {folder / 'calibration.png'}")


if __name__ == "__main__":
    main()
