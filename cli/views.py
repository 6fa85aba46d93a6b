"""Terminal tables that `top` and `demo` share. Every cell is plain text, never markup."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from evenmatch.schemas.records import DEFAULT
from evenmatch.schemas.text import printable
from evenmatch.sim.activity import QueueActivity

LONGEST_NAME = 60


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """A heading that starts with `<` is over words, and with `*` over words that may be cut."""
    built = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold", expand=True)
    built.collapse_padding = True
    for heading in headings:
        built.add_column(
            heading.lstrip("<*"),
            justify="left" if heading.startswith(("<", "*")) else "right",
            no_wrap=True,
            ratio=1 if heading.startswith("*") else None,
        )
    for row in rows:
        built.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    return built


def queue_table(queues: Iterable[QueueActivity]) -> Table:
    headings = (
        "*queue", "waiting", "longest", "median", "90th", "lobbies", "fills", "expired",
        "rejected", "quality", "gap",
    )  # fmt: skip
    rows = [
        (
            printable(
                row.queue if row.pool == DEFAULT else f"{row.pool}/{row.queue}", LONGEST_NAME
            ),
            f"{row.waiting:,}",
            *map(seconds, (row.longest_wait_sec, row.wait_p50_sec, row.wait_p90_sec)),
            *(f"{count:,}" for count in (row.lobbies, row.backfills, row.expired, row.rejected)),
            "-" if row.quality is None else f"{row.quality:.2f}",
            "-" if row.gap is None else f"{row.gap:.0f}",
        )
        for row in queues
    ]
    built = table(headings, rows)
    # Names often differ only at their ends, so a long one wraps.
    built.columns[0].no_wrap, built.columns[0].overflow = False, "fold"
    return built


def seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.{1 if value < 10 else 0}f}s"
