"""Every route, against real services."""

import time
from itertools import islice

import pytest

from tests.faults.rig import wait_for
from tests.gateway.harness import KEYS, Api, dump, fresh, part

pytestmark = pytest.mark.kafka
AWKWARD = "a/b?c#d%2F {e} '\"; DROP TABLE tickets;-- <i>\n\0é😀"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site() as site:
        yield site


@pytest.fixture(scope="module")
def services(site):
    return site.run("matcher", "ratings", "form")


@pytest.fixture(scope="module")
def database(new_database):
    return new_database()


@pytest.fixture(scope="module")
def gateway(site, services, database):
    running = site.run("gateway", database=database).ready()
    services.ready()
    yield running
    running.process.terminate()
    assert running.process.wait(30) == 0
    assert "internal error" not in running.log


@pytest.fixture
def api(gateway):
    return gateway.api


def solo(api, queue="duel", **fields):
    name = fields.pop("ticket_id", fresh("solo"))
    ticket = {
        "ticket_id": name,
        "players": [fresh("player")],
        "queue": queue,
        "pool": fresh("pool"),
    }
    ticket |= fields
    assert api.post("/v1/tickets", ticket) == {"ticket_id": name, "pool": ticket["pool"]}
    return ticket


def test_a_tickets_whole_life(api):
    first = solo(api)
    name, [player] = first["ticket_id"], first["players"]
    assert api.get(f"/v1/tickets/{name}")["status"] in ("accepted", "queued")
    stream = api.events(name)
    assert next(stream)[1]["status"] == "queued"
    second = solo(api, pool=first["pool"])
    matched_id, matched = next(stream)
    lobby = api.get(f"/v1/tickets/{name}")["lobby"]
    assert (matched["status"], matched["lobby_id"]) == ("matched", lobby["lobby_id"])
    assert set(lobby["tickets"]) == {name, second["ticket_id"]}

    path = f"/v1/lobbies/{part(lobby['lobby_id'])}"
    api.post(f"{path}/assignment", {"connection": "game.example:7777"})
    [(last_id, assigned)] = stream
    assert assigned["connection"] == api.get(path)["connection"] == "game.example:7777"
    assert list(api.events(name, after=matched_id)) == [(last_id, assigned)]
    assert (
        api.ask("GET", f"/v1/tickets/{name}/events", None, {"Last-Event-ID": str(last_id)}).status
        == 204
    )

    result = api.finish(lobby)
    seen = api.get(f"/v1/players/{player}")
    assert seen["ratings"]["duel"]["match_id"] == result["match_id"]
    assert [each["ticket_id"] for each in seen["tickets"]] == [name]
    assert [each["lobby_id"] for each in seen["lobbies"]] == [lobby["lobby_id"]]
    board = api.get("/v1/ladders/duel/leaderboard?limit=500")["entries"]
    assert {each["player"]: each["rank"] for each in board}[player] == seen["ranks"]["duel"]
    queue = api.get(f"/v1/queues/duel?pool={first['pool']}")["summary"]
    assert (queue["matched"], queue["lobbies"], queue["waiting"]) == (2, 1, 0)
    assert api.get(f"/v1/search?q={player[:-1]}")["players"] == [player]


def test_a_repeated_post_acts_once(api):
    ticket = solo(api)
    api.post("/v1/tickets", ticket)
    api.ask("DELETE", f"/v1/tickets/{ticket['ticket_id']}")
    assert [each["status"] for _, each in api.events(ticket["ticket_id"])] == [
        "queued",
        "cancelled",
    ]

    lobby = api.duel()
    [winner], [loser] = (team["players"] for team in lobby["teams"])
    result = api.finish(lobby)
    refund = {"refund_id": fresh("refund"), "match_id": result["match_id"], "ladder": "duel"}
    for path, body in (("results", result), ("refunds", refund), ("refunds", refund)):
        api.post(f"/v1/{path}", body)
    last = api.finish(api.duel(winner, loser))
    changes = api.get(f"/v1/players/{winner}/history")["changes"]
    assert [each["refund_id"] for each in changes] == [None, refund["refund_id"], None]
    assert changes[0]["match_id"] == last["match_id"]


def test_an_empty_body_is_named(api):
    answer = api.ask("POST", "/v1/lobbies/any/finish", headers={"Content-Type": "application/json"})
    assert answer.status == 422 and "the body is empty" in str(answer.body)


