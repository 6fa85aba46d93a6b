"""The kernel's readers and writers give what fastavro does, errors included."""

import random
from copy import copy

import numpy as np
import pytest
from msgspec.structs import force_setattr

from evenmatch import kernel
from evenmatch.schemas.records import Ticket
from evenmatch.schemas.wire_schemas import DATE_FIELDS, WriterSchema, own_schemas
from tests.fuzz.decoders import outcome
from tests.schemas.sample_records import FULL
from tests.schemas.test_avro_schemas import RELEASED

pytestmark = pytest.mark.usefixtures("kernel_in_use")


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


@every_record
def test_damaged_data_is_read_or_refused_alike(kind):
    schema, rng = own_schemas()[kind], random.Random(1)
    plain, whole = schema.read_by_library, schema.write(FULL[kind], b"")
    damaged = [whole[:length] for length in range(len(whole))]
    for _ in range(2000):
        data, at = bytearray(whole), rng.randrange(len(whole))
        odd = [
            b"",
            b"\0",
            b"\1",
            b"\x80\0",
            b"\xff" * 9 + b"\1",
            b"\xfe" * 9 + b"\2",
            rng.randbytes(2),
        ]
        data[at : at + rng.randrange(3)] = rng.choice(odd)
        damaged.append(bytes(data))
    for data in damaged:
        assert outcome(schema._reader, data, 0) == outcome(plain, data, 0), data


@every_record
def test_odd_values_are_written_or_refused_alike(kind):
    schema = own_schemas()[kind]
    plain = schema.write_by_library
    for field in FULL[kind].__struct_fields__:
        for value in ODD_VALUES:
            record = copy(FULL[kind])
            force_setattr(record, field, value)
            assert outcome(schema.write, record, b"") == outcome(plain, record, b""), (field, value)
