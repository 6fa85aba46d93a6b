"""Why a lobby has the players that it has, from its record alone."""

from collections.abc import Iterator

from evenmatch.matcher.explain.report import Explanation
from evenmatch.matcher.explain.short import costs_in_words
from evenmatch.schemas.counted import counted_ratings, role_means
from evenmatch.schemas.records import Lobby, TicketDetails


def explain_lobby(lobby: Lobby) -> Explanation:
    summary = "It was the first legal lobby for the longest wait: its queue has no target_wait_sec."
    if lobby.costs:
        summary = (
            f"It costs each player {costs_in_words(lobby.costs)}, the least found. That was less "
            "than they could expect from waiting on, or else one was out of patience."
        )
    return Explanation("", lobby.pool, lobby.queue, lobby.at, "lobby", summary, lobby=lobby)


def players_of(lobby: Lobby) -> Iterator[tuple[TicketDetails, str]]:
    """Each ticket, and its players with their roles and what they counted for."""
    roles = {player: role for team in lobby.teams for player, role in team.roles.items()}
    for each in lobby.details:
        players = (
            player
            + (f" {each.ratings[player]:.0f}" if player in each.ratings else "")
            + (f" as {roles[player]}" if player in roles else "")
            for player in each.players
        )
        bonus = f"; each {each.party_bonus:+.0f} as a party" if round(each.party_bonus) else ""
        yield each, ", ".join(players) + bonus


def opposing_roles(lobby: Lobby) -> Iterator[str]:
    for role, means in role_means(lobby.teams, counted_ratings(lobby)).items():
        if len(means) > 1:
            yield f"{role}: {' v '.join(f'{mean:.0f}' for mean in means)}"


def terms_of(lobby: Lobby) -> Iterator[str]:
    """A line for each cost, the largest first."""
    ratings = list(counted_ratings(lobby).values()) or [0.0]
    means = [f"{team.rating:.1f}" for team in lobby.teams if team.rating is not None]
    seen = {
        "spread": f"ratings run from {min(ratings):.0f} to {max(ratings):.0f}",
        "gap": f"the teams' means are {', '.join(means)}",
        "ping": f"over each player's best region, in {lobby.region or 'no region'}",
        "off_role": "places down the players' lists of roles",
        "role_gap": "between the teams' means in each role, on average",
        "off_role_gap": "how the teams differ in players who are off their favourite role",
        "party_mismatch": "how the teams differ in parties",
        "open_seat": "seats short of the largest lobby",
        "boost": "preferences in queries that are not met",
    }
    for term, points in sorted(lobby.costs.items(), key=lambda each: -each[1]):
        yield f"{points:>9.1f}  {term}: {seen.get(term, 'a rule of the queue')}"