def test_a_ready_check(api):
    first = solo(api, "checked")
    for ticket in (first, solo(api, "checked", pool=first["pool"])):
        proposed = api.reaches(ticket["ticket_id"], "proposed")
        assert api.get(f"/v1/tickets/{ticket['ticket_id']}/explanation")["state"] == "proposed"
        answer = {"player": ticket["players"][0], "accept": True, "lobby_id": proposed["lobby_id"]}
        api.post(f"/v1/tickets/{ticket['ticket_id']}/ready", answer)
    assert [each["status"] for _, each in islice(api.events(first["ticket_id"]), 3)] == [
        "queued", "proposed", "matched",
    ]  # fmt: skip


def test_the_explanation_knows_of_a_cooldown(api):
    first = solo(api, "checked")
    solo(api, "checked", pool=first["pool"])
    api.reaches(first["ticket_id"], "proposed")
    refusal = {"player": first["players"][0], "accept": False}
    api.post(f"/v1/tickets/{first['ticket_id']}/ready", refusal)
    api.reaches(first["ticket_id"], "cancelled")
    again = solo(api, "checked", pool=first["pool"], players=first["players"])
    api.reaches(again["ticket_id"], "queued")
    found = api.get(f"/v1/tickets/{again['ticket_id']}/explanation")
    assert [each["rule"] for each in found["obstacles"]] == ["cooldown"]


def test_a_backfill_even_if_it_is_repeated_after_it_was_met(api):
    lobby = api.duel()
    path, [leaver] = f"/v1/lobbies/{part(lobby['lobby_id'])}", lobby["teams"][0]["players"]
    assert api.ask("POST", f"{path}/backfill", {"left": ["x"]}).status == 422
    receipt = api.post(f"{path}/backfill", {"left": [leaver]})
    api.reaches(receipt["ticket_id"], "queued")
    assert api.get(f"/v1/tickets/{receipt['ticket_id']}/explanation")["players_needed"] == 2
    queue = api.until(f"/v1/queues/duel?pool={lobby['pool']}", lambda it: it["summary"]["waiting"])
    assert queue["longest_waiting"][0]["is_backfill"] and not queue["summary"]["waiting_players"]
    joiner = solo(api, pool=lobby["pool"])
    backfill = api.reaches(joiner["ticket_id"], "matched")["lobby"]
    assert backfill["teams"][0]["players"] == joiner["players"]
    assert api.post(f"{path}/backfill", {"left": [leaver]}) == receipt
    assert api.get(path)["backfills"] == [backfill]


def test_an_aborted_lobbys_ticket_returns_once_and_is_explained(api):
    lobby = api.duel()
    stayer, leaver = lobby["details"]
    for _ in range(2):
        api.post(f"/v1/lobbies/{part(lobby['lobby_id'])}/abort", {"except": leaver["players"]})
    old = api.until(f"/v1/tickets/{stayer['ticket_id']}", lambda it: it.get("replaced_by"))
    found = api.get(f"/v1/tickets/{part(old['replaced_by'])}/explanation")
    assert (found["state"], found["others"], found["players_needed"]) == ("waiting", 0, 2)


def test_an_erasure_reaches_the_database(api, database):
    lobby = api.duel()
    api.finish(lobby)
    [gone], [other] = (team["players"] for team in lobby["teams"])
    waiting = solo(api, players=[gone], properties={"mail": f"{gone}@example.com"})
    api.reaches(waiting["ticket_id"], "queued")
    [found] = api.post("/v1/erasures", {"player": gone})["found"]
    assert (found["ladders"], found["tickets"]) == (["duel"], [waiting["ticket_id"]])
    api.reaches(waiting["ticket_id"], "cancelled")
    wait_for(lambda: gone not in dump(database), "the name to go", 30)
    assert api.ask("GET", f"/v1/players/{gone}").status == 404
    assert api.get(f"/v1/players/{other}")["lobbies"][0]["teams"][0]["players"] == ["(erased)"]


