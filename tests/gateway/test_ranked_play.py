"""A ranked game as its backend and its operator meet it over HTTP, against real services."""

from urllib.parse import urlencode

import pytest

from tests.gateway.harness import RANKED, dump, fresh, part

pytestmark = pytest.mark.kafka
WON = {"teams": [{"rank": 1}, {"rank": 2}]}


@pytest.fixture(scope="module")
def database(new_database):
    return new_database()


@pytest.fixture(scope="module")
def api(new_site, database):
    with new_site(RANKED) as site:
        running = site.run("matcher", "ratings", "gateway", database=database).ready()
        yield running.api
        assert "internal error" not in running.log


def board(api, ladder, **filters):
    page = api.get(f"/v1/ladders/{ladder}/leaderboard?{urlencode(filters, doseq=True)}")
    return [(each["rank"], each["player"]) for each in page["entries"]]


def test_imports_fill_a_board_and_a_season_empties_it(api):
    ratings = {"ann": 1950, "Smith, J": 1700, "cy": 1450, "dee": 1000}
    imports = [{"player": p, "rating": r, "games": 9, "ladder": "cup"} for p, r in ratings.items()]
    novice = {"player": "novice", "rating": 2500, "ladder": "cup"}
    assert api.post("/v1/ratings?note=moving%20in", imports) == {"accepted": True, "ratings": 4}
    api.post("/v1/ratings", novice)
    logged = api.until(
        "/v1/actions?limit=2", lambda it: {each["outcome"] for each in it["actions"]} == {"done"}
    )
    assert [(each["about"], each["why"]) for each in logged["actions"]] == [
        ({"ladder": "cup", "ratings": 1, "player": "novice"}, None),
        ({"ladder": "cup", "ratings": 4}, "moving in"),
    ]
    assert board(api, "cup") == list(enumerate(ratings, 1))
    assert api.get("/v1/ladders/cup/leaderboard")["entries"][0]["tier"] == "diamond"
    assert board(api, "cup", players="dee,cy,novice,nobody") == [(1, "cy"), (2, "dee")]
    assert board(api, "cup", players=["dee", "Smith, J"]) == [(1, "Smith, J"), (2, "dee")]
    assert board(api, "cup", players="dee", around="ann") == [(1, "ann"), (2, "dee")]
    assert board(api, "cup", players="") == board(api, "cup", region="mars") == []
    assert api.ask("GET", "/v1/ladders/cup/leaderboard?around=novice").status == 404

    spring = {"season": "spring", "ladder": "cup", "keep": 0.5}
    assert api.outcome(api.post("/v1/seasons", spring))["done"]
    api.until("/v1/ladders/cup/leaderboard", lambda it: not it["players"])
    assert api.get("/v1/players/ann/history")["changes"][0]["why"].startswith("A new season")
    assert api.outcome(api.post("/v1/seasons", spring))["repeat"]
    assert api.outcome(api.post("/v1/seasons", spring | {"keep": 0}))["code"] == "id_in_use"
    logged = api.get("/v1/actions?limit=3")["actions"]
    assert [each["outcome"] for each in logged] == ["refused", "done", "done"]
    assert logged[0]["about"] == {"season": "spring", "ladder": "cup"}
    assert {each["ladder"]: each["season"] for each in api.get("/v1/ladders")}["cup"] == "spring"


def test_what_would_be_refused_later_is_refused_at_once(api):
    good = {"player": "unsent", "rating": 1500, "ladder": "cup"}
    for line, body, cause in (
        ("POST /v1/ratings", [good, good | {"ladder": "cupp"}], "rating 2 of 2: the ladder 'cupp'"),
        ("POST /v1/ratings", [good, good | {"uncertainty": -1}], "cannot be negative"),
        ("POST /v1/ratings", good | {"by_role": ["tank"]}, "by_role"),
        ("POST /v1/ratings", [good] * 10_001, "10000"),
        ("POST /v1/seasons", {"season": "s", "keep": 2}, "keep"),
        (f"GET /v1/ladders/cup/leaderboard?players={'p,' * 501}", None, "500"),
    ):
        answer = api.ask(*line.split(), body)
        assert answer.status == 422 and cause in answer.body["error"], answer
    assert api.ask("GET", "/v1/players/unsent").status == 404
    assert api.ask("GET", "/v1/ladders/cupp/leaderboard?region=eu").status == 404


def test_a_studios_own_fields_under_the_new_names_are_ignored(api):
    own = {"roles": ["tank"], "bots": "none", "parties": 2, "joined": True}
    teams = [{"players": [fresh("p")], "rank": rank, **own} for rank in (1, 2)]
    result = {"match_id": fresh("m"), "ladder": "ranked", "teams": teams}
    assert api.outcome(api.post("/v1/results", result))["done"]


def test_a_lobby_gives_its_result_the_roles_parties_and_mode_and_an_erasure_reaches_them(
    api, database
):
    lobby = api.heroes(
        ("gone-tank", "mate"), ("quitter",), ("solo",), region=(region := fresh("r"))
    )
    path = f"/v1/lobbies/{part(lobby['lobby_id'])}"
    api.post(f"{path}/backfill", {"left": ["quitter"]})
    late = api.hero_ticket(lobby["pool"], ("gone-late",), region)
    api.reaches(late, "matched")
    for body, cause in (({"teams": [{"rank": 1}]}, "has 1"), ({"teams": [1, 2]}, "must be a list")):
        assert cause in api.ask("POST", f"{path}/result", body).body["error"]
    assert api.outcome(api.post(f"{path}/result", WON))["done"]
    assert api.outcome(api.post(f"{path}/result", WON))["repeat"]

    seen = api.until(path, lambda it: len(it["rating_changes"]) == 5)
    result, party = seen["result"], ["gone-tank", "mate"]
    assert (seen["state"], result["mode"], result["left"]) == ("finished", "arena", ["quitter"])
    together, apart = sorted(result["teams"], key=lambda team: len(team["players"]))
    assert (together["parties"], together["roles"].keys()) == ([party], set(party))
    assert (apart["parties"], apart["joined"]) == ([], ["gone-late"])
    assert apart["roles"]["gone-late"] == apart["roles"]["quitter"]
    mate = api.get("/v1/players/mate")
    rating = mate["ratings"]["ranked"]
    assert rating["by_role"].keys() >= {together["roles"]["mate"]} and "arena" in rating["by_mode"]
    assert mate["region"] == region and rating["rank"]["tier"]
    assert "Placed in" in api.get("/v1/players/mate/history")["changes"][0]["why"]
    assert "mate" in dict(map(reversed, board(api, "ranked", region=region)))

    for player in ("gone-tank", "gone-late"):
        api.post("/v1/erasures", {"player": player})
    assert "gone-" not in dump(database) and "quitter" in dump(database)
    page = api.get(f"/v1/ladders/ranked/leaderboard?region={region}")
    assert page["players"] == len(page["entries"]) > 1
