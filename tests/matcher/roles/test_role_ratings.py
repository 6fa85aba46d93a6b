"""Ratings by role, mode and party, opposing roles, and rules that read `role`."""

import pytest

from evenmatch import SettingsError
from evenmatch.matcher.explain.lobby import explain_lobby
from evenmatch.schemas.records import Rating
from tests.matcher.helpers import (
    backfill,
    endings,
    explanation,
    groups,
    ladder,
    match,
    matcher_for,
    play,
    restarted,
    settings_of,
    ticket,
    waiting,
    wording,
)

PAIRS = {"teams": 2, "roles": {"tank": 1, "dps": 1}}


def player(name, *roles, rating=1500, **by_role):
    own = {"role_ratings": {name: by_role}} if by_role else {}
    return ticket(name, rating=rating, roles={name: list(roles)}, **own)


def roles_in(lobby):
    return {name: role for team in lobby.teams for name, role in team.roles.items()}


LOPSIDED = [
    *(player("t1", "tank", rating=2000), player("t2", "tank", rating=1000)),
    *(player("d1", "dps", rating=2000), player("d2", "dps", rating=1000)),
]


def test_max_role_gap_keeps_a_strong_tank_from_a_weak_one_until_it_loosens():
    matcher = matcher_for(**PAIRS, max_role_gap=ladder((0, 200), (60, 1000)))
    assert not play(matcher, LOPSIDED).lobbies
    assert not matcher.sweep(59).lobbies
    assert len(matcher.sweep(60).lobbies) == 1


def test_role_gap_prices_a_lobby_whose_teams_are_even_in_sum():
    matcher = matcher_for(**PAIRS, target_wait_sec=5, costs={"role_gap": 0.5})
    play(matcher, LOPSIDED)
    [lobby] = matcher.sweep(30).lobbies
    assert (lobby.costs["gap"], lobby.costs["role_gap"]) == (0, 500)


def test_a_tie_between_a_smaller_role_gap_and_favourite_roles_goes_to_the_favourites():
    matcher = matcher_for(**PAIRS, target_wait_sec=5, costs={"role_gap": 1})
    tanks = [player("t1", "tank", "dps", rating=1500), player("t2", "tank", "dps", rating=1503)]
    dps = [player("d1", "dps", "tank", rating=1501), player("d2", "dps", "tank", rating=1502)]
    [lobby] = play(matcher, tanks + dps).lobbies + matcher.sweep(30).lobbies
    assert roles_in(lobby) == {"t1": "tank", "t2": "tank", "d1": "dps", "d2": "dps"}


def test_role_gap_makes_the_split_oppose_like_players():
    queue = {"teams": 2, "roles": {"tank": 1, "dps": 2}, "target_wait_sec": 5}
    tickets = [player("t1", "tank", rating=1600), player("t2", "tank", rating=1500)]
    tickets += [player(f"d{n}", "dps", rating=r) for n, r in enumerate((1400, 1450, 1500, 1450))]

    def gaps(role_gap):
        matcher = matcher_for(**queue, costs={"role_gap": role_gap})
        play(matcher, tickets)
        [lobby] = matcher.sweep(30).lobbies
        return round(lobby.costs["gap"], 1), lobby.costs.get("role_gap")

    assert gaps(0) == (0, None)
    assert gaps(2) == (33.3, 100)


def test_off_role_gap_shares_out_those_who_are_off_their_role():
    tickets = [player("t1", "tank", rating=1501), player("d1", "dps", rating=1499)]
    tickets += [player("t2", "dps", "tank", rating=1510), player("d2", "tank", "dps", rating=1490)]
    rule = {"of": "count(player == 't2' and role == 'tank')", "min": 1}

    def off_role_together(weight):
        costs = {"off_role_gap": weight, "role_gap": 0}
        matcher = matcher_for(**PAIRS, target_wait_sec=5, costs=costs, rules={"t2": rule})
        play(matcher, tickets)
        [lobby] = matcher.sweep(30).lobbies
        return {"t2", "d2"} in [set(team.players) for team in lobby.teams]

    assert (off_role_together(0), off_role_together(20)) == (True, False)


@pytest.mark.parametrize("queue", [{}, {"target_wait_sec": 5}], ids=["first legal", "target"])
@pytest.mark.parametrize("comes_last", [False, True])
def test_a_player_is_found_at_the_rating_of_their_second_role(queue, comes_last):
    low = [player("t", "tank", rating=1200), *(player(n, "dps", rating=1200) for n in "ab")]
    both = player("x", "dps", "tank", dps=2400, tank=1220)
    matcher = matcher_for(**PAIRS, bracket=100, **queue)
    arrivals = [*low, both] if comes_last else [both, *low]
    lobbies = [lobby for each in arrivals for lobby in play(matcher, [each]).lobbies]
    [lobby] = lobbies + matcher.sweep(30).lobbies
    assert roles_in(lobby)["x"] == "tank"
    assert sorted(team.rating for team in lobby.teams) == [1200, 1210]
    assert {each.ticket_id: each.ratings for each in lobby.details}["x"] == {"x": 1220}


