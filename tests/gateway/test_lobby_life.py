"""A lobby's life as a backend meets it over HTTP, against real services."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from threading import Event, Thread

import pytest

from evenmatch.gateway.database.connection import connect
from tests.faults.rig import wait_for
from tests.gateway.harness import KEYS, QUEUES, Api, free_port, fresh, frozen, part

pytestmark = pytest.mark.kafka
SETTINGS = f"""{QUEUES}
[queues.squads]
teams = 2
team_size = 2
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site(SETTINGS) as site:
        yield site


@pytest.fixture(scope="module")
def services(site):
    return site.run("matcher", "ratings")


@pytest.fixture(scope="module")
def api(site, services, new_database):
    running = site.run("gateway", database=new_database()).ready()
    services.ready()
    yield running.api
    assert "internal error" not in running.log


def queue_up(api, pool, queue="duel", **fields):
    """The ticket's id is also its player's."""
    name = fields.pop("name", None) or fresh("p")
    ticket = {"ticket_id": name, "players": [name], "pool": pool, "queue": queue} | fields
    api.post("/v1/tickets", ticket)
    return name


def seat(api, queue="duel", count=2, **fields):
    pool = fresh("pool")
    names = [queue_up(api, pool, queue, **fields) for _ in range(count)]
    return names, api.reaches(names[0], "matched")["lobby"]


def path_of(lobby):
    return f"/v1/lobbies/{part(lobby['lobby_id'])}"


def command(api, lobby, name, **body):
    return api.outcome(api.post(f"{path_of(lobby)}/{name}", body))


def result_of(lobby, ranks=(1, 2), **fields):
    teams = [{"players": t["players"], "rank": n} for n, t in zip(ranks, lobby["teams"])]
    names = {"match_id": fresh("match"), "lobby_id": lobby["lobby_id"], "ladder": "duel"}
    return names | {"teams": teams} | fields


def statuses(events):
    return [each["status"] for _, each in events]


def test_the_states_follow_the_outcomes(api):
    _, lobby = seat(api)
    path = path_of(lobby)
    assert api.get(path)["state"] == "formed"
    assert command(api, lobby, "assignment", connection="game.example:1")["done"]
    assert api.get(path)["state"] == "assigned"
    assert command(api, lobby, "finish")["done"]
    refusal = command(api, lobby, "abort", reason="too late")
    view = api.get(path)
    assert (refusal["done"], refusal["code"]) == (False, "finished")
    assert (view["state"], view["abort"], view["outcomes"][-1]) == ("finished", None, refusal)


def test_a_result_ends_the_backfill_and_cannot_be_aborted(api):
    names, lobby = seat(api)
    backfill = api.post(f"{path_of(lobby)}/backfill", {"left": names[:1]})
    api.post("/v1/results", result_of(lobby))
    late = queue_up(api, lobby["pool"])
    assert api.reaches(backfill["ticket_id"], "cancelled")["code"] == "lobby_finished"
    assert not command(api, lobby, "abort")["done"]
    assert api.reaches(late, "queued") and api.get(f"/v1/tickets/{names[1]}")["status"] == "matched"


def test_two_leavers_are_both_replaced_and_those_seated_keep_their_say(api):
    blocks = [{"at_sec": 0, "query": "-properties.player:griefer"}]
    names, lobby = seat(api, "squads", 4, queries=blocks)
    first = api.post(f"{path_of(lobby)}/backfill", {"left": names[:1]})
    assert command(api, lobby, "leave", players=names[1:2])["backfill_id"] == first["ticket_id"]
    api.reaches(queue_up(api, lobby["pool"], "squads", name="griefer"), "queued")
    joiners = [queue_up(api, lobby["pool"], "squads") for _ in range(2)]
    view = api.until(path_of(lobby), lambda it: sum(map(len, it["roster"])) == 4)
    assert {name for team in view["roster"] for name in team} == {*names[2:], *joiners}
    assert (view["left"], view["teams"]) == (names[:2], lobby["teams"])
    assert api.get("/v1/tickets/griefer")["status"] == "queued"


