"""The matcher gives the same events and stores the same bytes with the kernel as without."""

import gc
import os
import random
import re
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from bench import scenarios
from evenmatch import Matcher, RecordError, Ticket, kernel
from evenmatch.matcher.index.bits import pack, transpose, unpack
from evenmatch.matcher.index.table import _numbers
from evenmatch.schemas.parsing import parse_record
from tests.matcher.helpers import matcher_for, ticket
from tests.matcher.pools import Pool
from tests.matcher.referee import settings_of

SEEDS = int(os.environ.get("EVENMATCH_TEST_SEEDS", 120))
ROOT = Path(__file__).parents[2]


def history(seed, rules, arrivals, limits):
    pool = Pool(seed, rules)
    matcher, log, answers = Matcher(settings_of(pool.queues, limits), journal=True), [], []
    for now, records in pool.moments(arrivals=arrivals):
        for record in answers + [each for each in records if "type" in each]:
            try:
                log.append(matcher.apply(record, now))
            except RecordError as error:
                log.append(str(error))
        tickets = [each for each in records if "type" not in each]
        for each in tickets:
            if pool.chance(0.1):
                each["party_id"] = pool.pick("xyz")
        log.append(matcher.add_many(tickets, now))
        log += [swept := matcher.sweep(now), matcher.take_changes(), matcher.next_due()]
        answers = pool.answers(each for each in swept.statuses if each.status == "proposed")
    return *log, matcher.waiting()


@pytest.mark.parametrize("rules", [False, True], ids=["plain", "rules"])
@pytest.mark.parametrize(
    ("seeds", "arrivals", "limits"),
    [
        (SEEDS, 8, None),
        (SEEDS // 4, 20, {"sweep_batch": 5, "tickets_per_player": 2, "pool_tickets": 15}),
        (SEEDS // 30, 200, None),
    ],
    ids=["small", "at the limits", "large"],
)
def test_random_pools(both_ways, rules, seeds, arrivals, limits):
    logs = [both_ways(history, seed, rules, arrivals, limits) for seed in range(seeds)]
    assert sum(len(getattr(each, "lobbies", ())) for log in logs for each in log) > seeds


def in_waves(scenario):
    matcher, log = Matcher(scenarios.settings(scenario), journal=True), []
    tickets = scenarios.generate(scenario, 1500, seed=2)
    for now, (start, end) in enumerate(pairwise([0, 1, 65, 300, len(tickets), len(tickets)])):
        log.append(matcher.add_many(tickets[start:end], 4.0 * now))
        log += [matcher.sweep(4.0 * now), matcher.take_changes()]
    return log


@pytest.mark.parametrize("scenario", scenarios.NAMES)
def test_workloads(both_ways, scenario):
    assert both_ways(in_waves, scenario)[-6].statuses


class Text(str):
    pass


ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 2**31 - 1, 2**31, 10**400, np.int64(2), np.float64(1)),
    *(0.0, -0.0, 2.0, 2.5, -0.5, 1e11, 1.1e11, float("inf"), float("nan")),
    *(
        "",
        "a",
        "é",
        "\ud800",
        "x" * 256,
        "é" * 256,
        "x" * 257,
        Text("a"),
        b"a",
        "ticket",
        "default",
    ),
    *([], (), {}, {"a"}, ["a"], ("a", "b"), ["a", "a"], ["a", ""], ["a", 1], ["\udc00"], [["a"]]),
    *({"a": 1}, {"a": "x" * 2000}, {"a": None}, {1: 1}, {f"k{n}": 1 for n in range(129)}),
    [f"{n:é<250}" for n in range(150)],
    *([{"at_sec": 0, "query": text}] for text in ("*", "(", "+properties.a:\t1", "\ud800")),
    [{"at_sec": 0, "query": "+properties.a:1"}, {"at_sec": 5, "query": "+properties.b:1"}],
    [{"at_sec": 0, "min": 2.0, "max": 200}],
]


