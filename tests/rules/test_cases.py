"""Faults that people have reported of matchmakers' teams and rules, each with the right result."""

import re
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from evenmatch import Matcher, Settings
from evenmatch.matcher.tickets import reasons
from evenmatch.schemas.records import Rating
from tests.matcher.helpers import explanation

CASUAL = "teams = 2\nteam_size = 5\nmax_ping_ms = 110\npatience_sec = 120\n"
BOTS = CASUAL + "min_players = [{ at_sec = 0, value = 10 }, { at_sec = 60, value = 1 }]\n"
ROYALE = """teams = 20\nteam_size = 3\npatience_sec = 180
max_team_spread = [{ at_sec = 0, value = 300 }, { at_sec = 30, value = 600 }]
min_players = [{ at_sec = 0, value = 60 }, { at_sec = 45, value = 30 }]"""
DUEL = "teams = 2\nteam_size = 1\n"


def ticket(name, size=1, **fields):
    players = [name] if size == 1 else [f"{name}.{n}" for n in range(size)]
    return {"ticket_id": name, "players": players, **fields}


def rated(name, rating, **fields):
    return ticket(name, ratings={name: rating}, **fields)


class Game:
    def __init__(self, keys, *records, until=0):
        self.settings = Settings.from_toml(f"[queues.default]\n{keys}")
        self.matcher = Matcher(self.settings)
        self.lobbies, self.backfills, self.statuses, self.now = [], [], [], 0
        self.play(*records, until=until)

    def play(self, *records, until=0):
        for now in range(self.now, until + 1):
            for record in records:
                if (record.get("at", self.now) if isinstance(record, dict) else self.now) == now:
                    self._take(self.matcher.apply(record, now))
            self._take(self.matcher.sweep(now))
        self.now = until + 1
        return self

    def _take(self, events):
        self.lobbies += events.lobbies
        self.backfills += events.backfills
        self.statuses += events.statuses

    def last(self, ticket_id):
        return [each for each in self.statuses if each.ticket_id == ticket_id][-1]

    def pairs(self):
        return [sorted(lobby.tickets) for lobby in self.lobbies]


def sizes(lobby):
    return sorted((len(team.players) for team in lobby.teams if team.players), reverse=True)


def backfill_without(lobby, leaver, *, details):
    teams = [[p for p in team.players if p != leaver] for team in lobby.teams]
    seated = [each for each in lobby.details if leaver not in each.players]
    request = {"lobby_id": lobby.lobby_id, "teams": teams}
    request |= {"details": msgspec.to_builtins(seated)} if details else {}
    return {
        "ticket_id": "fill",
        "players": [p for team in teams for p in team],
        "backfill": request,
    }


@pytest.mark.parametrize("details", [True, False])
def test_a_seated_players_block_binds_a_backfill_with_or_without_details(details):
    blocker = ticket("f0", queries=[{"at_sec": 0, "query": "-properties.player:stalker"}])
    game = Game(CASUAL, blocker, *(ticket(f"f{n}") for n in range(1, 10)))
    game.play(backfill_without(game.lobbies[0], "f9", details=details), ticket("stalker"), until=9)
    assert game.backfills == []
    assert len(game.play(ticket("friend"), until=10).backfills) == 1


def test_rules_count_the_seated_players():
    def hero(name):
        return ticket(name, properties={"hero": name[0]})

    game = Game(
        'team_size = 3\nrules.heroes = { of = "repeats(hero)", max = 0 }', *map(hero, "abc")
    )
    game.play(backfill_without(game.lobbies[0], "c", details=True), hero("a2"), until=3)
    assert [each.tickets for each in game.play(hero("d"), until=4).backfills] == [["d"]]


def test_rules_read_the_ratings_that_details_quote():
    keys = 'team_size = 2\nrules.close = { of = "spread(rating)", max = 100 }'
    game = Game(keys, rated("a", 2000), rated("b", 2000))
    game.play(backfill_without(game.lobbies[0], "b", details=True), rated("c", 1500), until=3)
    assert [each.tickets for each in game.play(rated("d", 1950), until=4).backfills] == [["d"]]