def test_a_backfill_with_fields_of_its_own_is_a_leave_and_a_ticket(api):
    names, lobby = seat(api)
    asked = {"left": names[:1], "ticket_id": fresh("own"), "patience_sec": 500}
    assert api.post(f"{path_of(lobby)}/backfill", asked)["ticket_id"] == asked["ticket_id"]
    joiner = queue_up(api, lobby["pool"])
    view = api.until(path_of(lobby), lambda it: it["backfills"] and it["left"])
    assert view["left"] == names[:1] and sorted(view["roster"]) == sorted([[joiner], names[1:]])


def test_one_id_goes_on_through_two_aborts_to_a_server(api):
    (ann, bo), lobby = seat(api, "duel", pings={"eu": 20})
    stream = api.events(ann)
    heard = list(islice(stream, 2))
    for _ in range(2):
        assert command(api, lobby, "abort")["done"]
        heard += islice(stream, 2)
        assert api.get(path_of(lobby))["state"] == "aborted"
        lobby = {"lobby_id": heard[-1][1]["lobby_id"], "pool": lobby["pool"]}
    command(api, lobby, "assignment", connection="game.example:2")
    heard += stream
    assert statuses(heard) == ["queued", "matched"] * 3 + ["assigned"]
    for number, (event_id, _) in enumerate(heard, 1):
        assert list(api.events(ann, after=event_id)) == heard[number:]
    view = api.reaches(bo, "assigned")
    assert (view["connection"], view["ticket"]["ticket_id"]) == ("game.example:2", bo)
    assert view["replaced_by"] in view["lobby"]["tickets"]

    groups = api.get(f"/v1/queues/duel?pool={lobby['pool']}")["groups"]
    assert [(each["label"], each["matched"]) for each in groups["region"]] == [("eu", 6)]
    page = api.get(f"/v1/players/{ann}/tickets?limit=2")
    rest = api.get(f"/v1/players/{ann}/tickets?limit=2&after={page['next']}")
    assert len({each["ticket_id"] for each in page["tickets"] + rest["tickets"]}) == 3
    assert rest["next"] is None


def test_the_first_id_cancels_and_no_one_is_left_without_news(api):
    (early, excepted, late, stays), lobby = seat(api, "squads", 4)
    streams = {name: api.events(name) for name in (early, excepted, late)}
    for stream in streams.values():
        assert statuses(islice(stream, 2)) == ["queued", "matched"]
    api.ask("DELETE", f"/v1/tickets/{early}")
    command(api, lobby, "abort", **{"except": [excepted]})
    api.reaches(late, "queued")
    api.ask("DELETE", f"/v1/tickets/{late}")
    assert [statuses(each) for each in streams.values()] == [
        ["cancelled"], ["cancelled"], ["queued", "cancelled"],
    ]  # fmt: skip
    assert api.reaches(stays, "queued")


def test_the_first_id_answers_the_ready_check_after_an_abort(api):
    pool = fresh("pool")
    names = [queue_up(api, pool, "checked") for _ in range(2)]
    for _ in range(2):
        for name in names:
            api.reaches(name, "proposed")
            api.post(f"/v1/tickets/{name}/ready", {"player": name, "accept": True})
        assert command(api, api.reaches(names[0], "matched")["lobby"], "abort")["done"]


