"""A player to bytes and back, in the format of `layout.py`."""

from math import inf, nan

from evenmatch.kernel.arrays import Floats
from evenmatch.schemas.errors import StateError
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.columns import DOUBLE, SINGLE, from_column, to_column
from evenmatch.skill.form.config import Config
from evenmatch.skill.form.layout import (
    StoredPlayer,
    StoredSignal,
    StoredStanding,
    decode_player,
    encode_player,
)
from evenmatch.skill.form.player import Player
from evenmatch.skill.form.verdict import Shares
from evenmatch.skill.form.window import Window, is_usual

# The stored `kinds`: what became of a value when it was scored. Only a usual one keeps its score.
_UNSCORED = 0
_USUAL = 1
_WILD_HIGH = 2
_WILD_LOW = 3


def pack(player: Player, config: Config, with_window: bool) -> bytes:
    window: Window = player.window
    rows: int = window.size if with_window else 0
    standing = StoredStanding(
        player.newest_at,
        player.learnt_until,
        player.read_at,
        (player.shares.cold, player.shares.steady, player.shares.hot),
        player.changed_at,
        (player.carried.cold, player.carried.steady, player.carried.hot),
        player.resumed_at,
        player.streak_at,
        player.streak_sec,
        player.joint_squares,
        player.own_squares,
        player.published_at,
        player.published_lean,
    )
    times: Floats = Floats(rows)
    for row in range(rows):
        times.at[row] = window.time_of(row)
    signals: dict[str, StoredSignal] = {}
    for signal in range(len(config.signals)):
        signals[config.signals[signal]] = _pack_signal(window, signal, rows)
    return encode_player(StoredPlayer(standing, to_column(times, 0, rows, DOUBLE), signals))


def unpack(name: str, packed: bytes, config: Config) -> Player:
    """Signals that the settings have dropped since are left out, and new ones start empty."""
    player: Player = Player(name, config)
    try:
        stored = decode_player(name, packed)
        _unpack_standing(player, stored.standing)
        _unpack_times(player.window, stored.times)
        for signal in range(len(config.signals)):
            if columns := stored.signals.get(config.signals[signal]):
                _unpack_signal(player.window, signal, columns)
    except (ValueError, ArithmeticError) as error:
        raise StateError(f"the stored form of {name!r} is damaged: {error}") from None
    return player


def _pack_signal(window: Window, signal: int, rows: int) -> StoredSignal:
    baseline: Baseline = window.baselines[signal]
    points, weights, lagged = baseline.packed()
    values: Floats = Floats(rows)
    scores: Floats = Floats(rows)
    kinds: list[int] = []
    for row in range(rows):
        score: float = window.score_of(row, signal)
        values.at[row] = window.value_of(row, signal)
        scores.at[row] = score if is_usual(score) else 0.0
        kinds.append(_kind_of(score))
    return StoredSignal(
        points,
        weights,
        lagged,
        to_column(values, 0, rows, DOUBLE),
        to_column(scores, 0, rows, SINGLE),
        bytes(kinds),
    )


def _kind_of(score: float) -> int:
    if is_usual(score):
        return _USUAL
    return _WILD_HIGH if score > 0 else _WILD_LOW if score < 0 else _UNSCORED


def _score_of(kind: int, stored_score: float) -> float:
    if kind == _USUAL:
        return stored_score
    return inf if kind == _WILD_HIGH else -inf if kind == _WILD_LOW else nan


def _unpack_standing(player: Player, standing: StoredStanding) -> None:
    player.newest_at, player.learnt_until = standing.newest_at, standing.learnt_until
    player.read_at, player.changed_at = standing.read_at, standing.changed_at
    player.shares, player.carried = Shares(*standing.shares), Shares(*standing.carried)
    player.resumed_at = standing.resumed_at
    player.streak_at, player.streak_sec = standing.streak_at, standing.streak_sec
    player.joint_squares, player.own_squares = standing.joint_squares, standing.own_squares
    player.published_at, player.published_lean = standing.published_at, standing.published_lean


def _unpack_times(window: Window, column: bytes) -> None:
    rows: int = len(column) // DOUBLE
    times: Floats = Floats(rows)
    from_column(column, times, 0, rows, DOUBLE)
    for row in range(rows):
        window.insert(row, times.at[row])


def _unpack_signal(window: Window, signal: int, columns: StoredSignal) -> None:
    baseline: Baseline = window.baselines[signal]
    baseline.restore(columns.points, columns.weights, columns.lagged)
    values: Floats = Floats(window.size)
    scores: Floats = Floats(window.size)
    from_column(columns.values, values, 0, window.size, DOUBLE)
    from_column(columns.scores, scores, 0, window.size, SINGLE)
    kinds: bytes = columns.kinds
    if len(kinds) != window.size:
        raise ValueError("its columns differ in length")
    for row in range(window.size):
        window.put(row, signal, values.at[row], _score_of(kinds[row], scores.at[row]))
