"""Live form for many players: samples in, forms out. No clock, no I/O.

Every player has a timeline of their own, in event time. `now`, where a caller has one, serves
only to refuse samples from the future and to notice who has stopped playing.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from math import inf
from operator import attrgetter

from evenmatch.kernel.arrays import whole
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Form, Sample
from evenmatch.skill.form.config import Config
from evenmatch.skill.form.layout import check_version
from evenmatch.skill.form.player import Player
from evenmatch.skill.form.stored import pack, unpack
from evenmatch.skill.form.verdict import Shares

READINGS_PER_WINDOW = 18
# A move in hot - cold that is worth publishing before `report_sec` is up.
NEWS = 0.25
# After this long without a sample, a player's closing form is published.
QUIET_SEC = 10.0
# So many samples in a row must agree before a timeline jumps ahead by more than a window.
_WITNESSES = 5
# Shares are published to four decimals.
_PARTS = 10_000


def too_far_ahead(sample: Sample, now: float) -> RecordError:
    return RecordError(
        f"the sample is dated {sample.at - now:,.0f} seconds from now, over "
        "form.max_ahead_sec; `at` is Unix time in seconds"
    )


class FormTracker:
    """Yields the forms worth publishing or, with `every_reading`, one every few seconds of play.

    With `journal`, it notes whom `take_changes` must store. A player whose stored form is damaged
    starts afresh if there is an `on_damage` to tell; otherwise their sample raises StateError.
    """

    def __init__(
        self,
        settings: FormSettings | None = None,
        *,
        every_reading: bool = False,
        journal: bool = False,
        on_damage: Callable[[StateError], None] | None = None,
    ) -> None:
        settings = settings or FormSettings()
        self._config: Config = Config(settings)
        self._step_sec: float = settings.window_sec / READINGS_PER_WINDOW
        self._report_sec: float = 0.0 if every_reading else settings.report_sec
        self._max_players: int = settings.max_players
        self._max_live_players: int = min(settings.max_live_players, settings.max_players)
        self._journal: bool = journal
        self._on_damage: Callable[[StateError], None] | None = on_damage
        # A player moves down these three, each of which is in order of last being heard from.
        self._playing: OrderedDict[str, Player] = OrderedDict()
        self._quiet: OrderedDict[str, Player] = OrderedDict()
        self._resting: OrderedDict[str, bytes] = OrderedDict()
        self._unsaved: dict[str, Player] = {}
        # Samples that were repeated, too late, too many, or dated ahead of all the rest.
        self.ignored: int = 0

    def __len__(self) -> int:
        return self.live_players + len(self._resting)

    @property
    def live_players(self) -> int:
        return len(self._playing) + len(self._quiet)

    def is_playing(self, name: str) -> bool:
        return name in self._playing

    def add(self, sample: Sample, now: float | None = None) -> list[Form]:
        """As `add_many`, for one sample. Raises RecordError if it is refused."""
        forms: list[Form] = []
        if self.add_many((sample,), now, forms) and now is not None:
            raise too_far_ahead(sample, now)
        return forms

    def add_many(
        self, samples: Iterable[Sample], now: float | None, forms: list[Form]
    ) -> list[Sample]:
        """Score samples, and append to `forms` those that they bring about.

        Returns the samples that it refused, for being dated over `max_ahead_sec` after `now`.
        """
        clock: float = -inf if now is None else now
        limit: float = inf if now is None else clock + self._config.max_ahead_sec
        refused: list[Sample] = []
        player: Player | None = None
        for sample in samples:
            at: float = sample.at
            if at > limit:
                refused.append(sample)
                continue
            name = sample.player
            if player is None or name != player.name:
                player = self._hear_from(name, forms)
                player.heard_at = 0.0 if now is None else clock
            if at > player.newest_at + self._config.window_sec and at > clock:
                self._hold(player, sample, forms)
                continue
            if player.ahead and at > player.newest_at:
                self.ignored += len(player.ahead)
                player.ahead.clear()
            self._take(player, at, sample.signals, forms)
        return refused

    def tick(self, now: float) -> list[Form]:
        """The closing forms of players who have gone quiet. Call it about once a second."""
        forms: list[Form] = []
        while self._playing and _first(self._playing).heard_at <= now - QUIET_SEC:
            self._close_first(forms)
        while self._quiet and _first(self._quiet).heard_at <= now - 2 * self._config.window_sec:
            self._rest_first()
        return forms

    def finish(self) -> list[Form]:
        """The input has ended: the closing forms of all who were still playing."""
        forms: list[Form] = []
        while self._playing:
            self._close_first(forms)
        return forms

    def take_changes(self, *, with_windows: bool = False) -> list[tuple[str, bytes]]:
        """Changelog entries since the last call, about one a minute for each live player.

        `with_windows` is for a hand-over: a tracker restored from them goes on as this one would.
        """
        changed: dict[str, Player] = self._unsaved
        self._unsaved = {}
        player: Player
        if with_windows:
            for player in [*self._quiet.values(), *self._playing.values()]:
                if player.window_unsaved:
                    changed[player.name], player.window_unsaved = player, False
        return [(name, pack(each, self._config, with_windows)) for name, each in changed.items()]

    def restore(self, name: str, packed: bytes | None) -> None:
        """Replay one changelog entry, oldest first, before any sample. Raises StateError."""
        self._resting.pop(name, None)
        if packed is not None:
            check_version(name, packed)
            self._resting[name] = packed
            self._forget_surplus()

    def erase(self, name: str) -> None:
        """Forget a player. Their changelog entry is the caller's to delete."""
        self._playing.pop(name, None)
        self._quiet.pop(name, None)
        self._resting.pop(name, None)
        self._unsaved.pop(name, None)

    def _take(
        self, player: Player, at: float, values: dict[str, float | None], forms: list[Form]
    ) -> None:
        if not player.add(at, values):
            self.ignored += 1
        if player.newest_at - player.read_at >= self._step_sec:
            changed: bool = player.read()
            if (
                changed
                or player.newest_at - player.published_at >= self._report_sec
                or abs(player.shares.lean() - player.published_lean) >= NEWS
            ):
                forms.append(_publish(player))
        self._note_change(player)

    def _note_change(self, player: Player) -> None:
        if self._journal:
            player.window_unsaved = True
            if player.unsaved:
                self._unsaved[player.name], player.unsaved = player, False

    def _hold(self, player: Player, sample: Sample, forms: list[Form]) -> None:
        """Were one misdated sample believed, all the true ones after it would be too late."""
        if sample not in player.ahead:
            player.ahead.append(sample)
        if len(player.ahead) >= _WITNESSES:
            self._jump(player, forms)

    def _jump(self, player: Player, forms: list[Form]) -> None:
        """Follow the earliest of the samples that wait, and those within reach of it."""
        first, *later = sorted(player.ahead, key=attrgetter("at"))
        player.ahead.clear()
        self._take(player, first.at, first.signals, forms)
        for sample in later:
            if sample.at > player.newest_at + self._config.window_sec:
                player.ahead.append(sample)
            else:
                self._take(player, sample.at, sample.signals, forms)

    def _hear_from(self, name: str, forms: list[Form]) -> Player:
        """The player, who is now the last of those playing."""
        player: Player | None = self._playing.get(name)
        if player is not None:
            self._playing.move_to_end(name)
            return player
        player = self._quiet.pop(name, None)
        if player is None:
            player = self._wake(name)
            if self.live_players >= self._max_live_players:
                if not self._quiet:
                    self._close_first(forms)
                self._rest_first()
        self._playing[player.name] = player
        self._forget_surplus()
        return player

    def _wake(self, name: str) -> Player:
        """The player as stored, or else a new one."""
        if packed := self._resting.pop(name, None):
            try:
                return unpack(name, packed, self._config)
            except StateError as error:
                if self._on_damage is None:
                    raise
                self._on_damage(error)
        return Player(name, self._config)

    def _close_first(self, forms: list[Form]) -> None:
        player: Player = self._playing.popitem(last=False)[1]
        self._quiet[player.name] = player
        while player.ahead:
            self._jump(player, forms)
        if player.newest_at > player.published_at:
            if player.newest_at > player.read_at:
                player.read()
            forms.append(_publish(player))
            player.unsaved = True
            self._note_change(player)

    def _rest_first(self) -> None:
        player: Player = self._quiet.popitem(last=False)[1]
        player.rest()
        self._resting[player.name] = pack(player, self._config, False)
        self._note_change(player)

    def _forget_surplus(self) -> None:
        while len(self) > self._max_players:
            self._resting.popitem(last=False)


def _first(players: Mapping[str, Player]) -> Player:
    return next(iter(players.values()))


def _publish(player: Player) -> Form:
    shares: Shares = player.shares
    player.published_at, player.published_lean = player.newest_at, shares.lean()
    cold: int = whole(shares.cold * _PARTS + 0.5)
    hot: int = whole(shares.hot * _PARTS + 0.5)
    steady: int = max(_PARTS - cold - hot, 0)
    return Form(
        player.name, player.newest_at, cold / _PARTS, steady / _PARTS, hot / _PARTS, shares.state()
    )
