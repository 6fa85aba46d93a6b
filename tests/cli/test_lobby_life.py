"""`match` and `explain --file` follow a lobby after it has formed."""

import pytest

from tests.cli.test_explain import explain
from tests.cli.test_match import UNIX, duelist, match

PAIR = [duelist("a"), duelist("b")]


@pytest.fixture(scope="module")
def lobby_id():
    return next(record for record in match(PAIR)[1] if record["type"] == "lobby")["lobby_id"]


def told(printed, kind, *fields):
    return [tuple(each[name] for name in fields) for each in printed if each["type"] == kind]


def result(lobby_id, **fields):
    teams = [{"players": ["a"], "rank": 1}, {"players": ["b"], "rank": 2}]
    return {"type": "result", "match_id": "m", "lobby_id": lobby_id, "teams": teams} | fields


def test_a_leaver_is_replaced(lobby_id):
    leave = {"type": "leave", "lobby_id": lobby_id, "players": ["b"], "at": 10}
    code, printed, _ = match([*PAIR, leave, duelist("c", at=20)])
    assert (code, told(printed, "outcome", "of", "done")) == (0, [("leave", True)])
    assert told(printed, "backfill", "lobby_id", "at") == [(lobby_id, 20)]


@pytest.mark.parametrize("ending", ["finish", "result"])
def test_no_one_joins_a_game_that_is_over_and_a_refusal_names_its_line(lobby_id, ending):
    leave = {"type": "leave", "lobby_id": lobby_id, "players": ["b"], "at": 10}
    end = result(lobby_id) if ending == "result" else {"type": "finish", "lobby_id": lobby_id}
    abort = {"type": "abort", "lobby_id": lobby_id, "at": 16}
    code, printed, errors = match([*PAIR, leave, end | {"at": 15}, abort, duelist("c", at=20)])
    assert told(printed, "outcome", "of", "code")[1:] == [("finish", None), ("abort", "finished")]
    assert (code, told(printed, "backfill")) == (1, [])
    assert "line 5: the abort is refused" in errors


def test_a_result_on_unix_time_goes_in_when_it_ended():
    pair = [each | {"at": UNIX} for each in PAIR]
    [(lobby_id,)] = told(match(pair)[1], "lobby", "lobby_id")
    _, printed, _ = match([*pair, result(lobby_id, ended_at="2027-01-15T08:05:00Z")])
    assert told(printed, "outcome", "of", "at") == [("finish", UNIX + 300)]


def test_a_ticket_is_explained_under_its_own_id_after_an_abort(lobby_id):
    records = [*PAIR, {"type": "abort", "lobby_id": lobby_id, "except": ["b"], "at": 10}]
    assert explain("a", "--at", "5", records=records)["outcome"]["status"] == "matched"
    back = explain("a", "--at", "30", records=records)
    assert (back["state"], back["outcome"]["stands_for"]) == ("waiting", ["a"])
    assert explain("b", records=records)["outcome"]["status"] == "cancelled"
