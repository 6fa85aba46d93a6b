"""What the ratings service answers. tests/faults shows that it commits with the effect."""

import pytest

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Outcome
from evenmatch.schemas.settings import Settings
from evenmatch.streams.services.ratings import RatingsCore
from evenmatch.streams.services.settings_feed import InForce

SENT_AT, NOW = 100.0, 101.0


def duel(winner="ann", loser="bob", **fields):
    teams = [{"players": [winner], "rank": 1}, {"players": [loser], "rank": 2}]
    return {"type": "result", "match_id": "m", "ladder": "ranked", "teams": teams} | fields


def refund(**fields):
    return {"type": "refund", "refund_id": "r", "ladder": "ranked"} | fields


def season(**fields):
    return {"type": "season", "season": "s", "ladder": "ranked"} | fields


@pytest.fixture
def core():
    settings = Settings.from_toml("ladders.ranked.refund_games = 2")
    return RatingsCore(InForce(settings, {}), {}, 0.0)


def answer(core, fields):
    """The one outcome, and how many ratings came with it."""
    try:
        core.add(dict(fields), SENT_AT, NOW)
        is_dead_lettered = False
    except RecordError:
        is_dead_lettered = True
    *ratings, outcome = core.take_outputs(NOW)
    assert not any(isinstance(each, Outcome) for each in ratings)
    assert (outcome.of, outcome.sent_at, outcome.at) == (fields["type"], SENT_AT, NOW)
    assert outcome.done != is_dead_lettered
    return outcome, len(ratings)


@pytest.mark.parametrize(
    ("command", "command_id", "state"),
    [
        (duel(match_id="n", lobby_id="lobby"), "n", None),
        (duel(match_id="n", void=True), "n", "void"),
        (refund(match_id="m"), "r", "void"),
        (refund(player="ann"), "r", None),
        (season(), "s", None),
    ],
)
def test_a_command_is_done_and_its_resend_is_done_already(core, command, command_id, state):
    answer(core, duel())
    first, ratings = answer(core, command)
    assert (first.id, first.done, first.repeat, first.state) == (command_id, True, False, state)
    assert (first.lobby_id, first.match_id) == (command.get("lobby_id"), command.get("match_id"))
    assert (first.ladder, ratings > 0) == ("ranked", not command.get("void"))
    again, ratings = answer(core, command)
    assert (again.id, again.done, again.repeat, again.code) == (command_id, True, True, None)
    assert (again.state, ratings) == (None, 0)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (duel("bob", "ann"), "already_reported"),
        (duel(void=True), "already_reported"),
        (duel(ladder="rankde", lobby_id="lobby"), "unknown_ladder"),
        (duel(ladder=None), "unknown_ladder"),
        (season(ladder="Ranked"), "unknown_ladder"),
        (duel("ann", "ann", match_id="n"), "invalid"),
        (duel(match_id="n", left=["cyd"]), "invalid"),
        (duel(match_id="n", teams="ann"), "invalid"),
        (duel(match_id=7, lobby_id="lobby", ladder=[]), "invalid"),
        (refund(), "invalid"),
        (refund(match_id="n"), "unknown_match"),
        (refund(player="cyd"), "nothing_to_refund"),
        (season(season="first", keep=0.1), "id_in_use"),
    ],
)
def test_a_refusal_has_a_code_changes_nothing_and_names_no_player(core, command, code):
    answer(core, season(season="first")), answer(core, duel()), core.take_changes()
    outcome, ratings = answer(core, command)
    assert (outcome.done, outcome.code, outcome.state, ratings) == (False, code, None, 0)
    assert outcome.lobby_id == command.get("lobby_id") and outcome.reason
    assert not {"ann", "bob", "cyd"} & set(repr(outcome).split("'"))
    assert core.take_changes() == []


def test_a_refund_counts_whom_it_repaid_and_what_it_could_not_reach(core):
    for number in range(5):
        answer(core, duel("cheat", f"victim{number}", match_id=str(number)))
    assert answer(core, refund(player="cheat"))[0].counts == {"players": 2, "out_of_reach": 3}
    assert answer(core, refund(refund_id="q", match_id="0"))[0].code == "out_of_reach"


def test_a_command_that_crashed_the_service_is_answered_too(core):
    core.reject(duel(), "internal error: KeyError: 'ann'", NOW)
    [outcome] = core.take_outputs(NOW)
    assert (outcome.id, outcome.done, outcome.code) == ("m", False, "internal_error")
    assert "ann" not in outcome.reason
