"""A broker's data folder: claiming it, and formatting it with Kafka's own tool."""

import base64
import hashlib
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO

from evenmatch.streams.broker.jars import LOCK_FILE
from evenmatch.streams.broker.runtime import BrokerError, cache_dir

IDENTITY_FILE = "meta.properties"
FORMAT_TIMEOUT_SEC = 120
# Long enough for a broker whose parent has just died to finish stopping.
CLAIM_WAIT_SEC = 4.0


def new_id() -> str:
    """A random id in Kafka's spelling, which may not start with a dash."""
    return base64.urlsafe_b64encode(b"\x10" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def claim(log: IO[bytes], folder: Path) -> None:
    """Lock the open log file. The JVM inherits it, so the lock lasts exactly as long as it does.

    Kafka's own lock comes too late: a second node has by then written to the metadata log.
    """
    if sys.platform == "win32":
        return
    import fcntl

    deadline = time.monotonic() + CLAIM_WAIT_SEC
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.1)
    raise BrokerError(f"another broker is using {folder}")


def format_storage(
    java: list[str], config: Path, data: Path, cluster_id: str, node_id: int, options: list[str]
) -> None:
    """Format `data` unless it already is.

    The tool costs a JVM's start, and with no options its output differs only in the ids. So that
    output is kept in the cache, and later brokers copy it.
    """
    if (data / IDENTITY_FILE).exists():
        return
    release = hashlib.sha256(LOCK_FILE.read_bytes()).hexdigest()[:16]
    blank = cache_dir() / f"formatted-{release}"
    if not options and (blank / IDENTITY_FILE).exists():
        shutil.copytree(
            blank, data, ignore=shutil.ignore_patterns(IDENTITY_FILE), dirs_exist_ok=True
        )
        identity = f"version=1\ncluster.id={cluster_id}\nnode.id={node_id}\ndirectory.id={new_id()}"
        (data / IDENTITY_FILE).write_text(identity + "\n")
        return
    command = [*java, "kafka.tools.StorageTool", "format", "-c", str(config), "-t", cluster_id]
    done = subprocess.run(
        command + options, capture_output=True, errors="replace", timeout=FORMAT_TIMEOUT_SEC
    )
    if done.returncode:
        raise BrokerError(f"Kafka could not format {data}: {(done.stderr or done.stdout)[:600]}")
    if not options:
        # Another process may have got there first, and a read-only cache only costs time.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=blank.parent) as staging:
            Path(shutil.copytree(data, Path(staging, "data"))).rename(blank)
