"""A file's bytes as numbered lines of text, in bounded memory."""

import gzip
import io
import json
import os
import stat
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import BinaryIO, cast

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.text import printable

Line = tuple[int, str]

_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"Obj\x01": "an Avro container; convert it to JSON Lines",
    b"PAR1": "a Parquet file; convert it to JSON Lines",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
}
_READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)
_END_OF_FILE_MARK = "\x1a"


class FileError(EvenmatchError):
    """The file as a whole cannot be read."""


class Lines:
    """Yields (number, text). Text ends in a newline unless it is a piece of an overlong line."""

    def __init__(self, path: str, max_bytes: int, encoding: str | None = None) -> None:
        self.name = "standard input" if path == "-" else printable(path)
        self.max_bytes = max_bytes
        self._encoding = encoding
        self.number = 1
        self.broke_off: str | None = None
        self._returned: deque[Line] = deque()
        try:
            self._raw = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115
        except (OSError, ValueError) as error:
            raise FileError(f"cannot read {self.name}: {_cause(error)}") from None
        self.size = _size_of(self._raw)
        try:
            self._text = self._open_text()
        except BaseException:
            self._raw.close()
            raise

    def _open_text(self) -> io.TextIOWrapper:
        stream = cast(io.BufferedReader, self._raw)
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)
        try:
            if stream.peek(2).startswith(_GZIP):
                stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream))
            head = stream.peek(8)
        except _READ_ERRORS as error:
            raise FileError(f"cannot read {self.name}: {_cause(error)}") from None
        for magic, kind in _NOT_TEXT.items():
            if head.startswith(magic):
                raise FileError(f"{self.name} is {kind}")
        try:
            # Bytes that do not decode stay in their line, so that a message can name it.
            encoding = self._encoding or json.detect_encoding(head)
            return io.TextIOWrapper(stream, encoding, "surrogateescape")
        except (LookupError, ValueError):
            raise FileError(
                f"--encoding {self._encoding!r:.80} is unknown; expected the likes of "
                "windows-1251, latin-1 or shift-jis"
            ) from None

    def __iter__(self) -> Iterator[Line]:
        """Every loop goes on from the same place, so one may `take` and `put_back` inside it."""
        returned, readline, most = self._returned, self._text.readline, self.max_bytes + 1
        while True:
            while returned:
                yield returned.popleft()
            try:
                text = "" if self.broke_off else readline(most)
            except _READ_ERRORS as error:
                self.broke_off, text = _cause(error), ""
            if not text:
                return
            number = self.number
            if text[-1] == "\n":
                self.number = number + 1
            elif len(text) < most:
                text = text.rstrip(_END_OF_FILE_MARK) + "\n"
            # Files that were joined have a byte order mark where each began.
            yield number, text.removeprefix("\ufeff")

    def take(self) -> Line | None:
        """The next line, if there is one."""
        return next(iter(self), None)

    def break_off(self, number: int, cause: str) -> None:
        """End the file at this line."""
        self.number, self.broke_off = number, cause
        self._returned.clear()

    def put_back(self, lines: Iterable[Line]) -> None:
        self._returned.extendleft(reversed(list(lines)))

    def fault_in(self, text: str) -> str | None:
        """Why this text cannot be a record, whatever its format."""
        if len(text.encode(errors="replace")) - text.endswith("\n") > self.max_bytes:
            return f"the record is over {self.max_bytes:,} bytes (limits.record_bytes)"
        return None if is_unicode(text) else self._wrong_encoding

    def check_encoding(self, number: int, text: str) -> None:
        """Refuse a whole file for one line, since its other lines may be garbled unseen."""
        if not is_unicode(text):
            raise FileError(f"{self.name}: line {number}: {self._wrong_encoding}")

    @property
    def _wrong_encoding(self) -> str:
        return (
            f"the text is not {self._encoding or 'UTF-8'}; save the file as UTF-8, or name its "
            "encoding, as in --encoding windows-1252 (Western European) or windows-1251 (Cyrillic)"
        )

    def skip_rest_of(self, text: str) -> None:
        while not text.endswith("\n"):
            _, text = self.take() or (0, "\n")

    def position(self) -> int:
        return self._raw.tell() if self.size else 0

    def close(self) -> None:
        self._text.close()
        self._raw.close()


def is_unicode(text: str) -> bool:
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeError:
        return False
    return True


def _size_of(stream: BinaryIO) -> int | None:
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _cause(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "the compressed data is cut short"
    return printable(getattr(error, "strerror", None) or error)
