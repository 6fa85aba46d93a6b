"""What a pool remembers, as it is stored. A field with a default is left out while it has it."""

from msgspec import Struct


class Rivalry(Struct, gc=False, eq=False, array_like=True):
    until: float
    teams: list[list[str]]


class Page(Struct, gc=False, eq=False, omit_defaults=True):
    """What was learnt at one moment. Pages are stored and forgotten whole."""

    at: float
    ended: list[str] = []
    marks: list[int] = []  # of each in `ended`, but none in a page of format 1
    cancelled: list[str] = []
    cooldowns: list[tuple[str, float]] = []  # a player, and until when
    rivalries: list[Rivalry] = []
    # A lobby and its connection. Noted here, an assignment need not store the seats again.
    servers: list[tuple[str, str]] = []


LISTS = Page.__struct_fields__[1:]


class PageLobbies(Struct, gc=False):
    """A page of format 1 also stores lobbies and their tickets. These are what it tells of."""

    lobby_ids: set[str] = set()
    names: set[str] = set()
