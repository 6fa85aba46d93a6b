"""A match with bots, leavers or late joiners, put so that any model can rate it.

The match that a model learns from is that of the teams as they began (`seats`), with a stand-in
for each bot. Leavers are rated in further passes, which teach nothing.
"""

from collections.abc import Mapping, Sequence

from evenmatch.schemas.ladder_settings import LeaverPolicy
from evenmatch.schemas.records import Result, ResultTeam
from evenmatch.skill.ratings.bots import BotStrength
from evenmatch.skill.ratings.model import Model
from evenmatch.skill.ratings.results import final_ranks
from evenmatch.skill.ratings.seats import BOT, Seats, fixture_of, seats_of
from evenmatch.skill.ratings.values import Player, Skill, Teams

# Each team with a leaver costs one more pass of the model; past this many they share passes.
MAX_LEAVER_PASSES = 8
# A pass costs the square of the number of teams, so matches with more than this get two.
MANY_TEAMS = 200


def forecast_match(
    model: Model, result: Result, teams: Teams, at: float, bots: BotStrength
) -> list[list[float]]:
    """`teams` has the listed players of each of the result's teams."""
    seats = seats_of(result)
    if not any(teams):
        return [[0.5] * len(teams) for _ in teams]
    if any([team.bots or team.joined for team in result.teams]):
        teams = _lined_up(seats, _players_by_name(model, result, teams, seats, bots))
    return model.forecast(teams, at, fixture_of(result, seats))


def rate_match(
    model: Model, result: Result, teams: Teams, at: float, policy: LeaverPolicy, bots: BotStrength
) -> list[Skill]:
    """As `Model.play`, but that a leaver never gains, and one who joined late is left alone.

    Late joiners must not lose. Were they to gain, their ratings would rise without end.
    """
    seats, left, ranks = seats_of(result), set(result.left), final_ranks(result)
    players = _players_by_name(model, result, teams, seats, bots)
    penalties: dict[str, Skill] = {}
    if left and policy == "last":
        if left.difference(*seats):  # a substitute left in their turn
            later = [_substituted(team, names, left) for team, names in zip(result.teams, seats)]
            penalties = _penalties(model, later, players, ranks, at, left)
        penalties |= _penalties(model, seats, players, ranks, at, left)
    lined_up = _lined_up(seats, players)
    if BOT in players:
        bots.learn(model, lined_up, ranks, at, players[BOT])
    # The real match goes last, since the model learns from it.
    skills = _by_name(seats, model.play(lined_up, ranks, at)) | penalties

    given = []
    for team in result.teams:
        joined = set(team.joined)
        for name in team.players:
            before = players[name].skill
            after = skills.get(name, before)
            if name in left:  # Even last place may pay, where it is shared with stronger teams.
                is_kept = policy == "unchanged" or after.rating > before.rating
            else:
                is_kept = name in joined
            given.append(before if is_kept else after)
    return given


def _penalties(
    model: Model,
    seats: Seats,
    players: Mapping[str, Player],
    ranks: Sequence[int],
    at: float,
    left: set[str],
) -> dict[str, Skill]:
    """Each seated leaver's skill, had their team come last."""
    deserted = [i for i, names in enumerate(seats) if not left.isdisjoint(names)]
    passes = MAX_LEAVER_PASSES if len(seats) <= MANY_TEAMS else 2
    teams, bottom, found = _lined_up(seats, players), max(ranks) + 1, {}
    for start in range(min(len(deserted), passes)):
        sunk = set(deserted[start::passes])
        lowered = [bottom if i in sunk else rank for i, rank in enumerate(ranks)]
        skills = _by_name(seats, model.rate(teams, lowered, at))
        found.update({name: skills[name] for i in sunk for name in seats[i] if name in left})
    return found


def _substituted(team: ResultTeam, seats: Sequence[str], left: set[str]) -> list[str]:
    """The seats, with the leavers who have none put in: in other leavers' places first."""
    names = list(seats)
    substitutes = sorted(left.intersection(team.players).difference(seats))
    places = sorted(range(len(names)), key=lambda place: names[place] not in left)
    for place, name in zip(places, substitutes):
        names[place] = name
    return names


def _players_by_name(
    model: Model, result: Result, teams: Teams, seats: Seats, bots: BotStrength
) -> dict[str, Player]:
    players: dict[str, Player] = {}
    for listed, team in zip(result.teams, teams):
        players.update(zip(listed.players, team))
    if any(BOT in names for names in seats):
        players[BOT] = bots.stand_in(model, list(players.values()))
    return players


def _lined_up(seats: Seats, players: Mapping[str, Player]) -> Teams:
    return [[players[name] for name in names] for names in seats]


def _by_name(seats: Seats, skills: list[Skill]) -> dict[str, Skill]:
    return dict(zip([name for names in seats for name in names], skills))
