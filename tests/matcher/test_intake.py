import numpy as np
import pytest

from evenmatch import Matcher, Ticket
from evenmatch.matcher.tickets.entry import Entry, Own
from tests.matcher.helpers import ticket


def test_a_bad_property_is_named_and_a_numpy_number_is_a_number():
    duel = {"ranges": [{"at_sec": 0, "min": 2, "max": 2}]}
    good = dict(ticket_id="a", players=["a"], properties={"skill": np.float64(3)}, **duel)
    bad = dict(ticket_id="b", players=["b"], properties={"skill": 3, "gear": {"hat": 1}}, **duel)
    queued, rejected = Matcher().add_many([good, bad], 0.0).statuses
    assert queued.status == "queued"
    assert "'gear'" in rejected.reason


def test_whole_numbers_may_be_written_with_a_point_and_absent_fields_as_null():
    loose = {"ticket_id": "a", "players": "ann", "pool": None, "multiple_of": 2.0}
    loose["ranges"] = [{"at_sec": 0, "min": 2.0, "max": 4.0}]
    [status] = Matcher().add_many([loose], 0.0).statuses
    assert (status.status, status.players, status.pool) == ("queued", ("ann",), "default")


def test_the_matcher_reads_every_field_of_a_ticket_and_no_other():
    readable = [name for name, kind in Entry.__annotations__.items() if kind is not Own]
    assert readable == list(Ticket.__struct_fields__)


@pytest.mark.parametrize("name", Entry.__struct_fields__[len(Ticket.__struct_fields__) :])
@pytest.mark.parametrize("value", [3, 0.0, True, ["a"], {}])
def test_a_ticket_cannot_set_what_the_matcher_keeps_about_it(name, value):
    [status] = Matcher().add_many([ticket("a", 2, **{name: value})], 0.0).statuses
    assert status.status == "rejected" and f"unknown field `{name}`" in status.reason


@pytest.mark.parametrize("name", ["ticket_id", "players", "owner", "party_id", "pool"])
def test_half_of_a_surrogate_pair_in_a_name_is_refused(name):
    matcher, half = Matcher(journal=True), "\ud800"
    odd = ticket("a", 2) | {name: [half] if name == "players" else half}
    [status] = matcher.add_many([odd], 0.0).statuses
    assert status.status == "rejected" and "surrogate" in status.reason
    assert all(key.isascii() for key, _ in matcher.take_changes())
