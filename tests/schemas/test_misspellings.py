import pytest

from evenmatch import Matcher, Settings
from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.parsing import parse_record

RESULT = {"match_id": "m", "teams": [{"players": [p], "rank": 1} for p in "ab"]}


@pytest.mark.parametrize(
    "name, meant",
    [("voided", "void"), ("leavers", "left"), ("ladderr", "ladder"), ("endedAt", "ended_at")],
)
def test_a_result_with_a_misspelt_field_is_refused(name, meant):
    with pytest.raises(RecordError, match=f"{name}'; did you mean '{meant}'"):
        parse_record(RESULT | {name: "x"}, "result")


def test_an_import_with_a_misspelt_ladder_is_refused():
    with pytest.raises(RecordError, match="did you mean 'ladder'"):
        parse_record({"player": "a", "rating": 1600, "Ladder": "blitz"}, "rating")


def test_a_result_may_carry_a_studios_own_fields():
    own = dict.fromkeys(["map", "mode", "score", "started_at", "duration", "id", "team_names", 7])
    assert parse_record(RESULT | own, "result") == parse_record(RESULT, "result")


@pytest.mark.parametrize("name, meant", [("rating", "ratings"), ("query", "queries")])
def test_a_tickets_unknown_field_gets_a_suggestion(name, meant):
    [status] = Matcher().add_many([{"ticket_id": "t", "players": ["a"], name: 1}], 0).statuses
    assert status.reason.endswith(f"did you mean `{meant}`?")


def test_a_record_taken_for_a_ticket_is_told_its_type():
    with pytest.raises(RecordError, match='add "type": "result"'):
        parse_record(RESULT, "ticket")


def test_a_misspelt_ladder_table_is_refused_unless_both_are_there():
    text = '[queues.q]\nladder = "ranked"\n[ladders.rankd]\nmodel = "elo"\n'
    with pytest.raises(SettingsError, match="queues.q.ladder .* \\[ladders.rankd"):
        Settings.from_toml(text)
    assert Settings.from_toml(text + "[ladders.ranked]").ladders["ranked"].model == "adaptive"
