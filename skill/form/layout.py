"""How a player is stored: one version byte, then MessagePack, with columns as little-endian arrays.

Any change here takes a new version.
"""

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import StateError

VERSION = 1
_VERSION_BYTE = bytes([VERSION])

StoredShares = tuple[float, float, float]  # cold, steady and hot


class StoredSignal(Struct, array_like=True, gc=False):
    points: bytes  # doubles
    weights: bytes  # singles
    lagged: bytes  # singles
    # The window, with an entry for each of the player's `times`.
    values: bytes  # doubles
    scores: bytes  # singles
    kinds: bytes  # a byte each, from the list in stored.py


class StoredStanding(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """The fields of `Player` that have these names."""

    newest_at: float
    learnt_until: float
    read_at: float
    shares: StoredShares
    changed_at: float
    carried: StoredShares
    resumed_at: float
    streak_at: float
    streak_sec: float
    joint_squares: float
    own_squares: float
    published_at: float
    published_lean: float


class StoredPlayer(Struct, array_like=True, gc=False):
    standing: StoredStanding
    times: bytes  # doubles
    signals: dict[str, StoredSignal]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(StoredPlayer).decode


def encode_player(player: StoredPlayer) -> bytes:
    return _VERSION_BYTE + _encode(player)


def decode_player(name: str, packed: bytes) -> StoredPlayer:
    """Raises StateError for another version, and ValueError for damage."""
    check_version(name, packed)
    return _decode(packed[1:])


def check_version(name: str, packed: bytes) -> None:
    if packed[:1] != _VERSION_BYTE:
        raise StateError(
            f"the stored form of {name!r} has format {packed[0] if packed else None}, and this "
            f"release reads format {VERSION}; was it written by a later release?"
        )