@pytest.mark.parametrize(
    "rule",
    [
        """of = "red.count(hero == 'a')", min = 1""",
        'of = "spread(teams.count())", max = 0',
        'of = "repeats(hero)", per = "team", max = 0',
        'of = "sum(xp)", per = "team", min = 5',
        'of = "spread(teams.sum(xp))", max = 1',
        'of = "spread(ping)", max = 10',
        """of = "median(likes['bog'])", min = 1""",
    ],
)
def test_the_seated_of_whom_a_backfill_tells_nothing_count_only_as_players(rule):
    keys = f"""teams.red = {{ size = 2 }}\nteams.blue = {{ size = 2 }}\nrules.r = {{ {rule} }}
        rules.mode = {{ of = "distinct(mode)", max = 1 }}
        attributes.mode = {{ default = "ctf" }}"""
    request = {"lobby_id": "L", "teams": [["a", "b"], ["c"]], "region": "eu"}
    own = {"hero": "z", "xp": 9, "likes": {"bog": 2}, "mode": "duel"}
    game = Game(
        keys,
        {"ticket_id": "fill", "players": ["a", "b", "c"], "backfill": request},
        ticket("d", attributes={"d": own}, pings={"eu": 80}),
    )
    assert [each.tickets for each in game.backfills] == [["d"]]


def test_a_rule_on_ping_keeps_out_a_joiner_with_no_ping_to_the_lobby():
    game = Game(
        'team_size = 2\nrules.r = { of = "mean(ping)", max = 50 }',
        ticket("fill", backfill={"lobby_id": "L", "region": "eu"}),
        ticket("far", pings={"us": 10}),
        ticket("lost", pings={}),
        ticket("near", pings={"eu": 40}, at=2),
        until=2,
    )
    assert ([each.tickets for each in game.backfills], game.lobbies) == ([["near"]], [])


def test_seven_who_come_one_by_one_play_four_against_three():
    (lobby,) = Game(BOTS, *(ticket(f"s{n}", at=8 * n) for n in range(7)), until=130).lobbies
    assert (lobby.at, sizes(lobby)) == (60, [4, 3])
    assert sorted(team.open_seats for team in lobby.teams) == [1, 2]


def test_a_trio_and_a_solo_play_three_against_one():
    (lobby,) = Game(BOTS, ticket("trio", 3), ticket("solo"), until=130).lobbies
    assert sizes(lobby) == [3, 1]


def test_one_player_starts_alone_and_the_matcher_fills_the_lobby():
    game = Game(BOTS + "auto_backfill = true", ticket("first"), until=60)
    (lobby,) = game.lobbies
    assert sorted(team.open_seats for team in lobby.teams) == [4, 5]
    game.play(*(ticket(f"j{n}", at=65 + 2 * n) for n in range(10)), until=100)
    assert {each.lobby_id for each in game.backfills} == {lobby.lobby_id}
    assert sizes(game.backfills[-1]) == [5, 5]
    assert game.last("j9").status == "queued"


def test_a_party_that_wants_no_fill_has_its_team_to_itself():
    game = Game(BOTS, ticket("duo", 2, fill=False), *(ticket(f"s{n}") for n in range(5)), until=60)
    assert sorted(sorted(team.players) for team in game.lobbies[0].teams) == [
        ["duo.0", "duo.1"],
        [f"s{n}" for n in range(5)],
    ]


def test_automatic_backfill_leaves_a_party_its_own_team():
    game = Game(BOTS + "auto_backfill = true", ticket("duo", 2, fill=False), until=60)
    game.play(*(ticket(f"j{n}", at=65 + n) for n in range(6)), until=80)
    assert sizes(game.backfills[-1]) == [5, 2]
    assert (len(game.backfills), game.last("j5").status, len(game.matcher)) == (5, "queued", 1)


def test_a_battle_royale_of_odd_parties_starts_with_short_squads():
    parties = [2] * 14 + [3] * 5 + [1] * 4
    (lobby,) = Game(ROYALE, *(ticket(f"b{n}", k) for n, k in enumerate(parties)), until=190).lobbies
    assert Counter(sizes(lobby)) == {3: 9, 2: 10}