def test_the_explanation_and_the_queues_figures_name_the_obstacle(api):
    low = solo(api, "picky", players=["low"], ratings={"low": 1000})
    far = {"pool": low["pool"], "players": ["high"], "ratings": {"high": 2000}}
    for ticket in (low, solo(api, "picky", **far)):
        api.reaches(ticket["ticket_id"], "queued")
    found = api.get(f"/v1/tickets/{low['ticket_id']}/explanation")
    assert [(rule["rule"], rule["rules_out"]) for rule in found["rules"]] == [("bracket", 1)]

    hasty = solo(api, "picky", pool=low["pool"], patience_sec=0.1)
    api.reaches(hasty["ticket_id"], "expired")
    assert api.get(f"/v1/tickets/{hasty['ticket_id']}/explanation")["state"] == "ended"
    queue = api.get(f"/v1/queues/picky?pool={low['pool']}&period=24h")
    [(cause, count)] = queue["expiries"].items()
    assert (cause, count) == ("queue_rules", 1)
    waiting = {each["label"]: each["waiting"] for each in queue["groups"]["rating"]}
    assert waiting == {"1000-1199": 1, "2000-2199": 1, "none": 0}
    listed = api.get("/v1/queues?limit=500")["queues"]
    assert [each["waiting"] for each in listed if each["pool"] == low["pool"]] == [2]


def test_a_new_database_is_filled_from_the_topics(api, site, new_database):
    lobby = api.duel()
    api.finish(lobby)
    [ticket, _], [player] = lobby["tickets"], lobby["teams"][0]["players"]
    second = site.run("gateway", database=new_database()).ready()
    second.api.until("/v1/health", lambda it: it["stale_sec"] < 2)
    for path in (
        f"tickets/{ticket}",
        f"lobbies/{part(lobby['lobby_id'])}",
        f"players/{player}/history",
        "ladders/duel/leaderboard",
    ):
        assert second.api.get(f"/v1/{path}") == api.get(f"/v1/{path}")
    assert next(second.api.events(ticket)) == next(api.events(ticket))
    second.kill()


def test_samples_become_form(api):
    player, now = fresh("sampled"), time.time()
    samples = [
        {"player": player, "at": now - ago, "signals": {"utility_timing": ago % 7}}
        for ago in range(400, 0, -2)
    ]
    api.post("/v1/samples", samples[:-1])
    api.post("/v1/samples", samples[-1])
    assert api.until(f"/v1/players/{player}")["form"]["player"] == player


def test_names_stay_text(api):
    name = fresh(AWKWARD)
    solo(api, ticket_id=name, players=[name], pool=name)
    assert api.reaches(name, "queued")["players"] == [name]
    assert api.get(f"/v1/players/{part(name)}")["tickets"][0]["pool"] == name
    assert api.get(f"/v1/search?q={part(name)}")["players"] == [name]
    assert api.get("/v1/search?q=%25")["players"] == []


def test_one_id_in_two_pools_needs_the_pool(api):
    first = solo(api)
    second = solo(api, ticket_id=first["ticket_id"])
    path = f"/v1/tickets/{first['ticket_id']}"
    assert api.get(f"{path}?pool={second['pool']}")["players"] == second["players"]
    assert api.get(f"{path}?pool={first['pool']}")["players"] == first["players"]
    assert [api.ask(method, path).status for method in ("GET", "DELETE")] == [409, 409]


VALID = {"ticket_id": "t", "players": ["p"], "queue": "duel"}
REFUSALS = [
    ("POST /v1/tickets", VALID | {"queue": "dule"}, 422, "dule"),
    ("POST /v1/tickets", VALID | {"querys": []}, 422, "did you mean `queries`"),
    ("POST /v1/tickets", VALID | {"queries": [{"at_sec": 0, "query": "a:("}]}, 422, "quer"),
    ("POST /v1/tickets", {"type": "cancel", "ticket_id": "t"}, 422, "takes a ticket"),
    ("POST /v1/tickets", [], 422, "JSON object"),
    ("POST /v1/tickets", b"[" * 100_000, 422, "invalid body"),
    ("POST /v1/tickets", b'{"ticket_id": "\\ud800", "players": ["p"]}', 422, "invalid"),
    ("POST /v1/tickets", b" " * 1_000_001, 413, "limits.record_bytes"),
    (
        "POST /v1/results",
        {"match_id": "m", "teams": [{"players": ["p"], "rank": 1}]},
        422,
        "2 teams",
    ),
    (
        "POST /v1/results",
        {"match_id": "m", "teams": [{"players": [p], "rank": 1, "score": "many"} for p in "pq"]},
        422,
        "score",
    ),
    ("POST /v1/lobbies/x/assignment", {"lobby_id": "y", "connection": ""}, 422, "should be 'x'"),
    ("POST /v1/lobbies/x/assignment", {"connection": ""}, 404, "no such lobby"),
    ("POST /v1/settings/check", {"toml": "[queues.a]\nteem_size = 2"}, 422, "teem_size"),
    ("POST /v1/queues/x/pause", None, 404, "no such queue"),
    ("GET /v1/tickets/x/events", None, 404, "no such ticket"),
    ("GET /v1/players/" + "x" * 257, None, 422, "256"),
    ("GET /v1/ladders/duel/leaderboard?limit=501", None, 422, "500"),
    ("GET /v1/ladders/duel/leaderboard?after=x", None, 422, "earlier page"),
    ("GET /v1/ladders/duel/leaderboard?limt=5", None, 422, "takes after, around, limit, players"),
    ("GET /v1/nothing", None, 404, "no such route"),
    ("PUT /v1/tickets", None, 405, "POST"),
]


