"""The ratings service's answer to a result, a refund or a season."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenmatch.schemas.records import (
    DEFAULT,
    MAX_NAME_CHARS,
    CommandName,
    Outcome,
    Rating,
    Refund,
    Result,
    Season,
)

Command = Result | Refund | Season
_ID_FIELDS = {"result": "match_id", "refund": "refund_id", "season": "season"}


def done(
    command: Command, sent_at: float, now: float, is_repeat: bool, counts: dict[str, int]
) -> Outcome:
    """A repeat has no `state`: the match may have been refunded since."""
    of: CommandName
    match_id: str | None
    match command:
        case Result():
            of, command_id, lobby_id = "result", command.match_id, command.lobby_id
            match_id, voids = command.match_id, command.void
        case Refund():
            of, command_id, lobby_id = "refund", command.refund_id, None
            match_id, voids = command.match_id, command.match_id is not None
        case Season():
            of, command_id, lobby_id = "season", command.season, None
            match_id, voids = None, False
    return Outcome(
        of,
        command_id,
        now,
        done=True,
        lobby_id=lobby_id,
        repeat=is_repeat,
        sent_at=sent_at,
        state="void" if voids and not is_repeat else None,
        ladder=command.ladder,
        match_id=match_id,
        counts=counts,
    )


def refund_counts(ratings: Sequence[Rating], out_of_reach: int) -> dict[str, int]:
    """`ratings` may begin with those of a season that had not yet reached the players."""
    repaid = sum(rating.refund_id is not None for rating in ratings)
    return {"players": repaid, "out_of_reach": out_of_reach}


def refused(
    fields: Mapping[str, Any], code: str, reason: str, sent_at: float | None, now: float
) -> list[Outcome]:
    """`fields` may be of any shape. An import gets no outcome, nor does a command with no id."""
    if (of := fields["type"]) not in _ID_FIELDS:
        return []
    lobby_id = _name(fields, "lobby_id") if of == "result" else None
    if (command_id := _name(fields, _ID_FIELDS[of]) or lobby_id) is None:
        return []
    outcome = Outcome(
        of,
        command_id,
        now,
        done=False,
        lobby_id=lobby_id,
        code=code,
        reason=reason,
        sent_at=sent_at,
        ladder=DEFAULT if fields.get("ladder") is None else _name(fields, "ladder"),
        match_id=_name(fields, "match_id"),
    )
    return [outcome]


def _name(fields: Mapping[str, Any], key: str) -> str | None:
    value = fields.get(key)
    return value if isinstance(value, str) and 0 < len(value) <= MAX_NAME_CHARS else None
