"""The kernel's readers and writers give what the generated ones do, errors included."""

import random

import pytest
from msgspec.structs import replace

from evenmatch import kernel
from evenmatch.schemas.wire_compiler import DATE_FIELDS, compile_reader, compile_writer
from evenmatch.schemas.wire_schemas import own_schemas
from tests.fuzz.decoders import outcome
from tests.kernel.test_matching import ODD_VALUES
from tests.schemas.sample_records import FULL

every_record = pytest.mark.parametrize("kind", FULL)


def not_called(*_):
    pytest.fail("the kernel left a well-formed record to Python")


@every_record
def test_well_formed_records_never_reach_python(kind):
    tree, twins = own_schemas()[kind].tree, kernel.load("avro")
    write, read = (
        twins.Writer(tree, DATE_FIELDS, not_called).write,
        twins.Reader(tree, not_called).read,
    )
    expected = compile_writer(tree)(FULL[kind], b"head")
    for _ in range(2):  # The second time, slots and texts are remembered.
        assert write(FULL[kind], b"head") == expected
        assert repr(read(expected, 4)) == repr(compile_reader(tree)(expected, 4))


@every_record
def test_damaged_data_is_read_or_refused_alike(kind):
    schema, rng = own_schemas()[kind], random.Random(1)
    plain, whole = compile_reader(schema.tree), schema.write(FULL[kind], b"")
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
        assert outcome(schema._read, data, 0) == outcome(plain, data, 0), data


@every_record
def test_odd_values_are_written_or_refused_alike(kind):
    schema = own_schemas()[kind]
    plain = compile_writer(schema.tree)
    for field in FULL[kind].__struct_fields__:
        for value in ODD_VALUES:
            record = replace(FULL[kind], **{field: value})
            assert outcome(schema.write, record, b"") == outcome(plain, record, b""), (field, value)
    for other in (*FULL.values(), None):
        assert outcome(schema.write, other, b"") == outcome(plain, other, b"")
