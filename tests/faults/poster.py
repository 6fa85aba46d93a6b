"""A studio's backend that writes through the gateway, and retries as the manual says."""

import time
from collections import Counter
from http.client import HTTPException
from queue import Queue
from threading import Thread

from tests.faults.history import LOBBY_COMMANDS

CONNECTIONS = 8
RETRY_SEC = 0.25
GIVE_UP_SEC = 600
ID_FIELDS = {"ticket": "ticket_id", "result": "match_id", "refund": "refund_id"}
ID_FIELDS |= dict.fromkeys(LOBBY_COMMANDS, "lobby_id")


class Poster:
    def __init__(self, api):
        self.accepted = []  # as `name_of` gives them
        self.answers = Counter()  # by type and HTTP status, or 0 for no answer
        self._api, self._waiting = api, Queue()
        self._threads = [Thread(target=self._work, daemon=True) for _ in range(CONNECTIONS)]
        for thread in self._threads:
            thread.start()

    @property
    def backlog(self):
        return self._waiting.qsize()

    def post(self, fields):
        self._waiting.put(fields)

    def finish(self):
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()
        assert not self.backlog, "the gateway took no more writes"

    def _work(self):
        while (fields := self._waiting.get()) is not None:
            deadline = time.monotonic() + GIVE_UP_SEC
            while (status := self._try(fields)) in (0, 429, 503):
                assert time.monotonic() < deadline, f"the gateway never took {fields}"
                time.sleep(RETRY_SEC)
            if status == 202:
                self.accepted.append(name_of(fields))

    def _try(self, fields):
        body = dict(fields)
        if (kind := body.pop("type")) in LOBBY_COMMANDS:
            path = f"/v1/lobbies/{body.pop('lobby_id')}/{kind}"
        else:
            path = f"/v1/{kind}s"
        try:
            status = self._api.ask("POST", path, body).status
        except (OSError, HTTPException):
            status = 0
        self.answers[f"{kind} {status}"] += 1
        return status


def name_of(fields):
    return f"{fields['type']} {fields[ID_FIELDS[fields['type']]]}"
