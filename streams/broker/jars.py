"""Kafka's jars: pinned by `jars.lock`, fetched once, and checked before every use.

A jar is written under a name of its own and renamed only once its hash is right, so downloads
that race or break off never leave a bad one.
"""

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple
from urllib.error import HTTPError

from evenmatch.streams.broker.maven import MIRROR_VARIABLES, Repository, find_repository
from evenmatch.streams.broker.runtime import BrokerError, cache_dir

LOCK_FILE = Path(__file__).with_name("jars.lock")
PARALLEL_DOWNLOADS = 6
ATTEMPTS = 3
CHUNK_BYTES = 1 << 16
ABANDONED_AFTER_SEC = 3600


class Jar(NamedTuple):
    sha256: str
    size: int
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def is_at(self, file: Path) -> bool:
        try:
            return hashlib.sha256(file.read_bytes()).hexdigest() == self.sha256
        except OSError:
            return False


def pinned_jars() -> list[Jar]:
    rows = (line.split() for line in LOCK_FILE.read_text().splitlines() if line[:1] != "#")
    return [Jar(sha256, int(size), path) for sha256, size, path in rows]


def ensure_jars(jars: Sequence[Jar]) -> list[Path]:
    """The jars' paths in the cache, after fetching those that are missing or damaged."""
    folder = cache_dir() / "jars"
    if missing := [jar for jar in jars if not jar.is_at(folder / jar.name)]:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BrokerError(
                f"cannot create {folder}: {error.strerror}; set EVENMATCH_CACHE_DIR"
            ) from None
        _remove_abandoned(folder)
        _fetch_all(missing, folder, find_repository())
    return [folder / jar.name for jar in jars]


def _remove_abandoned(folder: Path) -> None:
    for part in folder.glob("*.part"):
        with suppress(OSError):
            if time.time() - part.stat().st_mtime > ABANDONED_AFTER_SEC:
                part.unlink()


def _fetch_all(jars: list[Jar], folder: Path, repository: Repository) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    total = sum(jar.size for jar in jars)
    console.print(f"Fetching Apache Kafka ({total / 1e6:.0f} MB, once)", highlight=False)
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    given_up = Event()
    with (
        Progress(*columns, console=console, redirect_stdout=False) as progress,
        ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool,
    ):
        task = progress.add_task("", total=total)

        def advance(size: int) -> None:
            if given_up.is_set():
                raise BrokerError("the download was stopped")
            progress.advance(task, size)

        largest_first = sorted(jars, key=lambda jar: -jar.size)
        try:
            list(pool.map(lambda jar: _fetch(jar, folder, repository, advance), largest_first))
        finally:
            given_up.set()


def _fetch(jar: Jar, folder: Path, repository: Repository, advance: Callable[[int], None]) -> None:
    local = repository.local / jar.path
    for attempt in range(1, ATTEMPTS + 1):
        advance(0)
        try:
            with local.open("rb") if jar.is_at(local) else repository.open(jar.path) as source:
                return _save(jar, source, folder, advance)
        except (OSError, HTTPException) as error:
            refused = isinstance(error, HTTPError) and error.code in (401, 403, 404, 407)
            if refused or attempt == ATTEMPTS:
                raise BrokerError(
                    f"cannot fetch {repository.url}/{jar.path}: {error}. Behind a firewall, set "
                    f"HTTPS_PROXY, {MIRROR_VARIABLES[0]} or a mirror in ~/.m2/settings.xml"
                ) from None
            time.sleep(0.3 * attempt)


def _save(jar: Jar, source: IO[bytes], folder: Path, advance: Callable[[int], None]) -> None:
    handle, name = tempfile.mkstemp(".part", dir=folder)
    part, size = Path(name), 0
    try:
        with os.fdopen(handle, "wb") as out:
            while size <= jar.size and (chunk := source.read(CHUNK_BYTES)):
                size += out.write(chunk)
                advance(len(chunk))
        if not jar.is_at(part):
            advance(-size)
            raise OSError("its SHA-256 is not the pinned one" if size >= jar.size else "cut short")
        part.chmod(0o644)
        part.replace(folder / jar.name)
    finally:
        part.unlink(missing_ok=True)
