"""`evenmatch send`: a file's records to their topics."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from evenmatch.cli.options import BrokersOption, ConfigOption, FileArgument, load_settings

if TYPE_CHECKING:
    from evenmatch.schemas.kafka_settings import KafkaSettings
    from evenmatch.streams.codec import Encoded


def command(file: FileArgument, config: ConfigOption = None, brokers: BrokersOption = None) -> None:
    """Produce each record in FILE (JSON Lines) to its topic, creating topics that are missing.

    A record with no `type` is a ticket, and a `rating` is an import. An invalid record is named by
    its line and the rest are sent; an invalid ticket is also sent, to get its `rejected` status.
    """
    from evenmatch.cli.files import RecordFile, warn
    from evenmatch.schemas.errors import EvenmatchError, RecordError
    from evenmatch.schemas.parsing import parse_record
    from evenmatch.streams.codec import Codec
    from evenmatch.streams.sender import Sender

    settings = load_settings(config, brokers)
    codec = Codec(settings.kafka, settings.limits)
    failures: list[tuple[int, EvenmatchError]] = []
    sent = 0

    def settle(line: int, error: EvenmatchError | None) -> None:
        nonlocal sent
        if error is None:
            sent += 1
        elif isinstance(error, RecordError):
            records.reject(line, error)
        else:
            failures.append((line, error))

    with RecordFile(file, settings.limits) as records, closing(Sender(settings.kafka)) as sender:
        for line, fields in records:
            try:
                encoded = codec.encode_input(parse_record(fields, "ticket"))
            except RecordError as error:
                if (unchecked := _as_unchecked_ticket(settings.kafka, fields)) is None:
                    records.reject(line, error)
                    continue
                records.reject(line, f"{error}; the matcher will reject it")
                encoded = unchecked
            sender.send(encoded, partial(settle, line))
            if failures:
                break
    if failures:
        line, cause = min(failures, key=lambda failure: failure[0])
        raise EvenmatchError(
            f"{records.name}: line {line}: {cause}. Lines from there on may not have been sent"
        )
    warn(f"sent {sent:,} record{'' if sent == 1 else 's'}")
    records.finish()


def _as_unchecked_ticket(kafka: "KafkaSettings", fields: Mapping[str, Any]) -> "Encoded | None":
    """As JSON, which can hold anything, if it is a ticket that a status could name."""
    import msgspec

    from evenmatch.schemas.records import DEFAULT
    from evenmatch.streams.topics import Topics

    pool = fields.get("pool")
    # A cancel or a ready that lacks its `type` must not end the ticket that it names.
    is_ticket = fields.get("type", "players" in fields and "ticket") == "ticket"
    if not is_ticket or not isinstance(fields.get("ticket_id"), str):
        return None
    key = pool if isinstance(pool, str) and pool else DEFAULT
    return Topics(kafka).tickets, key.encode(), msgspec.json.encode(fields)