def test_a_second_result_and_refunds(api):
    _, lobby = seat(api)
    first = result_of(lobby)
    match = f"/v1/matches/{first['match_id']}"
    assert not api.outcome(api.post("/v1/results", first | {"ladder": "dule"}))["done"]
    assert (api.get(match)["state"], api.get(path_of(lobby))["result"]) == ("refused", None)
    assert api.outcome(api.post("/v1/results", first))["done"]
    for change in ({"teams": result_of(lobby, (2, 1))["teams"]}, {"void": True}):
        assert api.outcome(api.post("/v1/results", first | change))["code"] == "already_reported"
    view = api.get(path_of(lobby))
    assert [each["rank"] for each in view["result"]["teams"]] == [1, 2]
    assert (view["state"], view["result"]["void"]) == ("finished", False)
    assert (api.get(match)["state"], api.get(match)["result"]) == ("played", view["result"])

    def refund(match_id):
        body = {"refund_id": fresh("refund"), "match_id": match_id, "ladder": "duel"}
        api.outcome(api.post("/v1/refunds?note=a%20crash", body))
        return api.get("/v1/actions?limit=1")["actions"][0]

    refused, made = refund("no-such"), refund(first["match_id"])
    assert (refused["outcome"], bool(refused["cause"])) == ("refused", True)
    assert (made["outcome"], made["why"]) == ("done", "a crash")
    assert made["about"]["match_id"] == first["match_id"]
    assert api.get(match)["state"] == api.get(path_of(lobby))["state"] == "void"


def test_a_match_with_no_lobby_is_found_by_its_id(api):
    teams = [{"players": [fresh("p")], "rank": rank} for rank in (1, 2)]
    api.post("/v1/results", {"match_id": "lone", "ladder": "duel", "teams": teams})
    view = api.until("/v1/matches/lone", lambda it: len(it["rating_changes"]) == 2 and it["result"])
    assert (view["state"], view["lobby_id"]) == ("played", None)
    winner = teams[0]["players"][0]
    page = api.get(f"/v1/ladders/duel/leaderboard?limit=1&around={winner}")
    assert [each["player"] for each in page["entries"]] == [winner]


def test_a_command_is_unknown_until_its_outcome_comes(api, services):
    _, lobby = seat(api)
    waiting = queue_up(api, fresh("pool"))
    api.reaches(waiting, "queued")
    backend = Api(api.port, KEYS["service"])

    def log():
        rows = api.get("/v1/actions?limit=3")["actions"][::-1]
        return [(each["key"], each["action"], each["why"], each["outcome"]) for each in rows]

    with frozen(services):
        backend.post(f"{path_of(lobby)}/abort", {"reason": "no server"})
        backend.ask("DELETE", f"/v1/tickets/{waiting}?note=asked%20to")
        api.post("/v1/refunds", {"refund_id": fresh("r"), "match_id": "none", "ladder": "duel"})
        assert [row[-1] for row in log()] == ["unknown"] * 3
        assert api.get(path_of(lobby))["state"] == "formed"
    wait_for(lambda: "unknown" not in [row[-1] for row in log()], "the outcomes")
    assert log() == [
        ("service-key", "abort_lobby", "no server", "done"),
        ("service-key", "cancel_ticket", "asked to", "done"),
        ("operator-key", "refund", None, "refused"),
    ]


def test_a_backfill_of_ones_own_leaves_erased_players_their_seats(api):
    _, lobby = seat(api, "squads", 4)
    (erased, leaver), (also_erased, stayer) = (team["players"] for team in lobby["teams"])
    for player in erased, also_erased:
        api.post("/v1/erasures", {"player": player})
    api.post(f"{path_of(lobby)}/backfill", {"left": [leaver], "patience_sec": 100})
    joiner = queue_up(api, lobby["pool"], "squads")
    fill = api.reaches(joiner, "matched")["lobby"]
    assert [team["players"] for team in fill["teams"]] == [[joiner], [stayer]]


