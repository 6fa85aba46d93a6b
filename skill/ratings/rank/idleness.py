"""How long a player has been away, by the clocks that records carry."""

from evenmatch.skill.ratings.clock import MOST_AHEAD_SEC, MOST_BEHIND_SEC, Clock
from evenmatch.skill.ratings.rank.edition import Edition
from evenmatch.skill.ratings.rank.standing import Standing


class Idleness:
    def __init__(self, edition: Edition) -> None:
        self._edition: Edition = edition
        self._dates: Clock = Clock()  # for results that have only an `ended_at`, as in a file
        self.last_game_at: float = 0.0  # when the game that was rated last ended

    def hear_time(self, at: float) -> None:
        """0 is the time in a file that has given none yet."""
        if at and self._edition.began_at is None:
            self._edition.began_at = at

    def hear_result(self, sent_at: float | None, ended_at: float) -> None:
        """A game server's clock may be wrong, so its date is checked against another."""
        if sent_at:
            is_believed = 0 <= sent_at - ended_at < MOST_BEHIND_SEC
            self.last_game_at = ended_at if is_believed else float(sent_at)
        elif ended_at:
            self.last_game_at = self._dates.advance(ended_at)
        self.hear_time(float(sent_at or self.last_game_at))

    def end(self, standing: Standing, is_first_game: bool) -> None:
        """A late result leaves a later game's time alone, but an import's is only a stand-in."""
        last = None if is_first_game else standing.active_at
        if last is None or not 0 < last - self.last_game_at < MOST_BEHIND_SEC:
            standing.active_at = self.last_game_at
        standing.decay_days = 0

    def since(self, standing: Standing) -> float:
        """A time years before the edition's first is from another clock, such as a file's 0."""
        began, active = self._edition.began_at or 0.0, standing.active_at
        return began if active is None or began - active > MOST_AHEAD_SEC else active
