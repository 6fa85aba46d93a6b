"""A player as bytes: one version byte, then MessagePack, with columns as little-endian arrays."""

import sys
from array import array
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from evenmatch.schemas.errors import StateError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.skill.form.baseline import Baseline
from evenmatch.skill.form.player import Player, Standing
from evenmatch.skill.form.verdict import Shares

VERSION = 1
_LITTLE_ENDIAN = sys.byteorder == "little"


class _Signal(Struct, array_like=True, gc=False):
    points: bytes
    weights: bytes
    lagged: bytes
    values: bytes
    scores: bytes
    kinds: bytes


class _Player(Struct, array_like=True, gc=False):
    # The fields of Standing, in order: changing them takes a new version.
    standing: tuple[
        float, float, float, Shares, float, Shares, float, float, float, float, float, float, float
    ]
    times: bytes
    signals: dict[str, _Signal]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Player).decode


def pack(player: Player, *, with_window: bool) -> bytes:
    player.score_fresh()
    end = None if with_window else 0
    signals = {
        name: _Signal(
            _to_bytes(window.baseline.points),
            _to_bytes(window.baseline.weights),
            _to_bytes(window.baseline.lagged),
            _to_bytes(window.values[:end]),
            _to_bytes(window.scores[:end]),
            bytes(window.kinds[:end]),
        )
        for name, window in player.windows.items()
    }
    stored = _Player(astuple(player.standing), _to_bytes(player.times[:end]), signals)
    return bytes([VERSION]) + _encode(stored)


def check_version(name: str, packed: bytes) -> None:
    if packed[:1] != bytes([VERSION]):
        raise StateError(
            f"the stored form of {name!r} has format {packed[0] if packed else None}, and this "
            f"release reads format {VERSION}; was it written by a later release?"
        )


def unpack(name: str, packed: bytes, settings: FormSettings) -> Player:
    """Signals that the settings have dropped since are left out, and new ones start empty."""
    check_version(name, packed)
    try:
        stored = _decode(packed[1:])
        player = Player(settings, Standing(*stored.standing))
        player.times = _numbers("d", stored.times)
        for signal_name, window in player.windows.items():
            signal = stored.signals.get(signal_name)
            if signal is None:
                window.insert(0, [None] * len(player.times))
                continue
            window.baseline = Baseline(
                _numbers("d", signal.points),
                _numbers("f", signal.weights),
                _numbers("f", signal.lagged),
            )
            window.values.extend(_numbers("d", signal.values))
            window.scores.extend(_numbers("f", signal.scores))
            window.kinds.extend(signal.kinds)
            if (
                not len(player.times)
                == len(window.values)
                == len(window.scores)
                == len(window.kinds)
            ):
                raise ValueError("its columns differ in length")
    except (ValueError, TypeError, IndexError) as error:
        raise StateError(f"the stored form of {name!r} is damaged: {error}") from None
    return player


def _to_bytes(numbers: "array[float]") -> bytes:
    return (numbers if _LITTLE_ENDIAN else _swapped(numbers)).tobytes()


def _numbers(code: Literal["d", "f"], packed: bytes) -> "array[float]":
    numbers = array(code, packed)
    return numbers if _LITTLE_ENDIAN else _swapped(numbers)


def _swapped(numbers: "array[float]") -> "array[float]":
    swapped = numbers[:]
    swapped.byteswap()
    return swapped
