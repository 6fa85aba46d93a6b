"""A fault run's topics in files, so that they outlast its brokers and need not fit in memory."""

import json
from itertools import islice

import msgspec

from tests.faults.history import TOPICS, Entry, History

_ENTRIES_PER_FRAME = 10_000
_LENGTH_BYTES = 4


class KeptTopic:
    """Frames of a length and a MessagePack array of entries."""

    def __init__(self, directory, name):
        self._path = directory / f"{name}.msgpack"

    def write(self, entries):
        with self._path.open("wb") as file:
            while some := list(islice(entries, _ENTRIES_PER_FRAME)):
                frame = msgspec.msgpack.encode(some)
                file.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)

    def __iter__(self):
        with self._path.open("rb") as file:
            while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                yield from msgspec.msgpack.decode(file.read(length), type=list[Entry])


def keep(rig, sent, now, **facts):
    """Beside the services' settings and logs."""
    for name in TOPICS:
        KeptTopic(rig.directory, name).write(rig.scan(name))
    (rig.directory / "run.json").write_text(json.dumps(facts | {"sent": sent, "now": now}))


def facts_of(directory):
    return json.loads((directory / "run.json").read_text())


def history_of(directory):
    facts, topics = facts_of(directory), {name: KeptTopic(directory, name) for name in TOPICS}
    return History((directory / "evenmatch.toml").read_text(), topics, facts["sent"], facts["now"])
