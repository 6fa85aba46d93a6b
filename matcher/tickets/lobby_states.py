"""The life of a lobby, as one table. Ratings take it on from `finished`, to `void`."""

from evenmatch.schemas.records import LobbyState

# fmt: off
# Where each command leads. One that is missing is refused, with the state as its code.
LOBBY_MOVES: dict[LobbyState, dict[str, LobbyState]] = {
    "formed": {
        "assignment": "assigned", "leave": "formed",   "abort": "aborted", "finish": "finished"
    },
    "assigned": {
        "assignment": "assigned", "leave": "assigned", "abort": "aborted", "finish": "finished"
    },
    "aborted": {"abort": "aborted"},
    "finished": {"finish": "finished"},
}
# fmt: on
RUNNING = ("formed", "assigned")
