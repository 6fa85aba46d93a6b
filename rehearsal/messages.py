"""What passes between a rehearsal and a deployment, whichever way it is reached."""

from typing import NamedTuple, Protocol, TypeAlias

from evenmatch.schemas.records import (
    Abort,
    Assignment,
    Backfill,
    Cancel,
    Finish,
    Leave,
    Lobby,
    Outcome,
    Ready,
    Result,
    Status,
    Ticket,
)

Command: TypeAlias = Assignment | Abort | Leave | Finish | Result
Request: TypeAlias = Ticket | Cancel | Ready | Command
Told: TypeAlias = Status | Lobby | Backfill | Outcome


class Receipt(NamedTuple):
    """Kafka has the request, unless there is a `refusal`."""

    request: Request
    refusal: str | None = None


class ShownState(NamedTuple):
    """A lobby's state on the gateway."""

    lobby_id: str
    state: str


class Unreadable(NamedTuple):
    """The gateway would not give a ticket's statuses or a lobby's page."""

    cause: str


News: TypeAlias = Told | Receipt | ShownState | Unreadable


class Link(Protocol):
    """Neither method waits."""

    def send(self, request: Request) -> None: ...

    def take_news(self) -> list[News]: ...


def outcome_key(command: Command) -> tuple[str, str]:
    """The `of` and the `id` of the outcome that answers a command."""
    match command:
        case Result():
            return "result", command.match_id
        case Leave():
            return "leave", command.leave_id or command.lobby_id
    return str(command.__struct_config__.tag), command.lobby_id
