"""A study as one HTML page, with no script and nothing to fetch."""

from html import escape

from evenmatch.schemas.text import printable
from evenmatch.sim import tables
from evenmatch.sim.charts import COLOURS, Point, Series, bar_chart, line_chart
from evenmatch.sim.measures import BANDS, CURVE_PERCENTILES
from evenmatch.sim.study import Estimate, Study

STYLE = """
:root { color-scheme: light dark; --ink: #1c2530; --soft: #566270; --rule: #dde2e8; --page: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e9ef; --soft: #a3aebb; --rule: #333c47; --page: #14191f }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 1040px; margin: 0 auto; padding: 16px 20px 48px; overflow-wrap: anywhere }
h1 { font-size: 26px; margin: 8px 0 0 } h2 { font-size: 19px; margin: 32px 0 2px }
p, dt { color: var(--soft) } p { margin: 2px 0 10px }
.warning { color: var(--ink); border-left: 4px solid #e69f00; padding: 2px 10px }
.row { display: flex; flex-wrap: wrap; gap: 12px 32px; align-items: flex-start }
figure { flex: 1 1 420px; max-width: 504px; margin: 0 }
figcaption, caption { font-weight: 600; text-align: left }
.table { flex: 1 1 auto; max-width: 100%; overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 2px 10px; text-align: right; white-space: nowrap;
  border-bottom: 1px solid var(--rule) }
.name { text-align: left } tbody th { font-weight: 400 }
dl { display: grid; grid-template-columns: minmax(90px, max-content) 1fr; gap: 4px 16px }
dd { margin: 0 }
svg { width: 100%; overflow: visible } text { font-size: 12px; fill: var(--soft) }
.middle { text-anchor: middle } .end { text-anchor: end } .note { fill: var(--ink) }
.grid { stroke: var(--rule) } .whisker { stroke: var(--ink) }
rect, circle { fill: var(--c) } .line { fill: none; stroke: var(--c); stroke-width: 2 }
.legend span { display: inline-block; margin-right: 14px; font-size: 13px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px;
  background: var(--c) }
""" + "".join(f".c{place} {{ --c: {colour} }}" for place, colour in enumerate(COLOURS))


def render(study: Study) -> str:
    warnings = [
        f'<p class="warning">{_text(variant.name)}: {_text(note)}</p>'
        for variant in study.variants
        for note in variant.notes
    ]
    whole, study = study, tables.in_detail(study)
    sections = [
        _section(
            "Wait against cost",
            "A longer wait should buy a lower cost and a higher quality."
            + (f" Each point is one value of {study.swept}." if study.swept else ""),
            "".join(_trade_off(whole, key) for key in ("cost_mean", "quality_mean", "lopsided"))
            + _table(tables.wait_against_cost(whole)),
        ),
        _section(
            "Overview",
            "A game is lopsided if its strongest team would beat its weakest more than two times "
            "in three. Any ± is a 95% interval over seeds.",
            _table(tables.overview(study)),
        ),
        _section(
            "Each queue",
            "A flexible player ticks every queue, and counts for the one that seats them.",
            "".join(
                _table(each, is_titled=len(study.variants) > 1) for each in tables.queues(study)
            ),
        ),
        _section(
            "Waits by rating band",
            "Each player counts once a ticket. A ticket that expired counts with the time that it "
            "waited.",
            _curve(study, "wait", "Wait, all players", "Seconds")
            + _bars(
                study, [each.bands for each in study.variants], list(BANDS), "Players, by rating"
            )
            + _table(tables.waits(study)),
        ),
        *(_waits_by(study, kind) for kind in tables.GROUP_TITLES),
        _section("Parties", "", _table(tables.parties(study))),
        _section(
            "Teams",
            "The gap is between team means; the spread is inside a lobby's widest team.",
            _curve(study, "gap", "Team gap", "Rating points")
            + _curve(study, "spread", "Team spread", "Rating points")
            + _curve(study, "role_gap", "Gap between opposing roles", "Rating points")
            + _curve(study, "true_gap", "Gap in hidden strength", "Rating points"),
        ),
        _section(
            "Ranks", "", "".join(_table(each, is_titled=True) for each in tables.ranks(study))
        ),
        _section(
            "How fast ratings converge",
            "The root mean square distance of newcomers' ratings from their hidden skill.",
            _convergence(study) + _table(tables.convergence(study)),
        ),
    ]
    about = "".join(f"<dt>{_text(k)}</dt><dd>{_text(v)}</dd>" for k, v in study.about.items())
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>evenmatch simulation</title><style>{STYLE}</style>"
        f"<h1>evenmatch simulation</h1><p>{_text(study.summary)}</p>"
        f"{''.join(warnings + sections)}<h2>What was run</h2><dl>{about}</dl></html>\n"
    )


