"""Line and bar charts as inline SVG, styled by the report's page."""

from collections.abc import Sequence
from html import escape
from itertools import cycle
from math import ceil, floor, log10
from typing import NamedTuple

WIDTH, HEIGHT = 480, 280
LEFT, RIGHT, TOP, BOTTOM = 52, 24, 14, 46
TICKS = 5
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999", "#c9bd22")
LONGEST_LABEL = 16
LETTER_WIDTH, LINE_HEIGHT = 8, 14


class Point(NamedTuple):
    x: float
    y: float
    margin: float = 0.0
    label: str = ""


class Series(NamedTuple):
    name: str
    points: Sequence[Point]


class _Axis:
    """A range widened to round numbers, and its place on the page."""

    def __init__(self, low: float, high: float, start: float, end: float, whole: bool = False):
        rough = (high - low) / TICKS or abs(high) / TICKS or 1
        power = 10 ** floor(log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        step = max(step, 1) if whole else step
        first = floor(low / step)
        last = max(ceil(high / step), first + 1)
        self.ticks = [step * count for count in range(first, last + 1)]
        self._start, self._end = start, end

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self._start + share * (self._end - self._start), 1)


def line_chart(
    title: str, x_label: str, y_label: str, series: Sequence[Series], marked: bool = False
) -> str:
    """`marked` draws each point with its interval and label, and fits the axes to the points."""
    points = [point for each in series for point in each.points]
    if not points:
        return ""
    xs = [point.x for point in points]
    x = _Axis(min(xs) if marked else 0, max(xs), LEFT, WIDTH - RIGHT, whole=not marked)
    y = _y_axis(points, from_zero=not marked)
    marks = [_text(x.place(tick), HEIGHT - BOTTOM + 16, f"{tick:g}") for tick in x.ticks]
    taken: list[tuple[float, float, float]] = []  # each label's left, right and baseline
    for colour, each in zip(cycle(range(len(COLOURS))), series):
        path = " ".join(f"{x.place(point.x)},{y.place(point.y)}" for point in each.points)
        marks.append(f'<polyline class="line c{colour}" points="{path}"/>')
        for point in each.points if marked else ():
            across, down = x.place(point.x), y.place(point.y)
            marks.append(_whisker(across, y, point))
            marks.append(f'<circle class="c{colour}" cx="{across}" cy="{down}" r="4"/>')
            label, line = point.label[:LONGEST_LABEL], down - 7
            left = min(across + 6, WIDTH - LETTER_WIDTH * len(label))
            right = left + LETTER_WIDTH * len(label)
            while any(
                a < right and left < b and abs(line - at) < LINE_HEIGHT for a, b, at in taken
            ):
                line += LINE_HEIGHT
            taken.append((left, right, line))
            marks.append(_text(left, line, label, "start note"))
    return _frame(title, x_label, y_label, y, marks, series)


def bar_chart(
    title: str, groups: Sequence[str], x_label: str, y_label: str, series: Sequence[Series]
) -> str:
    """A point's `x` is the index of its group."""
    points = [point for each in series for point in each.points]
    if not points:
        return ""
    y = _y_axis(points, from_zero=True)
    room = (WIDTH - LEFT - RIGHT) / len(groups)
    width = 0.76 * room / len(series)
    marks = [
        _text(
            LEFT + (place + 0.5) * room, HEIGHT - BOTTOM + 16, group[: int(room / LETTER_WIDTH) + 2]
        )
        for place, group in enumerate(groups)
    ]
    for colour, each in enumerate(series):
        for point in each.points:
            left, top = LEFT + (point.x + 0.12) * room + colour * width, y.place(point.y)
            marks.append(
                f'<rect class="c{colour}" x="{left:.1f}" y="{top}" width="{width * 0.92:.1f}" '
                f'height="{y.place(0) - top:.1f}">'
                f"<title>{escape(each.name)}: {point.y:.0f}</title></rect>"
            )
            marks.append(_whisker(left + width * 0.46, y, point))
    return _frame(title, x_label, y_label, y, marks, series)


def _y_axis(points: Sequence[Point], from_zero: bool) -> _Axis:
    low = 0 if from_zero else max(0, min(point.y - point.margin for point in points))
    return _Axis(low, max(point.y + point.margin for point in points), HEIGHT - BOTTOM, TOP)


def _whisker(across: float, y: _Axis, point: Point) -> str:
    if not point.margin:
        return ""
    low, high = y.place(max(0, point.y - point.margin)), y.place(point.y + point.margin)
    return f'<path class="whisker" d="M{across:.1f} {low}V{high}"/>'


def _text(across: float, down: float, words: str, style: str = "middle") -> str:
    return f'<text class="{style}" x="{across:.1f}" y="{down:.1f}">{escape(words)}</text>'


def _frame(
    title: str, x_label: str, y_label: str, y: _Axis, marks: list[str], series: Sequence[Series]
) -> str:
    grid = [
        f'<path class="grid" d="M{LEFT} {y.place(tick)}H{WIDTH - RIGHT}"/>'
        + _text(LEFT - 6, y.place(tick) + 4, f"{tick:g}", "end")
        for tick in y.ticks
    ]
    legend = [
        f'<span><i class="c{colour}"></i>{escape(each.name)}</span>'
        for colour, each in zip(cycle(range(len(COLOURS))), series)
        if len(series) > 1
    ]
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(title)}">'
        f"{''.join(grid + marks)}{_text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 8, x_label)}"
        f'<g transform="rotate(-90)">{_text((BOTTOM - HEIGHT - TOP) / 2, 12, y_label)}</g>'
        f'</svg><div class="legend">{"".join(legend)}</div></figure>'
    )
