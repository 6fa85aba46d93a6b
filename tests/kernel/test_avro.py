"""The kernel's readers and writers give what fastavro does, errors included."""

import random
from contextlib import suppress
from copy import copy
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from msgspec.structs import force_setattr

from evenmatch import kernel
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Ticket, Value
from evenmatch.schemas.wire_checks import WIRE_TYPES
from evenmatch.schemas.wire_schemas import DATE_FIELDS, OwnSchema, WriterSchema, own_schemas
from tests.fuzz.decoders import outcome
from tests.schemas.sample_records import FULL
from tests.schemas.test_avro_schemas import RELEASED

pytestmark = pytest.mark.skipif(not kernel.load("avro"), reason="the Avro fast path is not built")


class Text(str):
    pass


ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 2**31 - 1, 2**31, 10**400, np.int64(2), np.float64(1)),
    *(0.0, -0.0, 2.0, 2.5, -0.5, 1e11, 1.1e11, float("inf"), float("nan")),
    *("", "a", "é", "\ud800", "é" * 256, "x" * 257, Text("a"), b"a", "default"),
    *([], (), {}, {"a"}, ["a"], ("a", "b"), ["a", ""], ["a", 1], ["\udc00"], [["a"]]),
    *({"a": 1}, {"a": "x" * 2000}, {"a": None}, {1: 1}, {f"k{n}": 1 for n in range(129)}),
    *({"a": {"b": value}} for value in ({}, {"c": 1}, {"c": 0.5}, {"c": "d"}, 2**64, [], None)),
    [f"{n:é<250}" for n in range(150)],
]
every_record = pytest.mark.parametrize("kind", FULL)


def not_called(*_):
    pytest.fail("the kernel left a well-formed record to Python")


@every_record
def test_well_formed_records_never_reach_python(kind):
    schema, compiled = own_schemas()[kind], kernel.load("avro")
    write = compiled.Writer(schema.tree, DATE_FIELDS, not_called).write
    read = compiled.Reader(schema.tree, not_called).read
    expected = schema.write_by_library(FULL[kind], b"head")
    for _ in range(2):  # The second time, texts are remembered.
        assert write(FULL[kind], b"head") == expected
        assert repr(read(expected, 4)) == repr(schema.read_by_library(expected, 4))


def test_blocks_with_negative_counts_never_reach_python():
    schema = own_schemas()["ticket"]
    whole = schema.write(Ticket("t", ("a", "b"), properties={"k": True}), b"")
    sized = whole.replace(b"\x04\x02a", b"\x03\x08\x02a").replace(b"\x02\x02k", b"\x01\x08\x02k")
    assert len(sized) == len(whole) + 2
    read = kernel.load("avro").Reader(schema.tree, not_called).read
    assert read(sized, 0)[0] == schema.read_by_library(whole, 0)[0]


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_every_release_is_read_by_the_kernel(file):
    assert isinstance(WriterSchema(file.read_text())._reader.__self__, kernel.load("avro").Reader)


def damaged(whole):
    rng = random.Random(1)
    yield from (whole[:length] for length in range(len(whole)))
    for _ in range(2000):
        data, at = bytearray(whole), rng.randrange(len(whole))
        odd = [
            b"",
            b"\0",
            b"\1",
            b"\x80\0",
            b"\xff" * 9 + b"\1",
            b"\xfe" * 9 + b"\2",
            b"\xf8\xff",  # The end of a double that is not a number.
            rng.randbytes(2),
        ]
        data[at : at + rng.randrange(3)] = rng.choice(odd)
        yield bytes(data)


@every_record
def test_damaged_data_is_read_or_refused_alike(kind):
    schema = own_schemas()[kind]
    plain = schema.read_by_library
    for data in damaged(schema.write(FULL[kind], b"")):
        assert outcome(schema._reader, data, 0) == outcome(plain, data, 0), data


@every_record
def test_odd_values_are_written_or_refused_alike(kind):
    schema = own_schemas()[kind]
    plain = schema.write_by_library
    for record in with_odd_values(FULL[kind]):
        assert outcome(schema.write, record, b"") == outcome(plain, record, b""), record


def with_odd_values(whole):
    for field in whole.__struct_fields__:
        for value in ODD_VALUES:
            record = copy(whole)
            force_setattr(record, field, value)
            yield record


def test_one_writer_takes_objects_of_any_type_in_turn():
    class Slotted:
        __slots__ = ("at", "pool", "ticket_id")

    schema, cancel, slotted = own_schemas()["cancel"], FULL["cancel"], Slotted()
    write = kernel.load("avro").Writer(schema.tree, DATE_FIELDS, lambda *_: b"left to Python").write
    slotted.ticket_id, slotted.pool, slotted.at = cancel.ticket_id, cancel.pool, cancel.at
    loose = SimpleNamespace(**msgspec.structs.asdict(cancel))
    for record in (cancel, cancel, slotted, slotted, loose, loose, cancel, slotted):
        assert write(record, b"") == schema.write_by_library(cancel, b"")
    del slotted.pool
    assert write(slotted, b"") == b"left to Python"


def by_msgspec(schema, data):
    try:
        return msgspec.convert(schema.read(data, 0), WIRE_TYPES[schema.type])
    except (RecordError, msgspec.ValidationError):
        return None


@every_record
def test_reading_into_the_type_gives_what_msgspec_makes_of_the_fields(kind):
    schema = own_schemas()[kind]
    read, whole = schema.checked_reader(Value), schema.write(FULL[kind], b"")
    assert read(whole, 0) is not None and read(whole + b"\0", 0) is None
    for data in damaged(whole):  # fastavro also takes some that Avro's specification does not.
        assert repr(read(data, 0)) in ("None", repr(by_msgspec(schema, data))), data
    inputs = [whole]
    for record in with_odd_values(FULL[kind]):
        with suppress(Exception):
            inputs.append(schema.write(record, b""))
    for data in inputs:
        assert repr(read(data, 0)) == repr(by_msgspec(schema, data)), data


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_every_release_is_read_into_todays_type(file):
    schema = OwnSchema(file.read_text())
    whole = schema.write(FULL[schema.type], b"")
    record = schema.checked_reader(Value)(whole, 0)
    assert record is not None and record == by_msgspec(schema, whole)


def test_a_record_of_another_kind_is_left_as_fields():
    schema = own_schemas()["cancel"]
    assert schema.checked_reader(Ticket)(schema.write(FULL["cancel"], b""), 0) is None
