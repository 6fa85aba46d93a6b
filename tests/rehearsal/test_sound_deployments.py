"""A deployment that keeps its promises is accused of nothing, however its news is delayed."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from evenmatch import Settings
from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.plan import Habits, Plan
from evenmatch.rehearsal.play import Play
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Assignment, Result, Ticket
from tests.rehearsal.in_process import LENIENT, SHOOTER, Deployment, Experimenting

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "settings").glob("*.toml"))


@pytest.mark.parametrize(("seed", "most_lag_sec"), list(enumerate([0, 0.1, 0.3, 1, 2])))
def test_every_mishap_is_played_and_no_promise_is_broken(seed, most_lag_sec):
    deployment = Deployment(seed=seed, most_lag_sec=most_lag_sec, seconds=90, game_sec=6)
    judge = deployment.run()
    assert judge.evidence == {}
    assert (+judge.figures.counts).keys() >= {
        *("tickets", "lobbies", "lobbies with bots", "backfills", "seats with a block list"),
        *("tickets asked if ready", "assignments", "aborts", "leaves", "finishes", "results"),
        *("tickets in several queues", "tickets with a head start", "tickets in a cooldown"),
        "seats with a party bonus",
    }
    assert judge.figures.waits.spreads().keys() >= {"ranked", "casual"}
    assert len(deployment.matcher) == 0


@pytest.mark.parametrize("path", [None, *EXAMPLES], ids=lambda path: path and path.stem)
def test_any_queue_gets_games_and_no_ticket_is_rejected(path):
    players = 400 if path and path.stem == "battle_royale" else 80
    deployment = Deployment(path.read_text() if path else "", players=players, seconds=60)
    judge = deployment.run()
    assert judge.evidence == {}
    assert judge.figures.waits.spreads().keys() >= set(deployment.play.queues)
    assert not any(ending.startswith("rejected") for ending in judge.figures.endings)


def test_during_an_experiment_each_lobby_is_judged_by_its_own_arm():
    judge = Experimenting(trial=LENIENT, players=200, seconds=20, habits=Habits(leaves=0.3)).run()
    assert judge.evidence == {}
    assert judge.figures.counts["lobbies of an experiment's trial"] > 5


def test_lobbies_under_settings_applied_meanwhile_are_not_held_to_the_old():
    deployment = Deployment(players=200, seconds=15, habits=Habits(leaves=0.3))
    deployment.matcher.take_up(Settings.from_toml(LENIENT), 1, deployment.at)
    judge = deployment.run()
    assert judge.evidence == {}
    counts = judge.figures.counts
    assert counts["lobbies under later settings, whose limits are unchecked"] == counts["lobbies"]


def test_long_cooldowns_do_not_use_up_the_players():
    toml = "[queues.duel]\nteams = 2\nteam_size = 1\ncooldown_sec = [900]"
    deployment = Deployment(toml, players=20, game_sec=2, habits=Habits(leaves=0.5))
    judge = deployment.run()
    assert judge.evidence == {}
    assert judge.figures.counts["leaves"] > 30


def test_it_keeps_to_its_own_pools_and_ladders_and_to_its_pace():
    deployment = Deployment(players=400, pools=2, rate=20, seconds=30)
    deployment.run()
    tickets = {each.ticket_id: each for each in deployment.requests if isinstance(each, Ticket)}
    assert {each.pool for each in tickets.values()} == {"rehearsal:test:0", "rehearsal:test:1"}
    ladders = {each.ladder for each in deployment.requests if isinstance(each, Result)}
    assert ladders == {"rehearsal:ranked", "rehearsal:casual"}
    assert sum(len(each.players) for each in tickets.values()) == pytest.approx(600, rel=0.15)
    assert deployment.play.players.missed == 0


def test_tickets_that_a_crash_returns_at_the_last_moment_are_cancelled_too():
    deployment = Deployment(
        "[queues.squad]\nteam_size = 7", players=700, seconds=10, habits=Habits(server_crashes=1)
    )
    deployment.run()
    assert deployment.now < deployment.play.closed_at + 8 and len(deployment.matcher) == 0


def test_it_stops_at_the_first_real_server_and_still_cleans_up():
    class WithABackend(Deployment):
        def take(self, request):
            is_assignment = isinstance(request, Assignment)
            super().take(replace(request, connection="real:1") if is_assignment else request)

    deployment = WithABackend()
    deployment.run()
    assert deployment.play.servers.real_server == "real:1"
    assert deployment.play.closed_at < 10 and len(deployment.matcher) == 0


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (Plan(100, 10, queues=["rankd"]), "no queue 'rankd'; did you mean ranked"),
        (Plan(13, 10), "takes 14 players, and there are only 13"),
    ],
)
def test_a_plan_that_cannot_be_played_is_refused(plan, cause):
    with pytest.raises(SettingsError, match=cause):
        Play(plan, Deployed(Settings.from_toml(SHOOTER).queues))
