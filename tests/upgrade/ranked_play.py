"""A ladder in use under the last release has each part of ranked play turned on, and none jumps.

A second ladder gets the same simulated games and is left as it was, to compare with.
"""

import random

import pytest

from tests.faults.rig import Rig, wait_for
from tests.upgrade.release import send_by_old, start_old

SERVICES = "matcher", "ratings"
PLAYERS = [f"player-{number}" for number in range(12)]
SKILLS = {player: number for number, player in enumerate(PLAYERS)}
ROLES = "tank", "dps"
PLACEMENT_GAMES = 5
LADDER = f"""
placement_games = {PLACEMENT_GAMES}
tiers = {{ bronze = 0, silver = 1400, gold = 1500, diamond = 1600 }}
"""
RANK = 'rank = { divisions = 3, decay = { from_tier = "gold", after_days = 14 } }'
READS = 'reads = ["roles", "parties", "modes"]'
TURNED_ON = 'reads = ["roles"]', 'reads = ["roles", "parties"]', READS, f"{READS}\n{RANK}"
NEW_QUEUE_KEYS = 'mode = "push"\nmax_role_gap = 900\ncooldown_sec = [60, 300]\nshare = 2'
# What is newly learned may bend a game's change, but by far less than the change itself.
MOST_BEND = 0.25


def settings(ladder_keys="", queue_keys=""):
    return f"""
[queues.duel]
teams = 2
team_size = 1
[queues.ranked]
teams = 2
roles = {{ tank = 1, dps = 1 }}
ladder = "ranked"
patience_sec = 3000
{queue_keys}
[ladders.unchanged]
{LADDER}
[ladders.ranked]
{LADDER}
{ladder_keys}
"""


def game(match_id, players, dice, **fields):
    """On both ladders. The studio has always sent what the release did not read."""
    sides = [players[:2], players[2:]]
    sides.sort(key=lambda side: -sum(SKILLS.get(player, 0) for player in side) + dice.gauss(0, 8))
    teams = [
        {"players": side, "rank": rank, "roles": dict(zip(side, ROLES))}
        for rank, side in enumerate(sides, 1)
    ]
    friends = dice.choice(teams)
    friends["parties"] = [friends["players"]]
    result = {"type": "result", "match_id": match_id, "teams": teams, "mode": "push"} | fields
    return [result | {"ladder": ladder} for ladder in ("ranked", "unchanged")]


def ticket(player, **fields):
    return {"type": "ticket", "ticket_id": player, "players": [player]} | fields


def published(rig, ladder):
    return [each for each in rig.read("ratings") if each["ladder"] == ladder]


def standings(rig, ladder="ranked"):
    return {each["player"]: each for each in published(rig, ladder)}


def apply(rig, toml):
    (file := rig.directory / "live.toml").write_text(toml)
    done = rig.command("settings", "apply", str(file))
    assert done.returncode == 0, done.stderr


def play_and_compare(rig, match_id, dice):
    """Returns the game's ratings on the ladder that was changed."""

    def rated():
        ratings = [each for each in rig.read("ratings") if each["match_id"] == match_id]
        return len(ratings) == 8 and {(each["ladder"], each["player"]): each for each in ratings}

    rig.send("results", *game(match_id, players := dice.sample(PLAYERS, 4), dice))
    ratings = wait_for(rated, "the game's ratings")
    for player in players:
        rating, control = ratings["ranked", player], ratings["unchanged", player]
        assert rating["change"] == pytest.approx(control["change"], rel=MOST_BEND)
        # A role or a mode may have moved in each of the player's games since it was turned on.
        own = (each for each in published(rig, "ranked") if each["player"] == player)
        moved = sum(abs(e["change"]) for e in own if (e["match_id"] or "").startswith("new-"))
        for whole in (*rating["by_role"].values(), *rating["by_mode"].values()):
            assert whole == pytest.approx(rating["rating"], abs=moved)
    return [ratings["ranked", player] for player in players]


def test_each_part_is_turned_on_with_no_jump_in_any_rating(kafka_settings, tmp_path):
    dice, long_ago = random.Random(0), {"ended_at": "2020-01-01T00:00:00Z"}
    past = [r for n in range(90) for r in game(f"m{n}", dice.sample(PLAYERS, 4), dice, **long_ago)]
    past += game("a first game", ["newcomer", *PLAYERS[:3]], dice, **long_ago)
    waiting = [ticket(player, queue="ranked") for player in PLAYERS[:3]]
    with Rig(kafka_settings.kafka, tmp_path, settings(), makes_topics=False) as rig:
        old = start_old(rig, *SERVICES).wait_for_log("ready")
        send_by_old(rig, [*past, *waiting])
        wait_for(rig.is_drained, "the release's work")
        assert old.end() == 0

        new = rig.start(*SERVICES).wait_for_log("ready")
        learned = []
        for number, keys in enumerate(TURNED_ON):
            before = standings(rig)
            apply(rig, settings(keys, NEW_QUEUE_KEYS))
            if RANK in keys:
                assert_that_ranks_are_the_old_tiers(rig, before)
            ratings = play_and_compare(rig, f"new-{number}", dice)
            parts = "by_role", "party_bonus", "by_mode", "rank"
            learned.append([part for part in parts if all(each[part] for each in ratings)])
        assert learned == [list(parts[:count]) for count in (1, 2, 3, 4)]

        last = {}
        for rating in published(rig, "ranked"):
            was = last.get(rating["player"], 1500)
            assert rating["rating"] == pytest.approx(was + rating["change"])
            assert rating["match_id"] or not rating["change"]
            last[rating["player"]] = rating["rating"]

        assert_that_the_old_tickets_play(rig)
        assert new.end() == 0 and not rig.entries("dead-letters")


def assert_that_ranks_are_the_old_tiers(rig, before):
    """Also for those who have been idle for years, since decay counts from today."""
    wait_for(lambda: all(each["rank_details"] for each in standings(rig).values()), "the ranks")
    after = standings(rig)
    assert after["newcomer"]["rank"] is None
    assert after["newcomer"]["rank_details"]["placement_left"] == PLACEMENT_GAMES - 1
    tiers = {player: after[player]["rank"]["tier"] for player in PLAYERS}
    assert tiers == {player: before[player]["tier"] for player in PLAYERS}
    assert len(set(tiers.values())) > 1 and not any(after[p]["rank"]["change"] for p in PLAYERS)


def assert_that_the_old_tickets_play(rig):
    rig.send("tickets", ticket(PLAYERS[3], queues=["duel", "ranked"], patience_sec=4))
    [lobby] = wait_for(lambda: rig.read("lobbies"), "the lobby")
    assert (sorted(lobby["tickets"]), lobby["mode"]) == (PLAYERS[:4], "push")
    role_of = {player: role for team in lobby["teams"] for player, role in team["roles"].items()}
    ratings = standings(rig)
    for seat in lobby["details"]:
        rating = ratings[player := seat["ticket_id"]]
        in_role = rating["by_role"].get(role_of[player], rating["rating"])
        in_mode = rating["by_mode"].get("push", rating["rating"])
        whole = in_role + in_mode - rating["rating"]
        assert seat["ratings"][player] == pytest.approx(whole, abs=0.01)