def test_forty_solos_make_trios_and_one_short_squad():
    (lobby,) = Game(ROYALE, *(ticket(f"b{n}") for n in range(40)), until=190).lobbies
    assert sizes(lobby) == [3] * 13 + [1]


def test_a_map_must_be_shared_by_the_lobby_and_not_by_each_pair():
    def likes(n):
        return ticket(f"m{n}", properties={"maps": [["a", "b"], ["b", "c"], ["a", "c"]][n % 3]})

    keys = CASUAL + 'rules.map = { of = "shared(maps)", min = 1 }'
    game = Game(keys, *map(likes, range(10)), until=125)
    assert (game.lobbies, game.last("m1").code) == ([], "queue_rules")
    assert game.last("m1").reason.endswith("formed no lobby because of map")
    (lobby,) = Game(keys, *map(likes, (*range(10), 11, 12, 14))).lobbies
    assert lobby.shared == {"map": ["a"]}


def test_a_hunt_never_starts_without_its_monster():
    keys = """teams.monster = { size = 1 }\nteams.hunters = { size = 5, min_size = 3 }
        rules.keen = { of = "monster.count(wants == 'monster')", min = 1 }"""
    game = Game(keys, *(ticket(f"h{n}", properties={"wants": "hunter"}) for n in range(4)), until=9)
    assert game.lobbies == []
    (lobby,) = game.play(ticket("m", properties={"wants": "monster"}), until=10).lobbies
    assert [(t.name, len(t.players)) for t in lobby.teams] == [("monster", 1), ("hunters", 4)]
    assert lobby.teams[0].players == ["m"]


def test_a_monster_finds_the_few_hunters_who_ask_no_more_than_its_skill():
    keys = """teams.monster = { size = 1 }\nteams.hunters = { size = 5 }
        rules.keen = { of = "monster.count(not keen)", max = 0 }
        rules.others = { of = "hunters.count(keen)", max = 0 }
        rules.able = { of = "monster.mean(xp) - hunters.max(xp)", min = 0 }"""
    hunters = [
        ticket(f"h{n}", properties={"keen": False, "xp": 90 if n % 15 else 10}) for n in range(70)
    ]
    (lobby,) = Game(keys, *hunters, ticket("m", properties={"keen": True, "xp": 50})).lobbies
    assert sorted(lobby.tickets) == ["h0", "h15", "h30", "h45", "h60", "m"]


def test_a_ticket_that_lacks_an_attribute_is_rejected_by_its_name():
    status = Game(DUEL + 'rules.r = { of = "spread(xp)", max = 5 }', ticket("a")).last("a")
    assert (status.status, "'xp'" in status.reason, bool(status.code)) == ("rejected", True, True)


def test_a_rating_that_comes_to_divide_by_zero_only_breaks_the_rule():
    game = Game(DUEL + 'rules.r = { of = "mean(1 / (rating - 1400))", max = 5 }')
    game.matcher.add_many([ticket("a"), ticket("b")], 1)
    assert game.play(Rating("a", 1400), until=2).lobbies == []


def test_empty_pings_reach_no_region():
    others = [ticket(f"e{n}", pings={"asia": 50}) for n in range(9)]
    assert Game(CASUAL, ticket("lost", pings={}), *others, until=130).lobbies == []


def test_a_backfill_with_no_region_claims_none_and_warns(caplog):
    request = ticket("fill", 3, backfill={"lobby_id": "L1"})
    joiner = ticket("paris", pings={"eu": 15, "us": 400})
    game = Game("team_size = 4\nmax_ping_ms = 150", request, joiner)
    assert [each.region for each in game.backfills] == [None]
    assert "ping" in caplog.text + "".join(each.reason or "" for each in game.statuses)


def test_the_longest_wait_is_not_always_on_the_first_team():
    def first_teams():
        records = [
            {"ticket_id": f"{name}{n}", "players": [name], "at": 10 * n + late}
            for n in range(60)
            for name, late in (("ann", 0), ("bo", 4))
        ]
        return [each.teams[0].players[0] for each in Game(DUEL, *records, until=600).lobbies]

    assert 18 <= first_teams().count("ann") <= 42
    assert first_teams() == first_teams()


