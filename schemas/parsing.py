"""Plain dicts to typed records."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Record

RECORD_TYPES: dict[str, type[Record]] = {
    kind.__struct_config__.tag: kind for kind in get_args(Record)
}


def parse_record(fields: Mapping[str, Any], default_type: str | None = None) -> Record:
    """Check a record's shape and types. Raises RecordError with the field and the cause."""
    name = fields.get("type", default_type)
    if not isinstance(name, str) or name not in RECORD_TYPES:
        raise RecordError(f"`type` is {name!r:.80}; expected one of {', '.join(RECORD_TYPES)}")
    try:
        return msgspec.convert(fields, RECORD_TYPES[name])
    except msgspec.ValidationError as error:
        raise RecordError(f"invalid {name}: {error!s:.300}") from None
