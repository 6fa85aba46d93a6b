"""What keeps a ticket and its candidates from being a lobby, in words and figures."""

from collections import Counter

from evenmatch.matcher.engine.demands import QUERIES, SIZE
from evenmatch.matcher.engine.plans import rung_of
from evenmatch.matcher.explain.pairs import sizes_asked, sizes_open
from evenmatch.matcher.explain.report import Obstacle
from evenmatch.matcher.explain.short import costs_in_words, count
from evenmatch.matcher.explain.trial import Trial
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.rules.rule import shown_name
from evenmatch.matcher.store.entry import Entry


def players_needed(own: Entry, candidates: list[Entry], rules: QueueRules) -> int:
    rung = own.kind.rung if rules.demands.by_newest else rung_of([own, *candidates], False)
    return min(sizes_open(own, rung, rules), default=sizes_asked(own, rules)[0])


def players_available(own: Entry, candidates: list[Entry]) -> int:
    """A backfill among the candidates is a lobby to join, and brings no players to a new one."""
    joining = (each for each in candidates if not each.backfill)
    return len({player for each in (own, *joining) for player in each.players})


def find_obstacles(
    own: Entry, candidates: list[Entry], rules: QueueRules, hopes_for: float | None
) -> list[Obstacle]:
    if not sizes_open(own, rules.demands.last_rung, rules):
        least, most = sizes_asked(own, rules)
        detail = f"no lobby of {least} to {most} players suits its party and the queue"
        return [Obstacle(SIZE, detail)]
    for rule in rules.rules:
        if barred := rule.bars(own):
            return [Obstacle(rule.name, barred)]
    joining = [each for each in candidates if not each.backfill]
    kept_empty = sum(each.kind.seats - len(each.players) for each in (own, *joining))
    lacking = players_needed(own, joining, rules) - players_available(own, joining) - kept_empty
    if lacking > 0 or (own.backfill and not joining):
        found = [Obstacle("players", f"it needs {count(max(lacking, 1), 'more player')}")]
        shortages = [(rule.name, rule.shortage(own, joining)) for rule in rules.rules]
        found += [Obstacle(name, shortage) for name, shortage in shortages if shortage]
    else:
        found = _lobby_obstacles(own, joining, rules, hopes_for)
    if backfill := next((each for each in candidates if each.backfill), None):
        detail = f"the backfill {backfill.ticket_id} accepts it but is not filled either"
        found.append(Obstacle("backfill", detail))
    return found


def _lobby_obstacles(
    own: Entry, candidates: list[Entry], rules: QueueRules, hopes_for: float | None
) -> list[Obstacle]:
    trial = Trial(own, candidates, rules)
    binding, lineup = trial.binding_rules()
    among = f"its {count(len(candidates), 'candidate')}"
    if len(trial.candidates) < len(candidates):
        among = f"the nearest {len(trial.candidates)} of {among}"
    if lineup is None:
        return [Obstacle("parties", _parties(own, trial.candidates, rules))]
    if not binding and rules.prices is not None:
        lineup.region = rules.regions.choose(lineup)
        detail = (
            "it waits for a better lobby: it could have one now that costs each player "
            f"{costs_in_words(rules.prices.by_term(lineup))}"
        )
        if hopes_for is not None:
            detail += f", and hopes for about {hopes_for:.0f}"
        return [Obstacle("better_lobby", detail)]
    if not binding:
        detail = "a lobby is possible, and the next sweeps should find it (limits.search_steps)"
        return [Obstacle("search", detail)]
    details = {SIZE: f"{among} agree on no one lobby size", QUERIES: f"{among} refuse one another"}
    for name in set(binding).difference(details):
        rule = rules.named(name)
        details[name] = rule.shortage(own, candidates) or rule.failure(name, lineup, among)
    return [Obstacle(shown_name(name), details[name]) for name in binding]


def _parties(own: Entry, candidates: list[Entry], rules: QueueRules) -> str:
    sizes = Counter(len(each.players) for each in (own, *candidates))
    parties = ", ".join(f"{sizes[size]} of {count(size, 'player')}" for size in sorted(sizes))
    least, most = sizes_asked(own, rules)
    players = f"{least}" if least == most else f"{least} to {most}"
    teams = rules.settings.team_count
    shape = f" in {teams} {'equal ' * rules.seats.are_equal}teams" if teams > 1 else ""
    return f"parties are never split, and the tickets ({parties}) do not make {players}{shape}"
