"""An erased player is in no answer, no database file and no compacted topic."""

import json
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.cluster.topics import NEVER_MS, SPECS
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.operations.erasure import erase
from tests.faults.rig import wait_for
from tests.gateway.harness import dump, fresh, part
from tests.gateway.test_lobby_life import SETTINGS, command, path_of, result_of

pytestmark = pytest.mark.kafka
ERASED = ["gone-decliner", "gone-leaver", "gone-partner", "gone-accused", "gone-bystander"]
DEADLINES = ("max.compaction.lag.ms", "delete.retention.ms", "segment.ms")
# A week passes in 0.6 s.
FASTER = 1_000_000


def send(api, pool, queue, *players, **fields):
    ticket = {"ticket_id": fresh("t"), "players": players, "pool": pool, "queue": queue}
    return api.post("/v1/tickets", ticket | fields)["ticket_id"]


def play(api):
    """Returns every address at which the players could show."""
    decliner, leaver, partner, accused, bystander = ERASED
    checked = [send(api, "checks", "checked", name) for name in (decliner, "kept-1")]
    api.reaches(checked[0], "proposed")
    api.post(f"/v1/tickets/{checked[0]}/ready", {"player": decliner, "accept": False})
    api.until(f"/v1/tickets/{checked[1]}", lambda it: it.get("at_fault") == [decliner])

    left = [send(api, "leaves", "duel", name) for name in (leaver, "kept-2")]
    game = api.reaches(left[0], "matched")["lobby"]
    command(api, game, "assignment", connection="game.example:1")
    left.append(api.post(f"{path_of(game)}/backfill", {"left": [leaver]})["ticket_id"])
    left.append(send(api, "leaves", "duel", "kept-3"))
    api.reaches(left[-1], "assigned")
    result = result_of(game, left=[leaver])
    assert api.outcome(api.post("/v1/results", result))["done"]
    refund = {"refund_id": "r", "player": leaver, "ladder": "duel"}
    api.outcome(api.post(f"/v1/refunds?note={leaver}%20cheated", refund))

    own = {"party_id": partner, "attributes": {partner: {"level": 3}}}
    parties = [send(api, "parties", "squads", partner, "kept-4", **own)]
    parties.append(send(api, "parties", "squads", "kept-5", "kept-6"))
    together = api.reaches(parties[0], "matched")["lobby"]

    aborted = [send(api, "aborts", "duel", name) for name in (accused, "kept-7")]
    given_up = api.reaches(aborted[0], "matched")["lobby"]
    why = f"{accused} crashed the server, says {bystander}."
    command(api, given_up, "abort", reason=why, **{"except": [accused]})
    api.until(f"/v1/tickets/{aborted[1]}", lambda it: bystander in it.get("reason", ""))

    tickets = [f"tickets/{part(each)}" for each in (*checked, *left, *parties, *aborted)]
    lobbies = [each["lobby_id"] for each in (game, together, given_up)]
    queues = {"checks": "checked", "leaves": "duel", "parties": "squads", "aborts": "duel"}
    players = [f"players/{name}" for name in (*ERASED, *(f"kept-{n}" for n in range(1, 8)))]
    return [
        *(each + more for each in tickets for more in ("", "/explanation")),
        *(each + more for each in players for more in ("", "/tickets", "/history")),
        *(f"{route}/{each}" for each in lobbies for route in ("lobbies", "outcomes/abort")),
        *(f"queues/{queue}?pool={pool}" for pool, queue in queues.items()),
        f"matches/{result['match_id']}",
        *("outcomes/refund/r", "ladders/duel/leaderboard", "search?q=gone", "actions"),
    ]


def named_in(content):
    return [name for name in ERASED if name in content]


def answers(api, paths):
    asked = [api.ask("GET", f"/v1/{path}") for path in paths]
    assert {each.status for each in asked} <= {200, 404}
    return json.dumps([each.body for each in asked])


def stored(url):
    """Every byte of SQLite's files. PostgreSQL's are its server's, so there it is the rows."""
    if not url.startswith("sqlite:///"):
        return dump(url)
    return str(
        [each.read_bytes() for each in Path(url.removeprefix("sqlite:///")).parent.iterdir()]
    )


def compacted(site):
    names = [name for name, spec in SPECS.items() if spec.compacted]
    return str([(it.key, it.value) for name in names for it in site.entries(name)])


