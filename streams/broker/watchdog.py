"""Runs the broker, and ends it when the process that wanted it is gone, even by kill -9.

A script: `watchdog.py PARENT_PID TEMPORARY_DIR COMMAND...`. It prints the broker's process id,
takes the orders `stop` and `kill` on standard input, and exits when the broker has. Without its
parent it stops the broker and removes TEMPORARY_DIR, if one is named.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from queue import Empty, SimpleQueue

CHECK_SEC = 0.05
GRACE_SEC = 20
PR_SET_PDEATHSIG = 1


def _die_with_watchdog() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def watch(parent: int, temporary_dir: str, command: list[str]) -> int:
    broker = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        preexec_fn=_die_with_watchdog if os.name == "posix" else None,
    )
    orders: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        while order := os.read(0, 4):
            orders.put(order)
        orders.put(b"gone")

    threading.Thread(target=listen, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: orders.put(b"stop"))
    orphaned, kill_at = False, float("inf")
    try:
        os.write(1, b"%d\n" % broker.pid)
    except OSError:
        orders.put(b"gone")
    while broker.poll() is None:
        try:
            order = orders.get(timeout=CHECK_SEC)
        except Empty:
            # A forked child of the parent can keep the pipe open after the parent has died.
            order = b"gone" if os.name == "posix" and os.getppid() != parent else b""
        orphaned |= order == b"gone"
        if order == b"kill" or (orphaned and temporary_dir) or time.monotonic() > kill_at:
            broker.kill()
        elif order and kill_at == float("inf"):
            broker.terminate()
            kill_at = time.monotonic() + GRACE_SEC
    if orphaned and temporary_dir:
        shutil.rmtree(temporary_dir, ignore_errors=True)
    return broker.returncode


if __name__ == "__main__":
    sys.exit(1 if watch(int(sys.argv[1]), sys.argv[2], sys.argv[3:]) else 0)
