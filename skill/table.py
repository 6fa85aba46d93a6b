"""The latest rating and form of every player, as the matcher reads them."""

from collections import defaultdict
from collections.abc import Mapping

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.ladder_settings import START, LadderSettings
from evenmatch.schemas.records import Form, Rating

NEW_PLAYER_RATING = START
_STATE_LEAN = {"cold": -1.0, "steady": 0.0, "hot": 1.0}


class _Offsets:
    """By role or by mode, and then by player: how far their rating in it is from their own."""

    def __init__(self) -> None:
        self.by_name: dict[str, dict[str, float]] = {}

    def set(self, player: str, rating: float, ratings: Mapping[str, float]) -> None:
        for name in self.by_name.keys() - ratings.keys():
            self.by_name[name].pop(player, None)
            if not self.by_name[name]:
                del self.by_name[name]
        for name, in_it in ratings.items():
            self.by_name.setdefault(name, {})[player] = in_it - rating

    def of(self, player: str, name: str | None) -> float:
        return self.by_name[name].get(player, 0.0) if name in self.by_name else 0.0


class SkillTable:
    """Keeps only the numbers that matching needs, since it may hold millions of players."""

    def __init__(
        self,
        settings: FormSettings | None = None,
        ladders: Mapping[str, LadderSettings] | None = None,
    ) -> None:
        settings = settings or FormSettings()
        self._half_life_sec = settings.half_life_sec
        self._long_break_sec = settings.long_break_days * 86_400
        self._ladders: dict[str, dict[str, float]] = {}
        self._roles: defaultdict[str, _Offsets] = defaultdict(_Offsets)
        self._modes: defaultdict[str, _Offsets] = defaultdict(_Offsets)
        self._party_bonuses: dict[str, tuple[float, tuple[float, ...]]] = {}  # with as of when
        # complex(at, lean): two floats in 32 bytes, where a tuple of them takes 104.
        self._forms: dict[str, complex] = {}
        self._ladder_settings = ladders or {}
        self._learned_starts: dict[str, tuple[float, float]] = {}  # as of when, and the rating
        # Rises whenever `start_rating` may give another answer.
        self.start_changes = 0

    def take_up(self, ladders: Mapping[str, LadderSettings]) -> None:
        self._ladder_settings = ladders
        self.start_changes += 1

    def update(self, record: Rating | Form) -> None:
        """Take a player's current value. A form older than the one held is ignored."""
        if isinstance(record, Rating):
            self._take_rating(record)
            return
        held = self._forms.get(record.player)
        if held is None or record.at >= held.real:
            has_shares = record.cold or record.steady or record.hot
            lean = record.hot - record.cold if has_shares else _STATE_LEAN[record.state]
            self._forms[record.player] = complex(record.at, lean)

    def _take_rating(self, record: Rating) -> None:
        ladder, player, at = record.ladder, record.player, record.at or 0.0
        self._ladder(ladder)[player] = record.rating
        if record.by_role or self._roles[ladder].by_name:
            self._roles[ladder].set(player, record.rating, record.by_role)
        if record.by_mode or self._modes[ladder].by_name:
            self._modes[ladder].set(player, record.rating, record.by_mode)
        if record.start_rating is not None:
            self._learn_start(ladder, at, record.start_rating)
        # A game that was rated with no bonus shows that the ladder no longer reads parties.
        tells_bonus = record.party_bonus or (record.match_id and ladder in self._party_bonuses)
        if tells_bonus and at >= self._party_bonuses.get(ladder, (0.0, ()))[0]:
            self._party_bonuses[ladder] = at, record.party_bonus

    def forget_rating(self, ladder: str, player: str) -> None:
        self._ladder(ladder).pop(player, None)
        self._roles[ladder].set(player, 0.0, {})
        self._modes[ladder].set(player, 0.0, {})

    def forget_form(self, player: str) -> None:
        self._forms.pop(player, None)

    def rating(self, ladder: str, player: str) -> float:
        ratings = self._ladders.get(ladder)
        return ratings[player] if ratings and player in ratings else self.start_rating(ladder)

    def rating_in(self, ladder: str, player: str, mode: str | None, role: str | None) -> float:
        """A mode or a role that they have not played adds nothing to their rating."""
        in_mode = self.rating(ladder, player) + self._modes[ladder].of(player, mode)
        return in_mode + self._roles[ladder].of(player, role)

    def role_offsets(self, ladder: str) -> Mapping[str, Mapping[str, float]]:
        """A live view, which is empty while no one has a rating by role."""
        return self._roles[ladder].by_name

    def party_bonus(self, ladder: str, size: int) -> float:
        """For each player of a party. The last that the ladder lists holds for larger ones too."""
        bonuses = self._party_bonuses[ladder][1] if ladder in self._party_bonuses else ()
        return bonuses[min(size - 2, len(bonuses) - 1)] if bonuses and size > 1 else 0.0

    def start_rating(self, ladder: str) -> float:
        """Where the unrated are seated."""
        settings = self._ladder_settings.get(ladder)
        start = settings.start_rating if settings else START
        return self._learned_starts.get(ladder, (0.0, START))[1] if start == "learned" else start

    def _learn_start(self, ladder: str, at: float, start: float) -> None:
        """A ladder's ratings lie in many partitions, so they do not come in order."""
        held_at, held = self._learned_starts.get(ladder, (0.0, START))
        if at >= held_at:
            self._learned_starts[ladder] = at, start
            self.start_changes += start != held

    def ratings(self, ladder: str) -> Mapping[str, float]:
        """A live view of one ladder: later updates show in it."""
        return self._ladder(ladder)

    @property
    def has_forms(self) -> bool:
        return bool(self._forms)

    def has_form(self, player: str) -> bool:
        return player in self._forms

    def lean(self, player: str, now: float) -> float:
        """Hot minus cold, faded since the form's `at`: -1 after a long break, 0 if unknown."""
        held = self._forms.get(player)
        if held is None:
            return 0.0
        idle_sec = now - held.real
        if idle_sec <= 0:
            return held.imag
        if idle_sec > self._long_break_sec:
            return -1.0
        return float(held.imag * 0.5 ** (idle_sec / self._half_life_sec))

    def _ladder(self, ladder: str) -> dict[str, float]:
        return self._ladders.setdefault(ladder, {})
