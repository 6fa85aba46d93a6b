import numpy as np

from evenmatch import Matcher, Ticket
from evenmatch.matcher.tickets.entry import Entry


def test_a_bad_property_is_named_and_a_numpy_number_is_a_number():
    duel = {"ranges": [{"at_sec": 0, "min": 2, "max": 2}]}
    good = dict(ticket_id="a", players=["a"], properties={"skill": np.float64(3)}, **duel)
    bad = dict(ticket_id="b", players=["b"], properties={"skill": 3, "gear": {"hat": 1}}, **duel)
    queued, rejected = Matcher().add_many([good, bad], 0.0).statuses
    assert queued.status == "queued"
    assert "'gear'" in rejected.reason


def test_whole_numbers_may_be_written_with_a_point_and_absent_fields_as_null():
    ticket = {"ticket_id": "a", "players": "ann", "pool": None, "multiple_of": 2.0}
    ticket["ranges"] = [{"at_sec": 0, "min": 2.0, "max": 4.0}]
    [status] = Matcher().add_many([ticket], 0.0).statuses
    assert (status.status, status.players, status.pool) == ("queued", ("ann",), "default")


def test_the_matcher_reads_every_field_of_a_ticket_and_no_other():
    readable = [name for name in Entry.__struct_encode_fields__ if not name.startswith("#")]
    assert readable == list(Ticket.__struct_fields__)
