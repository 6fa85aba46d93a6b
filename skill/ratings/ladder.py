"""One ladder: its players, its seasons and the matches that it has seen."""

from bisect import bisect_right
from collections import OrderedDict
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rating, Result, Season
from evenmatch.skill.ratings import ledger
from evenmatch.skill.ratings.bots import BotStrength
from evenmatch.skill.ratings.clock import Clock
from evenmatch.skill.ratings.elo import Elo
from evenmatch.skill.ratings.fide import Fide
from evenmatch.skill.ratings.glicko2 import Glicko2
from evenmatch.skill.ratings.ledger import LINE, MAX_SEATS, SERIALS, Line
from evenmatch.skill.ratings.lineups import forecast_match, human_teams, rate_match
from evenmatch.skill.ratings.model import START, YEAR_SEC, Model, Player, Skill, Teams
from evenmatch.skill.ratings.rank.dodging import rate_sparing_leavers
from evenmatch.skill.ratings.rank.edition import Edition
from evenmatch.skill.ratings.rank.ranking import Move, Ranking
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.results import ended_at, fingerprint
from evenmatch.skill.ratings.start import LearnedStart
from evenmatch.skill.ratings.trueskill import TrueSkill

MAX_SEASONS = 2000
# Shared by every rating that has nothing by role, mode or party, to save making them anew.
_NO_BREAKDOWN: tuple[dict[str, float], dict[str, float], tuple[float, ...]] = {}, {}, ()