@pytest.mark.parametrize(
    "field", [*Ticket.__struct_fields__, "type", "state", "other", 7, Text("owner")]
)
def test_every_field_takes_and_refuses_the_same_values(both_ways, field):
    def read():
        matcher = Matcher(journal=True)
        usual = [ticket(f"t{n}", (2, 200), f"+properties.a:{n}") for n in range(30)]
        odd = [
            ticket(f"o{n}", (2, 200), "+properties.a:0") | {field: value}
            for n, value in enumerate(ODD_VALUES)
        ]
        return matcher.add_many(usual + odd, 1.0), matcher.take_changes()

    events, _ = both_ways(read)
    assert {"queued", "rejected"} <= {status.status for status in events.statuses}


def test_typed_tickets_and_things_that_are_no_tickets(both_ways):
    typed = [parse_record(each, "ticket") for each in scenarios.generate("parties5v5", 100)]
    odd = [None, 3, [], {}, {"ticket_id": "a"}, {"players": ["a"]}, Ticket(1, None), Ticket("", ())]
    events = both_ways(lambda: Matcher().add_many(odd + typed, 0.0))
    expected = ["rejected"] * len(odd) + ["queued"] * len(typed)
    assert [status.status for status in events.statuses] == expected


def test_a_ticket_is_not_changed_by_its_sender_afterwards():
    sent = [ticket(name, 2, "*", properties={"maps": ["a"]}) for name in ("ann", "bo")]
    matcher = matcher_for()
    matcher.add_many(sent, 0.0)
    sent[0]["players"].clear()
    sent[0]["properties"]["maps"].clear()
    [lobby] = matcher.sweep(0.0).lobbies
    assert (lobby.details[0].players, lobby.details[0].properties) == (("ann",), {"maps": ("a",)})


def test_matrices_of_every_size_around_a_word_are_flipped():
    rng, sizes = np.random.default_rng(1), (0, 1, 7, 8, 9, 63, 64, 65, 128, 513, 600)
    for rows in sizes:
        for columns in sizes:
            bools = rng.random((rows, columns)) < 0.5
            assert np.array_equal(unpack(transpose(pack(bools), columns), rows), bools.T)


def test_literals_are_read_as_the_same_numbers(both_ways):
    rng = random.Random(1)
    plain = [f"{rng.uniform(-1, 1) * 10**n:.{rng.randrange(13 - n)}f}" for n in [*range(12)] * 300]
    assert both_ways(_numbers, plain) == list(map(float, plain))
    for odd in ("", "-", ".", "-.5", "5.", "-0", "1.2.3", "1-2", "+1", "1e3", "9" * 16, "٣", " 1"):
        both_ways(_numbers, ["1", odd])


def test_nothing_is_leaked():
    def blocks_after(seeds):
        for seed in seeds:
            history(seed, random.Random(seed).random() < 0.5, 40, None)
        in_waves("roleQueue5")
        gc.collect()
        return sys.getallocatedblocks()

    blocks_after(range(4))
    before = blocks_after(range(4))
    assert blocks_after(range(4)) - before < 200


def test_the_layouts_list_every_field_in_order():
    text = (ROOT / "kernel/layouts.pxi").read_text()
    declared = re.findall(r"extern class ([\w.]+)\.(\w+) .*\n((?: +cdef .*\n)+)", text)
    assert len(declared) == text.count("extern class") > 0
    kernel.load("matching")
    for module, name, body in declared:
        fields = re.findall(r"\w+", re.sub(r"cdef \w+", "", body))
        assert fields == sorted(getattr(sys.modules[module], name).__struct_fields__)


def test_every_twin_has_an_original():
    sources = "".join(file.read_text() for file in (ROOT / "matcher").rglob("*.py"))
    marked = re.findall(r"@compiled\n *def _?(\w+)", sources)
    twins = [
        name for name, each in vars(kernel.load("matching")).items() if type(each) is type(len)
    ]
    assert sorted(re.sub("^[A-Z][a-zA-Z]*_", "", name) for name in twins) == sorted(marked)
