"""A study's figures as text, for the terminal and the report alike."""

from typing import NamedTuple

from msgspec.structs import replace

from evenmatch.sim.study import Estimate, Study, Variant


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
    "seated_share": Figure("Share of the players seated", "%", 1),
    "flexible_share": Figure("Share of the flexible players", "%", 1),
    "lobbies": Figure("Lobbies"),
    "backfills": Figure("Backfills"),
    "wait_mean": Figure("Wait, mean", " s", 1),
    "wait_p50": Figure("Wait, median", " s"),
    "wait_p90": Figure("Wait, 90th percentile", " s"),
    "wait_p99": Figure("Wait, 99th percentile", " s"),
    "one_queue_wait_mean": Figure("Wait with one queue, mean", " s", 1),
    "flexible_wait_mean": Figure("Wait with several queues, mean", " s", 1),
    "favourite_mean": Figure("Flexible players in their favourite", "%", 1),
    "expired": Figure("Players whose ticket expired", "%", 1),
    "cooled_mean": Figure("Players who sat out a cooldown", "%", 1),
    "cost_mean": Figure("Cost, mean", digits=1),
    "lag_mean": Figure("Ping over the best region's", " ms", 1),
    "off_role_mean": Figure("Players off their first role", "%", 1),
    "open_seats_mean": Figure("Open seats in a lobby", digits=2),
    "gap_mean": Figure("Team gap, mean", digits=1),
    "gap_p95": Figure("Team gap, 95th percentile", digits=1),
    "role_gap_mean": Figure("Gap between opposing roles, mean", digits=1),
    "role_gap_p95": Figure("Gap between opposing roles, 95th", digits=1),
    "spread_mean": Figure("Team spread, mean"),
    "spread_p95": Figure("Team spread, 95th percentile"),
    "quality_mean": Figure("Quality, mean", digits=3),
    "true_gap_mean": Figure("Gap in hidden strength, mean", digits=1),
    "true_role_gap_mean": Figure("Hidden gap between roles, mean", digits=1),
    "lopsided": Figure("Lopsided games", "%", 1),
}
BAND_FIGURES = {
    "rating": Figure("Rating"),
    "wait_p50": Figure("Median", " s"),
    "wait_p90": Figure("90th", " s"),
    "wait_p99": Figure("99th", " s"),
    "expired": Figure("Expired", "%", 1),
}
GROUP_FIGURES = {"players": Figure("Players"), "wait_mean": Figure("Mean", " s", 1)} | {
    key: figure for key, figure in BAND_FIGURES.items() if key != "rating"
}
PARTY_FIGURES = {key: GROUP_FIGURES[key] for key in ("players", "expired")} | {
    "wait_mean": Figure("Wait", " s", 1),
    "met_solos": Figure("Met solos"),
    "won": Figure("Won", "%", 1),
    "chance": Figure("True chance", "%", 1),
    "bonus": Figure("Bonus"),
}
RANK_FIGURES = {
    "share": Figure("Players", "%", 1),
    "rating": Figure("Rating"),
    "skill": Figure("Hidden skill"),
    "near": Figure("Near rating", "%"),
    "win": Figure("A win"),
    "loss": Figure("A loss"),
}
GROUP_TITLES = {"region": "best region", "role": "first role", "hour": "hour of the day"}
COST_CAPTION = (
    "A matched player's cost, in rating points, is the standard deviation of their lobby's "
    "ratings, plus its team gap, plus their ping over their best region's. * marks settings "
    "that no others beat on both wait and cost."
)
PARTY_CAPTION = (
    "Met solos counts the games in which a team whose largest party had this size faced a team of "
    "solos. The true chance comes from hidden skill, and is the share won without the luck. The "
    "bonus is what the ladder has learned that each player gains in such a party."
)
RANK_CAPTION = (
    "Those who played, by their tier as the run ends. A rank is near if it is within one division "
    "of where the player's rating belongs. A win and a loss are the mean points that one gave."
)
MOST_IN_DETAIL = 8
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


def unbeaten(study: Study) -> list[Variant]:
    """Those that no other beats on both wait and cost, the quickest first."""
    costed = [v for v in study.variants if {"wait_mean", "cost_mean"} <= v.figures.keys()]
    costed.sort(key=lambda v: (v.figures["wait_mean"].mean, v.figures["cost_mean"].mean))
    best: list[Variant] = []
    for variant in costed:
        if not best or variant.figures["cost_mean"].mean < best[-1].figures["cost_mean"].mean:
            best.append(variant)
    return best