class Seen(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A match whose id is remembered."""

    number: int  # its place in the order of arrival
    came_at: float
    fingerprint: int
    ended_at: float | None = None  # None if the result had no time
    is_against_bots: bool = False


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
        self.bots = BotStrength()
        self.seasons: list[tuple[str, float]] = []  # each one's id and `keep`
        self.unannounced: list[str] = []  # who may be behind, last name first
        self.edition = Edition()
        self.ranking: Ranking | None = None
        self.resume()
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
        if self.edition.under(settings, len(self.seasons)) is not self.edition:
            self.resume()

    def resume(self) -> None:
        """Works out what is not stored: who is yet to be published, and who is next to decay."""
        self.edition = self.edition.under(self.settings, len(self.seasons))
        self.ranking = Ranking(self.settings, self.edition) if self.settings.rank else None
        self._find_unannounced()
        if self.ranking:
            for name, player in self.players.items():
                if not self._is_behind(player):
                    self.ranking.watch(name, player)

    def _configure(self, settings: LadderSettings) -> None:
        self.settings, self.model = settings, make_model(settings)
        self._tiers = [None, *sorted(settings.tiers, key=settings.tiers.__getitem__)]
        self._tier_floors = sorted(settings.tiers.values())
        self._learns_start = settings.start_rating == "learned"
        self._breakdown = self.model.breakdown if self.model.has_breakdown else None
        self._placement_games = settings.placement_games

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
        at, among_humans = now if ended is None else ended, human_teams(result)
        is_against_bots = len(among_humans.teams) < 2 and not result.void
        if self.ranking:
            self.ranking.idleness.hear_result(result.at, min(at, latest))
        if result.void:
            ratings = []
        elif is_against_bots:
            ratings = self._pass_over(match_id, names, now)
        else:
            ratings = self._play(among_humans, names, at, now)
        self.matches += 1
        # Once it is forgotten, a date far ahead would otherwise bar every result until then.
        if ended and ended > latest:
            ended = latest
        self.seen[match_id] = Seen(self.matches, now, outcome, ended, is_against_bots)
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

    def _pass_over(self, match_id: str, names: list[str], now: float) -> list[Rating]:
        """A game against only bots moves no one. Those who have a rank to watch are told so."""
        if not self.ranking:
            return []
        ratings = self.announce_to(names, now)
        for name in names:
            if player := self.players.get(name):
                move = self.ranking.no_move(player, "bots")
                ratings.append(self.report(name, player, 0.0, now, None, match_id, move))
        return ratings

    def _play(self, result: Result, names: list[str], at: float, now: float) -> list[Rating]:
        known, model, ranking = self.players, self.model, self.ranking
        model.admit(result)
        ratings = self.announce_to(names, now) if self.unannounced else []
        if model.minds_absence:
            at = self.clock.advance(at)
        teams, ranks, is_regular = [], [], not result.left
        for listed in result.teams:
            teams.append([known.get(name) or self._newcomer() for name in listed.players])
            ranks.append(listed.rank)
            if listed.bots or listed.joined:
                is_regular = False
        dodged: dict[str, float] = {}
        if is_regular:
            skills = model.play(teams, ranks, at)
        elif ranking and self.settings.leavers == "unchanged":
            skills, dodged = rate_sparing_leavers(model, result, teams, at, self.bots)
        else:
            skills = rate_match(model, result, teams, at, self.settings.leavers, self.bots)
        if self._learns_start:
            newcomers = [sum(name not in known for name in team.players) for team in result.teams]
            if any(newcomers):
                self.learned_start.learn(teams, ranks, newcomers)
        moves = None
        if ranking:
            for name in names:
                if (player := known.get(name)) and (move := ranking.decay_before_game(player)):
                    ratings.append(self.report(name, player, 0.0, now, move=move))
            moves = ranking.take_game(result, teams, skills, dodged, (self.matches + 1) % SERIALS)
        return ratings + self._record(result, names, teams, skills, moves, at, now)

    def _record(
        self,
        result: Result,
        names: list[str],
        teams: Teams,
        skills: list[Skill],
        moves: dict[str, Move] | None,
        at: float,
        now: float,
    ) -> list[Rating]:
        serial, seats = (self.matches + 1) % SERIALS, min(len(names), MAX_SEATS)
        kept_bytes, match_id = self.settings.refund_games * LINE.size, result.match_id
        known, report, pack_line = self.players, self.report, LINE.pack
        ratings, seat = [], 0
        for place, team in enumerate(teams):
            listed = result.teams[place]
            side, rank = place % MAX_SEATS, listed.rank
            healing = ledger.healing_per_point(len(teams), len(team) + listed.bots)
            for player in team:
                name, skill = names[seat], skills[seat]
                seat += 1
                change = skill.rating - player.skill.rating
                player.skill = skill
                if player.games < 2**31 - 1:
                    player.games += 1
                # A late result leaves the player's clock alone, but a wrong date must not stop it.
                last = player.played_at
                if last is None or not 0.0 < last - at < YEAR_SEC:
                    player.played_at = at
                lines = player.ledger
                lines += pack_line(serial, change, seats, side, rank, abs(change) * healing)
                if (excess := len(lines) - kept_bytes) > 0:
                    player.games_out_of_reach += excess // LINE.size
                    if self._rosters:
                        self._unlist(name, lines[:excess])
                    del lines[:excess]
                known[name] = player
                move = moves[name] if moves else None
                ratings.append(report(name, player, change, now, None, match_id, move))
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
        player = Player(skill, len(self.seasons))
        if self.ranking:
            player.standing = self.ranking.fresh(skill.rating)
        return player

    def predict(self, result: Result, now: float) -> list[list[float]]:
        teams = [[self.current(p) or self._newcomer() for p in t.players] for t in result.teams]
        at = self.clock.read(ended_at(result, now))
        return forecast_match(self.model, result, teams, at, self.bots)

    def overwrite(self, rating: Rating, now: float) -> list[Rating]:
        name, skill = rating.player, self.model.imported(rating)
        ratings = self.announce_to([name], now)
        old = self.players.get(name)
        # No refund moves an imported rating, but the player's opponents may still be due one.
        player = Player(skill, len(self.seasons), rating.games, None, rating.birth_date)
        if old:
            player.ledger = ledger.settled(old.ledger)
            player.games_out_of_reach = old.games_out_of_reach
        move = self.ranking.take_import(old, player, rating, now) if self.ranking else None
        self.store(name, player)
        change = skill.rating - old.skill.rating if old else 0.0
        return [*ratings, self.report(name, player, change, now, move=move)]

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
        self._find_unannounced()
        return True

    def _find_unannounced(self) -> None:
        behind = [name for name, player in self.players.items() if self._is_behind(player)]
        self.unannounced = sorted(behind, reverse=True)

    def _is_behind(self, player: Player) -> bool:
        """Whether a season, or a change to the settings of ranks, has yet to reach the player."""
        if player.seasons < len(self.seasons):
            return True
        if self.ranking is None:
            return player.standing is not None
        return player.standing is None or player.standing.edition != self.edition.number

    def decay(self, until: float, most: float, now: float) -> list[Rating]:
        """The ranks of the idle. It looks at no more than `most` players."""
        ratings: list[Rating] = []
        while self.ranking and most > 0 and (reminder := self.ranking.reminders.pop_before(until)):
            most -= 1
            reminded_at, name = reminder
            # Whoever is behind is watched again once they have caught up.
            if (player := self.players.get(name)) is None or self._is_behind(player):
                continue
            if move := self.ranking.decay_if_due(player, reminded_at, until):
                self.store(name, player)
                ratings.append(self.report(name, player, 0.0, now, move=move))
            else:
                self.ranking.watch(name, player)
        return ratings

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
                move = self.ranking.move_in_catching_up(old, player) if self.ranking else None
                ratings.append(self.report(name, player, change, now, move=move))
        return ratings

    def current(self, name: str) -> Player | None:
        """The player in this season and under these settings, whether or not that is stored."""
        player = self.players.get(name)
        if player is None or not self._is_behind(player):
            return player
        skill, kept, start = player.skill, 1.0, self.settings.start_rating
        for _, keep in self.seasons[player.seasons :]:
            skill, kept = self.model.reset(skill, keep), kept * keep
        current = replace(player, seasons=len(self.seasons))
        if current.seasons > player.seasons:
            if start != "learned" and start != START:
                skill = self.model.shifted(skill, (1 - kept) * (start - START))
            current.skill, current.ledger = skill, ledger.scaled(player.ledger, kept)
        current.standing = self.ranking.caught_up(player, current, kept) if self.ranking else None
        return current

    def report(
        self,
        name: str,
        player: Player,
        change: float,
        at: float | None,
        refund_id: str | None = None,
        match_id: str | None = None,
        move: Move | None = None,
    ) -> Rating:
        """It goes to a topic that many read, so it leaves out the date of birth."""
        skill, tier, rank, details = player.skill, None, None, None
        if self.ranking:
            rank, details = self.ranking.show(player, move)
            provisional, tier = rank is None, rank.tier if rank else None
        else:
            provisional = player.games < self._placement_games
            if self._tier_floors and not provisional:
                tier = self._tiers[bisect_right(self._tier_floors, skill.rating)]
        start = self.learned_start.rating if self._learns_start else None
        by_role, by_mode, party_bonus = self._breakdown(skill) if self._breakdown else _NO_BREAKDOWN
        return Rating(
            name, skill.rating, self.name, skill.uncertainty, change, player.games, match_id,
            skill.mu, skill.sigma, None, at, provisional, tier, refund_id, start,
            by_role, by_mode, party_bonus, rank, details,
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
        if self.ranking:
            self.ranking.watch(name, player)
        if self.journal:
            self.changed_players[name] = None

    def remove(self, name: str) -> None:
        self._unlist(name, self.players.pop(name).ledger)
        if self.ranking:
            self.ranking.reminders.forget(name)
        if self.journal:
            self.changed_players[name] = None

    def _unlist(self, name: str, lines: bytearray) -> None:
        """A roster names only those who still have a line for its match."""
        if self._rosters:
            for line in ledger.lines_in(lines):
                roster = self._rosters.pop(line.serial, ())
                if others := [other for other in roster if other != name]:
                    self._rosters[line.serial] = others
