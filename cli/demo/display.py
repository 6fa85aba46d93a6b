"""What the demo shows: a live picture on a terminal, plain lines elsewhere, and a summary."""

import math
from collections import Counter
from itertools import islice
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from evenmatch import kernel
from evenmatch.cli.demo.cast import MAPS
from evenmatch.cli.demo.play import Play, voted_map
from evenmatch.cli.views import queue_table, seconds, table
from evenmatch.schemas.queue_settings import rungs
from evenmatch.schemas.records import Backfill, Lobby, Rank
from evenmatch.schemas.text import printable

REDRAW_SEC = 0.25
LINE_SEC = 2.0
# The lines of the picture that are not rows of its panels.
FRAME_LINES = 15
MOST_ROWS = 8
CURVE_POINTS = 8
BARS = "▁▂▃▄▅▆▇█"
STYLES = {"hot": "red", "cold": "cyan", "steady": ""}


class Display:
    def __init__(self, play: Play, address: str, length_sec: float, invitation: str) -> None:
        self._invitation = invitation
        self._play, self._address, self._length_sec = play, address, length_sec
        self._console = Console(stderr=True, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, vertical_overflow="crop")
        self._shown_at = play.now

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self) -> None:
        play, console = self._play, self._console
        if play.now < self._shown_at + (REDRAW_SEC if console.is_interactive else LINE_SEC):
            return
        self._shown_at = play.now
        if console.is_interactive:
            rows = max(2, min(MOST_ROWS, (console.height - FRAME_LINES) // 2))
            can_draw = console.encoding.startswith("utf")
            view = picture(play, self._address, self._length_sec, rows, can_draw, self._invitation)
            self._live.update(view, refresh=True)
        else:
            console.print(Text(_line(play)), soft_wrap=True)


def picture(
    play: Play,
    address: str,
    length_sec: float,
    rows: int,
    can_draw: bool = True,
    invitation: str = "",
) -> RenderableType:
    ending = "s, until Ctrl-C" if math.isinf(length_sec) else f"of {length_sec:g} s"
    title = Text.assemble(
        ("evenmatch demo", "bold"),
        f"  simulated players, Kafka at {address}",
        f"  {play.now - play.started:.0f} {ending}\n",
        invitation,
    )
    curve = f" {_curve(play.errors)}" if can_draw else ""
    converging = f"Ranks; rating error {play.errors[0]:.0f}{curve} {play.errors[-1]:.0f}"
    panels = [
        Panel(
            body, title=Text(name, "bold"), title_align="left", height=rows + 3, border_style="blue"
        )
        for name, body in (
            ("Waiting", _waiting(play, rows)),
            ("Formed", _formed(play, rows)),
            (converging, _ratings(play, rows)),
            ("Live form moves the bracket", _form(play, rows)),
        )
    ]
    grid = Table.grid(expand=True)
    grid.add_column(ratio=1)
    grid.add_column(ratio=1)
    grid.add_row(*panels[:2])
    grid.add_row(*panels[2:])
    queues = sorted(play.activity.queues(play.now), key=lambda row: row.queue)
    return Group(title, queue_table(queues), grid)


def _waiting(play: Play, rows: int) -> Table:
    lines = []
    for ticket in islice(play.waiting.values(), rows):
        mean = sum(play.skills.rating(ticket.queue, name) for name in ticket.players)
        roles = (ticket.roles or {}).get(ticket.players[0], ())
        if len(ticket.players) > 1:
            who = Text(f"party of {len(ticket.players)}")
        else:
            who = Text(f"{ticket.players[0]} {'/'.join(roles)}")
        waited = seconds(play.now - (ticket.at or play.now))
        lines.append((ticket.queue, who, f"{mean / len(ticket.players):.0f}", waited))
    return table(("<queue", "*who", "rating", "wait"), lines)


def _formed(play: Play, rows: int) -> Table:
    lines = [
        (
            Text("backfill", "yellow") if isinstance(each, Backfill) else _name(each),
            _means(each),
            ":".join(f"{100 * (team.win_chance or 0):.0f}" for team in each.teams),
            f"{each.quality:.2f}",
        )
        for each in islice(play.formed, rows)
    ]
    return table(("*lobby", "teams", "odds", "quality"), lines)


def _name(lobby: Lobby) -> Text:
    """A visitor may have sent the map's name, so it is not read as markup."""
    return Text(f"{lobby.queue} {voted_map(lobby) or lobby.region or ''}")


def _means(lobby: Lobby | Backfill) -> str:
    return " v ".join(f"{team.rating or 0:.0f}" for team in lobby.teams)


def _ratings(play: Play, rows: int) -> Table:
    """Duellists from across the range of hidden skill."""
    ranked = sorted(play.duellists, key=lambda player: -player.skill)
    shown = [ranked[(2 * row + 1) * len(ranked) // (2 * rows)] for row in range(rows)]
    lines = [(p.name, f"{p.skill:.0f}", f"{p.rating:.0f}", _rank(p.rank)) for p in shown]
    return table(("*player", "skill", "rating", "<rank"), lines)


def _rank(rank: Rank | None) -> Text:
    """With the points of the last game. A visitor may have named the tier, so it is not markup."""
    if rank is None:
        return Text("in placement", "dim")
    change = Text(f"{rank.change:+}", "green" if rank.change >= 0 else "red")
    return Text.assemble(f"{printable(rank.tier)} {rank.division} ", change)


def _form(play: Play, rows: int) -> Table:
    queue, lines = play.squads.queues["squads"], []
    bracket = rungs(queue.bracket)[0].value
    leans = {name: play.skills.lean(name, play.now) for name in play.states}
    for state, room in (("hot", (rows + 1) // 2), ("cold", rows // 2)):
        names = [name for name, its in play.states.items() if its == state]
        for name in sorted(sorted(names, key=lambda name: -abs(leans[name]))[:room]):
            rating, shift = play.skills.rating("squads", name), queue.form_delta * leans[name]
            reach = f"{rating - bracket + shift:.0f}-{rating + bracket:.0f}"
            lines.append(
                (name, Text(f"{state} {shift:+.0f}", STYLES[state]), f"{rating:.0f}", reach)
            )
    return table(("*player", "<form", "rating", "meets"), lines)


def _curve(values: list[float]) -> str:
    count = min(len(values), CURVE_POINTS)
    shown = [values[place * (len(values) - 1) // max(1, count - 1)] for place in range(count)]
    return "".join(BARS[round((len(BARS) - 1) * value / max(shown))] for value in shown)


def _line(play: Play) -> str:
    counts, states = play.counts, list(play.states.values())
    latest = f"; latest: {play.formed[0].queue} {_means(play.formed[0])}" if play.formed else ""
    return (
        f"{play.now - play.started:3.0f} s: {len(play.waiting)} waiting, "
        f"{counts['lobby']} lobbies, "
        f"{counts['backfill']} backfills, rating error {play.errors[-1]:.0f}, "
        f"{states.count('hot')} hot, {states.count('cold')} cold{latest}"
    )


def _tiers(play: Play) -> str:
    ranked = sorted(play.duellists, key=lambda player: -player.rating)
    counts = Counter(player.rank.tier if player.rank else "in placement" for player in ranked)
    return ", ".join(f"{count} {printable(tier)}" for tier, count in counts.items())


def print_summary(play: Play) -> None:
    counts = play.counts
    engine = "compiled" if kernel.is_in_use() else "uncompiled"
    target_sec = play.squads.queues["squads"].target_wait_sec
    maps = ", ".join(f"{name} {count}" for name, count in play.maps.most_common(len(MAPS)))
    lines = [
        f"In {play.now - play.started:.0f} seconds, with {play.players} simulated players:",
        f"  matcher  {counts['ticket']:,} tickets in; {counts['lobby']:,} lobbies and "
        f"{counts['backfill']:,} backfills out, by the {engine} engine",
        *(
            f"           {row.queue}: median wait {seconds(row.wait_p50_sec)}, "
            f"mean team gap {row.gap:.0f}, mean quality {row.quality:.2f}"
            for row in sorted(play.activity.queues(play.now), key=lambda row: row.queue)
            if row.lobbies
        ),
        f"           squads, with roles and a map vote, aimed at a mean wait of "
        f"{target_sec:g} s and had {play.squads_wait_sec():.1f} s",
        f"           maps chosen: {maps or 'none'}",
        f"  ratings  {counts['result']:,} results in; {counts['rating']:,} ratings out",
        f"           newcomers' distance from their hidden skill went from {play.errors[0]:.0f} "
        f"to {play.errors[-1]:.0f}",
        f"           their ranks: {_tiers(play)}",
        f"  form     {counts['sample']:,} samples in; {counts['form']:,} readings out",
        f"           {len(play.seen_in['hot'])} read hot and {len(play.seen_in['cold'])} cold",
        "Kafka and the services have stopped, and their data is removed.",
    ]
    print("\n".join(lines))
