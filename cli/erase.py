"""`evenmatch erase`"""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evenmatch.cli.options import brokers_option, config_option, load_settings
from evenmatch.cli.parameters import Command, argument
from evenmatch.schemas.text import printable

if TYPE_CHECKING:
    from evenmatch.streams.operations.erasure import Found, Remains

_DUTIES = {
    "matcher": "open tickets, cooldowns and recent lobbies",
    "ratings": "ratings and match history",
    "form": "form and its baseline",
    "gateway": "its database",
}
_PROGRESS = {
    "done": "erased",
    "working": "not confirmed yet; it erases them when it has read this far",
    "stopped": "not running; it erases them when it starts",
    "missed": "not running, and has missed erasures; it rebuilds its database when it starts",
    "unknown": "none has run lately; one that starts erases them, or rebuilds its database",
}


@click.command(cls=Command)
@argument("players", nargs=-1, required=True, metavar="PLAYER...", help="The players' ids.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@config_option
@brokers_option
def command(
    players: tuple[str, ...], as_json: bool, config: Path | None, brokers: str | None
) -> None:
    """Remove players from all that evenmatch keeps. This cannot be undone.

    It reports what was found, which services have done their part, and what only Kafka's retention
    will remove. A later ticket, result or sample starts a player anew.
    """
    import msgspec

    from evenmatch.streams.operations.erasure import erase

    erasure = erase(load_settings(config, brokers), players)
    if as_json:
        return print(msgspec.json.encode(erasure).decode())
    for found in erasure.found:
        print(f"{printable(found.player)}: {printable(_kept(found), 2000)}")
    for service, progress in erasure.services.items():
        print(f"{service} ({_DUTIES[service]}): {_PROGRESS[progress]}")
    print("Old records stay on Kafka's disks until")
    for fate, group in groupby(sorted(erasure.remains, key=_fate), _fate):
        print(f"  {fate}: {', '.join(each.topic for each in group)}")


def _kept(found: "Found") -> str:
    parts = [f"a rating on {ladder}" for ladder in found.ladders] + ["form"] * found.form
    parts += [f"open ticket {ticket_id}" for ticket_id in found.tickets]
    return "found " + (", ".join(parts) or "no rating, form or open ticket")


def _fate(remains: "Remains") -> str:
    if remains.at_most_sec is None:
        if remains.compacted:
            return "compaction, with no known deadline (see max.compaction.lag.ms)"
        return "retention, with no known deadline (see retention.ms)"
    cause = "compaction" if remains.compacted else "retention"
    return f"{cause}, in about {remains.at_most_sec / 86_400:.1f} days"
