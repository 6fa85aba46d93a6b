"""Results in, ratings out, for any number of ladders. No clock, socket or thread."""

from collections.abc import Mapping

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.ladder_settings import LadderSettings, ModelName
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Rating, Result, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings import state
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.results import checked_players

# A season's new ratings come out this many at a time, so that each batch fits a transaction.
SEASON_BATCH = 5000
# Ladders that the settings do not name are made on first use, up to this many in all.
MAX_LADDERS = 10_000


class Rater:
    """`journal` keeps changes for `take_changes`; `model` overrides every ladder's own."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        journal: bool = False,
        model: ModelName | None = None,
    ) -> None:
        self._settings = settings or Settings()
        self._most_players = self._settings.limits.result_players
        self._journal = journal
        self._model = model
        self._ladders: dict[str, Ladder] = {}
        self._changed: dict[str, Ladder] = {}

    def apply(self, record: Result | Rating | Season, now: float) -> list[Rating]:
        """Rate a result, import a rating or start a season. A repeat returns nothing.

        Raises RecordError, having changed nothing, if the record is invalid.
        """
        if not isinstance(record, (Result, Rating, Season)):
            kind = type(record).__name__.lower()
            raise RecordError(f"expected a result, a rating or a season, not a {kind}")
        ladder = self._ladders.get(record.ladder) or self._admit(record.ladder)
        try:
            if isinstance(record, Result):
                record.match_id.encode()
                ratings = ladder.rate(record, checked_players(record, self._most_players), now)
            elif isinstance(record, Rating):
                _check_import(record)
                ratings = ladder.overwrite(record, now)
            else:
                _check_season(record)
                ratings = ladder.announce(SEASON_BATCH, now) if ladder.start_season(record) else []
        except UnicodeEncodeError as error:  # it could be neither stored nor published
            raise RecordError(f"the id {error.object!r} is not valid Unicode") from None
        self._ladders[ladder.name] = self._changed[ladder.name] = ladder
        return ratings

    def predict(self, result: Result, now: float = 0.0) -> list[list[float]]:
        """[i][j] is the chance that team i finishes above team j, given no draw.

        It reads who plays and when, never the ranks, and changes nothing.
        """
        checked_players(result, self._most_players)
        if len(result.teams) < 2:  # only a void match gets here
            return [[0.5] for _ in result.teams]
        ladder = self._ladders.get(result.ladder) or self._make(result.ladder)
        return ladder.predict(result, now)

    def get(self, ladder: str, player: str) -> Rating | None:
        found = self._ladders.get(ladder)
        current = found and found.current(player)
        return found.report(player, current, 0.0, None) if found and current else None

    def tick(self, now: float) -> list[Rating]:
        """Forget old match ids, and return the next batch of a new season's ratings, if any."""
        ratings: list[Rating] = []
        for name in sorted(self._ladders):
            ladder = self._ladders[name]
            ladder.forget_matches(now)
            ratings += ladder.announce(SEASON_BATCH - len(ratings), now)
            if ladder.changed_players or ladder.changed_matches:
                self._changed[name] = ladder
        return ratings

    @property
    def busy(self) -> bool:
        """Whether `tick` may have more of a new season's ratings to return."""
        return any(ladder.unannounced for ladder in self._ladders.values())

    def take_changes(self) -> list[tuple[str, bytes | None]]:
        """The changelog entries since the last call; None deletes. Empty without `journal`."""
        changed, self._changed = self._changed, {}
        if not self._journal:
            return []
        return [entry for ladder in changed.values() for entry in state.take_entries(ladder)]

    def restore(self, entries: Mapping[str, bytes], now: float) -> None:
        """Load each key's latest entry into a fresh rater. Raises StateError."""
        self._ladders = state.read_ladders(entries, self._make)

    def _admit(self, name: str) -> Ladder:
        if name not in self._settings.ladders and len(self._ladders) >= MAX_LADDERS:
            raise RecordError(
                f"ladder {name!r} is not in the settings, and {MAX_LADDERS} ladders exist already"
            )
        if name.encode(errors="replace").decode() != name:
            raise RecordError(f"the ladder {name!r} is not valid Unicode")
        return self._make(name)

    def _make(self, name: str) -> Ladder:
        settings = self._settings.ladders.get(name) or LadderSettings()
        if self._model and self._model != settings.model:
            settings = LadderSettings(
                self._model,
                match_memory_sec=settings.match_memory_sec,
                match_memory_count=settings.match_memory_count,
            )
        return Ladder(name, settings, self._journal)


def _check_import(rating: Rating) -> None:
    rating.player.encode()
    # A record built in Python has had no check of its bounds, and a NaN would spread.
    parse_record(msgspec.to_builtins(rating))
    for field, value in (("uncertainty", rating.uncertainty), ("sigma", rating.sigma)):
        if value is not None and value < 0:
            raise RecordError(f"invalid rating: `{field}` is {value}, and cannot be negative")


def _check_season(season: Season) -> None:
    season.season.encode()
    parse_record(msgspec.to_builtins(season))