def test_players_keep_their_favourites_where_those_make_as_good_a_lobby():
    tickets = [player("a", "tank", "dps", tank=1510), player("b", "tank", "dps", tank=1520)]
    tickets += [player("c", "dps", "tank", dps=1570), player("d", "dps", "tank", dps=1560)]
    [lobby] = match(tickets, **PAIRS).lobbies
    assert roles_in(lobby) == {"a": "tank", "b": "tank", "c": "dps", "d": "dps"}


def test_the_ladder_gives_ratings_by_role_and_mode_and_a_change_is_heeded():
    matcher = matcher_for(**PAIRS, mode="squad", max_role_gap=50)
    known = Rating("t1", 1500.0, by_role={"tank": 1700.0}, by_mode={"squad": 1400.0, "duel": 9.0})
    tickets = [ticket(name, roles={name: ["tank"]}) for name in ("t1", "t2")]
    tickets += [ticket(name, roles={name: ["dps"]}) for name in ("d1", "d2")]
    assert not play(matcher, [known, *tickets]).lobbies
    [lobby] = play(matcher, [Rating("t2", 1580.0)], 1).lobbies
    assert {each.ticket_id: each.ratings for each in lobby.details}["t1"] == {"t1": 1600}
    assert lobby.mode == "squad"


def test_a_party_counts_with_the_ladders_bonus():
    learned = Rating("someone", 1500.0, party_bonus=(25.0, 120.0), at=5.0)
    older = Rating("other", 1500.0, party_bonus=(1.0, 1.0), at=4.0)
    stack = ticket("stack", party=4, rating=1500)
    solos = [
        ticket(f"{name}{n}", rating=r) for name, r in (("a", 1500), ("b", 1620)) for n in "0123"
    ]
    [lobby] = match([learned, older, stack, *solos], teams=2, team_size=4).lobbies
    assert sorted(lobby.tickets) == ["b0", "b1", "b2", "b3", "stack"]
    assert [team.rating for team in lobby.teams] == [1620, 1620]
    assert "stack1 1500, stack2 1500, stack3 1500, stack4 1500; each +120 as a party" in "".join(
        wording(explain_lobby(lobby))
    )


def test_max_party_spread_goes_by_the_roles_that_a_party_could_play():
    def duo(name, takes):
        ratings = {f"{name}1": {"tank": 2000, "dps": 1500}, f"{name}2": {"tank": 1500, "dps": 1400}}
        return ticket(name, party=2, role_ratings=ratings, roles={f"{name}1": takes})

    tickets = [duo("x", ["tank"]), duo("y", ["tank", "dps"]), duo("z", ["tank", "dps"])]
    events = match(tickets, **PAIRS, max_party_spread=200)
    assert endings(events) == {"x": "rejected", "y": "matched", "z": "matched"}
    assert roles_in(events.lobbies[0])["y1"] == "dps"


RAID = {
    "roles": {"tank": 2, "healer": 4, "dps": 14},
    "patience_sec": 3600,
    "min_players": ladder((0, 20), (600, 15)),
}
NO_TANK = [player("h", "healer"), *(player(f"d{n}", "dps") for n in range(14))]


def test_a_rule_on_role_keeps_a_short_raid_from_starting_with_no_tank():
    needs_a_tank = {"tank": {"of": "count(role == 'tank')", "min": 1}}
    without, with_rule = matcher_for(**RAID), matcher_for(**RAID, rules=needs_a_tank)
    for matcher in (without, with_rule):
        play(matcher, NO_TANK)
    assert (len(without.sweep(600).lobbies), len(with_rule.sweep(600).lobbies)) == (1, 0)
    [lobby] = play(with_rule, [player("late", "healer", "tank")], 601).lobbies
    assert (roles_in(lobby)["late"], len(lobby.tickets)) == ("tank", 16)


def test_role_is_an_attribute_in_a_queue_with_no_roles():
    tickets = [ticket(n, properties={"role": r}) for n, r in zip("abc", ("dps", "dps", "medic"))]
    rules = {"medic": {"of": "count(role == 'medic')", "min": 1}}
    assert groups(match(tickets, team_size=2, rules=rules)) == [["a", "c"]]


