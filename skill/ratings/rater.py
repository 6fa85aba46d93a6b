"""Results in, ratings out, for any number of ladders. No clock, socket or thread."""

from collections.abc import Mapping, Sequence
from math import inf

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.extras import field_of
from evenmatch.schemas.ladder_settings import MODEL_KEYS, LadderSettings, ModelName, why_unknown
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Rating, Refund, Result, Season
from evenmatch.schemas.rehearsals import REHEARSAL
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings import refunds, state, upkeep
from evenmatch.skill.ratings.games import predict_result, rate_result
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.results import checked_players

# Ratings that no result asked for, as of a season or decay, come out this many at a time, so that
# each batch fits a transaction.
SEASON_BATCH = 5000
# Where the settings say nothing of ladders, each is made on first use, up to this many.
MAX_LADDERS = 10_000
# Which of a ladder's `reads` use each field of a result. Every ladder uses `bots` and `joined`.
_READS_BY_FIELD = {
    "side": {"side"},
    "score": {"score"},
    "duration_sec": {"score", "stats"},
    "stats": {"stats"},
    "roles": {"roles", "stats"},
    "parties": {"parties"},
    "mode": {"side", "score", "stats", "modes"},
}

RaterInput = Result | Rating | Season | Refund


class Rater:
    """`journal` keeps changes for `take_changes`; `model` overrides every ladder's own.

    `unix_time` says that `now` is the real time, so that no match can have ended after it.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        journal: bool = False,
        unix_time: bool = False,
        model: ModelName | None = None,
    ) -> None:
        self._settings = settings or Settings()
        self._most_players = self._settings.limits.result_players
        self._journal = journal
        self._unix_time = unix_time
        self._model = model
        self._ladders: dict[str, Ladder] = {}
        self._changed: dict[str, Ladder] = {}
        self._ticked_at = -inf

    def apply(self, record: RaterInput, now: float) -> list[Rating]:
        """Rate a result, import a rating, start a season or refund. A repeat returns nothing.

        Raises RecordError, having changed nothing, if the record is invalid. Without `unix_time`
        the results may be the only clock, so each is followed by the decay that is due by its end.
        """
        try:
            if isinstance(record, Result):
                return self._rate(record, float(now))
            return self._carry_out(record, float(now))
        except UnicodeEncodeError as error:  # it could be neither stored nor published
            raise RecordError(f"the id {error.object!r} is not valid Unicode") from None

    def _rate(self, result: Result, now: float) -> list[Rating]:
        name = result.ladder
        is_rehearsal = name.startswith(REHEARSAL)
        if is_rehearsal:  # It is rated on a ladder that is thrown away, and so leaves nothing.
            ladder = self._make(name.removeprefix(REHEARSAL))
        else:
            ladder = self._ladders.get(name) or self._admit(name)
        result.match_id.encode()
        names = checked_players(result, self._most_players)
        ratings = rate_result(ladder, result, names, now, now if self._unix_time else inf)
        if is_rehearsal:
            return []
        if not self._unix_time and ladder.ranking:
            ratings += upkeep.decay(ladder, ladder.ranking.idleness.last_game_at, inf, now)
        self._ladders[name] = self._changed[name] = ladder
        return ratings

    def _carry_out(self, record: Rating | Season | Refund, now: float) -> list[Rating]:
        if not isinstance(record, RaterInput):
            kind = type(record).__name__.lower()
            raise RecordError(f"expected a result, a rating, a season or a refund, not a {kind}")
        ladder = self._ladders.get(record.ladder) or self._admit(record.ladder)
        if ladder.ranking:
            ladder.ranking.idleness.hear_time(float(record.at or now))
        if isinstance(record, Rating):
            ratings = upkeep.overwrite(ladder, _checked_import(record), now)
        elif isinstance(record, Refund):
            record.refund_id.encode()
            ratings = refunds.refund(ladder, record, now)
        else:
            _check_season(record)
            is_new = upkeep.start_season(ladder, record)
            ratings = upkeep.announce(ladder, SEASON_BATCH, now) if is_new else []
        self._ladders[ladder.name] = self._changed[ladder.name] = ladder
        return ratings

    def knows_id_of(self, record: Result | Refund | Season) -> bool:
        """If so, `apply` takes the record for a repeat, or refuses it."""
        if (ladder := self._ladders.get(record.ladder)) is None:
            return False
        if isinstance(record, Result):
            return record.match_id in ladder.matches.seen
        if isinstance(record, Refund):
            return record.refund_id in ladder.refunds
        return any(season == record.season for season, _ in ladder.seasons)

    def out_of_reach(self, refund: Refund) -> int:
        """How many matches of the player whom it names a refund cannot repay to everyone."""
        ladder = self._ladders.get(refund.ladder)
        return refunds.out_of_reach(ladder, refund.player) if ladder and refund.player else 0

    def predict(self, result: Result, now: float = 0.0) -> list[list[float]]:
        """[i][j] is the chance that team i finishes above team j, given no draw.

        It reads who plays and when, never the ranks, and changes nothing.
        """
        checked_players(result, self._most_players)
        if len(result.teams) < 2:  # only a void match gets here
            return [[0.5] for _ in result.teams]
        ladder = self._ladders.get(result.ladder) or self._make(result.ladder)
        return predict_result(ladder, result, now)

    def get(self, ladder: str, player: str) -> Rating | None:
        found = self._ladders.get(ladder)
        current = found and found.current(player)
        return found.report(player, current, 0.0, None, None) if found and current else None

    def erase(self, player: str) -> list[str]:
        """Forget the player. Returns the ladders that held them."""
        held = [name for name, ladder in self._ladders.items() if refunds.erase(ladder, player)]
        self._changed.update((name, self._ladders[name]) for name in held)
        return sorted(held)

    def take_up(self, settings: Settings) -> None:
        """Go on under other settings. Raises StateError, having changed nothing."""
        wanted = {name: self._settings_of(name, settings) for name in self._ladders}
        for name, ladder in self._ladders.items():
            state.check_model(name, ladder.settings.model, wanted[name].model)
        self._settings, self._most_players = settings, settings.limits.result_players
        for name, ladder in self._ladders.items():
            if wanted[name] != ladder.settings:
                ladder.take_up(wanted[name])

    def doubts_about(self, result: Result, left_out: Sequence[str] = ()) -> dict[str, str]:
        """By field, why a result that was rated may not have been as it was meant.

        `left_out` is as `parse_record` filled it.
        """
        for fault in left_out:
            reads = self._settings_of(result.ladder, self._settings).reads or ()
            readers = _READS_BY_FIELD.get(field_of(fault))
            if readers is None or not readers.isdisjoint(reads):
                return {"scoreboard": f"{fault}; the result is rated without it"}
        return {}

    def tick(self, now: float) -> list[Rating]:
        """Forget old match ids, and return the next batch of ratings that no result asked for.

        Those come of a new season, a change to the settings of ranks, and decay.
        """
        ratings: list[Rating] = []
        self._ticked_at = now = float(now)
        for name in sorted(self._ladders):
            ladder = self._ladders[name]
            ladder.matches.forget_before(now - ladder.settings.match_memory_sec)
            if ladder.ranking:
                ladder.ranking.idleness.hear_time(now)
            if ladder.unannounced:
                ratings += upkeep.announce(ladder, SEASON_BATCH - len(ratings), now)
            if ladder.ranking:
                ratings += upkeep.decay(ladder, now, SEASON_BATCH - len(ratings), now)
            if ladder.changed_players or ladder.matches.changed:
                self._changed[name] = ladder
        return ratings

    @property
    def busy(self) -> bool:
        """Whether `tick` may have more ratings to return, with no more time passing."""
        for ladder in self._ladders.values():
            ranking = ladder.ranking
            if ladder.unannounced or (
                ranking and ranking.reminders.has_one_before(self._ticked_at)
            ):
                return True
        return False

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        """The changelog entries since the last call; None deletes. Empty without `journal`."""
        changed, self._changed = self._changed, {}
        if not self._journal:
            return []
        return [entry for ladder in changed.values() for entry in state.take_entries(ladder)]

    def restore(self, entries: Mapping[str, bytes], now: float) -> None:
        """Load each key's latest entry into a fresh rater. Raises StateError."""
        self._ladders = state.read_ladders(entries, self._make, now)

    def _admit(self, name: str) -> Ladder:
        if cause := why_unknown(name, self._settings.ladders):
            raise RefusedError("unknown_ladder", cause)
        if name not in self._settings.ladders and len(self._ladders) >= MAX_LADDERS:
            raise RefusedError(
                "limit",
                f"ladder {name!r} is not in the settings, and {MAX_LADDERS} ladders exist already",
            )
        if name.encode(errors="replace").decode() != name:
            raise RecordError(f"the ladder {name!r} is not valid Unicode")
        return self._make(name)

    def _make(self, name: str) -> Ladder:
        return Ladder(name, self._settings_of(name, self._settings), self._journal)

    def _settings_of(self, name: str, settings: Settings) -> LadderSettings:
        own = settings.ladders.get(name) or LadderSettings()
        if self._model and self._model != own.model:
            return msgspec.structs.replace(own, model=self._model, **dict.fromkeys(MODEL_KEYS))
        return own


def _checked_import(rating: Rating) -> Rating:
    rating.player.encode()
    # A record built in Python has had no check of its bounds, and a NaN would spread.
    parse_record(msgspec.to_builtins(rating))
    for field, value in (("uncertainty", rating.uncertainty), ("sigma", rating.sigma)):
        if value is not None and value < 0:
            raise RecordError(f"invalid rating: `{field}` is {value}, and cannot be negative")
    # It may also have integers, which compiled code would turn into floats and Python would keep.
    uncertainty = None if rating.uncertainty is None else float(rating.uncertainty)
    return msgspec.structs.replace(rating, rating=float(rating.rating), uncertainty=uncertainty)


def _check_season(season: Season) -> None:
    season.season.encode()
    parse_record(msgspec.to_builtins(season))
