"""One ladder: its players, its seasons and the matches that it has seen."""

from bisect import bisect_right
from collections import OrderedDict
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rating, Result, Season
from evenmatch.skill.ratings import ledger
from evenmatch.skill.ratings.clock import Clock
from evenmatch.skill.ratings.elo import Elo
from evenmatch.skill.ratings.fide import Fide
from evenmatch.skill.ratings.glicko2 import Glicko2
from evenmatch.skill.ratings.ledger import LINE, MAX_SEATS, SERIALS, Line
from evenmatch.skill.ratings.model import START, YEAR_SEC, Fixture, Model, Player, Skill, Teams
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.results import ended_at, fingerprint, rate_with_leavers
from evenmatch.skill.ratings.start import LearnedStart
from evenmatch.skill.ratings.trueskill import TrueSkill

MAX_SEASONS = 2000


class Seen(Struct, frozen=True, array_like=True, gc=False):
    """A match whose id is remembered."""

    number: int  # its place in the order of arrival
    came_at: float
    fingerprint: int
    ended_at: float | None = None  # None if the result had no time


def make_model(settings: LadderSettings) -> Model:
    match settings.model:
        case "elo":
            return Elo(settings.k)
        case "fide":
            return Fide()
        case "glicko2":
            return Glicko2(settings.tau, settings.period_sec)
        case "trueskill":
            return TrueSkill(settings.beta, settings.tau, settings.draw_probability)
        case "weng-lin":  # these are slow to import
            from evenmatch.skill.ratings.weng_lin import WengLin

            return WengLin(settings.beta, settings.tau)
        case "adaptive" if settings.reads:
            from evenmatch.skill.ratings.reading import Reading

            return Reading(settings.reads)
        case "adaptive":
            from evenmatch.skill.ratings.adaptive import Adaptive

            return Adaptive()


