"""The backup file, written and read as a stream.

    MAGIC, then one byte of format version
    blocks, each four bytes of length and then that much MessagePack, compressed with zlib
    four zero bytes
    the SHA-256 of all that came before

The first block is the `Header`. Each of the others is a list of entries.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import StateError

MAGIC = b"evenmatch backup\n"
VERSION = 1
_BLOCK_BYTES = 1 << 20
# Far above what is written, so that a damaged length cannot ask for gigabytes.
_MAX_BLOCK_BYTES = 64 << 20
_LENGTH_BYTES = 4
_FASTEST_COMPRESSION = 1

_T = TypeVar("_T")


class Section(IntEnum):
    """What an entry is. The file has them in this order."""

    SETTINGS = 0  # A record of the topic `settings`.
    PENDING_ERASURES = 1  # An erasure that the ratings service had yet to read.
    LADDERS = 2  # An entry of `ratings-changelog`: a ladder, a player on it, a recent match.
    RATINGS = 3  # A player's latest record in `ratings`.
    BASELINES = 4  # An entry of `form-changelog`.
    FORMS = 5  # A player's latest record in `form`.


Entry = tuple[Section, bytes, bytes]  # with its key and its value


class Header(Struct, frozen=True):
    id: str
    taken_at: float
    prefix: str
    # The id of the topic `results`, by which a restore knows the deployment if it is still there.
    deployment: str
    counts: dict[Section, int]
    # How many records in `results` the ratings service had yet to read.
    unread_results: int
    # The live settings that the ladders were stored under, as a changelog holds them.
    settings_in_force: bytes | None
    # The end of the topic `erasures`, and the times of the recent erasures before that end.
    next_erasure: int
    recent_erasures: frozenset[float]


def write_backup(out: BinaryIO, header: Header, entries: Iterable[Entry]) -> None:
    digest = hashlib.sha256()

    def write(content: bytes) -> None:
        digest.update(content)
        out.write(content)

    def write_block(content: object) -> None:
        packed = zlib.compress(msgspec.msgpack.encode(content), _FASTEST_COMPRESSION)
        write(len(packed).to_bytes(_LENGTH_BYTES) + packed)

    write(MAGIC + bytes([VERSION]))
    write_block(header)
    for block in _in_blocks(entries):
        write_block(block)
    write(bytes(_LENGTH_BYTES))
    out.write(digest.digest())


def _in_blocks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    block, size = list[Entry](), 0
    for entry in entries:
        block.append(entry)
        size += len(entry[1]) + len(entry[2])
        if size >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


class BackupFile:
    """Checks the whole file before it hands out any of it. Raises StateError."""

    def __init__(self, source: BinaryIO, name: str) -> None:
        """`source` is read again for `entries`, so it must be seekable."""
        self._source, self._name = source, name
        blocks = self._blocks()
        first = next(blocks, b"")
        for _ in blocks:
            pass
        self.header = self._unpack(first, Header)

    def entries(self) -> Iterator[Entry]:
        blocks = self._blocks()
        next(blocks)
        for block in blocks:
            yield from self._unpack(block, list[Entry])

    def _blocks(self) -> Iterator[bytes]:
        source, digest = self._source, hashlib.sha256(MAGIC)

        def read(count: int) -> bytes:
            if len(content := source.read(count)) < count:
                raise self._damaged("it ends too soon")
            digest.update(content)
            return content

        source.seek(0)
        if source.read(len(MAGIC)) != MAGIC:
            raise StateError(f"{self._name} is not a backup of evenmatch")
        if (version := read(1)[0]) > VERSION:
            raise StateError(
                f"{self._name} has format {version} and this release reads up to {VERSION}: "
                "restore it with the later release that wrote it"
            )
        while length := int.from_bytes(read(_LENGTH_BYTES)):
            if length > _MAX_BLOCK_BYTES:
                raise self._damaged("a block is too long")
            yield read(length)
        expected = digest.digest()
        if read(len(expected)) != expected:
            raise self._damaged("its checksum does not match")
        if source.read(1):
            raise self._damaged("it goes on after its end")

    def _unpack(self, block: bytes, kind: type[_T]) -> _T:
        try:
            packed = zlib.decompressobj().decompress(block, _MAX_BLOCK_BYTES)
            return msgspec.msgpack.decode(packed, type=kind)
        except (zlib.error, msgspec.DecodeError) as error:
            raise self._damaged(f"a block cannot be read ({error})") from None

    def _damaged(self, cause: str) -> StateError:
        return StateError(f"{self._name} is cut short or damaged: {cause}")
