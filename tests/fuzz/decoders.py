"""Fuzzes the wire formats and foreign schemas with atheris:

    python -m tests.fuzz.decoders -max_total_time=60 -timeout=5

Any input must give a record or a RecordError. The kernel's reader must agree with fastavro
and msgspec. Keep what it finds as a case in tests/schemas/test_wire.py.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

# Splits an input into a writer's schema and a record written under it.
SEPARATOR = b"\n\n\n"


def outcome(function, *args):
    try:
        return repr(function(*args))
    except EOFError:  # fastavro's message has its stream's address.
        return "cut short"
    except Exception as error:
        return repr(error)


def check(data):
    import msgspec

    from evenmatch.schemas import wire
    from evenmatch.schemas.errors import RecordError
    from evenmatch.schemas.records import Value
    from evenmatch.schemas.wire_schemas import WriterSchema, own_schemas

    for own in own_schemas().values():
        if data.startswith(wire.SINGLE_OBJECT + own.fingerprint):
            where = data, wire.SINGLE_OBJECT_BYTES
            assert outcome(own._reader, *where) == outcome(own.read_by_library, *where)
            if (record := own.checked_reader(Value)(*where)) is not None:
                assert repr(record) == repr(msgspec.convert(own.read(*where), type(record)))
    schema, separator, body = data.partition(SEPARATOR)
    with suppress(RecordError):
        if separator and not data.startswith(wire.SINGLE_OBJECT):
            fields = WriterSchema(schema).read(body, 0)
        else:
            fields = wire.Decoder().decode(data, "sample")
        msgspec.json.encode(fields)
        for record in wire.typed(fields):
            own = own_schemas()[record.__struct_config__.tag]
            with suppress(ValueError, OverflowError):  # an output's integer that is beyond 64 bits
                assert own.read(own.write(record, b""), 0)["type"] == own.type


def seeds():
    import json

    import msgspec

    from evenmatch.schemas import wire
    from evenmatch.schemas.wire_schemas import own_schemas
    from tests.schemas.sample_records import FULL

    for kind, schema in own_schemas().items():
        yield schema.write(FULL[kind], wire.SINGLE_OBJECT + schema.fingerprint)
        yield schema.write(FULL[kind], json.dumps(schema.tree).encode() + SEPARATOR)
        yield msgspec.json.encode(FULL[kind])


def main():
    import atheris

    with atheris.instrument_imports(include=["evenmatch"]):
        import evenmatch.schemas.wire  # noqa: F401

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
