"""Pools in which the nearest tickets make no lobby, and short lobbies."""

import random

import pytest

from tests.matcher.helpers import (
    groups,
    ladder,
    match,
    matcher_for,
    play,
    rated,
    ready,
    restarted,
    teams,
    ticket,
)

SEATS = ["tank", "dps1", "dps2", "support1", "support2"]


def refusing_its_seat(name, seat):
    return ticket(name, query=f"-properties.seat:{seat}", properties={"seat": seat})


def asking_for_the_other_seats(name, seat):
    others = " ".join(each for each in SEATS if each != seat)
    return ticket(name, query=f"+properties.seat:({others})", properties={"seat": seat})


def refusing_by_a_list(name, seat):
    return ticket(name, query=f"-properties.seats:{seat}", properties={"seats": [seat, name]})


def refusing_by_two_properties(name, seat):
    query = f"-(+properties.role:{seat[:-1]} +properties.slot:{seat[-1]})"
    return ticket(name, query=query, properties={"role": seat[:-1], "slot": seat[-1], "id": name})


def sweep_on(matcher, start_sec, end_sec):
    lobbies, now = [], start_sec
    while (due := matcher.next_due()) is not None and (now := max(due, now + 0.25)) <= end_sec:
        lobbies += matcher.sweep(now).lobbies
    return lobbies


@pytest.mark.parametrize("target", [{}, {"target_wait_sec": 5}], ids=["first legal", "target"])
@pytest.mark.parametrize(
    "made",
    [refusing_its_seat, asking_for_the_other_seats, refusing_by_a_list, refusing_by_two_properties],
)
def test_a_glut_of_one_seat_does_not_stop_a_role_queue_written_in_queries(made, target):
    matcher = matcher_for(team_size=5, **target)
    assert not play(matcher, [made(f"tank{n}", "tank") for n in range(1500)]).lobbies
    rest = [made(f"{seat}.{n}", seat) for n in range(3) for seat in SEATS[1:]]
    assert len(play(matcher, rest, 1).lobbies + sweep_on(matcher, 1, 30)) == 3


@pytest.mark.parametrize("teams", [1, 2])
def test_a_glut_of_one_hero_does_not_stop_a_queue_that_allows_each_once(teams):
    rule = {"of": "repeats(hero)", "per": "team", "max": 0}
    matcher = matcher_for(teams=teams, team_size=5, rules={"heroes": rule})
    play(matcher, [ticket(f"ash{n}", properties={"hero": "ash"}) for n in range(3000)])
    rest = [ticket(f"t{n}", properties={"hero": f"h{n}"}) for n in range(12 * teams)]
    play(matcher, rest, 1)
    sweep_on(matcher, 1, 30)
    assert sum(each.ticket.ticket_id.startswith("t") for each in matcher.waiting()) < 4 * teams


def planted(values, crowd, name):
    """The planted players are the furthest apart in rating, so the nearest never make the lobby."""
    rng = random.Random(1)
    tickets = [
        ticket(f"p{n}", rating=500 + 250 * n, properties={name: value})
        for n, value in enumerate(values)
    ]
    return tickets + [
        ticket(f"other{n}", rating=rng.gauss(1500, 300), properties={name: value})
        for n, value in enumerate(crowd)
    ]


APART = [100 * n for n in range(1, 80)]


@pytest.mark.parametrize(
    ("rule", "values", "crowd"),
    [
        ({"of": "max(x) - min(x) + median(x) - mean(x)", "max": 9}, range(20, 28), APART),
        ({"of": "stddev(x)", "max": 3}, range(20, 28), APART),
        ({"of": "max(x) / min(x)", "max": 1.01}, [0.5] * 8, [1.1**n for n in range(79)]),
        ({"of": "count(abs(x - median(x)) > 5)", "max": 0}, range(20, 28), APART),
        ({"of": "distinct(x)", "max": 2}, "aaaabbbb", [f"v{n}" for n in range(79)]),
        ({"of": "shared(x)", "min": 2}, [["a", "b", "c"]] * 8, [["a", f"v{n}"] for n in range(79)]),
    ],
    ids=lambda each: each["of"] if isinstance(each, dict) else "",
)  # fmt: skip
def test_the_one_lobby_that_meets_a_rule_is_found(rule, values, crowd):
    matcher = matcher_for(teams=2, team_size=4, rules={"r": rule})
    lobbies = play(matcher, planted(values, crowd, "x")).lobbies + sweep_on(matcher, 0, 10)
    assert [sorted(lobby.tickets) for lobby in lobbies] == [[f"p{n}" for n in range(8)]]


def test_a_search_that_gave_up_is_tried_again_with_no_new_arrival():
    rule = {"of": "max(x) - min(x) + median(x) - mean(x)", "max": 9}
    matcher = matcher_for(teams=2, team_size=4, rules={"r": rule})
    # The hopeless tickets come first, and use up the budget.
    tickets = planted(range(20, 28), range(100, 60_000, 100), "x")[::-1]
    for start in range(0, len(tickets), 76):
        assert not play(matcher, tickets[start : start + 76]).lobbies
    assert len(sweep_on(matcher, 0, 60)) == 1


