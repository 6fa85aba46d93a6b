"""Queues that share their players, in a run, a replay and a sweep."""

import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Lobby, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.sim.population import Population
from evenmatch.sim.replay import only_in, replay
from evenmatch.sim.run import Simulation
from evenmatch.sim.sweeps import grid, read_sweep

MODES = Settings.from_toml("""
    queues.duel = { teams = 2, team_size = 1, bracket = 300, cooldown_sec = [10, 60] }
    queues.trios = { teams = 2, team_size = 3, share = 3 }
""")
SMALL = Population(players=400, hours=0.3, game_sec=60, break_sec=5, sample_sec=60)


def run(settings=MODES, recorder=None, **changes):
    queues = [name for name in settings.queues if name != "default"]
    return Simulation(settings, queues, SMALL.changed(changes), recorder=recorder).run()


def test_flexible_players_go_by_the_shares():
    measures = run(flexible=1, party_weights=[1], leavers=0)
    duel, trios = measures.queues["duel"], measures.queues["trios"]
    assert trios["flexible_share"] == pytest.approx(0.75, rel=0.15)
    assert duel["players"] + trios["players"] == measures.figures["players"]
    assert duel["lobbies"] + trios["lobbies"] == measures.figures["lobbies"]
    assert duel["spread_mean"] == 0 < trios["spread_mean"]
    assert measures.notes == []


def test_the_others_go_by_their_favourites():
    measures = run(flexible=0, party_weights=[1], queue_weights={"duel": 4, "trios": 1})
    assert measures.queues["duel"]["seated_share"] == pytest.approx(0.8, abs=0.07)
    assert "flexible_share" not in measures.queues["duel"]


def test_a_queue_that_no_one_plays_is_reported():
    measures = run(flexible=0, queue_weights={"trios": 1}, hours=0.05)
    assert measures.queues["duel"]["lobbies"] == 0
    assert measures.notes == ["No lobby formed in the queue duel."]


def test_every_ticket_suits_queues_of_unlike_sizes_roles_and_ratings():
    settings = Settings.from_toml("""
        queues.duel = { teams = 2, team_size = 1, rating_attribute = "mmr", ladder = "duel" }
        queues.heroes = { teams = 2, roles = { tank = 1, dps = 2 }, ready_check_sec = 5 }
        queues.boats = { teams = 2, roles = { pilot = 1, tank = 1 }, max_ping_ms = 200 }
        queues.raid = { team_size = 4, max_party_size = 4 }
        queues.sizeless = { teams = 2 }
    """)
    records = []
    measures = run(settings, records.extend, flexible=0.6, hours=0.2, newcomers=1)
    assert measures.notes == []
    tickets = {each.ticket_id: each for each in records if isinstance(each, Ticket)}
    for lobby in (each for each in records if isinstance(each, Lobby)):
        for ticket in map(tickets.get, lobby.tickets):
            assert lobby.queue in (ticket.queues or [ticket.queue])
    assert all("flexible_share" in each for each in measures.queues.values())


def test_a_replay_reports_each_queue_and_can_leave_one_out():
    def ticket(name, at, *queues):
        return Ticket(name, (name,), at=at, queues=queues, patience_sec=100)

    records = [
        ticket("ann", 0, "trios", "duel"),
        Ticket("bo", ("bo",), at=0, queue="duel"),
        Ticket("cy", ("cy",), at=1, queue="trios", patience_sec=50),
        ticket("dee", 500, "trios"),
    ]
    measures = replay(MODES, records)
    duel, trios = measures.queues["duel"], measures.queues["trios"]
    assert (duel["players"], duel["flexible_share"], duel["favourite_mean"]) == (2, 1, 0)
    assert (trios["lobbies"], trios["players"], trios["expired"]) == (0, 1, 1)
    kept = list(only_in(["duel"], records))
    assert [(each.ticket_id, each.queues) for each in kept] == [("ann", ("duel",)), ("bo", ())]
    assert replay(MODES, kept).figures["wait_mean"] == 0


def swept(text):
    (cell,) = grid({"file": MODES}, ["duel", "trios"], [read_sweep(text)]).values()
    return cell.settings.queues["duel"], cell.settings.queues["trios"]


def test_a_key_is_swept_in_the_queues_that_set_it_or_in_the_one_named():
    assert [each.bracket for each in swept("bracket=50")] == [50, None]
    assert [each.max_team_gap for each in swept("max_team_gap=9")] == [9, 9]
    assert [each.bracket for each in swept("queues.trios.bracket=50")] == [300, 50]
    assert [each.share for each in swept("queues.duel.share=5")] == [5, 3]
    assert swept("queues.duel.cooldown_sec=20")[0].cooldowns == (20, 120)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("share=2", "queues.NAME.share"), ("queues.squads.share=2", "has the queues duel, trios")],
)
def test_a_sweep_that_would_change_nothing_is_refused(text, cause):
    with pytest.raises(SettingsError, match=cause):
        swept(text)
