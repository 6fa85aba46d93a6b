"""`evenmatch send`: a file's records to their topics."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evenmatch.cli.options import (
    brokers_option,
    column_option,
    config_option,
    date_order_option,
    decimal_option,
    encoding_option,
    file_argument,
    ladder_option,
    load_settings,
)
from evenmatch.cli.parameters import Command
from evenmatch.schemas.errors import EvenmatchError, RecordError

if TYPE_CHECKING:
    from evenmatch.formats.files.spelling import DateOrder, DecimalMark
    from evenmatch.formats.result_tables import ResultFile
    from evenmatch.schemas.kafka_settings import KafkaSettings
    from evenmatch.schemas.records import Erase
    from evenmatch.streams.wire.codec import Encoded


@click.command(cls=Command)
@file_argument
@config_option
@brokers_option
@date_order_option
@decimal_option
@column_option
@encoding_option
@ladder_option
def command(
    file: str,
    config: Path | None,
    brokers: str | None,
    date_order: "DateOrder | None",
    decimal: "DecimalMark | None",
    columns: tuple[str, ...],
    encoding: str | None,
    ladder: str | None,
) -> None:
    """Produce each record in FILE to its topic, creating topics that are missing.

    FILE holds JSON Lines, or CSV of ratings to import (player,rating). A record with no `type` is
    a ticket, and a `rating` is an import. An invalid record is named by its line and the rest are
    sent; an invalid ticket is sent too, so that it gets its `rejected` status. All are sent at
    once, whatever their `at`, but a result with no `ended_at` ended at its `at`, if that is Unix
    time. An `erase` is carried out in its turn, as by `evenmatch erase`.
    """
    from evenmatch.formats.notices import warn
    from evenmatch.formats.result_tables import COLUMNS, ResultFile, roles
    from evenmatch.schemas.records import Erase
    from evenmatch.streams.wire.sender import Sender

    settings = load_settings(config, brokers)
    failures: list[tuple[int, EvenmatchError]] = []
    to_erase: list[str] = []  # A run of erasures costs little more than one.
    sent = 0

    def settle(line: int, error: EvenmatchError | None) -> None:
        nonlocal sent
        if error is None:
            sent += 1
        elif isinstance(error, RecordError):
            source.reject(line, error)
        else:
            failures.append((line, error))

    def erase_in_turn() -> None:
        from evenmatch.streams.operations.erasure import MAX_PLAYERS, erase

        sender.flush()  # A result that was overtaken would bring its player back.
        players = list(dict.fromkeys(to_erase))
        for start in range(0, len(players), MAX_PLAYERS):
            erase(settings, players[start : start + MAX_PLAYERS], wait_sec=0)
        warn(f"sent the erasure of {len(players):,} player{'' if len(players) == 1 else 's'}")
        to_erase.clear()

    chosen = roles.parse_roles(columns)
    source = ResultFile(
        file,
        settings.limits,
        columns=COLUMNS,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        roles=chosen,
    )
    with source, closing(Sender(settings.kafka)) as sender:
        roles.check_found(chosen, [source])
        for line, found in _encoded(source, settings.kafka, ladder):
            if failures:
                break
            if isinstance(found, Erase):
                to_erase.append(found.player)
                continue
            if to_erase:
                erase_in_turn()
            sender.send(found, partial(settle, line))
        if to_erase:
            erase_in_turn()
    if failures:
        line, cause = min(failures, key=lambda failure: failure[0])
        raise EvenmatchError(
            f"{source.name}: line {line}: {cause}. Lines from there on may not have been sent"
        )
    warn(f"sent {sent:,} record{'' if sent == 1 else 's'}")
    source.finish()


def _encoded(
    source: "ResultFile", kafka: "KafkaSettings", ladder: str | None
) -> "Iterator[tuple[int, Encoded | Erase]]":
    from evenmatch.formats.respelling import on_ladder, parse_as_spelt, with_ended_at
    from evenmatch.formats.result_tables import read_table
    from evenmatch.formats.result_tables.cells import holds_ratings
    from evenmatch.schemas.records import Erase, Rating, Ticket
    from evenmatch.streams.wire.codec import Codec

    encode = Codec(kafka).encode_input
    if source.header:
        if not holds_ratings(set(source.header)):
            raise EvenmatchError(
                f"{source.name}: `send` takes a table only of ratings, with the columns "
                "`player,rating` or as --column names them. "
                "Send results and samples as JSON Lines"
            )
        for line, record in read_table(source):
            # A table may lack match ids, and its row numbers would repeat another table's.
            if not isinstance(record, Rating):
                raise EvenmatchError(f"{source.name} holds results: send those as JSON Lines")
            yield line, encode(on_ladder(record, ladder))
        return
    for line, found in source.typed(Ticket):
        try:
            if isinstance(found, Ticket):
                yield line, encode(found)
            else:
                record = parse_as_spelt(found, source.spelling, "ticket")
                record = with_ended_at(on_ladder(record, ladder))
                yield line, record if isinstance(record, Erase) else encode(record)
        except RecordError as error:
            unchecked = None if isinstance(found, Ticket) else _as_unchecked_ticket(kafka, found)
            source.reject(line, f"{error}; the matcher will reject it" if unchecked else error)
            if unchecked:
                yield line, unchecked


def _as_unchecked_ticket(kafka: "KafkaSettings", fields: Mapping[str, Any]) -> "Encoded | None":
    """As JSON, which can hold anything, if it is a ticket that a status could name."""
    import msgspec

    from evenmatch.schemas.records import DEFAULT
    from evenmatch.streams.cluster.topics import Topics

    pool = fields.get("pool")
    # A cancel or a ready that lacks its `type` must not end the ticket that it names.
    is_ticket = fields.get("type", "players" in fields and "ticket") == "ticket"
    if not is_ticket or not isinstance(fields.get("ticket_id"), str):
        return None
    key = pool if isinstance(pool, str) and pool else DEFAULT
    return Topics(kafka).tickets, key.encode(), msgspec.json.encode(fields)