def test_a_pool_that_surely_has_no_lobby_is_left_alone():
    matcher = matcher_for(team_size=5, rules={"map": {"of": "shared(maps)", "min": 1}})
    tickets = [ticket(f"t{n}", properties={"maps": [f"m{n}", f"m{n + 1}"]}) for n in range(200)]
    assert not play(matcher, tickets).lobbies
    assert matcher.next_due() == 300


def test_among_many_regions_every_region_with_enough_players_gets_its_lobby():
    rng = random.Random(1)
    regions = [f"r{n}" for n in range(128)]
    tickets = [
        ticket(f"t{n}", pings={region: rng.uniform(10, 2500) for region in regions})
        for n in range(400)
    ]
    matcher = matcher_for(teams=2, team_size=5, max_ping_ms=50)
    assert play(matcher, tickets).lobbies + sweep_on(matcher, 0, 5)
    left = [each.ticket.pings for each in matcher.waiting()]
    assert max(sum(pings[region] <= 50 for pings in left) for region in regions) < 10


def test_a_repaired_lobby_keeps_the_least_sizes_of_the_rung_that_it_has_reached():
    side = {"size": 4, "min_size": ladder((0, 3), (10, 1))}
    rules = {"always": {"of": "median(x)", "max": 100}}
    matcher = matcher_for(teams={"red": side, "blue": side}, clock="newest", rules=rules)
    play(matcher, [ticket("four", 6, party=4, properties={"x": 1})])
    solos = [ticket(name, 6, properties={"x": 1}) for name in "abc"]
    assert not play(matcher, solos, 20).lobbies
    assert sweep_on(matcher, 20, 30)


def test_a_bracket_goes_by_each_pairs_wait_whatever_the_queues_clock():
    matcher = matcher_for(teams=2, team_size=9, bracket=ladder((0, 50), (10, 500)), clock="newest")
    play(matcher, [ticket(f"t{n}", rating=1000) for n in range(17)])
    matcher.sweep(10)
    assert play(matcher, [ticket("late", rating=1300)], 20).lobbies


WITH_BOTS = {
    "teams": 2,
    "team_size": 5,
    "min_players": ladder((0, 10), (30, 1)),
    "auto_backfill": True,
    "patience_sec": 120,
}
EVEN_XP = {"rules": {"even": {"of": "spread(teams.mean(rating))", "max": 100}}}


@pytest.mark.parametrize("limit", [{"max_team_gap": 100}, EVEN_XP], ids=["gap", "rule"])
def test_a_limit_between_teams_is_not_met_by_putting_everyone_in_one(limit):
    matcher = matcher_for(**WITH_BOTS, **limit)
    arrivals = {0: {"ann": 1500}, 1: {"bo": 1650}, 35: {"cy": 1400}, 36: {"dee": 1700}}
    arrivals[37] = {"eli": 1350}
    seated = []
    for now in range(121):
        events = play(matcher, rated(**arrivals.get(now, {})), now)
        seated += events.lobbies + events.backfills
    for lobby in seated:
        fewer, more = sorted(len(team.players) for team in lobby.teams)
        assert more - fewer <= 1, teams(lobby)
    assert not matcher.waiting() or all(each.ticket.backfill for each in matcher.waiting())


def test_a_party_may_still_leave_the_teams_uneven():
    events = match(
        [ticket("trio", party=3, rating=1500), ticket("solo", rating=1510)],
        **WITH_BOTS | {"min_players": 1, "max_team_gap": 100},
    )
    assert teams(events.lobbies[0]) == [["solo"], ["trio1", "trio2", "trio3"]]


CHECKED = {"team_size": 6, "min_players": 1, "auto_backfill": True, "ready_check_sec": 15}


@pytest.mark.parametrize("restarts", [False, True])
def test_arrivals_wait_for_a_short_lobbys_ready_check_and_then_fill_it(restarts):
    matcher = matcher_for(journal=True, **CHECKED)
    play(matcher, [ticket("p0")])
    if restarts:
        matcher = restarted(matcher, 0, **CHECKED)
    lobbies, fills = [], []
    for now in range(1, 20):
        records = [ticket(f"p{now}")] if now < 6 else [ready(f"p{now % 6}")]
        events = play(matcher, records, now)
        lobbies, fills = lobbies + events.lobbies, fills + events.backfills
    assert [lobby.tickets for lobby in lobbies] == [["p0"]]
    assert teams(fills[-1]) == [[f"p{n}" for n in range(6)]]


def test_one_who_could_not_join_a_short_lobby_does_not_wait_for_its_check():
    matcher = matcher_for(**CHECKED)
    play(matcher, [ticket("ann")])
    play(matcher, [ticket("bo", query="-properties.player:ann")], 1)
    assert groups(play(matcher, [ready("bo")], 2)) == [["bo"]]


def test_those_who_waited_for_a_check_that_fails_start_their_own_lobby():
    matcher = matcher_for(**CHECKED)
    play(matcher, [ticket("ann")])
    play(matcher, [ticket("bo")], 1)
    play(matcher, [ready("ann", accept=False)], 2)
    assert groups(play(matcher, [ready("bo")], 3)) == [["bo"]]
