"""What keeps a ticket and its candidates from being a lobby, in words and figures."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from evenmatch.matcher.explain.report import Obstacle
from evenmatch.matcher.explain.short import count
from evenmatch.matcher.explain.standing import Standing, limit_at
from evenmatch.matcher.explain.trial import Trial
from evenmatch.schemas.records import Seating
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

# Sets of up to this many roles are checked for a shortage that no single role shows.
MAX_ROLES_TOGETHER = 3


def players_needed(own: Standing) -> int:
    return next((size for size in range(own.most + 1) if own.sizes >> size & 1), own.least)


def players_available(own: Standing, candidates: list[Standing]) -> int:
    """A backfill among the candidates is a lobby to join, and brings no players to a new one."""
    joining = (each for each in candidates if not each.ticket.backfill)
    return len({player for each in (own, *joining) for player in each.ticket.players})


def find_obstacles(
    own: Standing, candidates: list[Standing], settings: Settings, skills: SkillTable, now: float
) -> list[Obstacle]:
    if not own.sizes:
        detail = f"no lobby of {own.least} to {own.most} players suits its party and the queue"
        return [Obstacle("size", detail)]
    if own.regions is not None and not own.regions:
        limit = limit_at(own.queue.max_ping_ms, own.waiting.since, now)
        return [Obstacle("ping", f"none of its pings is within max_ping_ms, which is {limit:g}")]
    joining = [each for each in candidates if not each.ticket.backfill]
    lacking = players_needed(own) - players_available(own, joining)
    if lacking > 0 or (own.ticket.backfill and not joining):
        found = [Obstacle("players", f"it needs {count(max(lacking, 1), 'more player')}")]
        if shortage := _role_shortage(own, joining):
            found.append(Obstacle("roles", shortage))
    else:
        trial = Trial(own, joining, settings, skills, now)
        found = _lobby_obstacles(own, joining, trial, skills, now)
    if backfill := next((each for each in candidates if each.ticket.backfill), None):
        detail = f"the backfill {backfill.ticket.ticket_id} accepts it but is not filled either"
        found.append(Obstacle("backfill", detail))
    return found


def _lobby_obstacles(
    own: Standing, candidates: list[Standing], trial: Trial, skills: SkillTable, now: float
) -> list[Obstacle]:
    rules, lobby = trial.binding_rules()
    among = f"its {count(len(candidates), 'candidate')}"
    if len(trial.candidates) < len(candidates):
        among = f"the nearest {len(trial.candidates)} of {among}"
    if lobby is None:
        return [Obstacle("parties", _parties(own, trial.candidates))]
    if not rules:
        detail = "a lobby is possible, and the next sweeps should find it (limits.search_steps)"
        return [Obstacle("search", detail)]
    members = [own] + [each for each in candidates if each.ticket.ticket_id in lobby.tickets]
    since = min(each.waiting.since for each in members)
    details = {
        "size": f"{among} agree on no one lobby size",
        "queries": f"{among} refuse one another",
        "ping": f"no one region is within the ping limit for enough of {among}",
        "bracket": f"{among} are outside one another's rating brackets",
        "roles": _role_shortage(own, candidates) or f"the roles cannot all be filled from {among}",
    }
    if "max_team_gap" in rules:
        means = [team.rating or 0.0 for team in lobby.teams]
        gap, limit = max(means) - min(means), limit_at(own.queue.max_team_gap, since, now)
        details["max_team_gap"] = _over("a gap between teams", gap, "max_team_gap", limit)
    if "max_team_spread" in rules:
        spread = _spread(lobby, members, skills)
        limit = limit_at(own.queue.max_team_spread, since, now)
        details["max_team_spread"] = _over(
            "a spread within a team", spread, "max_team_spread", limit
        )
    return [Obstacle(rule, details[rule]) for rule in rules]


def _role_shortage(own: Standing, candidates: list[Standing]) -> str | None:
    """The smallest sets of roles that have more seats in a full lobby than players to take them."""
    queue = own.queue
    if not queue.roles or own.least != queue.lobby_size:
        return None
    playable: dict[str, frozenset[str]] = {}
    for standing in (own, *candidates):
        for player, roles in _roles(standing):
            playable[player] = playable.get(player, roles) | roles
    supply = Counter(playable.values())
    for size in range(1, min(MAX_ROLES_TOGETHER + 1, len(queue.roles))):
        shortages = []
        for names in combinations(queue.roles, size):
            seats = queue.team_count * sum(queue.roles[name] for name in names)
            able = sum(players for roles, players in supply.items() if roles.intersection(names))
            if able < seats:
                shortages.append(f"{' or '.join(names)} (needs {seats}, has {able})")
        if shortages:
            return f"too few players for the role {', and for '.join(shortages)}"
    return None


def _roles(standing: Standing) -> Iterator[tuple[str, frozenset[str]]]:
    ticket = standing.ticket
    held = (ticket.backfill and ticket.backfill.roles) or {}
    for player in ticket.players:
        listed = [held[player]] if player in held else (ticket.roles or {}).get(player)
        yield player, frozenset(listed or standing.queue.roles)


def _parties(own: Standing, candidates: list[Standing]) -> str:
    sizes = Counter(len(each.ticket.players) for each in (own, *candidates))
    parties = ", ".join(f"{sizes[size]} of {count(size, 'player')}" for size in sorted(sizes))
    players = f"{own.least}" if own.least == own.most else f"{own.least} to {own.most}"
    teams = f" in {own.queue.team_count} equal teams" if own.queue.team_count > 1 else ""
    return f"parties are never split, and the tickets ({parties}) do not make {players}{teams}"


def _spread(lobby: Seating, members: list[Standing], skills: SkillTable) -> float:
    given = {p: r for each in members for p, r in (each.ticket.ratings or {}).items()}
    ladder = members[0].queue.rated_by or ""
    teams = [[given.get(p, skills.rating(ladder, p)) for p in t.players] for t in lobby.teams]
    return max(max(team) - min(team) for team in teams if team)


def _over(what: str, value: float, setting: str, limit: float) -> str:
    return f"the best lobby found has {what} of {round(value, 1):g}, and {setting} is {limit:g}"
