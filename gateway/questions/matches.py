"""Matches. A result is shown once the ratings service has taken it, and never before."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import from_json
from evenmatch.gateway.questions import outcomes
from evenmatch.gateway.questions.outcomes import ROUNDING_SEC, when_sent
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.schemas.ranks import why_rank_changed
from evenmatch.schemas.records import Outcome, Rating, Result

MatchState = Literal["unknown", "refused", "played", "void"]


class RatingChange(Rating, frozen=True, tag="rating", kw_only=True):
    """On a ladder with `rank`, `why` says in a player's words what it did to theirs."""

    why: str | None


class MatchView(Struct):
    """`result` is the one that counted. The state is `unknown` until a result has its outcome."""

    match_id: str
    ladder: str
    lobby_id: str | None
    state: MatchState
    result: Result | None
    rating_changes: list[RatingChange]
    outcomes: list[Outcome]


def match_view(db: Connection, match_id: str, ladder: str | None) -> MatchView | None:
    decided = outcomes.stored(db, "match_id = ? AND command <> 'finish'", match_id)
    if (ladder := ladder or _only_ladder(db, match_id, decided)) is None:
        return None
    decided = [each for each in decided if each.ladder == ladder]
    own = "WHERE match_id = ? AND ladder = ? ORDER BY at, event_id"
    sent = db.all(f"SELECT at, body FROM results {own} LIMIT 100", match_id, ladder)
    changes = db.all(f"SELECT body, at FROM rating_changes {own}", match_id, ladder)
    answers = [each for each in decided if each.of == "result"]
    if not (sent or changes or answers):
        return None
    result = _counted(sent, answers, bool(changes))
    state: MatchState = "refused" if answers else "unknown"
    if any(each.done and each.state == "void" for each in decided):
        state = "void"
    elif changes or any(each.done for each in answers):
        state = "played"
    named = (each.lobby_id for each in answers if each.done)
    lobby_id = result.lobby_id if result else next(named, None)
    ratings = [change_from(*row) for row in changes]
    return MatchView(match_id, ladder, lobby_id, state, result, ratings, decided)


def change_from(body: str, at: float) -> RatingChange:
    rating = from_json(body, Rating)
    fields: dict[str, Any] = asdict(rating) | {"at": at if rating.at is None else rating.at}
    return RatingChange(**fields, why=why_rank_changed(rating))


def _only_ladder(db: Connection, match_id: str, decided: list[Outcome]) -> str | None:
    """A ladder that took the match comes before one that refused it, such as a misspelt one."""
    sql = "SELECT DISTINCT ladder FROM {} WHERE match_id = ?"
    taken = {each.ladder for each in decided if each.done and each.ladder}
    taken.update(db.column(sql.format("rating_changes"), match_id))
    ladders = sorted(taken or db.column(sql.format("results"), match_id))
    if len(ladders) > 1:
        some = ", ".join(ladders[:3])
        raise RefusalError(409, f"several ladders have this id, such as {some}: add ?ladder=NAME")
    return ladders[0] if ladders else next((each.ladder for each in decided), None)


def _counted(
    sent: list[tuple[float, str]], answers: list[Outcome], is_rated: bool
) -> Result | None:
    """An outcome quotes the time of its result. Failing that, it is the first not refused."""
    taken = [when_sent(each) for each in answers if each.done]
    if any(taken):
        bodies = [body for at, body in sent if _is_among(at, taken)]
    elif taken or is_rated:
        refused = [when_sent(each) for each in answers if not each.done]
        bodies = [body for at, body in sent if not _is_among(at, refused)]
    else:
        return None
    return from_json(bodies[0], Result) if bodies else None


def _is_among(at: float, times: list[float | None]) -> bool:
    return any(each is not None and abs(at - each) < ROUNDING_SEC for each in times)
