"""The changelog: what a restore keeps, and which stored formats it reads."""

import json
from pathlib import Path

import pytest

from evenmatch import Matcher
from evenmatch.schemas.errors import StateError
from tests.matcher.helpers import (
    backfill,
    cancel,
    endings,
    groups,
    having,
    matcher_for,
    play,
    ready,
    restarted,
    settings_of,
    solos,
    teams,
    ticket,
    waiting,
)

# Written by release 0.1.0 at time 20. Every later release must read it: never write it again.
FORMAT_1 = Path(__file__).parent.parent / "data" / "matcher_changelog_1.json"
QUEUES = {"checked": {"teams": 2, "team_size": 1, "ready_check_sec": 15}}


def stored_entries():
    return {key: value.encode() for key, value in json.loads(FORMAT_1.read_text()).items()}


def restored(entries):
    matcher = Matcher(settings_of(QUEUES), journal=True)
    matcher.restore(entries, 25)
    return matcher


def test_format_1_keeps_tickets_with_their_waits_and_terms():
    matcher = restored(stored_entries())
    since = {each.ticket.ticket_id: each.since for each in matcher.waiting()}
    assert since == {"patient": 5, "fill": 20, "leaver": 20, "yes": 20, "silent": 20}
    picky = ticket("picky", 3, f"+properties.guild:{2**63 - 1} +properties.maps:nuke")
    assert play(matcher, [picky], 34).lobbies == []
    assert groups(matcher.sweep(35)) == [["patient", "picky"]]


def test_format_1_keeps_a_ready_check_and_its_answers():
    [lobby] = play(restored(stored_entries()), [ready("silent")], 26).lobbies
    assert {team.players[0]: team.rating for team in lobby.teams} == {"yes": 1600, "silent": 1500}


def test_format_1_keeps_ended_ids_early_cancels_and_lobbies():
    matcher = restored(stored_entries())
    assert endings(play(matcher, [ticket("a", 2), ticket("early", 2)], 26)) == {
        "early": "cancelled"
    }
    events = play(matcher, solos("xy", 4), 27)
    [fill] = events.backfills
    assert (teams(fill), fill.revision) == ([["a", "c", "x", "y"]], 2)
    assert [status.connection for status in having("assigned", events)] == ["host:7777"] * 2


@pytest.mark.parametrize("sort", ["ticket", "check", "page"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda value: value.replace(b'"v":1', b'"v":4', 1), "format 4"),
        (lambda value: b'{"v":4,"layout":"unknown"}', "format 4"),
        (lambda value: value[:-5], "damaged"),
        (lambda value: b'{"v":1}', "damaged"),
        (lambda value: b"\xff\x00", "damaged"),
        (lambda value: value.replace(b'":"', b'":"\xff').replace(b'["', b'["\xff'), "damaged"),
    ],
)
def test_a_later_or_damaged_entry_is_refused(sort, change, cause):
    entries = stored_entries()
    key = next(key for key in entries if json.loads(key)[0] == sort)
    with pytest.raises(StateError, match=cause):
        restored(entries | {key: change(entries[key])})


@pytest.mark.parametrize("key", ["text", '["other","default","a"]', '["page","default","a"]'])
def test_an_unknown_key_is_refused(key):
    with pytest.raises(StateError):
        restored(stored_entries() | {key: b'{"v":1}'})


def test_new_settings_apply_to_waiting_tickets():
    matcher = matcher_for(journal=True, team_size=3)
    play(matcher, solos("ab"))
    assert groups(restarted(matcher, 5, team_size=2).sweep(5)) == [["a", "b"]]


def test_tickets_of_a_removed_queue_are_rejected_once():
    matcher = Matcher(settings_of(QUEUES), journal=True)
    play(matcher, [*solos("ab", queue="checked"), ticket("c", 2)])
    matcher = restarted(matcher, 5)
    events = matcher.sweep(5)
    assert endings(events) == {"a": "rejected", "b": "rejected"}
    assert "unknown queue 'checked'" in events.statuses[0].reason
    assert (matcher.sweep(6).statuses, waiting(matcher)) == ([], ["c"])


def test_after_an_outage_cancels_count_and_stale_tickets_expire_unswept():
    matcher = matcher_for(journal=True, team_size=2)
    play(matcher, [ticket("stale")])
    backlog = [ticket("gone", at=900), ticket("a", at=910), cancel("gone"), ticket("b", at=990)]
    events = play(restarted(matcher, 1000, team_size=2), backlog, 1000)
    assert endings(events) == {
        "stale": "expired",
        "gone": "cancelled",
        "a": "matched",
        "b": "matched",
    }


def test_the_changelog_empties_once_everything_is_forgotten():
    matcher, log = matcher_for(journal=True, team_size=2, ready_check_sec=5), {}
    steps = [[*solos("abc"), backfill("fill", [["p"]])], [ready("a"), cancel("z")], [], [], []]
    for now, records in zip([0, 1, 10, 400, 5000], steps):
        play(matcher, records, now)
        log |= matcher.take_changes()
    assert len(log) > 5
    assert set(log.values()) == {None}
