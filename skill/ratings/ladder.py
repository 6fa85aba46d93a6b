"""One ladder's players, and how each is brought up to date and published.

`games` rates its results, `upkeep` takes its imports, seasons and decay, and `refunds` the rest.
Whatever they refuse, they refuse before they change anything.
"""

from bisect import bisect_right
from collections import OrderedDict

from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rating
from evenmatch.skill.ratings.bots import BotStrength
from evenmatch.skill.ratings.catalogue import make_model
from evenmatch.skill.ratings.clock import Clock
from evenmatch.skill.ratings.ledger import scaled
from evenmatch.skill.ratings.match_memory import MatchMemory
from evenmatch.skill.ratings.model import START, Model
from evenmatch.skill.ratings.rank.edition import Edition
from evenmatch.skill.ratings.rank.ranking import Move, Ranking
from evenmatch.skill.ratings.rosters import Rosters
from evenmatch.skill.ratings.start import LearnedStart
from evenmatch.skill.ratings.values import Breakdown, Player

# Shared by every rating that has nothing by role, mode or party, to save making them anew.
_NO_BREAKDOWN: Breakdown = {}, {}, ()


class Ladder:
    def __init__(self, name: str, settings: LadderSettings, journal: bool) -> None:
        self.name: str = name
        self._configure(settings)
        self.players: dict[str, Player] = {}
        self.matches: MatchMemory = MatchMemory(journal)
        self.clock: Clock = Clock()
        self.learned_start: LearnedStart = LearnedStart()
        self.bots: BotStrength = BotStrength()
        self.seasons: list[tuple[str, float]] = []  # each one's id and `keep`
        self.unannounced: list[str] = []  # who may be behind, last name first
        self.edition: Edition = Edition()
        self.ranking: Ranking | None = None
        self.resume()
        self.refunds: OrderedDict[str, tuple[int, int]] = OrderedDict()  # place, and subject's hash
        self.rosters: Rosters | None = None  # kept from the first need of them on
        self.journal: bool = journal
        # Dicts serve as sets with an order.
        self.changed_players: dict[str, None] = {}
        self.changed_refunds: dict[str, None] = {}

    def _configure(self, settings: LadderSettings) -> None:
        self.settings: LadderSettings = settings
        self.model: Model = make_model(settings)
        self.learns_start: bool = settings.start_rating == "learned"
        self._tiers: list[str | None] = [
            None,
            *sorted(settings.tiers, key=settings.tiers.__getitem__),
        ]
        self._tier_floors: list[float] = sorted(settings.tiers.values())
        self._placement_games: int = settings.placement_games

    def take_up(self, settings: LadderSettings) -> None:
        """Other settings for the same model."""
        learned, scoreboard = self.model.learned(), self.model.scoreboard()
        self._configure(settings)
        self.model.recall(learned)
        self.model.recall_scoreboard(scoreboard)
        if self.edition.under(settings, len(self.seasons)) is not self.edition:
            self.resume()

    def resume(self) -> None:
        """Works out what is not stored: who is yet to be published, and who is next to decay."""
        self.edition = self.edition.under(self.settings, len(self.seasons))
        self.ranking = Ranking(self.settings, self.edition) if self.settings.rank else None
        self.find_unannounced()
        if self.ranking:
            for name, player in self.players.items():
                if not self.is_behind(player):
                    self.ranking.watch(name, player)

    def newcomer(self) -> Player:
        start, model = self.settings.start_rating, self.model
        if start == "learned":
            skill = model.newcomer_at(self.learned_start.rating)
        elif start == START:
            skill = model.newcomer
        else:
            skill = model.shifted(model.newcomer, start - START)
        player = Player(skill, len(self.seasons))
        if self.ranking:
            player.standing = self.ranking.fresh(skill.rating, 0)
        return player

    def find_unannounced(self) -> None:
        behind = [name for name, player in self.players.items() if self.is_behind(player)]
        self.unannounced = sorted(behind, reverse=True)

    def is_behind(self, player: Player) -> bool:
        """Whether a season, or a change to the settings of ranks, has yet to reach the player."""
        if player.seasons < len(self.seasons):
            return True
        if self.ranking is None:
            return player.standing is not None
        return player.standing is None or player.standing.edition != self.edition.number

    def current(self, name: str) -> Player | None:
        """The player in this season and under these settings, whether or not that is stored."""
        player = self.players.get(name)
        if player is None or not self.is_behind(player):
            return player
        skill, kept, start = player.skill, 1.0, self.settings.start_rating
        for _, keep in self.seasons[player.seasons :]:
            skill, kept = self.model.reset(skill, keep), kept * keep
        current = replace(player, seasons=len(self.seasons))
        if current.seasons > player.seasons:
            if start != "learned" and start != START:
                skill = self.model.shifted(skill, (1 - kept) * (start - START))
            current.skill, current.ledger = skill, scaled(player.ledger, kept)
        current.standing = self.ranking.caught_up(player, current, kept) if self.ranking else None
        return current

    def announce_to(self, names: list[str], now: float) -> list[Rating]:
        """Stores and publishes those of them who were behind."""
        ratings = []
        for name in names:
            old, player = self.players.get(name), self.current(name)
            if old and player and player is not old:
                self.store(name, player)
                change = player.skill.rating - old.skill.rating
                move = self.ranking.move_in_catching_up(old, player) if self.ranking else None
                ratings.append(self.report(name, player, change, now, move))
        return ratings

    def report(
        self,
        name: str,
        player: Player,
        change: float,
        at: float | None,
        move: Move | None,
        match_id: str | None = None,
        refund_id: str | None = None,
    ) -> Rating:
        """It goes to a topic that many read, so it leaves out the date of birth."""
        skill, tier, rank, details = player.skill, None, None, None
        games: int = player.games
        provisional: bool = games < self._placement_games
        if self.ranking is not None:
            rank, details = self.ranking.show(player, move)
            provisional, tier = rank is None, rank.tier if rank else None
        elif self._tier_floors and not provisional:
            tier = self._tiers[bisect_right(self._tier_floors, skill.rating)]
        start = self.learned_start.rating if self.learns_start else None
        breakdown = self.model.breakdown(skill) if self.model.has_breakdown else _NO_BREAKDOWN
        by_role, by_mode, party_bonus = breakdown
        return Rating(
            name, skill.rating, self.name, skill.uncertainty, change, games, match_id,
            skill.mu, skill.sigma, None, at, provisional, tier, refund_id, start,
            by_role, by_mode, party_bonus, rank, details,
        )  # fmt: skip

    def store(self, name: str, player: Player) -> None:
        self.players[name] = player
        if self.ranking:
            self.ranking.watch(name, player)
        if self.journal:
            self.changed_players[name] = None

    def remove(self, name: str) -> None:
        player = self.players.pop(name)
        if self.rosters:
            self.rosters.unlist(name, player.ledger)
        if self.ranking:
            self.ranking.reminders.forget(name)
        if self.journal:
            self.changed_players[name] = None
