"""Games that the last release began go on under the checkout, as the gateway's callers see them."""

from tests.faults.rig import Rig, wait_for
from tests.gateway.harness import Api, free_port
from tests.upgrade.release import command_of_old, start_old

SERVICES = "matcher", "ratings", "gateway"
KEY = "an-operators-key-of-this-test"
# They are applied live, so the services' own file has none of them.
QUEUES = """
[queues.duel]
teams = 2
team_size = 1
ladder = "duel"
patience_sec = 3000
[queues.bots]
teams = 2
team_size = 1
min_players = 1
auto_backfill = true
patience_sec = 3000
"""


class Games:
    """Each game has a pool of its own, and its players and their tickets are named after it."""

    def __init__(self, api):
        self.api, self.paths = api, {}

    def queue(self, game, seat, queue="duel"):
        name = f"{game}-{seat}"
        ticket = {"ticket_id": name, "players": [name], "queue": queue, "pool": game}
        self.api.post("/v1/tickets", ticket)
        return name

    def lobby_of(self, ticket_id):
        path = f"/v1/tickets/{ticket_id}"
        return self.api.until(path, lambda ticket: ticket.get("lobby"))["lobby"]["lobby_id"]

    def start(self, game, queue="duel", seats="ab"):
        tickets = [self.queue(game, seat, queue) for seat in seats]
        self.paths[game] = f"/v1/lobbies/{self.lobby_of(tickets[0])}"

    def tell(self, game, what, **body):
        return self.api.post(f"{self.paths[game]}/{what}", body)

    def assign(self, game):
        self.tell(game, "assignment", connection=f"{game}.example:7777")
        self.api.reaches(f"{game}-a", "assigned")

    def report(self, game):
        teams = [{"players": [f"{game}-{seat}"], "rank": n} for n, seat in enumerate("ab", 1)]
        result = {"match_id": game, "lobby_id": self.id_of(game), "ladder": "duel", "teams": teams}
        self.api.post("/v1/results", result)
        self.api.until(self.paths[game], lambda lobby: len(lobby["rating_changes"]) == 2)

    def id_of(self, game):
        return self.paths[game].rpartition("/")[2]

    def reaches(self, game, state):
        self.api.until(self.paths[game], lambda lobby: lobby["state"] == state)


def what_is_lost(before, after, path=""):
    """The parts of an answer that a later one lacks or has changed. It may have more fields."""
    if isinstance(before, dict) and isinstance(after, dict):
        parts = [(key, value, after.get(key)) for key, value in before.items()]
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        parts = [(place, *pair) for place, pair in enumerate(zip(before, after))]
    else:
        return [] if before == after else [f"{path}: {before!r} became {after!r}"]
    return [lost for key, *pair in parts for lost in what_is_lost(*pair, f"{path}/{key}")]


def play_under_the_release(games):
    for game in "formed", "playing", "left", "aborted", "played", "ending":
        games.start(game)
    for game in "short", "short-and-over":
        games.start(game, "bots", seats="a")
    for game in "playing", "left", "played", "ending":
        games.assign(game)
    backfill = games.tell("left", "backfill", left=["left-b"])
    games.api.reaches(backfill["ticket_id"], "queued")
    games.tell("aborted", "abort", **{"except": ["aborted-b"]})
    games.api.until("/v1/tickets/aborted-a", lambda ticket: ticket.get("replaced_by"))
    games.report("played")


def play_on(games):
    api = games.api
    found = {game: api.get(path)["state"] for game, path in games.paths.items()}
    assert found == {
        "formed": "formed", "playing": "assigned", "left": "assigned", "aborted": "aborted",
        "played": "finished", "ending": "assigned", "short": "formed", "short-and-over": "formed",
    }  # fmt: skip

    games.tell("formed", "abort")
    games.reaches("formed", "aborted")
    api.until(
        "/v1/tickets/formed-a", lambda it: it.get("lobby_id") not in (None, games.id_of("formed"))
    )

    games.tell("playing", "leave", players=["playing-b"])
    for game, queue in ("playing", "duel"), ("left", "duel"), ("short", "bots"):
        assert games.lobby_of(games.queue(game, "c", queue)) == games.id_of(game)
    assert api.reaches("playing-c", "assigned")["connection"] == "playing.example:7777"

    games.tell("short-and-over", "finish")
    games.reaches("short-and-over", "finished")
    latecomer = games.queue("short-and-over", "c", "bots")
    assert games.lobby_of(latecomer) != games.id_of("short-and-over")

    new_lobby = games.lobby_of(games.queue("aborted", "c"))
    teams = api.get(f"/v1/lobbies/{new_lobby}")["teams"]
    assert sorted(team["players"] for team in teams) == [["aborted-a"], ["aborted-c"]]

    games.report("ending")
    games.reaches("ending", "finished")
    api.post("/v1/refunds", {"refund_id": "r", "ladder": "duel", "match_id": "played"})
    games.reaches("played", "void")
    api.until("/v1/players/played-a", lambda it: round(it["ratings"]["duel"]["rating"]) == 1500)


def test_lobbies_backfills_and_the_gateways_database_go_on(kafka_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENMATCH_API_KEY", KEY)
    api = Api(free_port(), KEY)
    options = "--gateway-port", str(api.port), "--database", str(tmp_path / "gateway.db")
    (tmp_path / "live.toml").write_text(QUEUES)
    with Rig(kafka_settings.kafka, tmp_path, makes_topics=False) as rig:
        old = start_old(rig, *SERVICES, *options).wait_for_log("ready")
        command_of_old(rig, "settings", "apply", tmp_path / "live.toml")
        api.until("/v1/settings", lambda settings: settings["version"] == 1)
        play_under_the_release(games := Games(api))
        # A rebuild would not bring this back, so it shows that the database was migrated.
        api.post("/v1/erasures", {"player": "nobody"})
        wait_for(rig.is_drained, "the release's work")
        paths = [*games.paths.values(), "/v1/tickets/playing-a", "/v1/players/played-a/history"]
        paths += ["/v1/ladders/duel/leaderboard", "/v1/actions", "/v1/settings/history"]
        before = {path: api.get(path) for path in paths}
        assert old.end() == 0

        new = rig.start(*SERVICES, *options).wait_for_log("ready")
        assert what_is_lost(before, {path: api.until(path) for path in paths}) == []
        play_on(games)
        assert new.end() == 0 and not rig.entries("dead-letters")