def test_refusals_name_the_cause(api):
    for line, body, status, cause in REFUSALS:
        answer = api.ask(*line.split(), body)
        assert answer.status == status and cause in answer.body["error"], (line, answer)
    assert api.ask("POST", "/v1/tickets", VALID, {"Content-Type": "text/plain"}).status == 415


def test_no_two_types_of_the_openapi_document_share_a_name(api):
    """Each would get its module's name too, and so would the types that are generated from it."""
    assert [name for name in api.get("/openapi.json")["components"]["schemas"] if "." in name] == []


def test_every_route_with_no_key_and_with_each_role(api):
    writes = ("tickets", "results", "samples", "lobbies")
    tried = 0
    for path, methods in Api(api.port).get("/openapi.json")["paths"].items():
        for method in map(str.upper, methods):
            if method == "GET":
                needed = "operator" if path == "/v1/actions" else "read"
            else:
                needed = "service" if path.split("/")[2] in writes else "operator"
            allowed = list(KEYS)[list(KEYS).index(needed) :]
            # An unknown parameter is refused after the key has been judged, and nothing is done.
            target = path.replace("{", "").replace("}", "") + "?unknown=1"
            for role, key in {**KEYS, "none": None, "wrong": "secret"}.items():
                expected = 422 if role in allowed else 403 if role in KEYS else 401
                assert Api(api.port, key).ask(method, target).status == expected, (path, role)
            assert api.ask(method, target, None, {"Origin": "https://other.example"}).status == 403
            tried += 1
    assert tried > 25


def test_settings_are_checked_previewed_applied_and_rolled_back(api, gateway):
    name, start = fresh("queue"), api.get("/v1/settings")
    api.duel(ratings=None)
    toml = f"{start['toml']}\n[queues.{name}]\nteam_size = 2\n"
    plan = api.post("/v1/settings/check", {"toml": toml})
    assert [(each["name"], each["key"]) for each in plan["changes"]] == [
        (name, None),
        (name, "team_size"),
    ]
    larger = {"toml": "[queues.duel]\nteam_size = 100", "queue": "duel"}
    preview = api.post("/v1/settings/preview", larger)
    assert preview["before"]["figures"]["lobbies"] > preview["after"]["figures"]["lobbies"] == 0

    application = {"toml": toml, "expect": start["version"], "note": "new mode"}
    version = api.post("/v1/settings", application)["version"]
    assert api.ask("POST", "/v1/settings", application).status == 409
    assert api.get("/v1/settings/history")[0]["note"] == "new mode [operator-key]"
    assert api.post(f"/v1/queues/{name}/pause") == api.post(f"/v1/queues/{name}/pause")
    assert api.get("/v1/settings")["paused"] == [name]
    assert api.post(f"/v1/queues/{name}/resume")["version"] == version + 2
    solo(api, name)

    api.post("/v1/settings/rollback", {"version": start["version"], "expect": version + 2})
    assert api.get("/v1/settings")["toml"] == start["toml"]
    assert api.ask("POST", "/v1/tickets", VALID | {"queue": name}).status == 422
    logged = api.get("/v1/actions?limit=6")["actions"]
    assert {each["key"] for each in logged} == {"operator-key"}
    assert logged[0]["about"] == {"version": version + 3, "restores": start["version"]}
    assert [(each["action"], each["status"]) for each in logged[-3:]] == [
        ("pause_queue", 200), ("apply_settings", 409), ("apply_settings", 200),
    ]  # fmt: skip
    assert '"key": "operator-key", "action": "roll_back_settings"' in gateway.log
    assert KEYS["operator"] not in gateway.log
