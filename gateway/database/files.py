"""Where a SQLite database and the key beside it are kept. Only their owner may read them."""

import logging
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

from evenmatch.schemas.errors import EvenmatchError

log = logging.getLogger("evenmatch.gateway")

KEY_FILE = "gateway.key"
_PRIVATE = 0o600


def state_folder() -> Path:
    """As the XDG Base Directory Specification has it, which ignores a relative path."""
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".local" / "state") / "evenmatch"


def default_database(topic_id: str) -> Path:
    """One for each deployment, whichever folder the gateway starts in."""
    path = state_folder() / f"evenmatch-{sha256(topic_id.encode()).hexdigest()[:8]}.db"
    in_working_folder = Path(path.name)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if in_working_folder.exists() and not path.exists():
            _move(in_working_folder, path)
        elif in_working_folder.exists() and not in_working_folder.samefile(path):
            facts = {"file": str(in_working_folder.absolute()), "in_use": str(path)}
            log.warning("no erasure reaches this unused database: delete it", extra=facts)
    except OSError as error:
        raise EvenmatchError(
            f"cannot keep the database at {path}: {error.strerror}. Give --database"
        ) from None
    return path


def make_private(database: Path) -> None:
    """Creates the file if it is missing. SQLite gives a new log the mode of its database."""
    try:
        if not database.exists():
            database.touch(_PRIVATE)
    except OSError as error:
        raise EvenmatchError(f"cannot create the database {database}: {error.strerror}") from None
    for suffix in ("", "-wal", "-shm"):
        # A file of another user's, such as on a shared volume, keeps the mode that they gave it.
        with suppress(FileNotFoundError, PermissionError):
            if (file := Path(f"{database}{suffix}")).is_file():
                file.chmod(_PRIVATE)


def keep_key(path: Path, new_key: str) -> str:
    """The key in the file. Of gateways that start together, the first to write it wins."""
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(new_key, file=draft, flush=True)
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text(errors="replace").strip()
    except OSError as error:
        raise EvenmatchError(
            f"cannot keep a key in {path}: {error.strerror}. Set EVENMATCH_API_KEY"
        ) from None


def _move(source: Path, target: Path) -> None:
    try:
        # This folds the log into the file, and fails if another process has the file open.
        with closing(sqlite3.connect(source, timeout=1)) as db:
            db.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        raise EvenmatchError(
            f"cannot move {source.absolute()} to {target.parent}: {error}. "
            "Stop the gateway that uses it"
        ) from None
    source.chmod(_PRIVATE)
    # Between disks a move is a copy, and half of one must not pass for the database.
    partial = shutil.copy(source, target.with_suffix(".partial"))
    with open(partial, "rb") as copy:
        os.fsync(copy.fileno())
    os.replace(partial, target)
    source.unlink()
    log.info("moved the database", extra={"to": str(target)})
