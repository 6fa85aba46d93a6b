"""A ladder's ranks through games, idleness, refunds, imports, seasons and changes of settings.

Each of these changes a player's `Standing`, and returns a `Move` for `show` to publish.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rank, RankDetails, Rating, Result
from evenmatch.skill.ratings.ledger import healing_per_point, lines_in
from evenmatch.skill.ratings.rank.decay import Decay
from evenmatch.skill.ratings.rank.dodging import still_dodged
from evenmatch.skill.ratings.rank.edition import Edition
from evenmatch.skill.ratings.rank.idleness import Idleness
from evenmatch.skill.ratings.rank.reminders import Reminders
from evenmatch.skill.ratings.rank.scale import RankScale
from evenmatch.skill.ratings.rank.standing import Standing
from evenmatch.skill.ratings.rank.steps import (
    JOINED_LEAD,
    WIN_POINTS,
    base_steps,
    pull_on,
    remember_step,
    still_felt,
)
from evenmatch.skill.ratings.results import MOST_GAMES, final_ranks
from evenmatch.skill.ratings.values import Player, Skill, Teams


class Move:
    __slots__ = ("base", "before", "cause", "exception", "pull")

    def __init__(self, cause: str | None, before: int | None) -> None:
        self.cause: str | None = cause
        self.before: int | None = before  # the total that was shown, if there was a rank
        self.base: int = 0
        self.pull: int = 0
        self.exception: str | None = None


class Ranking:
    """For one edition of the settings. But for `caught_up`, it takes standings of that edition."""

    def __init__(self, settings: LadderSettings, edition: Edition) -> None:
        assert settings.rank
        self._edition: Edition = edition
        self._scale: RankScale = RankScale(settings.tiers, settings.rank.divisions)
        self._placement_games: int = settings.placement_games
        self._shield_games: int = settings.rank.shield_games
        decay = settings.rank.decay
        self._decay: Decay | None = Decay(decay, self._scale) if decay else None
        self.reminders: Reminders = Reminders()
        self.idleness: Idleness = Idleness(edition)

    def show(self, player: Player, move: Move | None) -> tuple[Rank | None, RankDetails]:
        standing, scale = _standing(player), self._scale
        move = move or self.no_move(player, None)
        if (total := self._total(standing)) is None:
            to_go = self._placement_games - standing.games
            return None, RankDetails(move.cause, placement_left=to_go)
        if move.before is None:
            change, moved = 0, "placed"
        else:
            change, moved = total - move.before, None
            if scale.tier_at(total) != scale.tier_at(move.before):
                moved = "promoted" if change > 0 else "demoted"
        details = RankDetails(
            move.cause, total, move.base, move.pull, move.exception, moved,
            0, self._shield_left(standing), self._decays_at(standing),
        )  # fmt: skip
        return scale.rank_at(total, change), details

    def no_move(self, player: Player, cause: str | None) -> Move:
        return Move(cause, self._total(_standing(player)))

    def fresh(self, rating: float, games: int) -> Standing:
        standing = Standing(self._edition.number, games)
        self._place_if_due(standing, rating)
        return standing

    def caught_up(self, old: Player, new: Player, kept: float) -> Standing:
        """`new` is `old` after any seasons since, which left the share `kept` of a rating."""
        standing, rating = self._valid(old.standing), new.skill.rating
        if standing is None:  # Whoever was placed when `rank` was turned on has a rank at once.
            is_same_season = new.seasons == self._edition.first_seasons
            return self.fresh(rating, new.games if is_same_season else 0)
        if new.seasons > old.seasons:
            standing = Standing(self._edition.number, dodged=kept * standing.dodged)
        else:  # The decay so far stands, and idleness is counted anew.
            shield = min(self._shield_left(standing), self._shield_games)
            standing = replace(standing, edition=self._edition.number, earned=standing.shown)
            standing.shield, standing.active_at, standing.decay_days = shield, None, 0
        self._place_if_due(standing, rating)
        return standing

    def move_in_catching_up(self, old: Player, new: Player) -> Move:
        if new.seasons > old.seasons:
            return Move("season", None)
        standing = self._valid(old.standing)
        return Move("settings", self._total(standing) if standing else None)

    def take_import(self, old: Player | None, new: Player, given: Rating, now: float) -> Move:
        """The import's own rank or placement holds where this ladder could have published it."""
        games = given.games
        if given.rank_details and given.rank_details.placement_left:
            games = min(games, max(self._placement_games - given.rank_details.placement_left, 0))
        standing = new.standing = self.fresh(new.skill.rating, games)
        if given.rank and (total := self._scale.total_of(given.rank)) is not None:
            standing.games = max(games, self._placement_games)
            standing.earned = standing.shown = self._scale.rating_at(total)
        standing.active_at = float(given.at or max(now, self.idleness.last_game_at))
        return Move("import", self._total(_standing(old)) if old else None)

    def take_refund(self, player: Player, serials: Collection[int], old_rating: float) -> Move:
        """The player's skill has been refunded, and their ledger is not yet settled."""
        standing, scale, move = _standing(player), self._scale, self.no_move(player, "refund")
        counted = [line.serial for line in lines_in(player.ledger) if not line.is_settled]
        in_season = counted[max(len(counted) - standing.games, 0) :]
        standing.games -= (voided := sum([serial in serials for serial in in_season]))

        hidden_before = scale.total_at(old_rating - standing.dodged)
        dodged = sum([step.dodged for step in standing.recent_steps() if step.serial in serials])
        standing.dodged = max(standing.dodged - dodged, 0.0)
        if voided and standing.games < self._placement_games:
            player.standing = Standing(standing.edition, standing.games, dodged=standing.dodged)
        elif standing.earned is not None:
            hidden_refund = scale.total_at(player.skill.rating - standing.dodged) - hidden_before
            before = scale.total_at(standing.earned)
            after = before + still_felt(standing.recent_steps(), serials, hidden_refund)
            after = max(after, 0)
            if scale.tier_at(after) != scale.tier_at(before):
                standing.shield = 0
            standing.earned = scale.rating_at(after)
            standing.forget(serials)
            self._set_decay(standing, standing.decay_days)
        return move

    def take_game(
        self,
        result: Result,
        teams: Teams,
        skills: Sequence[Skill],
        dodged: Mapping[str, float],
        serial: int,
    ) -> list[Move]:
        """The players still have their skills from before the game, and `skills` are the new.

        `dodged` is the rating that leavers would have lost, had the ladder let them.
        """
        moves: list[Move] = []
        left = set(result.left)
        for team, listed, base in zip(teams, result.teams, base_steps(final_ranks(result))):
            joined = set(listed.joined)
            healing: float = healing_per_point(len(teams), len(team) + listed.bots)
            for player, name in zip(team, listed.players):
                standing = _standing(player)
                before: float = player.skill.rating
                after: float = skills[len(moves)].rating
                old: float = before - standing.dodged
                dodged_now: float = dodged.get(name, 0.0)
                if standing.dodged or dodged_now:
                    healed: float = abs(after - before) * healing
                    standing.dodged = still_dodged(standing.dodged, healed) + dodged_now
                new: float = after - standing.dodged
                games: int = standing.games
                standing.games = min(games + 1, MOST_GAMES)
                move: Move = Move("placement", self._total(standing))
                if move.before is None:
                    self._place_if_due(standing, after)
                else:
                    hidden_change: int = self._scale.total_at(new) - self._scale.total_at(old)
                    _price(move, base, name in left)
                    change: int = self._step(standing, move, new, hidden_change, name in joined)
                    remember_step(standing, serial, change, hidden_change, dodged_now)
                moves.append(move)
                self.idleness.end(standing, player.played_at is None)
                self.watch(name, player)
        return moves

    def _step(
        self, standing: Standing, move: Move, hidden: float, hidden_change: int, has_joined: bool
    ) -> int:
        """Completes a move that has its cause and its base. Returns the change of the total."""
        assert move.before is not None
        scale = self._scale
        before: int = move.before
        shield: int = self._shield_left(standing)
        tier: int = scale.tier_at(before)
        target: int = scale.unbounded_total_at(hidden)
        move.pull = pull_on(move.base, target - before, hidden_change, move.cause == "left")

        after: int = before + move.base + move.pull
        if has_joined:
            allowed: int = max(before, min(after, target + JOINED_LEAD))
            if allowed != after:
                after, move.exception = allowed, "joined"
        elif shield and after < scale.start_of(tier):
            after, move.exception = scale.start_of(tier), "shield"
        elif after < 0:
            after, move.exception = 0, "bottom"

        standing.shield = self._shield_games if scale.tier_at(after) > tier else max(shield - 1, 0)
        standing.earned = standing.shown = scale.rating_at(after)
        return after - before

    def decay_before_game(self, player: Player) -> Move | None:
        """A result that comes late undoes the days that were taken since it ended."""
        if self._decay is None:
            return None
        standing, move = _standing(player), self.no_move(player, "decay")
        idle_sec = self.idleness.last_game_at - self.idleness.since(standing)
        self._set_decay(standing, self._decay.days_in(idle_sec))
        return None if self._total(standing) == move.before else move

    def decay_if_due(self, player: Player, reminded_at: float, until: float) -> Move | None:
        """Only at the player's own time, so that the order is the same after a restart."""
        standing, move = _standing(player), self.no_move(player, "decay")
        if self._decay is None or self._decays_at(standing) != reminded_at:
            return None
        days = self._decay.days_in(until - self.idleness.since(standing))
        self._set_decay(standing, max(days, standing.decay_days + 1))
        return move

    def watch(self, name: str, player: Player) -> None:
        if player.standing and (due := self._decays_at(player.standing)) is not None:
            self.reminders.add(name, due)

    def _valid(self, standing: Standing | None) -> Standing | None:
        """None for one from before `rank` was last turned off."""
        return standing if standing and standing.edition >= self._edition.first_number else None

    def _place_if_due(self, standing: Standing, rating: float) -> None:
        if standing.shown is None and standing.games >= self._placement_games:
            standing.earned = standing.shown = rating - standing.dodged

    def _total(self, standing: Standing) -> int | None:
        return None if standing.shown is None else self._scale.total_at(standing.shown)

    def _shield_left(self, standing: Standing) -> int:
        """Someone who has been away for long enough to decay is no longer newly promoted."""
        return standing.shield if standing.shown == standing.earned else 0

    def _set_decay(self, standing: Standing, days: int) -> None:
        standing.shown, standing.decay_days = standing.earned, days
        if self._decay and standing.earned is not None:
            earned = self._scale.total_at(standing.earned)
            if (total := self._decay.after(days, earned)) != earned:
                standing.shown = self._scale.rating_at(total)

    def _decays_at(self, standing: Standing) -> float | None:
        if self._decay is None or not self._decay.reaches(self._total(standing) or 0):
            return None
        return self.idleness.since(standing) + self._decay.idle_sec_before_next(standing.decay_days)


def _standing(player: Player) -> Standing:
    assert player.standing is not None
    return player.standing


def _price(move: Move, base: int, has_left: bool) -> None:
    """`base` is what the result is worth to the player's team."""
    if has_left:
        move.cause, move.base = "left", -WIN_POINTS
    else:
        move.cause, move.base = "win" if base > 0 else "loss" if base else "draw", base
