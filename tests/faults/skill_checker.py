"""The judge of what each player counts for in a lobby, and of the limits on that."""

from collections import defaultdict
from statistics import fmean

from tests.faults.rating_checker import START

ROUNDING_POINTS = 0.01


def players_count_at_their_ratings(history):
    """The matcher never waits for a rating, so any that the ladder has published will do."""
    published, bonuses = defaultdict(list), defaultdict(set)
    for rating in history.ratings:
        published[rating["ladder"], rating["player"]].append(rating)
        bonuses[rating["ladder"]].update(rating["party_bonus"][:1])
    for lobby in history.lobbies:
        name, mode = lobby["lobby_id"], history.queue_of(lobby).get("mode")
        role_of = {p: role for team in lobby["teams"] for p, role in team["roles"].items()}
        for seat in lobby["details"]:
            ticket, bonus = history.tickets[seat["ticket_id"]], seat.get("party_bonus", 0)
            # The workload's parties are pairs.
            if bonus and not (len(seat["players"]) > 1 and _among(bonus, bonuses[lobby["ladder"]])):
                yield f"{name} gives {seat['players']} a bonus of {bonus}"
            for player, counted in seat["ratings"].items():
                role = role_of.get(player)
                due = _brought(ticket, player, role) or [
                    START,
                    *(_whole(each, mode, role) for each in published[lobby["ladder"], player]),
                ]
                if not _among(counted, due):
                    yield f"{name} counts {player} as {role} at {counted}, and not at one of {due}"


def teams_are_even_enough(history):
    """Of new lobbies, since a backfill does not tell the ratings of those seated."""
    for lobby in history.lobbies:
        name, queue = lobby["lobby_id"], history.queue_of(lobby)
        if lobby["type"] != "lobby" or "max_team_gap" not in queue:
            continue
        if lobby.get("mode") != queue.get("mode"):
            yield f"{name} has the mode {lobby.get('mode')}"
        counted = {
            player: rating + seat.get("party_bonus", 0)
            for seat in lobby["details"]
            for player, rating in seat["ratings"].items()
        }
        means = [fmean(map(counted.get, team["players"])) for team in lobby["teams"]]
        if not all(_among(team["rating"], [mean]) for team, mean in zip(lobby["teams"], means)):
            yield f"{name} does not rate its teams at {means}"
        if (gap := max(means) - min(means)) > queue["max_team_gap"] + ROUNDING_POINTS:
            yield f"{name} has teams {gap} apart"
        for role in queue["roles"] if "max_role_gap" in queue else ():
            means = [
                fmean(counted[player] for player, given in team["roles"].items() if given == role)
                for team in lobby["teams"]
            ]
            if (gap := max(means) - min(means)) > queue["max_role_gap"] + ROUNDING_POINTS:
                yield f"{name} has each team's {role} {gap} apart"


def _brought(ticket, player, role):
    """The ticket's own rating, if it has one."""
    own = ticket.get("role_ratings", {}).get(player, {}).get(role)
    own = own or ticket.get("ratings", {}).get(player)
    return [own] if own else []


def _whole(rating, mode, role):
    base = rating["rating"]
    return rating["by_mode"].get(mode, base) + rating["by_role"].get(role, base) - base


def _among(value, values):
    return any(abs(value - each) < ROUNDING_POINTS for each in values)