def hurry_compaction(site):
    """Each topic's own deadlines, on a faster clock. One that has none still has none."""
    cluster = Cluster(site.kafka)
    for name, spec in SPECS.items():
        if spec.compacted and not spec.optional:
            config = cluster.config(site.kafka.prefix + name)
            own = {key: int(config[key]) for key in DEADLINES if int(config[key]) < NEVER_MS}
            site.configure([name], **{key: max(ms // FASTER, 100) for key, ms in own.items()})


def test_erased_players_are_nowhere(new_site, new_database):
    with new_site(SETTINGS) as site:
        database = new_database()
        api = site.run("matcher", "ratings", "gateway", database=database).ready().api
        paths = play(api)
        assert named_in(answers(api, paths)) == named_in(stored(database)) == ERASED
        assert named_in(compacted(site))

        progress = erase(site.settings, ERASED[1:], 60).services
        assert [progress[name] for name in ("matcher", "ratings", "gateway")] == ["done"] * 3
        api.post(f"/v1/erasures?note={ERASED[0]}%20asked", {"player": ERASED[0]})
        hurry_compaction(site)
        rebuilt = new_database()
        for each, url in (
            (api, database),
            (site.run("gateway", database=rebuilt).ready().api, rebuilt),
        ):
            each.until("/v1/health", lambda it: it["stale_sec"] < 1)
            told = answers(each, paths)
            assert named_in(told) == [] and "kept-7" in told
            assert "(erased) crashed the server, says (erased)." in told
            wait_for(lambda url=url: not named_in(stored(url)), "the files to be purged", 60)

        def is_compacted():
            # Kafka looks at a partition again only once more has been written to it.
            for number in range(site.kafka.partitions):
                for topic in ("ratings", "ratings-changelog", "matcher-changelog", "form"):
                    site.producer.produce(site.kafka.prefix + topic, None, b"\0", partition=number)
            site.producer.flush(30)
            return not named_in(compacted(site))

        if not database.startswith("sqlite"):
            return  # The topics do not depend on the database, and compaction takes a while.
        for each in site.running:
            each.kill()
        wait_for(is_compacted, "compaction", 180)
        assert "kept-2" in compacted(site)


def test_a_gateway_that_missed_an_erasure_fills_itself_anew(new_site, new_database):
    with new_site() as site:
        database, ratings = new_database(), site.run("ratings")
        running = site.run("gateway", database=database).ready()
        teams = [{"players": [name], "rank": n} for n, name in enumerate((ERASED[0], "kept"), 1)]
        for number in range(3):
            result = {"match_id": f"m{number}", "ladder": "duel", "teams": teams}
            running.api.post("/v1/results", result)
        running.api.until("/v1/players/kept/history", lambda it: len(it["changes"]) == 3)
        running.api.post("/v1/queues/duel/pause")
        assert running.api.get("/v1/actions")["actions"]
        wait_for(lambda: erase(site.settings, ["x"]).services["gateway"] == "done", "a receipt")
        running.kill()
        ratings.ready()
        assert erase(site.settings, ERASED[:1], 0).services["gateway"] == "working"
        wait_for(lambda: erase(site.settings, ["x"], 0).services["ratings"] == "done", "ratings")
        ratings.kill()

        # As retention and compaction would leave the topics: only the last rating of `kept`.
        [*_, last] = [each for each in site.entries("ratings") if b"kept" in each.key]
        admin = AdminClient(admin_config(site.kafka))
        site.configure(["ratings"], cleanup_policy="compact,delete")
        for name in ("erasures", "tickets", "results", "ratings"):
            numbers = range(SPECS[name].partitions or site.kafka.partitions)
            places = [TopicPartition(site.kafka.prefix + name, number, -1) for number in numbers]
            if name == "ratings":
                places = [TopicPartition(places[0].topic, last.partition, last.offset)]
            for deleted in admin.delete_records(places).values():
                deleted.result(60)
        site.configure(["ratings"], cleanup_policy="compact")
        assert erase(site.settings, ["x"], 0).services["gateway"] == "missed"

        running = site.run("gateway", database=database).ready()
        assert "filling it anew" in running.log
        assert running.api.ask("GET", f"/v1/players/{ERASED[0]}").status in (404, 503)
        wait_for(lambda: not named_in(stored(database)), "the name to go", 60)
        assert len(running.api.get("/v1/players/kept/history")["changes"]) == 3
        assert running.api.get("/v1/actions")["actions"][0]["action"] == "pause_queue"
        running.kill()
        assert "filling it anew" not in site.run("gateway", database=database).ready().log