def in_detail(study: Study) -> Study:
    """Of a grid too large to show side by side, some of the unbeaten, spread over their waits."""
    tagged = zip(study.variants, _tags(study))
    study = replace(study, variants=[replace(v, name=tag or v.name) for v, tag in tagged])
    if len(study.variants) <= MOST_IN_DETAIL:
        return study
    best = unbeaten(study) or study.variants
    places = {round(n * (len(best) - 1) / (MOST_IN_DETAIL - 1)) for n in range(MOST_IN_DETAIL)}
    return replace(study, variants=[best[place] for place in sorted(places)])


def _tags(study: Study) -> list[str]:
    """Numbers for the settings of a grid, whose names are too long to head a column."""
    is_grid = bool(study.swept) and any("=" in each.name for each in study.variants)
    return [f"#{n + 1}" * is_grid for n in range(len(study.variants))]


def wait_against_cost(study: Study) -> Table:
    keys, best = ("wait_mean", "cost_mean", "wait_p90", "expired"), unbeaten(study)
    rows = [
        [
            f"{tag} {each.name}".lstrip() + " *" * any(each is one for one in best),
            *(FIGURES[key].text(each.figures.get(key)) for key in keys),
        ]
        for each, tag in zip(study.variants, _tags(study))
        if len(study.variants) > 1
    ]
    header = [study.swept or "Settings", "Mean wait", "Mean cost", "90th wait", "Expired"]
    return Table("Wait against cost", header, rows, caption=COST_CAPTION)


def overview(study: Study) -> Table:
    rows = _side_by_side([variant.figures for variant in study.variants])
    has_spread = any(v.curves.get("spread", [0])[-1] for v in study.variants)
    caption = SPREAD_CAPTION if has_spread else ""
    return Table("Overview", _names(study, study.swept or ""), rows, caption=caption)


def queues(study: Study) -> list[Table]:
    """The queues side by side, or for several settings a table a queue."""
    if len(study.variants) == 1:
        own = study.variants[0].queues
        return [Table("Each queue", ["", *own], _side_by_side(list(own.values())))]
    return [
        Table(
            f"Queue {name}",
            _names(study, study.swept or ""),
            _side_by_side([variant.queues.get(name, {}) for variant in study.variants]),
        )
        for name in dict.fromkeys(name for variant in study.variants for name in variant.queues)
    ]


def _side_by_side(columns: list[dict[str, Estimate]]) -> list[list[str]]:
    return [
        [figure.label, *(figure.text(column.get(key)) for column in columns)]
        for key, figure in FIGURES.items()
        if any(key in column for column in columns)
    ]


def parties(study: Study) -> Table:
    groups = [variant.groups.get("party", {}) for variant in study.variants]
    table = _by_group(study, "Parties", "Size", groups, PARTY_FIGURES)
    return table._replace(caption=PARTY_CAPTION if "Won" in table.header else "")


def ranks(study: Study) -> list[Table]:
    return [
        _by_group(
            study,
            f"Ranks on the ladder {ladder}",
            "Tier",
            [variant.ranks.get(ladder, {}) for variant in study.variants],
            RANK_FIGURES,
        )._replace(caption=RANK_CAPTION)
        for ladder in dict.fromkeys(name for variant in study.variants for name in variant.ranks)
    ]


def waits(study: Study) -> Table:
    groups = [variant.bands for variant in study.variants]
    return _by_group(study, "Waits by rating band", "Players", groups, BAND_FIGURES)


def waits_by(study: Study, kind: str) -> Table:
    groups = [variant.groups.get(kind, {}) for variant in study.variants]
    title = f"Waits by {GROUP_TITLES[kind]}"
    return _by_group(study, title, kind.capitalize(), groups, GROUP_FIGURES)


def _by_group(
    study: Study,
    title: str,
    corner: str,
    groups: list[dict[str, dict[str, Estimate]]],
    figures: dict[str, Figure],
) -> Table:
    several = len(study.variants) > 1
    known = {key for own in groups for group in own.values() for key in group}
    figures = {key: figure for key, figure in figures.items() if key in known}
    rows = [
        [
            name,
            *[variant.name] * several,
            *(figure.text(own[name].get(key)) for key, figure in figures.items()),
        ]
        for name in dict.fromkeys(name for own in groups for name in own)
        for variant, own in zip(study.variants, groups)
        if name in own
    ]
    header = [corner, *[study.swept or "Settings"] * several]
    return Table(title, header + [each.label for each in figures.values()], rows, 1 + several)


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