def test_a_rule_on_is_new_shares_out_the_newcomers():
    ratings = {"v1": 1700, "v2": 1650, "v3": 1300, "v4": 1400, "v5": 1550}
    game = Game(
        'teams = 2\nteam_size = 4\nrules.new = { of = "spread(teams.count(is_new))", max = 1 }',
        *(Rating(name, rating, games=300) for name, rating in ratings.items()),
        *map(ticket, [*ratings, "n1", "n2", "n3"]),
    )
    assert sorted(sum(p[0] == "n" for p in t.players) for t in game.lobbies[0].teams) == [1, 2]


@pytest.mark.parametrize("key", ["max_party_spread = 500", "max_party_size = 1"])
def test_a_party_past_a_limit_is_rejected(key):
    wide = ticket("wide", 2, ratings={"wide.0": 2400, "wide.1": 600})
    game = Game(f"teams = 2\nteam_size = 2\n{key}", wide, rated("cy", 1500), rated("di", 1500))
    assert (game.lobbies, game.last("wide").status) == ([], "rejected")
    assert key.split()[0] in game.last("wide").reason


def test_opponents_do_not_meet_again_while_anyone_else_will_do():
    def again(name, rating):
        return rated(name, rating, at=200) | {"ticket_id": f"{name}2"}

    first = [rated("ann", 1500), rated("bo", 1505), again("ann", 1500), again("bo", 1505)]
    keys = DUEL + "avoid_rematch_sec = 600"
    pairs = Game(keys, *first, again("cy", 1530), again("di", 1540), until=201).pairs()
    assert len(pairs) == 3
    assert ["ann2", "bo2"] not in pairs
    assert Game(keys, *first, until=510).pairs() == [["ann", "bo"], ["ann2", "bo2"]]


def test_an_absent_player_does_not_waste_a_second_check():
    keys = DUEL + "ready_check_sec = 10\ncooldown_sec = 60\n"
    game = Game(
        f"{keys}[queues.other]\n{keys}",
        ticket("away"),
        ticket("away", queue="other") | {"ticket_id": "away-other"},
        ticket("bo"),
        ticket("cy", queue="other", at=2),
        {"type": "ready", "ticket_id": "bo", "player": "bo", "accept": True, "at": 1},
        until=69,
    )
    assert game.last("cy").status == "queued"
    assert ("away",) in [each.at_fault for each in game.statuses]
    assert game.play(until=72).last("cy").status == "proposed"


def test_the_manual_lists_every_status_code():
    values = [value for name, value in vars(reasons).items() if name.isupper()]
    codes = {value if isinstance(value, str) else value.code for value in values}
    manual = (Path(__file__).parents[2] / "docs/concepts.md").read_text()
    table = manual[manual.index("| Status | `code`") :].split("\n\n")[0].splitlines()[2:]
    assert {code for row in table for code in re.findall(r"\w+", row.split("|")[2])} == codes


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ('of = "spread(teams.mean(xp))", max = 1', "spread(teams.mean(xp)) is 4, and must be at"),
        ('of = "red.mean(xp) - blue.max(xp)", min = 5', "blue.max(xp) is "),
        ('of = "count(xp > 7)", per = "team", min = 1', "is 0 for team"),
        ('of = "median(xp) > 7 or min(xp) >= 7"', "min(xp) >= 7 is false"),
        ('of = "spread(xp)", max = 1', "The r rule rules out 1 of 1"),
    ],
)
def test_explain_and_expiry_name_the_rule_in_the_way(rule, said):
    keys = f"teams.red = {{ size = 1 }}\nteams.blue = {{ size = 1 }}\nrules.r = {{ {rule} }}"
    game = Game(keys, ticket("a", properties={"xp": 1}), ticket("b", properties={"xp": 5}))
    assert said in explanation(game.matcher, game.settings, "a", 1).summary
    expired = game.play(until=600).last("a")
    assert (expired.code, expired.reason.rstrip(")")[-2:]) == ("queue_rules", " r")