@pytest.mark.parametrize(("queue", "size"), [("duel", 1), ("squads", 2)])
def test_an_erased_players_seat_is_rated_as_a_bots(api, queue, size):
    _, lobby = seat(api, queue, 2 * size)
    (erased, *mates), rivals = (team["players"] for team in lobby["teams"])
    api.post("/v1/erasures", {"player": erased})
    api.until(path_of(lobby), lambda it: erased not in it["roster"][0])
    sent = api.post(f"{path_of(lobby)}/result", {"teams": [{"rank": 2}, {"rank": 1}]})
    assert api.outcome(sent)["done"]
    seen = api.until(path_of(lobby), lambda it: it["result"] and it["state"] == "finished")
    teams = [(team["players"], team["bots"]) for team in seen["result"]["teams"]]
    assert teams == [(mates, 1), (rivals, 0)]


def test_another_ticket_under_a_used_id_is_refused_and_a_retry_is_not(api, site):
    names, lobby = seat(api)
    same = {"ticket_id": names[0], "players": names[:1], "pool": lobby["pool"], "queue": "duel"}
    other = same | {"players": ["someone-else"]}
    assert [api.ask("POST", "/v1/tickets", each).status for each in (other, same)] == [409, 202]
    site.send("tickets", other)
    command(api, lobby, "assignment", connection="game.example:3")
    assert statuses(api.events(names[0])) == ["queued", "matched", "assigned"]
    command(api, lobby, "finish")
    assert api.ask("POST", "/v1/tickets", same).status == 409

    rivals = [same | {"ticket_id": "raced", "players": [f"p{n}"]} for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda each: api.ask("POST", "/v1/tickets", each).status, rivals)
    assert sorted(answers) == [202] + [409] * 7


def test_new_lobbies_come_as_a_stream_that_resumes(api):
    api.get(path_of(seat(api)[1]))
    live = api.stream("/v1/lobbies/events", bare_ids=True)
    opened_at, nothing = next(live)
    made = [seat(api)[1]]
    rehearsed, _ = (queue_up(api, "rehearsal:x") for _ in range(2))
    api.reaches(rehearsed, "matched")
    made.append(seat(api)[1])
    assert nothing is None
    assert list(islice((each for _, each in live if each), 2)) == made
    heard = list(islice(api.stream("/v1/lobbies/events", opened_at), 2))
    assert [each for _, each in heard] == made
    assert next(api.stream("/v1/lobbies/events", heard[0][0])) == heard[1]
    assert rehearsed in next(api.stream("/v1/lobbies/events?pool=rehearsal:x", 0))[1]["tickets"]


@contextmanager
def stalled(database):
    """As if another gateway held the filling, and made no headway."""

    def hold():
        with closing(connect(database)) as db:
            while not released.is_set():
                with db.transaction(writes=True):
                    db.run("UPDATE progress SET last_batch = last_batch + 1, is_held = 1")
                holds.set()
                released.wait(0.1)

    holds, released = Event(), Event()
    Thread(target=hold, daemon=True).start()
    try:
        assert holds.wait(60)
        yield
    finally:
        released.set()


def test_while_the_database_is_behind_nothing_is_said_not_to_exist(api, site, new_database):
    database, probes = new_database(), free_port()
    behind = site.run("gateway", f"--http-port={probes}", database=database).ready().api
    with ThreadPoolExecutor(3) as pool, stalled(database):
        (ann, _), lobby = seat(api)
        heard = pool.submit(lambda: statuses(islice(behind.events(ann), 2)))
        nothing = pool.submit(lambda: statuses(behind.events("no-such")))
        cancel = pool.submit(behind.ask, "DELETE", f"/v1/tickets/{ann}")
        assignment = behind.ask("POST", f"{path_of(lobby)}/assignment", {"connection": "x"})
        assert (cancel.result().status, assignment.status) == (503, 503)
        wait_for(lambda: Api(probes).ask("GET", "/readyz").status == 503, "/readyz to fail")
        assert not heard.done() and not nothing.done()
    assert (heard.result(), nothing.result()) == (["queued", "matched"], [])
    wait_for(lambda: Api(probes).ask("GET", "/readyz").status == 200, "/readyz to pass")
    assert behind.ask("DELETE", "/v1/tickets/no-such").status == 404
