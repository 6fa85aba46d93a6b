"""Records to standard output."""

import os
import sys
from collections.abc import Iterable
from typing import NoReturn, Self

import msgspec

from evenmatch.schemas.errors import EvenmatchError

# Enough to share the cost of a write, and few enough for their JSON to stay in the CPU's cache.
_RECORDS_PER_WRITE = 256


class Output:
    """JSON Lines in UTF-8, whatever the locale. A reader that leaves ends the command quietly."""

    def __init__(self, *, live: bool = False) -> None:
        """With `live`, or on a terminal, nothing waits in a buffer."""
        self._stream = sys.stdout.buffer
        self._live = live or sys.stdout.isatty()
        self._held: list[object] = []
        self._encode = msgspec.json.Encoder().encode_lines

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def write(self, records: Iterable[object]) -> None:
        """Structs or plain dicts, one a line. They may be encoded later, so must not change."""
        self._held += records
        if self._live and self._held:
            self.flush()
        elif len(self._held) >= _RECORDS_PER_WRITE:
            self._write_held()

    def _write_held(self) -> None:
        records, self._held = self._held, []
        for start in range(0, len(records), _RECORDS_PER_WRITE):
            self._write_lines(self._encode(records[start : start + _RECORDS_PER_WRITE]))

    def _write_lines(self, lines: bytes) -> None:
        if b"\xc2" in lines:
            lines = _escape_c1_controls(lines)
        try:
            # Under PYTHONUNBUFFERED, a signal can cut a write short.
            while lines := lines[self._stream.write(lines) :]:
                pass
        except OSError as error:
            self._give_up(error)

    def flush(self) -> None:
        self._write_held()
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> NoReturn:
        # Python flushes again at exit, and would print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        if isinstance(error, BrokenPipeError):
            raise SystemExit(0)
        raise EvenmatchError(f"cannot write the output: {error.strerror}") from None


_C1_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x80, 0xA0)}


def _escape_c1_controls(lines: bytes) -> bytes:
    """JSON lets these through, and some terminals obey them."""
    return lines.decode().translate(_C1_ESCAPES).encode()
