"""A study's figures as text, for the terminal and the report alike."""

from typing import NamedTuple

from evenmatch.sim.study import Estimate, Study


class Figure(NamedTuple):
    label: str
    unit: str = ""
    digits: int = 0

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1

    def text(self, value: Estimate | None) -> str:
        if value is None:
            return "-"
        style = f",.{self.digits}f"
        margin = "" if value.margin is None else f" ± {value.margin * self.scale:{style}}"
        return f"{value.mean * self.scale:{style}}{margin}{self.unit}"


FIGURES = {
    "lobbies": Figure("Lobbies"),
    "backfills": Figure("Backfills"),
    "wait_mean": Figure("Wait, mean", " s", 1),
    "wait_p50": Figure("Wait, median", " s"),
    "wait_p90": Figure("Wait, 90th percentile", " s"),
    "wait_p99": Figure("Wait, 99th percentile", " s"),
    "expired": Figure("Players whose ticket expired", "%", 1),
    "gap_mean": Figure("Team gap, mean", digits=1),
    "gap_p95": Figure("Team gap, 95th percentile", digits=1),
    "spread_mean": Figure("Team spread, mean"),
    "spread_p95": Figure("Team spread, 95th percentile"),
    "quality_mean": Figure("Quality, mean", digits=3),
    "true_gap_mean": Figure("Gap in hidden strength, mean", digits=1),
    "lopsided": Figure("Lopsided games", "%", 1),
}
BAND_FIGURES = {
    "rating": Figure("Rating"),
    "wait_p50": Figure("Median", " s"),
    "wait_p90": Figure("90th", " s"),
    "wait_p99": Figure("99th", " s"),
    "expired": Figure("Expired", "%", 1),
}
CONVERGENCE_ROWS = 6
FEW_GAMES = 20
SPREAD_CAPTION = (
    "Spread is that of each lobby's widest team. It can pass max_team_spread, because a party "
    "that is wider than the limit raises it for its own team."
)
FEW_GAMES_CAPTION = (
    "Too few games to show much: ratings settle in about 20 duels, or 100 or more games of 5 v 5. "
    "To watch that, raise `hours`."
)


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # the leading columns that hold names, not numbers
    caption: str = ""


def overview(study: Study) -> Table:
    rows = [
        [figure.label, *(figure.text(variant.figures.get(key)) for variant in study.variants)]
        for key, figure in FIGURES.items()
        if any(key in variant.figures for variant in study.variants)
    ]
    has_spread = any(v.curves.get("spread", [0])[-1] for v in study.variants)
    caption = SPREAD_CAPTION if has_spread else ""
    return Table("Overview", _names(study, study.swept or ""), rows, caption=caption)


def waits(study: Study) -> Table:
    several = len(study.variants) > 1
    bands = dict.fromkeys(band for variant in study.variants for band in variant.bands)
    rows = [
        [
            band,
            *[variant.name] * several,
            *(figure.text(variant.bands[band].get(key)) for key, figure in BAND_FIGURES.items()),
        ]
        for band in bands
        for variant in study.variants
        if band in variant.bands
    ]
    header = ["Players", *[study.swept or "Settings"] * several]
    header += [figure.label for figure in BAND_FIGURES.values()]
    return Table("Waits by rating band", header, rows, 1 + several)


def convergence(study: Study) -> Table:
    last = min(len(variant.convergence) for variant in study.variants) - 1
    shown = {round(last * row / (CONVERGENCE_ROWS - 1)) for row in range(CONVERGENCE_ROWS)}
    rows = [
        [str(games), *(f"{variant.convergence[games]:.0f}" for variant in study.variants)]
        for games in sorted(shown)
        if last > 0
    ]
    caption = FEW_GAMES_CAPTION if last < FEW_GAMES else ""
    return Table("Newcomers' rating error", _names(study, "Games played"), rows, caption=caption)


def _names(study: Study, corner: str) -> list[str]:
    return [corner, *(variant.name for variant in study.variants)]