@pytest.mark.parametrize(
    ("queue", "cause"),
    [
        (
            PAIRS | {"rules": {"r": {"of": "count(role in ['dps', 'tnak'])", "min": 1}}},
            "no role 'tnak'; did you mean",
        ),
        ({"teams": 2, "team_size": 2, "max_role_gap": 5}, "max_role_gap needs roles"),
        ({"roles": {"tank": 1, "dps": 1}, "max_role_gap": 5}, "teams = 2 or more"),
        (PAIRS | {"max_role_gap": ladder((0, 9), (5, 1))}, "may only loosen"),
    ],
)
def test_settings_that_cannot_mean_anything_are_refused(queue, cause):
    with pytest.raises((SettingsError, ValueError), match=cause):
        settings_of({"default": queue})


@pytest.mark.parametrize(
    ("role_ratings", "cause"),
    [({"a": {"Tank": 1}}, "unknown role 'Tank'"), ({"b": {"tank": 1}}, "names 'b'")],
)
def test_a_wrong_role_rating_is_rejected_by_name(role_ratings, cause):
    [status] = match([ticket("a", role_ratings=role_ratings)], **PAIRS).statuses
    assert status.status == "rejected" and cause in status.reason


def test_a_leavers_seat_is_filled_by_someone_who_can_face_their_opponent():
    matcher = matcher_for(**PAIRS, max_role_gap=100)
    tickets = [player("t1", "tank", tank=1900), player("t2", "tank", tank=1880)]
    [lobby] = play(matcher, [*tickets, player("d1", "dps"), player("d2", "dps")]).lobbies
    leave = {"type": "leave", "lobby_id": lobby.lobby_id, "players": ["t2"]}
    assert not play(matcher, [leave, player("weak", "tank")], 10).backfills
    [fill] = play(matcher, [player("x", "dps", "tank", tank=1850)], 11).backfills
    assert (fill.tickets, roles_in(fill)["x"]) == (["x"], "tank")
    assert sorted(team.rating for team in fill.teams) == [1675, 1700]


def test_a_backfill_that_does_not_say_who_holds_which_role_is_filled():
    running = backfill("fill", [["a", "b"], ["c"]])
    assert match([running, player("x", "tank", "dps")], **PAIRS, max_role_gap=10).backfills


def test_ratings_by_role_outlast_a_restart():
    queue = PAIRS | {"bracket": 100}
    matcher = matcher_for(journal=True, **queue)
    play(matcher, [player("x", "dps", "tank", dps=2400, tank=1200)])
    matcher = restarted(matcher, 1, **queue)
    others = [player("t", "tank", rating=1200), *(player(n, "dps", rating=1200) for n in "ab")]
    assert play(matcher, others, 2).lobbies


def test_a_cancelled_ticket_is_gone_in_every_role():
    matcher = matcher_for(**PAIRS)
    play(matcher, [player("x", "dps", "tank", tank=1600), {"type": "cancel", "ticket_id": "x"}])
    play(matcher, [player("y", "dps", "tank", tank=1600)])
    others = [player("t", "tank"), player("a", "dps"), player("b", "dps")]
    assert not play(matcher, [{"type": "cancel", "ticket_id": "y"}, *others], 5).lobbies
    assert waiting(matcher) == ["a", "b", "t"]


def test_explain_names_the_role_whose_gap_is_too_wide():
    queue = {"teams": 2, "roles": {"dps": 2}, "max_role_gap": 100}
    matcher = matcher_for(**queue)
    play(matcher, [player(n, "dps", dps=r) for n, r in zip("abcd", (1500, 1500, 1500, 1900))])
    found = explanation(matcher, settings_of({"default": queue}), "a", 1)
    assert "a gap in the role dps of 200, and max_role_gap is 100" in found.summary


def test_explain_counts_a_candidate_who_fits_in_any_of_their_roles():
    queue = PAIRS | {"bracket": 100}
    matcher = matcher_for(**queue)
    play(matcher, [player("a", "dps"), player("x", "dps", "tank", dps=2400), player("b", "dps")])
    found = explanation(matcher, settings_of({"default": queue}), "a", 1)
    assert found.candidates == 2
    assert "tank (needs 2, has 1)" in found.summary


def test_explain_shows_a_lobbys_roles():
    [lobby] = match(LOPSIDED, **PAIRS).lobbies
    text = "\n".join(wording(explain_lobby(lobby)))
    assert "t1 2000 as tank" in text
    assert "tank: 2000 v 1000" in text or "tank: 1000 v 2000" in text


def test_a_large_party_that_takes_any_of_many_roles_is_seated():
    roles = {f"role{n}": 2 for n in range(12)}
    stacks = [ticket(name, party=24) for name in "ab"]
    [lobby] = match(stacks, teams=2, roles=roles, max_role_gap=10).lobbies
    assert sorted(lobby.teams[0].roles.values()) == sorted([*roles, *roles])
