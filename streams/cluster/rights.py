"""The least rights of each role. `evenmatch check` asks for these, and docs/clusters.md lists them.

Names are without the prefix. A topic that is made on first use matters only once it exists.
"""

from typing import NamedTuple

from evenmatch.streams.cluster.topics import SOURCES


class Role(NamedTuple):
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    # How its transactional ids start.
    transactions: str | None = None
    # A service also describes every topic, and reads the settings of those that it writes.
    is_service: bool = False
    # The services whose lag it measures, by describing their groups and their input.
    watches: tuple[str, ...] = ()


def _service(name: str, reads: str, writes: str, transactions: bool = True) -> Role:
    state = f"{name}-changelog"
    return Role(
        (*reads.split(), state, "schemas"),
        (*writes.split(), state, "dead-letters", "schemas"),
        (name,),
        f"{name}-" if transactions else None,
        is_service=True,
    )


# The topic in which each group's offsets say how far its service has come.
WATCHED_TOPICS = {**SOURCES, "gateway": "erasures"}
_INPUTS = tuple(SOURCES.values())
_NEWS = ("lobbies", "backfills", "statuses", "outcomes")
_LIVE = ("settings", "experiments")
_BACKED_UP = ("ratings-changelog", "form-changelog", "ratings", "form", "settings", "erasures")
ROLES = {
    "matcher": _service(
        "matcher",
        "tickets results ratings form settings experiments",
        "tickets lobbies backfills statuses outcomes experiments",
    ),
    "ratings": _service("ratings", "results settings", "results ratings outcomes"),
    "form": _service("form", "telemetry", "telemetry form", transactions=False),
    "allocator": _service("allocator", "lobbies outcomes", "lobbies tickets"),
    "gateway": Role(
        ("tickets", "results", *_NEWS, "ratings", "form", "erasures", *_LIVE, "schemas"),
        (*_INPUTS, "schemas"),
        ("gateway",),
        is_service=True,
    ),
    "backend": Role((*_NEWS, "schemas"), ("tickets", "schemas")),
    "game-server": Role((), ("results", "telemetry", "schemas")),
    "viewer": Role(
        ("matcher-changelog", "ratings", "form", *_LIVE, *_NEWS, "schemas"),
        watches=tuple(SOURCES),
    ),
    "operator": Role(
        ("matcher-changelog", "ratings-changelog", "ratings", "form", *_LIVE, "schemas"),
        ("settings", "erasures", *_INPUTS, "ratings", "form"),
        watches=tuple(WATCHED_TOPICS),
    ),
    "replay": Role(
        ("dead-letters",), _INPUTS, tuple(f"replay-{name}" for name in _INPUTS), "replay-"
    ),
    "backup": Role((*_BACKED_UP, "results", "telemetry", "schemas"), watches=("ratings", "form")),
    "restore": Role(
        (*_BACKED_UP, "schemas"),
        (*_BACKED_UP, "results", "schemas"),
        transactions="restore-",
        watches=("ratings", "form"),
    ),
}