def _text(words: str) -> str:
    return escape(printable(words, limit=10_000))


def _section(title: str, explanation: str, content: str) -> str:
    if not content:
        return ""
    return f'<h2>{title}</h2><p>{_text(explanation)}</p><div class="row">{content}</div>\n'


def _table(table: tables.Table, is_titled: bool = False) -> str:
    def row(cells: list[str], is_header: bool = False) -> str:
        tag = "th" if is_header else "td"
        names = [f'<th class="name">{_text(cell)}</th>' for cell in cells[: table.labels]]
        numbers = [f"<{tag}>{_text(cell)}</{tag}>" for cell in cells[table.labels :]]
        return f"<tr>{''.join(names + numbers)}</tr>"

    if not table.rows:
        return ""
    caption = table.caption and f"<p>{_text(table.caption)}</p>"
    title = f"<caption>{_text(table.title)}</caption>" if is_titled else ""
    return (
        f'<div class="table"><table aria-label="{_text(table.title)}">{title}'
        f"<thead>{row(table.header, is_header=True)}</thead>"
        f"<tbody>{''.join(map(row, table.rows))}</tbody></table>{caption}</div>"
    )


def _curve(study: Study, key: str, title: str, unit: str) -> str:
    series = [
        Series(each.name, list(map(Point, CURVE_PERCENTILES, each.curves.get(key, []))))
        for each in study.variants
    ]
    return line_chart(title, "Percentile", unit, series)


def _convergence(study: Study) -> str:
    series = [
        Series(each.name, [Point(*point) for point in enumerate(each.convergence)])
        for each in study.variants
    ]
    return line_chart("Newcomers' rating error", "Games played", "Rating points", series)


def _waits_by(study: Study, kind: str) -> str:
    table = tables.waits_by(study, kind)
    groups = [variant.groups.get(kind, {}) for variant in study.variants]
    names = sorted({name for own in groups for name in own})
    bars = _bars(study, groups, names, f"Players, by {tables.GROUP_TITLES[kind]}")
    return _section(table.title, "", bars + _table(table))


def _bars(
    study: Study, groups: list[dict[str, dict[str, Estimate]]], names: list[str], x_label: str
) -> str:
    series = []
    for variant, own in zip(study.variants, groups):
        waits = [(place, own[name]["wait_p90"]) for place, name in enumerate(names) if name in own]
        series.append(Series(variant.name, [Point(x, w.mean, w.margin or 0) for x, w in waits]))
    return bar_chart(
        "90th percentile of wait", list(map(printable, names)), x_label, "Seconds", series
    )


def _trade_off(study: Study, key: str) -> str:
    figure = tables.FIGURES[key]
    lines: dict[str, list[Point]] = {}
    for each in study.variants if len(study.variants) > 1 else ():
        if (wait := each.figures.get("wait_mean")) and (value := each.figures.get(key)):
            height, margin = value.mean * figure.scale, (value.margin or 0) * figure.scale
            lines.setdefault(each.line, []).append(Point(wait.mean, height, margin, each.point))
    y_label = {"cost_mean": "Rating points", "lopsided": "Percent"}.get(key, "0 to 1")
    series = [Series(name, sorted(points)) for name, points in lines.items()]
    return line_chart(figure.label, "Mean wait, seconds", y_label, series, True)
