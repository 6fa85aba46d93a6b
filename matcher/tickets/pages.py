"""What a pool remembers, as it is stored. A field with a default is left out while it has it."""

from msgspec import Struct


class Rivalry(Struct, gc=False, eq=False, array_like=True):
    until: float
    teams: list[list[str]]


class Offence(Struct, gc=False, eq=False, array_like=True):
    """A ready check that a player dodged, or a game that they left."""

    player: str
    at: float
    cools_until: float
    forgiven_at: float
    lobby_id: str | None  # of the game


class HeadStart(Struct, gc=False, eq=False, array_like=True):
    """For a player whose game failed. It holds until they are seated again."""

    player: str
    seconds: float
    seated_at: float  # in that game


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
    offences: list[Offence] = []
    head_starts: list[HeadStart] = []


LISTS = Page.__struct_fields__[1:]


class PageLobbies(Struct, gc=False):
    """A page of format 1 also stores lobbies and their tickets. These are what it tells of."""

    lobby_ids: set[str] = set()
    names: set[str] = set()
