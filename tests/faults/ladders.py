"""What the workload's results, refunds, imports and seasons must do, from the input alone."""

from collections import Counter, defaultdict
from typing import NamedTuple

LADDERS = ("default", "chess", "arena", "cup", "league")
ID_FIELDS = {"result": "match_id", "refund": "refund_id", "season": "season"}


class Step(NamedTuple):
    """One thing that must change a player's rating."""

    fields: dict  # the record that does it
    at: float  # that record's stamp
    games: int
    games_this_season: int
    is_first: bool  # The player is new, or was erased.
    taken_back: frozenset = frozenset()  # by a refund: the matches

    @property
    def cause(self):
        return self.fields["type"]

    def team_of(self, player):
        return next(team for team in self.fields["teams"] if player in team["players"])


class Ladders:
    """For wins between two teams, all within a refund's reach."""

    def __init__(self):
        self.results = {}  # by match: each team's players and rank, as first reported
        self.careers = defaultdict(list)  # by ladder and player: their steps, in order
        self.held = {}  # by ladder and player, for those whom the ladder holds: the last step
        self.answers = Counter()  # the outcomes that are due, as `gist` has them
        self._came_late = defaultdict(set)  # by match: who lost nothing, even to a cheater
        self._open = defaultdict(set)  # by match: who has yet to be refunded for it
        self._matches = defaultdict(list)  # by ladder and player
        self._this_season = defaultdict(set)  # by ladder: the matches
        self._made = set()  # refunds and seasons

    def take(self, fields, at):
        """A record, in its ladder's order. False if it must be refused."""
        of, ladder = fields["type"], fields.get("ladder", "default")
        if of == "rating":
            self._import(ladder, fields, at)
            return True
        command_id = fields[ID_FIELDS[of]]
        is_repeat = command_id in self.results or command_id in self._made
        if ladder not in LADDERS:
            code = "unknown_ladder"
        elif of == "result":
            code = self._result(ladder, fields, at)
        elif is_repeat:
            code = None
        elif of == "refund":
            code = self._refund(ladder, fields, at)
        else:
            code = self._season(ladder, fields, at)
        self.answers[of, command_id, ladder, code is None, code, is_repeat and code is None] += 1
        return code is None

    def erase(self, ladder, player):
        self.held.pop((ladder, player), None)
        for match_id in self._matches.pop((ladder, player), ()):
            self._open[match_id].discard(player)

    def _result(self, ladder, fields, at):
        match_id = fields["match_id"]
        teams = [(list(team["players"]), team["rank"]) for team in fields["teams"]]
        if len(teams) < 2:
            return "invalid"
        if match_id in self.results:
            return None if self.results[match_id] == teams else "already_reported"
        self.results[match_id] = teams
        self._this_season[ladder].add(match_id)
        self._came_late[match_id].update(*(team.get("joined", ()) for team in fields["teams"]))
        if all(players for players, _ in teams):  # A game against only bots moves no one.
            for player in (player for players, _ in teams for player in players):
                self._count((ladder, player), fields, at, 1, 1)
                self._open[match_id].add(player)
                self._matches[ladder, player].append(match_id)
        return None

    def _refund(self, ladder, fields, at):
        match_id, cheater = fields.get("match_id"), fields.get("player")
        if cheater is None and match_id not in self.results:
            return "unknown_match"
        if cheater is not None and not self._matches[ladder, cheater]:
            return "nothing_to_refund"
        self._made.add(fields["refund_id"])
        taken_back = defaultdict(set)
        for match in self._matches[ladder, cheater] if cheater else [match_id]:
            (winners, _), (losers, _) = sorted(self.results[match], key=lambda team: team[1])
            victims = set(losers) - self._came_late[match] if cheater in winners else ()
            owed = winners + losers if cheater is None else victims
            for player in self._open[match].intersection(owed):
                self._open[match].remove(player)
                taken_back[player].add(match)
        for player, matches in taken_back.items():
            recent = len(matches & self._this_season[ladder])
            self._count((ladder, player), fields, at, -len(matches), -recent, frozenset(matches))
        return None

    def _season(self, ladder, fields, at):
        self._made.add(fields["season"])
        self._this_season[ladder].clear()
        for who, last in list(self.held.items()):
            if who[0] == ladder:
                self._add(who, Step(fields, at, last.games, 0, False))

    def _import(self, ladder, fields, at):
        """It settles all that refunds owed the player."""
        who, games = (ladder, fields["player"]), fields["games"]
        for match_id in self._matches[who]:
            self._open[match_id].discard(fields["player"])
        self._add(who, Step(fields, at, games, games, who not in self.held))

    def _count(self, who, fields, at, games, games_this_season, taken_back=frozenset()):
        if last := self.held.get(who):
            games += last.games
            games_this_season += last.games_this_season
        self._add(who, Step(fields, at, games, games_this_season, last is None, taken_back))

    def _add(self, who, step):
        self.held[who] = step
        self.careers[who].append(step)


def gist(outcome):
    return tuple(outcome[key] for key in ("of", "id", "ladder", "done", "code", "repeat"))
