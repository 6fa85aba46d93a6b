"""A ticket is read the same way as a dict or typed, and none of its fields is lost or unchecked."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import fields, replace

from evenmatch import Matcher, Ticket
from evenmatch.matcher.tickets import intake
from evenmatch.schemas.records import BackfillRequest, QueryRung, RangeRung
from tests.matcher.helpers import backfill, groups, match, matcher_for, ticket, waiting

PARTY = Ticket(
    "a",
    ("ann", "bo"),
    owner="lobby-service",
    party_id="P",
    pool="eu",
    queue="default",
    queries=(QueryRung(0.0, "+properties.mode:ranked"), QueryRung(5.0, "*")),
    ranges=(RangeRung(0.0, 4, 8),),
    multiple_of=2,
    properties={"mode": "ranked", "maps": ("a", "b")},
    patience_sec=9.0,
    waited_sec=1.0,
    ratings={"ann": 1600.0},
    roles={"ann": ("tank",)},
    pings={"eu": 20.0},
    at=0.0,
    attributes={"bo": {"xp": 3}},
    fill=False,
    role_ratings={"ann": {"tank": 1700.0}},
    priority_sec=4.0,
)
FLEXIBLE = replace(PARTY, queues=("default",))
BACKFILL = replace(PARTY, backfill=BackfillRequest("running"), fill=True)


def status_of(sent, **queue):
    [status] = matcher_for(**queue).add_many([sent], 0.0).statuses
    return status


def test_the_samples_set_every_field():
    blank = Ticket("", ())
    unset = [
        name
        for name in Ticket.__struct_fields__
        if getattr(FLEXIBLE, name) == getattr(BACKFILL, name) == getattr(blank, name)
    ]
    assert unset == ["queue"]


@pytest.mark.parametrize("sent", [PARTY, BACKFILL, FLEXIBLE])
@pytest.mark.parametrize("form", [lambda sent: sent, msgspec.to_builtins], ids=["typed", "dict"])
def test_a_valid_ticket_is_read_once_and_kept_whole(monkeypatch, sent, form):
    monkeypatch.setattr(intake, "tidy", lambda _: pytest.fail("it was read again"))
    matcher = matcher_for(team_size=8)
    [read] = matcher._queues.intake.read([form(sent)])
    assert (read.entries[0] if sent.queues else read).ticket() == sent


@pytest.mark.parametrize("sent", [PARTY, BACKFILL, FLEXIBLE])
@pytest.mark.parametrize("change", [{}, {"ratings": {"cy": 1.0}}, {"queue": "unknown"}])
def test_a_ticket_from_a_decoder_fares_as_any_other(sent, change):
    usual, quick, sent = matcher_for(team_size=8), matcher_for(team_size=8), replace(sent, **change)
    assert quick.add_checked([sent], 0.0).statuses == usual.add_many([sent], 0.0).statuses
    assert quick.waiting() == usual.waiting()


def test_a_bad_ticket_does_not_have_its_neighbours_read_again(monkeypatch):
    again, tidy = [], intake.tidy
    monkeypatch.setattr(intake, "tidy", lambda sent: again.append(sent) or tidy(sent))
    bad = ticket("b", 2, multiple_of=0)
    statuses = Matcher().add_many([ticket("a", 2), bad, ticket("c", 2)], 0.0).statuses
    assert [each.status for each in statuses] == ["queued", "rejected", "queued"]
    assert again == [bad]


@pytest.mark.parametrize("name", [field.name for field in fields(Ticket)])
def test_each_field_of_a_typed_ticket_is_checked_as_a_dicts_is(name):
    typed = status_of(replace(PARTY, **{name: [[1]]}), team_size=8)
    plain = status_of(msgspec.to_builtins(PARTY) | {name: [[1]]}, team_size=8)
    assert typed == plain
    assert typed.status == "rejected" and name in typed.reason


@pytest.mark.parametrize(
    "wrong",
    [
        {"backfill": BackfillRequest("")},
        {"ranges": (RangeRung(0.0, 0, 8),)},
        {"queries": (QueryRung(-1.0, "*"),)},
    ],
)
def test_typed_values_within_a_ticket_are_checked_too(wrong):
    status = status_of(replace(PARTY, **wrong), team_size=8)
    assert status.status == "rejected" and f"$.{next(iter(wrong))}" in status.reason


def test_a_typed_ticket_may_hold_numpy_numbers():
    sent = replace(PARTY, properties={"level": np.int64(3)}, ratings={"ann": np.float32(1600)})
    assert status_of(sent, team_size=8).status == "queued"


def test_editing_a_ticket_after_sending_it_changes_nothing():
    sent = Ticket("a", ("ann",), properties={"mode": "ranked"}, ratings={"ann": 1600.0})
    matcher = matcher_for(team_size=2)
    matcher.add_many([sent], 0.0)
    sent.properties["mode"], sent.ratings["ann"] = "casual", 0.0
    [kept] = matcher.waiting()
    assert (kept.ticket.properties, kept.ticket.ratings) == ({"mode": "ranked"}, {"ann": 1600.0})


@pytest.mark.parametrize("disguise", ["someone", ["some", "one"], [], 7, True])
@pytest.mark.parametrize("queue", [{}, {"bracket": 500}, {"teams": 2, "team_size": 1}])
def test_a_property_named_player_hides_no_id_from_a_block_list(disguise, queue):
    griefer = ticket("griefer", 2, properties={"player": disguise})
    wary = ticket("ann", 2, "-properties.player:griefer")
    assert groups(match([griefer, wary], **queue)) == []
    assert groups(match([griefer, wary, ticket("bo", 2)], **queue)) == [["bo", "griefer"]]


def test_a_property_named_player_hides_no_seated_id_from_a_joiner():
    details = [{"ticket_id": "g", "players": ["griefer"], "properties": {"player": "someone"}}]
    running = backfill("fill", [["griefer"]], 2, request={"details": details})
    running["properties"] = {"player": "someone"}
    assert match([running, ticket("ann", 2, "-properties.player:griefer")]).backfills == []
    assert len(match([running, ticket("ann", 2)]).backfills) == 1


@pytest.mark.parametrize(("own", "blocked"), [("alias", "alias"), (["x", "y"], "y"), (7, "7")])
def test_a_property_named_player_counts_beside_the_ids(own, blocked):
    wary = ticket("ann", 2, f"-properties.player:{blocked}")
    assert groups(match([ticket("bo", 2, properties={"player": own}), wary])) == []


@pytest.mark.parametrize("pings", [None, {}])
def test_a_queue_that_requires_pings_rejects_a_ticket_without_them(pings):
    queue = {"team_size": 2, "max_ping_ms": 80}
    assert status_of(ticket("a", pings=pings), **queue).status == "queued"
    status = status_of(ticket("a", pings=pings), **queue, require_pings=True)
    assert (status.status, status.code) == ("rejected", "invalid")
    assert status.reason == "the ticket has no pings, which 'default' needs (require_pings)"


def test_such_a_queue_takes_a_ticket_with_pings_and_a_backfill_without():
    matcher = matcher_for(team_size=3, max_ping_ms=80, require_pings=True)
    running = backfill("fill", [["bo"]], request={"region": "eu"})
    matcher.add_many([ticket("a", pings={"eu": 20}), running], 0.0)
    assert waiting(matcher) == ["a", "fill"]
