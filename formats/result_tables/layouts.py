"""Which columns of a table with a row for each match hold the two sides and their outcome."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, count, takewhile
from typing import NamedTuple

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.result_file import ResultFile

Pair = tuple[str, str]

_COLOURS = ("white", "black", "red", "blue", "yellow", "green", "orange")
_USUAL_SIDES = (
    ("white", "black"), ("home", "away"), ("red", "blue"), ("1", "2"), ("a", "b"),
    ("player", "opponent"), ("winner", "loser"),
)  # fmt: skip
_OTHER_COLOURS = [pair for pair in combinations(_COLOURS, 2) if pair not in _USUAL_SIDES]
_ALL_SIDES = (*_USUAL_SIDES, ("home", "visitor"), ("winning", "losing"), *_OTHER_COLOURS)
_SIDES = {side for pair in _ALL_SIDES for side in pair}
# What a result calls a side that may be worth something. `winner` would give the outcome away.
_SIDE_NAMES = {side: side for side in (*_COLOURS, "home", "away")} | {"visitor": "away"}

_USUAL_WHO = (
    "{}_id", "player{}_id", "player_{}_id", "{}_players", "team{}_players", "team_{}_players",
    "{}", "{}s", "player{}", "player_{}", "p{}", "{}_player", "{}_name", "{}_team", "team{}",
    "team_{}",
)  # fmt: skip
_WHO = (*_USUAL_WHO, "{}team", "player{}_name", "player_{}_name", "team{}_name", "team_{}_name")
_POINTS = (
    "{}_score", "score{}", "score_{}", "player{}_score", "player_{}_score", "p{}_score",
    "team{}_score", "team_{}_score", "{}_goals", "{}_points", "{}_team_score", "score_team{}",
    "score_team_{}", "goals{}", "goals_{}", "team{}_points", "team_{}_points", "{}_team_goal",
    "result{}", "result_{}",
)  # fmt: skip
_FULL_TIME_GOALS = (("fthg", "ftag"), ("hg", "ag"), ("hgoal", "vgoal"))
_RANKS = ("{}_rank", "rank{}", "rank_{}")
_WINNER = ("winner", "winner_id")
_LAST_RESORTS = ("ftr", "res", "ft")

_SIDE = "|".join(sorted(_SIDES, key=len, reverse=True))
_PLACE = r"(?<!\d)\d\d?|(?:(?<=[\d_])[ab])|partner|defen[cs]e|defender|offen[cs]e|attack(?:er)?"
# One of a side's several columns: `red_1`, `team1_player2`, `winner2_name`, `player2_team1`.
_SEATS = (
    re.compile(
        r"(?!(?:player|p)_?\d_team_?[12ab])"
        rf"(?:(?:team|t|player|p)_?)?(?P<side>{_SIDE})(?:_?team|s)?_?(?:players?|p)?_?"
        rf"(?P<seat>{_PLACE})(?:_name|_id)?"
    ),
    re.compile(rf"(?:player|p)_?(?P<seat>\d\d?)_(?:team_?)?(?P<side>{_SIDE})(?:_name|_id)?"),
    re.compile(r"(?P<seat>partner)_?(?P<side>[12ab]?)"),
)
_WHO_COLUMNS = {form.format(side) for form in _WHO for side in _SIDES}
_COLUMNS = (_WHO_COLUMNS - {"1", "2", "a", "b"}).union(
    (form.format(side) for form in _POINTS + _RANKS for side in _SIDES),
    (*cells.RESULT, *_WINNER, "score", *_LAST_RESORTS),
    *_FULL_TIME_GOALS,
)


class Layout(NamedTuple):
    sides: Pair
    who: tuple[Sequence[str], Sequence[str]]  # each side's columns
    points: Pair | None
    ranks: Pair | None
    stated: Sequence[str]  # the columns that say who won, the decisive one first
    is_numbered: bool = False  # as in player1 to player4

    @property
    def columns(self) -> list[str]:
        return [*self.who[0], *self.who[1]]

    @property
    def is_usual(self) -> bool:
        """Others give way to any usual reading: `red,yellow` may count cards."""
        return self.sides in _USUAL_SIDES and tuple(self.columns) in _spelt(_USUAL_WHO, self.sides)

    @property
    def lists_winner_first(self) -> bool:
        return self.sides[0] in ("winner", "winning")

    @property
    def side_names(self) -> list[str | None]:
        return [_SIDE_NAMES.get(side) for side in self.sides]


def is_column(name: str) -> bool:
    return name in _COLUMNS or is_seat(name)


def is_seat(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in _SEATS)


def find(file: ResultFile) -> Layout | None:
    """The first that fits, unless `--column` points to another, or another explains it."""
    found = list(_fitting(file))
    # `player1,player2` are partners where there is an `opponent1` too.
    whole = [a for a in found if not any(set(a.columns) < set(b.columns) for b in found)]
    return max(
        whole,
        key=lambda layout: (len(file.chosen.intersection(layout.columns)), layout.is_usual),
        default=None,
    )


def with_numbered_players(layout: Layout, file: ResultFile) -> Layout:
    """`player1` to `player4` with two scores are two a side. Raises FileError for other cases."""
    header, first = set(file.header or ()), layout.who[0][0]
    if layout.sides != ("1", "2") or len(layout.columns) > 2 or first in file.chosen:
        return layout
    numbered = (first.replace("1", str(number)) for number in count(1))
    players = list(takewhile(header.__contains__, numbered))
    if len(players) <= 2:
        return layout
    ours, theirs = players[: len(players) // 2], players[len(players) // 2 :]
    has_two_scores = layout.points and layout.points[0].replace("1", "3") not in header
    options = [f"--column team{n}={name}" for n, side in ((1, ours), (2, theirs)) for name in side]
    if len(ours) != len(theirs) or not has_two_scores or first.startswith("team"):
        raise FileError(
            f"{file.name}: the header {file.quoted_header} has {len(players)} players, and does "
            f"not say who plays with whom. For two sides, give the likes of {' '.join(options)}. "
            "A free-for-all needs a row for each player: `match_id,player,rank`"
        )
    warn(
        f"{file.name}: reading {' and '.join(ours)} against {' and '.join(theirs)}; "
        "--column team1=HEADER and --column team2=HEADER, once for each player, say otherwise"
    )
    return layout._replace(who=(ours, theirs), is_numbered=True)


def _fitting(file: ResultFile) -> Iterator[Layout]:
    header = file.header or []
    for sides in _ALL_SIDES:
        who = _who(file, sides)
        if not who:
            continue
        if sides in _OTHER_COLOURS and header.index(who[0][0]) > header.index(who[1][0]):
            sides, who = sides[::-1], who[::-1]
        points = _pair(file, _spelt(_POINTS, sides))
        if sides[0] == "home":
            points = _pair(file, [*_spelt(_POINTS, sides), *_FULL_TIME_GOALS])
        elif sides[0] == "player" and {"score", "opponent_score"}.issubset(header):
            points = "score", "opponent_score"
        ranks = _pair(file, _spelt(_RANKS, sides))
        stated = [name for name in (*_WINNER, file.column(cells.RESULT)) if name in header]
        if "score" in header and "score" not in (points or ()):
            stated += ["score"] * (not stated or "score" in file.chosen)
        if not (stated or points or ranks):
            stated = [name for name in _LAST_RESORTS if name in header][:1]
        stated.sort(key=lambda name: name not in file.chosen)
        # Beside an outcome, ranks are the sides' standing before the match, as in tennis.
        if (stated or points) and file.chosen.isdisjoint(ranks or ()):
            ranks = None
        layout = Layout(sides, who, points, ranks, stated)
        if stated or points or ranks or layout.lists_winner_first:
            yield layout


def _who(file: ResultFile, sides: Pair) -> tuple[list[str], list[str]] | None:
    alike = _pair(file, _spelt(_WHO, sides))
    first, second = (
        _columns_of(file, side, alike[place] if alike else "") for place, side in enumerate(sides)
    )
    is_plain = len(first) == len(second) == 1 and file.chosen.isdisjoint(first + second)
    return (first, second) if first and second and (alike or not is_plain) else None


def _columns_of(file: ResultFile, side: str, usual: str) -> list[str]:
    own = file.column(tuple(form.format(side) for form in _WHO))
    own = own if own in file.chosen else usual or own
    seats = _seats(file, side)
    # Beside the side's own column, others are its partners only if none of them is the first.
    if own and seats and next(iter(seats)) in ("2", "partner"):
        return [own, *seats.values()]
    if own and file.chosen.isdisjoint(seats.values()):
        return [own]
    return list(seats.values())


def _seats(file: ResultFile, side: str) -> dict[str, str]:
    """The side's columns by seat. If there are several sets, as of ids and of names, the best."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for name in file.header or ():
        for found in (pattern.fullmatch(name) for pattern in _SEATS):
            if found and (found["side"] or "player") == side:
                shape = name[: found.start("seat")] + name[found.end("seat") :]
                sets[shape][found["seat"]] = name

    def merit(shape: str) -> tuple[bool, ...]:
        is_chosen = not file.chosen.isdisjoint(sets[shape].values())
        return is_chosen, len(sets[shape]) > 1, "player" in shape, shape.endswith("_id")

    return dict(sorted(sets[max(sets, key=merit, default="")].items()))


def _spelt(forms: tuple[str, ...], sides: Pair) -> list[Pair]:
    return [(form.format(sides[0]), form.format(sides[1])) for form in forms]


def _pair(file: ResultFile, pairs: list[Pair]) -> Pair | None:
    present = filter(set(file.header or ()).issuperset, pairs)
    return max(present, key=lambda pair: len(file.chosen.intersection(pair)), default=None)
