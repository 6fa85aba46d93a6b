"""`evenmatch run`, as the demo's child, which ends when the demo does however that comes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from evenmatch.cli.demo.cast import SETTINGS
from evenmatch.cli.run import USUAL_SERVICES
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.settings import Settings
from evenmatch.streams.broker import LocalBroker

START_TIMEOUT_SEC = 120.0


class Services:
    def __init__(self, broker: LocalBroker) -> None:
        self._broker = broker
        # The broker's folder is removed even if this process is killed.
        folder = broker.log_file.parent
        config, self._log = folder / "demo.toml", folder / "services.log"
        config.write_text(f'{SETTINGS}brokers = "{broker.address}"\n', encoding="utf-8")
        self.settings = Settings.load(config)
        gateway = ["gateway", "--gateway-port", "0", "--database", str(folder / "gateway.db")]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    __name__,
                    "run",
                    *USUAL_SERVICES,
                    *gateway,
                    "--config",
                    config,
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={name: os.environ[name] for name in os.environ if _is_passed_on(name)},
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SEC
        while "ready" not in (
            event.get("message") for event in self._events() if event.get("service") == "run"
        ):
            self.check()
            if time.monotonic() > deadline:
                raise EvenmatchError(f"the services did not become ready: {self._last_words()}")
            time.sleep(0.05)

    def console_address(self) -> str:
        """Once they are ready. It signs in, with a key that goes when the demo's folder does."""
        [listening] = [event for event in self._events() if event.get("message") == "listening"]
        return str(listening["console"])

    def check(self) -> None:
        if not self._broker.running:
            raise EvenmatchError(f"Kafka stopped by itself: {self._broker.last_error()}")
        if self._process.poll() is not None:
            raise EvenmatchError(f"the services stopped: {self._last_words()}")

    def close(self) -> None:
        """Their state goes with the broker, so there is nothing to hand over."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _events(self) -> list[dict[str, object]]:
        events = []
        for line in self._log.read_bytes().splitlines():
            with suppress(ValueError):
                events += [json.loads(line)] if line.startswith(b"{") else []
        return events

    def _last_words(self) -> str:
        lines = self._log.read_text(encoding="utf-8", errors="replace").splitlines()
        return lines[-1] if lines else "they left no message"


def _is_passed_on(variable: str) -> bool:
    """The demo must not take on the settings of a real deployment."""
    return variable == "EVENMATCH_KERNEL" or not variable.startswith("EVENMATCH_")


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.killpg(os.getpid(), signal.SIGKILL)  # the group that `start_new_session` made


if __name__ == "__main__":
    from evenmatch.cli.main import main

    threading.Thread(target=_end_with_parent, daemon=True).start()
    main()
