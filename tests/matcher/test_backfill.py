import pytest

from evenmatch import Matcher, RecordError, Settings
from tests.matcher.helpers import (
    backfill,
    endings,
    groups,
    having,
    match,
    matcher_for,
    play,
    rated,
    ready,
    solos,
    teams,
    ticket,
    waiting,
)

THREES = {"teams": 2, "team_size": 3}


def joined(events):
    return [sorted(fill.tickets) for fill in events.backfills]


def test_a_backfill_is_served_before_an_older_tickets_new_lobby():
    events = match([*solos("xy", waited_sec=60), backfill("fill", [["a"]])], team_size=2)
    [fill] = events.backfills
    assert (fill.lobby_id, fill.tickets, teams(fill)) == ("running", ["x"], [["a", "x"]])
    assert endings(events) == {"fill": "matched", "x": "matched"}


def test_two_backfills_never_join():
    fills = [backfill(name, [[name]], lobby_id=name) for name in "ab"]
    assert endings(match(fills, team_size=2)) == {}


def test_a_newer_backfill_for_a_lobby_supersedes_the_older():
    events = match(
        [backfill("old", [["a", "b"]]), backfill("new", [["a"]]), *solos("xy")], team_size=3
    )
    assert endings(events)["old"] == "superseded"
    assert joined(events) == [["x", "y"]]


def test_a_backfills_query_and_properties_stand_for_the_lobby():
    fill = backfill("fill", [["a"]], 2, query="+properties.mic:T", properties={"map": "dust"})
    tickets = [
        ticket("quiet", 2, "+properties.map:dust"),
        ticket("elsewhere", 2, "+properties.map:nuke", properties={"mic": True}),
        ticket("right", 2, "+properties.map:dust", properties={"mic": True}),
    ]
    assert joined(match([fill, *tickets])) == [["right"]]


def test_a_backfill_straight_after_its_lobby_is_no_straggler_and_joiners_are_assigned():
    matcher = matcher_for(team_size=2)
    [lobby] = play(matcher, solos("ab")).lobbies
    play(matcher, [{"type": "assignment", "lobby_id": lobby.lobby_id, "connection": "host:1"}])
    events = play(matcher, [backfill("fill", [["a"]], lobby_id=lobby.lobby_id), ticket("x")], 1)
    assert [(s.ticket_id, s.connection) for s in having("assigned", events)] == [("x", "host:1")]


def test_seats_are_filled_on_the_right_team_and_a_party_stays_whole():
    fill = backfill("fill", [["a"], ["b", "c"]])
    [filled] = match(
        [fill, ticket("trio", party=3), ticket("x"), ticket("duo", party=2)], **THREES
    ).backfills
    assert [sorted(t.players) for t in filled.teams] == [["a", "duo1", "duo2"], ["b", "c", "x"]]


def test_a_backfill_takes_the_missing_role_in_its_own_region():
    request = {"region": "eu", "roles": {"a": "dps"}}
    tickets = [
        ticket(name, roles={name: [role]}, pings=pings)
        for name, role, pings in [
            ("dps", "dps", {"eu": 10}),
            ("far", "tank", {"eu": 200, "asia": 10}),
            ("tank", "tank", {"eu": 70, "us": 10}),
        ]
    ]
    fill = backfill("fill", [["a"]], request=request)
    [filled] = match([fill, *tickets], roles={"tank": 1, "dps": 1}, max_ping_ms=80).backfills
    assert (filled.region, filled.teams[0].roles) == ("eu", {"a": "dps", "tank": "tank"})


def test_a_backfill_takes_the_rating_that_evens_the_match():
    fill = backfill("fill", [["a", "b"], ["c", "d", "e"]], rating=[1400, 1400, 1500, 1500, 1500])
    [filled] = match([fill, *rated(alike=1460, evening=1690, over=1800)], **THREES).backfills
    assert filled.tickets == ["evening"]


@pytest.mark.parametrize(
    ("size", "joiner", "fills"),
    [
        (None, {}, []),
        ((5, 6), {}, [["x"]]),
        ((5, 6), {"size": (4, 6)}, [["x"]]),
        ((5, 6), {"size": 6}, []),
        ((5, 6), {"multiple_of": 2}, []),
    ],
)
def test_a_partial_fill_needs_ranges_that_allow_it(size, joiner, fills):
    fill = backfill("fill", [["a"], ["b", "c", "d"]], size)
    assert joined(match([fill, ticket("x", **joiner)], **THREES)) == fills


def test_a_partial_fill_goes_to_the_shortest_team():
    fill = backfill("fill", [["a", "b"], ["c"]], (4, 6))
    assert teams(match([fill, ticket("x")], **THREES).backfills[0]) == [["a", "b"], ["c", "x"]]


def test_revisions_rise_and_a_stale_one_is_rejected():
    matcher = matcher_for(team_size=4)
    [first] = play(matcher, [backfill("first", [["a"]], (2, 4)), ticket("x")]).backfills
    stale = backfill("stale", [["a"]], (2, 4), request={"revision": 0})
    current = backfill("current", [["a", "x"]], (2, 4), request={"revision": first.revision})
    events = play(matcher, [current, stale, ticket("y")], 5)
    assert (first.revision, events.backfills[0].revision) == (1, 2)
    assert [(s.ticket_id, "revision 0" in s.reason) for s in having("rejected", events)] == [
        ("stale", True)
    ]


def test_a_leaver_rejoins_the_lobby_they_left_only_as_a_last_resort():
    records = [ticket("leaver"), backfill("fill", [["a", "leaver"]])]
    assert joined(match([*records, ticket("x")], team_size=2)) == [["x"]]
    assert joined(match(records, team_size=2)) == [["leaver"]]


def test_a_backfill_is_cancelled_once_everyone_listed_has_queued_again():
    events = match([backfill("fill", [["a", "b"]]), *solos("ab")], team_size=3)
    assert endings(events) == {"fill": "cancelled"}


def test_only_joiners_answer_a_backfills_ready_check():
    matcher = matcher_for(team_size=2, ready_check_sec=10)
    assert play(matcher, [backfill("fill", [["a"]]), ticket("x")]).backfills == []
    with pytest.raises(RecordError, match="already seated"):
        matcher.apply({"type": "ready", "ticket_id": "fill", "player": "a", "accept": True}, 1)
    events = play(matcher, [ready("x")], 1)
    assert (joined(events), groups(events), waiting(matcher)) == ([["x"]], [], [])


def test_a_ticket_that_only_a_backfill_can_seat_is_found_in_a_crowd():
    """Five make no two equal teams, so Odd can only join a running lobby."""
    matcher = Matcher(Settings.from_toml("[queues.default]\nteams = 2"))
    ranges = [{"at_sec": 0, "min": 5, "max": 5}, {"at_sec": 200, "min": 6, "max": 6}]
    nobody = [{"at_sec": 0, "query": "+properties.mode:none"}]
    crowd = [
        {"ticket_id": f"c{n}", "players": [f"c{n}"], "ranges": ranges, "queries": nobody}
        for n in range(300)
    ]
    matcher.add_many([{"ticket_id": "odd", "players": ["odd"], "ranges": ranges}, *crowd], 0)
    matcher.sweep(0)
    request = {"lobby_id": "running", "teams": [["a", "b"], ["c", "d"]]}
    fill = {"ticket_id": "f", "players": list("abcd"), "ranges": ranges[:1], "backfill": request}
    matcher.add_many([fill], 1)
    assert [each.tickets for each in matcher.sweep(1).backfills] == [["odd"]]
