"""One ladder: its players, its seasons and the matches that it has seen."""

from collections import OrderedDict

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rating, Result, Season
from evenmatch.skill.ratings.elo import Elo
from evenmatch.skill.ratings.fide import Fide
from evenmatch.skill.ratings.model import YEAR_SEC, Model, Player
from evenmatch.skill.ratings.results import ended_at, fingerprint, rate_with_leavers
from evenmatch.skill.ratings.trueskill import TrueSkill

MAX_SEASONS = 2000

Seen = tuple[int, float, int]  # a match's place in the order of arrival, when it came, fingerprint


def make_model(settings: LadderSettings) -> Model:
    match settings.model:
        case "elo":
            return Elo(settings.k)
        case "fide":
            return Fide()
        case "trueskill":
            return TrueSkill(settings.beta, settings.tau, settings.draw_probability)
        case "weng-lin":  # these two are slow to import
            from evenmatch.skill.ratings.weng_lin import WengLin

            return WengLin(settings.beta, settings.tau)
        case "adaptive":
            from evenmatch.skill.ratings.adaptive import Adaptive

            return Adaptive()


class Ladder:
    """Takes valid records. Whatever it refuses, it refuses before it changes anything."""

    def __init__(self, name: str, settings: LadderSettings, journal: bool) -> None:
        self.name = name
        self.settings = settings
        self.model = make_model(settings)
        self.players: dict[str, Player] = {}
        self.seen: OrderedDict[str, Seen] = OrderedDict()
        self.matches = 0
        self.seasons: list[tuple[str, float]] = []  # each one's id and `keep`
        self.unannounced: list[str] = []  # who may be behind on seasons, last name first
        self.journal = journal
        # Dicts serve as sets with an order.
        self.changed_players: dict[str, None] = {}
        self.changed_matches: dict[str, None] = {}

    def rate(self, result: Result, names: list[str], now: float) -> list[Rating]:
        match_id, outcome = result.match_id, fingerprint(result)
        if match_id in self.seen:
            if self.seen[match_id][2] != outcome:
                raise RecordError(
                    f"match {match_id!r} was already reported with another outcome, which stands"
                )
            return []
        ratings = [] if result.void else self._play(result, names, now)
        self.matches += 1
        self.seen[match_id] = (self.matches, now, outcome)
        if self.journal:
            self.changed_matches[match_id] = None
        while len(self.seen) > self.settings.match_memory_count:
            self._forget_oldest()
        return ratings

    def _play(self, result: Result, names: list[str], now: float) -> list[Rating]:
        ratings = self._announce(names, now) if self.unannounced else []
        at = ended_at(result, now)
        known, model = self.players, self.model
        teams, ranks, players = [], [], []
        for listed in result.teams:
            team = []
            for name in listed.players:
                team.append(known.get(name) or Player(model.newcomer, len(self.seasons)))
            teams.append(team)
            ranks.append(listed.rank)
            players += team
        if result.left:
            skills = rate_with_leavers(model, result, teams, at)
        else:
            skills = model.rate(teams, ranks, at)
        model.learn()

        ladder, match_id = self.name, result.match_id
        for name, player, skill in zip(names, players, skills):
            change = skill.rating - player.skill.rating
            player.skill = skill
            player.games = games = player.games + (player.games < 2**31 - 1)
            # A late result leaves the player's clock alone, but one wrong date must not stop it.
            last = player.played_at
            if last is None or not 0 < last - at < YEAR_SEC:
                player.played_at = at
            known[name] = player
            ratings.append(
                Rating(
                    name, skill.rating, ladder, skill.uncertainty, change, games, match_id,
                    skill.mu, skill.sigma, None, now,
                )
            )  # fmt: skip
        if self.journal:
            self.changed_players.update(dict.fromkeys(names))
        return ratings

    def predict(self, result: Result, now: float) -> list[list[float]]:
        newcomer = Player(self.model.newcomer, len(self.seasons))
        teams = [[self.current(name) or newcomer for name in team.players] for team in result.teams]
        return self.model.above(teams, ended_at(result, now))

    def overwrite(self, rating: Rating, now: float) -> list[Rating]:
        name = rating.player
        ratings = self._announce([name], now)
        old = self.players.get(name)
        skill = self.model.imported(rating)
        player = Player(skill, len(self.seasons), rating.games, None, rating.birth_date)
        self._store(name, player)
        change = skill.rating - old.skill.rating if old else 0.0
        return [*ratings, self.report(name, player, change, now)]

    def start_season(self, season: Season) -> bool:
        """False for a repeat. The reset holds at once; `announce` publishes it piece by piece."""
        for known, keep in self.seasons:
            if known == season.season:
                if keep != season.keep:
                    raise RecordError(f"season {known!r} has already started, with keep {keep}")
                return False
        if len(self.seasons) >= MAX_SEASONS:
            raise RecordError(f"ladder {self.name!r} has had {MAX_SEASONS} seasons, the most")
        self.seasons.append((season.season, season.keep))
        self.find_unannounced()
        return True

    def find_unannounced(self) -> None:
        seasons = len(self.seasons)
        behind = [name for name, player in self.players.items() if player.seasons < seasons]
        self.unannounced = sorted(behind, reverse=True)

    def announce(self, most: int, now: float) -> list[Rating]:
        ratings: list[Rating] = []
        while self.unannounced and len(ratings) < most:
            ratings += self._announce([self.unannounced.pop()], now)
        return ratings

    def _announce(self, names: list[str], now: float) -> list[Rating]:
        ratings = []
        for name in names:
            old, player = self.players.get(name), self.current(name)
            if old and player and player is not old:
                self._store(name, player)
                change = player.skill.rating - old.skill.rating
                ratings.append(self.report(name, player, change, now))
        return ratings

    def current(self, name: str) -> Player | None:
        """The player with every season applied, whether or not that is stored yet."""
        player = self.players.get(name)
        if player is None or player.seasons == len(self.seasons):
            return player
        skill = player.skill
        for _, keep in self.seasons[player.seasons :]:
            skill = self.model.reset(skill, keep)
        return Player(skill, len(self.seasons), player.games, player.played_at, player.birth_date)

    def report(self, name: str, player: Player, change: float, at: float | None) -> Rating:
        """It goes to a topic that many read, so it leaves out the date of birth."""
        skill = player.skill
        return Rating(
            name, skill.rating, self.name, skill.uncertainty, change, player.games,
            mu=skill.mu, sigma=skill.sigma, at=at,
        )  # fmt: skip

    def forget_matches(self, now: float) -> None:
        oldest_kept = now - self.settings.match_memory_sec
        while self.seen and next(iter(self.seen.values()))[1] < oldest_kept:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        match_id, _ = self.seen.popitem(last=False)
        if self.journal:
            self.changed_matches[match_id] = None

    def _store(self, name: str, player: Player) -> None:
        self.players[name] = player
        if self.journal:
            self.changed_players[name] = None
