"""A live chart, in the terminal, of the best players on a ladder and how they got there.

python examples/python/chart_ratings.py [LADDER] [--idle-exit SEC]
"""

import argparse
import heapq
import time
from collections import defaultdict, deque
from contextlib import suppress

from rich.live import Live
from rich.table import Table
from rich.text import Text

from evenmatch import Client

BARS = "▁▂▃▄▅▆▇█"
SHOWN_PLAYERS = 15
SHOWN_GAMES = 40
REDRAW_SEC = 0.25


def chart(histories):
    best = heapq.nlargest(SHOWN_PLAYERS, histories.items(), key=lambda item: item[1][-1])
    shown = [rating for _, history in best for rating in history]
    low, high = min(shown, default=0), max(shown, default=0)
    step = (high - low) / (len(BARS) - 1) or 1
    table = Table("player", "rating", f"recent games, from {low:.0f} to {high:.0f}", box=None)
    for player, history in best:
        line = "".join(BARS[round((rating - low) / step)] for rating in history)
        # Players choose their names, so neither markup nor control codes in them may act.
        name = Text("".join(filter(str.isprintable, player)))
        table.add_row(name, f"{history[-1]:.0f}", line)
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ladder", nargs="?", default="default")
    parser.add_argument("--idle-exit", type=float, default=float("inf"), metavar="SEC")
    options = parser.parse_args()
    histories = defaultdict(lambda: deque(maxlen=SHOWN_GAMES))
    with Client() as client, client.ratings(since=0) as ratings, Live() as live:
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < options.idle_exit:
            redraw_at = time.monotonic() + REDRAW_SEC
            while time.monotonic() < redraw_at and (rating := ratings.get(REDRAW_SEC)):
                heard_at = time.monotonic()
                if rating.ladder == options.ladder:
                    histories[rating.player].append(rating.rating)
            live.update(chart(histories))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
