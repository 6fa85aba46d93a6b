"""One run of `evenmatch rate`: files go into a rater, and what was asked for comes out."""

import sys
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from evenmatch.cli.output import Output
from evenmatch.cli.progress import with_bar
from evenmatch.formats.notices import warn
from evenmatch.formats.respelling import on_ladder, read_as_spelt
from evenmatch.formats.result_tables import ResultFile, read_table
from evenmatch.formats.result_tables.cells import Numbered
from evenmatch.formats.result_tables.names import NearNames, as_it_looks
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.ranks import board_score, rank_name, why_rank_changed
from evenmatch.schemas.records import Rating, Record, Refund, Result
from evenmatch.skill.ratings.rater import Rater, RaterInput


class RateRun:
    def __init__(
        self,
        rater: Rater,
        output: Output,
        predictions: bool,
        standings: bool,
        min_games: int = 0,
        ladder: str | None = None,
        why: bool = False,
    ) -> None:
        self._rater, self._output, self._min_games = rater, output, min_games
        self._ladder, self._why = ladder, why
        self._near_names: NearNames | None = None
        self._predictions, self._standings = predictions, standings
        self._newest: dict[str, Rating] = {}  # by ladder
        self._latest: dict[tuple[str, str], Rating] = {}
        self._now = 0.0
        self._doubted: set[tuple[str, str]] = set()

    def read(self, file: ResultFile, default_type: str, beside_a_table: bool) -> None:
        """`beside_a_table` has imported names read as a table's are, so that they meet."""
        records: Iterable[Numbered]
        left_out: list[str] = []
        if file.header:
            table = list(read_table(file))
            records = self._with_progress(table, len(table), None)
        else:
            typed = read_as_spelt(file, default_type, left_out)
            records = self._with_progress(typed, file.size, file.position)
        # Results in JSON come from programs, so only imports make their names worth checking.
        if file.header or default_type == "rating":
            self._near_names = self._near_names or NearNames()
        for line, record in records:
            if beside_a_table and isinstance(record, Rating):
                record = replace(record, player=as_it_looks(record.player))
            if self._ladder:
                record = on_ladder(record, self._ladder)
            if self._near_names:
                self._near_names.check(record, file.name)
            try:
                self._apply(record)
            except RecordError as error:
                file.reject(line, error)
                continue
            if isinstance(record, Result):
                if left_out:
                    self._note_doubts(record, left_out, f"{file.name}: line {line}")
            elif isinstance(record, Refund):
                self._note_unpaid(record, f"{file.name}: line {line}")

    def _note_unpaid(self, refund: Refund, where: str) -> None:
        if games := self._rater.out_of_reach(refund):
            warn(
                f"{where}: {games:,} of the player's matches are past `refund_games`, "
                "and were not repaid"
            )

    def _note_doubts(self, result: Result, left_out: list[str], where: str) -> None:
        for field, doubt in self._rater.doubts_about(result, left_out).items():
            if (field, result.ladder) not in self._doubted:
                self._doubted.add((field, result.ladder))
                warn(f"{where}: {doubt}")

    def finish(self) -> None:
        self._write([self._up_to_date(r) for r in sorted(self._latest.values(), key=_board_order)])

    def _up_to_date(self, standing: Rating) -> Rating:
        """With what its ladder has learned by the end, and not by that player's last game."""
        newest = self._newest[standing.ladder]
        return replace(standing, party_bonus=newest.party_bonus, start_rating=newest.start_rating)

    def _write(self, ratings: list[Rating]) -> None:
        if self._min_games:
            ratings = [rating for rating in ratings if rating.games >= self._min_games]
        self._output.write(list(map(_in_words, ratings)) if self._why else ratings)

    def _apply(self, record: Record) -> None:
        if not isinstance(record, RaterInput):
            kind = record.__struct_config__.tag
            raise RecordError(f"expected a result, a rating, a season or a refund, not a {kind}")
        rater = self._rater
        if record.at is not None and record.at > self._now:
            self._now = record.at
            self._show(rater.tick(record.at))
        if self._predictions and isinstance(record, Result):
            above = rater.predict(record, self._now)
            if any(rating.match_id for rating in rater.apply(record, self._now)):
                self._output.write([{"match_id": record.match_id, "above": above}])
        else:
            self._show(rater.apply(record, self._now))

    def _show(self, ratings: list[Rating]) -> None:
        """With the rest of a season's or a decay's ratings, which come in batches."""
        while self._rater.busy:
            ratings += self._rater.tick(self._now)
        if self._standings:
            for rating in ratings:
                self._latest[rating.ladder, rating.player] = self._newest[rating.ladder] = rating
        elif not self._predictions:
            self._write(ratings)

    def _with_progress(
        self, items: Iterable[Numbered], total: int | None, position: Callable[[], int] | None
    ) -> Iterable[Numbered]:
        if not sys.stderr.isatty():
            return items
        # Records that scroll by would tear the bar, so then it is drawn only at the end.
        live = self._standings or not sys.stdout.isatty()
        return with_bar(iter(items), total, position, live)


def _in_words(rating: Rating) -> dict[str, str | None]:
    return {
        "player": rating.player,
        "ladder": rating.ladder,
        "match_id": rating.match_id,
        "rank": rank_name(rating.rank) if rating.rank else None,
        "why": why_rank_changed(rating),
    }


def _board_order(rating: Rating) -> tuple[str, bool, float]:
    """By rating, or on a ladder with `rank` by that, with those still in placement last."""
    score = board_score(rating) if rating.rank_details else rating.rating
    return rating.ladder, score is None, -(rating.rating if score is None else score)