class Ladder:
    """Takes valid records. Whatever it refuses, it refuses before it changes anything."""

    def __init__(self, name: str, settings: LadderSettings, journal: bool) -> None:
        self.name = name
        self._configure(settings)
        self.players: dict[str, Player] = {}
        self.seen: OrderedDict[str, Seen] = OrderedDict()
        self.matches = 0
        self.forgotten_until = -inf  # when the last of the matches that are forgotten ended
        self.clock, self.learned_start = Clock(), LearnedStart()
        self.seasons: list[tuple[str, float]] = []  # each one's id and `keep`
        self.unannounced: list[str] = []  # who may be behind on seasons, last name first
        self.refunds: OrderedDict[str, tuple[int, int]] = OrderedDict()  # place, and subject's hash
        self._rosters: dict[int, list[str]] | None = None  # kept from the first need of them on
        self.journal = journal
        # Dicts serve as sets with an order.
        self.changed_players: dict[str, None] = {}
        self.changed_matches: dict[str, None] = {}
        self.changed_refunds: dict[str, None] = {}

    def take_up(self, settings: LadderSettings) -> None:
        """Other settings for the same model."""
        learned, scoreboard = self.model.learned(), self.model.scoreboard()
        self._configure(settings)
        self.model.recall(learned)
        self.model.recall_scoreboard(scoreboard)

    def _configure(self, settings: LadderSettings) -> None:
        self.settings, self.model = settings, make_model(settings)
        self._tiers = [None, *sorted(settings.tiers, key=settings.tiers.__getitem__)]
        self._tier_floors = sorted(settings.tiers.values())
        self._learns_start = settings.start_rating == "learned"

    def rate(self, result: Result, names: list[str], now: float, latest: float) -> list[Rating]:
        """`latest` is the last time at which the match can really have ended."""
        match_id, outcome = result.match_id, fingerprint(result)
        if match_id in self.seen:
            first = self.seen[match_id]
            if first.fingerprint != outcome or not self._has_teams_of(result, first.number):
                raise RefusedError(
                    "already_reported",
                    f"match {match_id!r} was already reported with another outcome, which stands",
                )
            return []
        ended = result.at if result.ended_at is None else ended_at(result, now)
        if ended is not None and ended <= self.forgotten_until:
            raise RefusedError(
                "too_old",
                f"match {match_id!r} may have been rated already: ladder {self.name!r} has "
                "forgotten the ids of matches that ended as long ago, by `match_memory_sec` or "
                "`match_memory_count`",
            )
        ratings = (
            [] if result.void else self._play(result, names, now if ended is None else ended, now)
        )
        self.matches += 1
        # Once it is forgotten, a date far ahead would otherwise bar every result until then.
        self.seen[match_id] = Seen(self.matches, now, outcome, ended and min(ended, latest))
        if self.journal:
            self.changed_matches[match_id] = None
        while len(self.seen) > self.settings.match_memory_count:
            self._forget_oldest()
        return ratings

    def _has_teams_of(self, result: Result, number: int) -> bool:
        """A fingerprint does not show who played with whom among teams that tied."""
        serial = number % SERIALS
        pairs = {
            (place, line.team)
            for place, team in enumerate(result.teams)
            for name in team.players
            if name in self.players and (line := ledger.line_for(self.players[name].ledger, serial))
        }
        return len(pairs) == len(dict(pairs)) == len({team for _, team in pairs})

    def _play(self, result: Result, names: list[str], at: float, now: float) -> list[Rating]:
        known, model = self.players, self.model
        model.admit(result)
        ratings = self.announce_to(names, now) if self.unannounced else []
        if model.minds_absence:
            at = self.clock.advance(at)
        teams, ranks = [], []
        for listed in result.teams:
            teams.append([known.get(name) or self._newcomer() for name in listed.players])
            ranks.append(listed.rank)
        if result.left:
            skills = rate_with_leavers(model, result, teams, at, self.settings.leavers)
        else:
            skills = model.play(teams, ranks, at)
        if self._learns_start:
            newcomers = [sum(name not in known for name in team.players) for team in result.teams]
            if any(newcomers):
                self.learned_start.learn(teams, ranks, newcomers)
        return ratings + self._record(result, names, teams, skills, at, now)

    def _record(
        self,
        result: Result,
        names: list[str],
        teams: Teams,
        skills: list[Skill],
        at: float,
        now: float,
    ) -> list[Rating]:
        serial, seats = (self.matches + 1) % SERIALS, min(len(names), MAX_SEATS)
        kept_bytes, match_id = self.settings.refund_games * LINE.size, result.match_id
        known, report, pack_line = self.players, self.report, LINE.pack
        ratings, rated = [], zip(names, skills)
        for place, (team, listed) in enumerate(zip(teams, result.teams)):
            side, rank = place % MAX_SEATS, listed.rank
            healing = ledger.healing_per_point(len(teams), len(team))
            for player, (name, skill) in zip(team, rated):
                change = skill.rating - player.skill.rating
                player.skill = skill
                player.games += player.games < 2**31 - 1
                # A late result leaves the player's clock alone, but a wrong date must not stop it.
                last = player.played_at
                if last is None or not 0 < last - at < YEAR_SEC:
                    player.played_at = at
                player.ledger += pack_line(serial, change, seats, side, rank, abs(change) * healing)
                if (excess := len(player.ledger) - kept_bytes) > 0:
                    player.games_out_of_reach += excess // LINE.size
                    if self._rosters:
                        self._unlist(name, player.ledger[:excess])
                    del player.ledger[:excess]
                known[name] = player
                ratings.append(report(name, player, change, now, None, match_id))
        if self._rosters is not None:
            self._rosters[serial] = names
        if self.journal:
            self.changed_players.update(dict.fromkeys(names))
        return ratings

    def _newcomer(self) -> Player:
        start, model = self.settings.start_rating, self.model
        if start == "learned":
            skill = model.newcomer_at(self.learned_start.rating)
        else:
            skill = (
                model.newcomer if start == START else model.shifted(model.newcomer, start - START)
            )
        return Player(skill, len(self.seasons))

    def predict(self, result: Result, now: float) -> list[list[float]]:
        teams = [[self.current(p) or self._newcomer() for p in t.players] for t in result.teams]
        fixture = Fixture(result.mode, [team.side for team in result.teams])
        return self.model.forecast(teams, self.clock.read(ended_at(result, now)), fixture)

    def overwrite(self, rating: Rating, now: float) -> list[Rating]:
        name = rating.player
        ratings = self.announce_to([name], now)
        old = self.players.get(name)
        skill = self.model.imported(rating)
        # No refund moves an imported rating, but the player's opponents may still be due one.
        player = Player(skill, len(self.seasons), rating.games, None, rating.birth_date)
        if old:
            player.ledger = ledger.settled(old.ledger)
            player.games_out_of_reach = old.games_out_of_reach
        self.store(name, player)
        change = skill.rating - old.skill.rating if old else 0.0
        return [*ratings, self.report(name, player, change, now)]

    def start_season(self, season: Season) -> bool:
        """False for a repeat. The reset holds at once; `announce` publishes it piece by piece."""
        for known, keep in self.seasons:
            if known == season.season:
                if keep != season.keep:
                    raise RefusedError(
                        "id_in_use", f"season {known!r} has already started, with keep {keep}"
                    )
                return False
        if len(self.seasons) >= MAX_SEASONS:
            raise RefusedError(
                "limit", f"ladder {self.name!r} has had {MAX_SEASONS} seasons, the most"
            )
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
            ratings += self.announce_to([self.unannounced.pop()], now)
        return ratings

    def announce_to(self, names: list[str], now: float) -> list[Rating]:
        ratings = []
        for name in names:
            old, player = self.players.get(name), self.current(name)
            if old and player and player is not old:
                self.store(name, player)
                change = player.skill.rating - old.skill.rating
                ratings.append(self.report(name, player, change, now))
        return ratings

    def current(self, name: str) -> Player | None:
        """The player with every season applied, whether or not that is stored yet."""
        player = self.players.get(name)
        if player is None or player.seasons == len(self.seasons):
            return player
        skill, kept, start = player.skill, 1.0, self.settings.start_rating
        for _, keep in self.seasons[player.seasons :]:
            skill, kept = self.model.reset(skill, keep), kept * keep
        if start != "learned" and start != START:
            skill = self.model.shifted(skill, (1 - kept) * (start - START))
        lines = ledger.scaled(player.ledger, kept)
        return replace(player, skill=skill, seasons=len(self.seasons), ledger=lines)

    def report(
        self,
        name: str,
        player: Player,
        change: float,
        at: float | None,
        refund_id: str | None = None,
        match_id: str | None = None,
    ) -> Rating:
        """It goes to a topic that many read, so it leaves out the date of birth."""
        skill, provisional, tier = player.skill, player.games < self.settings.placement_games, None
        if self._tier_floors and not provisional:
            tier = self._tiers[bisect_right(self._tier_floors, skill.rating)]
        start = self.learned_start.rating if self._learns_start else None
        return Rating(
            name, skill.rating, self.name, skill.uncertainty, change, player.games, match_id,
            skill.mu, skill.sigma, None, at, provisional, tier, refund_id, start,
        )  # fmt: skip

    def lines_of(self, serial: int) -> dict[str, Line]:
        """Each player's line for a match, if they still have one."""
        if self._rosters is None:
            self._rosters = ledger.rosters_of(self.players)
        return {
            name: line
            for name in self._rosters.get(serial, ())
            if (line := ledger.line_for(self.players[name].ledger, serial))
        }

    def forget_matches(self, now: float) -> None:
        oldest_kept = now - self.settings.match_memory_sec
        while self.seen and next(iter(self.seen.values())).came_at < oldest_kept:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        match_id, seen = self.seen.popitem(last=False)
        if seen.ended_at is not None:
            self.forgotten_until = max(self.forgotten_until, seen.ended_at)
        if self.journal:
            self.changed_matches[match_id] = None

    def store(self, name: str, player: Player) -> None:
        self.players[name] = player
        if self.journal:
            self.changed_players[name] = None

    def remove(self, name: str) -> None:
        self._unlist(name, self.players.pop(name).ledger)
        if self.journal:
            self.changed_players[name] = None

    def _unlist(self, name: str, lines: bytearray) -> None:
        """A roster names only those who still have a line for its match."""
        if self._rosters:
            for line in ledger.lines_in(lines):
                roster = self._rosters.pop(line.serial, ())
                if others := [other for other in roster if other != name]:
                    self._rosters[line.serial] = others
