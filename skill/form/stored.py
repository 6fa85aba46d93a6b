"""A player to bytes and back, in the format of `layout.py`."""

import sys
from array import array
from collections.abc import Sequence
from math import inf, nan
from typing import Literal

from evenmatch.schemas.errors import StateError
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.config import Config
from evenmatch.skill.form.layout import (
    UNSCORED,
    USUAL,
    WILD_HIGH,
    WILD_LOW,
    StoredPlayer,
    StoredSignal,
    StoredStanding,
    decode_player,
    encode_player,
)
from evenmatch.skill.form.player import Player
from evenmatch.skill.form.verdict import Shares
from evenmatch.skill.form.window import Window, is_usual

_BIG_ENDIAN = sys.byteorder == "big"
_SCORE_OF_KIND = {UNSCORED: nan, WILD_HIGH: inf, WILD_LOW: -inf}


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
    times: list[float] = []
    for row in range(rows):
        times.append(window.time_of(row))
    signals: dict[str, StoredSignal] = {}
    for signal in range(len(config.signals)):
        signals[config.signals[signal]] = _pack_signal(window, signal, rows)
    return encode_player(StoredPlayer(standing, _to_bytes("d", times), signals))


def unpack(name: str, packed: bytes, config: Config) -> Player:
    """Signals that the settings have dropped since are left out, and new ones start empty."""
    player: Player = Player(name, config)
    try:
        stored = decode_player(name, packed)
        _unpack_standing(player, stored.standing)
        for at in _numbers("d", stored.times):
            player.window.insert(player.window.size, at)
        for signal in range(len(config.signals)):
            if columns := stored.signals.get(config.signals[signal]):
                _unpack_signal(player.window, signal, columns)
    except (ValueError, ArithmeticError) as error:
        raise StateError(f"the stored form of {name!r} is damaged: {error}") from None
    return player


def _pack_signal(window: Window, signal: int, rows: int) -> StoredSignal:
    baseline: Baseline = window.baselines[signal]
    points, weights, lagged = baseline.sketch()
    values: list[float] = []
    scores: list[float] = []
    kinds: list[int] = []
    for row in range(rows):
        score: float = window.score_of(row, signal)
        values.append(window.value_of(row, signal))
        scores.append(score if is_usual(score) else 0.0)
        kinds.append(_kind_of(score))
    return StoredSignal(
        _to_bytes("d", points),
        _to_bytes("f", weights),
        _to_bytes("f", lagged),
        _to_bytes("d", values),
        _to_bytes("f", scores),
        bytes(kinds),
    )


def _kind_of(score: float) -> int:
    if is_usual(score):
        return USUAL
    return WILD_HIGH if score > 0 else WILD_LOW if score < 0 else UNSCORED


def _unpack_standing(player: Player, standing: StoredStanding) -> None:
    player.newest_at, player.learnt_until = standing.newest_at, standing.learnt_until
    player.read_at, player.changed_at = standing.read_at, standing.changed_at
    player.shares, player.carried = Shares(*standing.shares), Shares(*standing.carried)
    player.resumed_at = standing.resumed_at
    player.streak_at, player.streak_sec = standing.streak_at, standing.streak_sec
    player.joint_squares, player.own_squares = standing.joint_squares, standing.own_squares
    player.published_at, player.published_lean = standing.published_at, standing.published_lean


def _unpack_signal(window: Window, signal: int, columns: StoredSignal) -> None:
    baseline: Baseline = window.baselines[signal]
    baseline.restore(
        _numbers("d", columns.points), _numbers("f", columns.weights), _numbers("f", columns.lagged)
    )
    values, scores = _numbers("d", columns.values), _numbers("f", columns.scores)
    if not window.size == len(values) == len(scores) == len(columns.kinds):
        raise ValueError("its columns differ in length")
    for row in range(window.size):
        window.put(row, signal, values[row], _SCORE_OF_KIND.get(columns.kinds[row], scores[row]))


def _to_bytes(code: Literal["d", "f"], numbers: list[float]) -> bytes:
    if not numbers:
        return b""
    column = array(code, numbers)
    if _BIG_ENDIAN:
        column.byteswap()
    return column.tobytes()


def _numbers(code: Literal["d", "f"], packed: bytes) -> Sequence[float]:
    column = array(code, packed)
    if _BIG_ENDIAN:
        column.byteswap()
    return column
