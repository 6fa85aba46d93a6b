"""What the workload's results, refunds and seasons must do, worked out from the input alone."""

from collections import Counter, defaultdict

LADDERS = ("default", "chess", "arena", "cup")
ID_FIELDS = {"result": "match_id", "refund": "refund_id", "season": "season"}


class Ladders:
    """For wins between two teams, all within a refund's reach."""

    def __init__(self):
        self.results = {}  # by match: each team's players and rank, as first reported
        self.games = {}  # by ladder and player, for those whom the ladder holds
        self.games_after = {}  # by match or refund, and player
        self.first_games = set()  # the matches, and players, with which a player begins anew
        self.taken_back = defaultdict(set)  # by refund and player: the matches
        self.keeps = defaultdict(list)  # by ladder and player: of the seasons that met them
        self.answers = Counter()  # the outcomes that are due, as `gist` has them
        self._open = defaultdict(set)  # by match: who has yet to be refunded for it
        self._matches = defaultdict(list)  # by ladder and player
        self._made = set()  # refunds and seasons

    def take(self, fields):
        """A command, in its ladder's order. False if it must be refused."""
        of, ladder = fields["type"], fields.get("ladder", "default")
        command_id = fields[ID_FIELDS[of]]
        is_repeat = command_id in self.results or command_id in self._made
        if ladder not in LADDERS:
            code = "unknown_ladder"
        elif of == "result":
            code = self._result(ladder, command_id, fields["teams"])
        elif is_repeat:
            code = None
        elif of == "refund":
            code = self._refund(ladder, command_id, fields.get("match_id"), fields.get("player"))
        else:
            code = self._season(ladder, command_id, fields["keep"])
        self.answers[of, command_id, ladder, code is None, code, is_repeat and code is None] += 1
        return code is None

    def erase(self, ladder, player):
        self.games.pop((ladder, player), None)
        for match_id in self._matches.pop((ladder, player), ()):
            self._open[match_id].discard(player)

    def _result(self, ladder, match_id, teams):
        teams = [(list(team["players"]), team["rank"]) for team in teams]
        if len(teams) < 2:
            return "invalid"
        if match_id in self.results:
            return None if self.results[match_id] == teams else "already_reported"
        self.results[match_id] = teams
        for player in (player for players, _ in teams for player in players):
            if (ladder, player) not in self.games:
                self.first_games.add((match_id, player))
            self._count(ladder, player, match_id, 1)
            self._open[match_id].add(player)
            self._matches[ladder, player].append(match_id)
        return None

    def _refund(self, ladder, refund_id, match_id, cheater):
        if cheater is None and match_id not in self.results:
            return "unknown_match"
        if cheater is not None and not self._matches[ladder, cheater]:
            return "nothing_to_refund"
        self._made.add(refund_id)
        for match in self._matches[ladder, cheater] if cheater else [match_id]:
            (winners, _), (losers, _) = sorted(self.results[match], key=lambda team: team[1])
            owed = winners + losers if cheater is None else losers * (cheater in winners)
            for player in self._open[match].intersection(owed):
                self._open[match].remove(player)
                self.taken_back[refund_id, player].add(match)
                self._count(ladder, player, refund_id, -1)
        return None

    def _season(self, ladder, season, keep):
        self._made.add(season)
        for who in self.games:
            if who[0] == ladder:
                self.keeps[who].append(keep)

    def _count(self, ladder, player, cause, games):
        self.games[ladder, player] = self.games.get((ladder, player), 0) + games
        self.games_after[cause, player] = self.games[ladder, player]


def gist(outcome):
    return tuple(outcome[key] for key in ("of", "id", "ladder", "done", "code", "repeat"))
