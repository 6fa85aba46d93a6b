"""A bar on the terminal that shows how much of a file has been rated."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TypeVar

_T = TypeVar("_T")
_RECORDS_PER_UPDATE = 1000


def with_bar(
    items: Iterator[_T], total: int | None, position: Callable[[], int] | None, live: bool
) -> Iterator[_T]:
    """`position` gives the share of `total` done; without it, items are counted.

    Unless it is `live`, the bar is drawn only at the end.
    """
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(
        *Progress.get_default_columns(),
        "{task.fields[count]:,} records",
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    task, count = bar.add_task("Rating", total=total, count=0), 0
    try:
        if live:
            bar.start()
        for first in items:
            for item in chain([first], islice(items, _RECORDS_PER_UPDATE - 1)):
                yield item
                count += 1
            bar.update(task, completed=position() if position else count, count=count)
        bar.update(task, total=1, completed=1)
        bar.start()
    finally:
        bar.stop()
