import json
import random
import subprocess
import sys

import msgspec
import pytest

from evenmatch.formats.files.record_file import RecordFile
from evenmatch.matcher.core import Matcher
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.settings import Settings
from evenmatch.sim.timeline import Timeline

COMMAND = [sys.executable, "-c", "from evenmatch.cli.main import main; main()", "match"]
UNIX = 1_800_000_000
RANKED = """
[queues.default]
bracket = 100
form_delta = 40
patience_sec = 20
"""


def duelist(name, **fields):
    ranges = [{"at_sec": 0, "min": 2, "max": 2}]
    return {"ticket_id": name, "players": [name], "ranges": ranges} | fields


def as_lines(records):
    return "".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in records)


def match(records, *options):
    text = as_lines(records)
    done = subprocess.run([*COMMAND, "-", *options], input=text, capture_output=True, text=True)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr


@pytest.fixture
def timeline(tmp_path):
    def build(records, toml=""):
        (tmp_path / "in").write_text(as_lines(records))
        with RecordFile(tmp_path / "in") as file:
            return Timeline(file, Settings.from_toml(toml))

    return build


def endings(events):
    statuses = (status for each in events for status in each.statuses)
    return {s.ticket_id: (s.status, s.at) for s in statuses if s.status != "queued"}


def test_records_go_in_by_time_and_then_by_line(timeline):
    cancel = {"type": "cancel", "ticket_id": "d", "at": 50}
    records = [duelist("c", at=40), duelist("b", at=7.5), duelist("a"), duelist("d", at=50), cancel]
    assert endings(timeline(records).run()) == {
        "a": ("matched", 7.5),
        "b": ("matched", 7.5),
        "c": ("expired", 340),
        "d": ("cancelled", 50),
    }


@pytest.mark.parametrize("origin", [0, UNIX])
def test_until_stops_the_clock_and_the_run_can_go_on(timeline, origin):
    played = timeline([duelist("a", at=origin), duelist("b", at=origin + 10)])
    assert endings(played.run(9.9)) == {} and len(played.matcher) == 1
    assert endings(played.run(origin + 10))["b"] == ("matched", origin + 10)
    played.rewind()
    assert len(endings(played.run())) == 2


def test_an_unrated_player_starts_where_the_ladder_says(timeline):
    toml = (
        "queues.default = { teams = 2, team_size = 1, ladder = 'l' }\nladders.l.start_rating = 900"
    )
    events = timeline([duelist("a"), duelist("b")], toml).run()
    [lobby] = [lobby for each in events for lobby in each.lobbies]
    assert [team.rating for team in lobby.teams] == [900, 900]


def test_idle_years_are_skipped(timeline):
    events = list(timeline([duelist("a"), duelist("b", at=UNIX)]).run())
    assert endings(events) == {"a": ("expired", 300), "b": ("expired", UNIX + 300)}
    assert len(events) < 20


@pytest.mark.parametrize(
    ("tickets_at", "skill_at"), [(0, {}), (UNIX, {}), (0, {"at": UNIX}), (UNIX, {"at": UNIX})]
)
@pytest.mark.parametrize(("state", "ending"), [("cold", "matched"), ("steady", "expired")])
def test_ratings_and_forms_hold_for_tickets_above_them(
    timeline, tickets_at, skill_at, state, ending
):
    skills = [
        {"type": "rating", "player": "a", "rating": 1630} | skill_at,
        {"type": "form", "player": "a", state: 1, "state": state} | skill_at,
    ]
    tickets = [duelist("a", at=tickets_at), duelist("b", at=tickets_at)]
    assert endings(timeline(tickets + skills, RANKED).run())["a"][0] == ending


@pytest.mark.parametrize("seed", range(8))
def test_skipping_idle_time_is_the_same_as_sweeping_every_second(timeline, seed):
    toml = """
    [form]
    half_life_sec = 10
    [queues.default]
    bracket = [{ at_sec = 0, value = 20 }, { at_sec = 25, value = 60 }]
    form_delta = 80
    patience_sec = 60
    """
    rng, records = random.Random(seed), []
    for number in range(14):
        name, at, hot = f"p{number}", rng.randrange(150), rng.randrange(2)
        records.append({"type": "form", "player": name, "at": at, "hot": hot, "cold": 1 - hot})
        records.append(duelist(name, at=at, ratings={name: rng.randrange(1400, 1600)}))
    matcher, swept = Matcher(Settings.from_toml(toml)), []
    for now in map(float, range(220)):
        due = [parse_record(fields, "ticket") for fields in records if fields["at"] == now]
        swept += [*(matcher.apply(record, now) for record in due), matcher.sweep(now)]
    assert endings(timeline(records, toml).run()) == endings(swept)


def test_rejected_tickets_get_a_status_and_are_named_by_line():
    bad_query = duelist("q", queries=[{"at_sec": 0, "query": "mode:\x1b[2J"}], at=3)
    records = [duelist("a"), "", bad_query, duelist("m", players=7), "{oops", duelist("b")]
    records.append({"type": "sample", "player": "a", "at": 0})
    records.append({"type": "assignment", "lobby_id": "none", "connection": "x"})
    records += [bad_query | {"pool": "other"}, duelist("c", players="c")]
    code, printed, errors = match(records)
    assert code == 1 and "\x1b" not in errors
    assert [line for line in range(1, 11) if f"line {line}: " in errors] == [3, 4, 5, 7, 8, 9]
    assert {r["ticket_id"] for r in printed if r.get("status") == "rejected"} == {"q", "m"}
    assert [r["tickets"] for r in printed if r["type"] == "lobby"] == [["a", "b"]]


def test_the_command_prints_what_the_matcher_gives():
    tickets, matcher = [duelist("a"), duelist("b")], Matcher()
    added, swept = matcher.add_many(tickets, 0.0), matcher.sweep(0.0)
    expected = json.loads(msgspec.json.encode(added.statuses + swept.lobbies + swept.statuses))
    assert match(tickets) == (0, expected, "")
    assert match([]) == (0, [], "")


@pytest.mark.parametrize("options", [("--config", "nowhere.toml"), ("--until", "nan")])
def test_a_command_that_cannot_run_exits_with_2(options):
    code, printed, errors = match([duelist("a")], *options)
    assert (code, printed) == (2, []) and "Traceback" not in errors
