"""A result on its way through a ladder: is it new, what the model makes of it, what is kept."""

from evenmatch.schemas.records import Rating, Result
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.ledger import LINE, MAX_SEATS, SERIALS, healing_per_point, line_for
from evenmatch.skill.ratings.lineups import forecast_match, rate_match
from evenmatch.skill.ratings.model import YEAR_SEC
from evenmatch.skill.ratings.rank.dodging import rate_sparing_leavers
from evenmatch.skill.ratings.rank.ranking import Move
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.results import MOST_GAMES, ended_at, fingerprint, human_teams
from evenmatch.skill.ratings.values import Player, Seen, Skill


def rate_result(
    ladder: Ladder, result: Result, names: list[str], now: float, latest: float
) -> list[Rating]:
    """Takes a valid result. `latest` is the last time at which the match can really have ended."""
    match_id, outcome, matches = result.match_id, fingerprint(result), ladder.matches
    if match_id in matches.seen:
        first = matches.seen[match_id]
        if first.fingerprint != outcome or not _has_teams_of(ladder, result, first.number):
            raise RefusedError(
                "already_reported",
                f"match {match_id!r} was already reported with another outcome, which stands",
            )
        return []
    is_dated: bool = result.at is not None or result.ended_at is not None
    at: float = ended_at(result, now)
    if is_dated and at <= matches.forgotten_until:
        raise RefusedError(
            "too_old",
            f"match {match_id!r} may have been rated already: ladder {ladder.name!r} has "
            "forgotten the ids of matches that ended as long ago, by `match_memory_sec` or "
            "`match_memory_count`",
        )
    among_humans = human_teams(result)
    is_against_bots: bool = len(among_humans.teams) < 2 and not result.void
    if ladder.ranking is not None:
        ladder.ranking.idleness.hear_result(result.at, min(at, latest))
    if result.void:
        ratings = []
    elif is_against_bots:
        ratings = _pass_over(ladder, match_id, names, now)
    else:
        ratings = _play(ladder, among_humans, names, at, now)
    # Once it is forgotten, a date far ahead would otherwise bar every result until then.
    ended = min(at, latest) if is_dated else None
    seen = Seen(matches.count + 1, now, outcome, ended, is_against_bots)
    matches.add(match_id, seen, ladder.settings.match_memory_count)
    return ratings


def predict_result(ladder: Ladder, result: Result, now: float) -> list[list[float]]:
    teams = [[ladder.current(p) or ladder.newcomer() for p in t.players] for t in result.teams]
    at = ladder.clock.read(ended_at(result, now))
    return forecast_match(ladder.model, result, teams, at, ladder.bots)


def _has_teams_of(ladder: Ladder, result: Result, number: int) -> bool:
    """A fingerprint does not show who played with whom among teams that tied."""
    pairs = set()
    for place, team in enumerate(result.teams):
        for name in team.players:
            player = ladder.players.get(name)
            if player and (line := line_for(player.ledger, number % SERIALS)):
                pairs.add((place, line.team))
    return len(pairs) == len(dict(pairs)) == len({pair[1] for pair in pairs})


def _pass_over(ladder: Ladder, match_id: str, names: list[str], now: float) -> list[Rating]:
    """A game against only bots moves no one. Those who have a rank to watch are told so."""
    if ladder.ranking is None:
        return []
    ratings = ladder.announce_to(names, now)
    for name in names:
        if player := ladder.players.get(name):
            move = ladder.ranking.no_move(player, "bots")
            ratings.append(ladder.report(name, player, 0.0, now, move, match_id))
    return ratings


def _play(ladder: Ladder, result: Result, names: list[str], at: float, now: float) -> list[Rating]:
    known, model, ranking = ladder.players, ladder.model, ladder.ranking
    model.admit(result)
    ratings: list[Rating] = ladder.announce_to(names, now) if ladder.unannounced else []
    if model.minds_absence:
        at = ladder.clock.advance(at)
    teams: list[list[Player]] = []
    ranks: list[int] = []
    is_regular: bool = not result.left
    for listed in result.teams:
        teams.append([known.get(name) or ladder.newcomer() for name in listed.players])
        ranks.append(listed.rank)
        if listed.bots or listed.joined:
            is_regular = False
    dodged: dict[str, float] = {}
    if is_regular:
        skills = model.play(teams, ranks, at)
    elif ranking is not None and ladder.settings.leavers == "unchanged":
        skills, dodged = rate_sparing_leavers(model, result, teams, at, ladder.bots)
    else:
        skills = rate_match(model, result, teams, at, ladder.settings.leavers, ladder.bots)
    if ladder.learns_start:
        newcomers = [sum([name not in known for name in team.players]) for team in result.teams]
        if any(newcomers):
            ladder.learned_start.learn(teams, ranks, newcomers)
    serial: int = (ladder.matches.count + 1) % SERIALS
    moves: list[Move] = []
    if ranking is not None:
        for name in names:
            if (player := known.get(name)) and (move := ranking.decay_before_game(player)):
                ratings.append(ladder.report(name, player, 0.0, now, move))
        moves = ranking.take_game(result, teams, skills, dodged, serial)
    if ladder.rosters is not None:
        ladder.rosters.add(serial, names)
    return ratings + _keep_game(ladder, result, teams, skills, moves, serial, at, now)


def _keep_game(
    ladder: Ladder,
    result: Result,
    teams: list[list[Player]],
    skills: list[Skill],
    moves: list[Move],
    serial: int,
    at: float,
    now: float,
) -> list[Rating]:
    """`skills` has an item for each seat, and so has `moves` on a ladder with `rank`."""
    seats, match_id, pack_line = min(len(skills), MAX_SEATS), result.match_id, LINE.pack
    kept_bytes: int = ladder.settings.refund_games * LINE.size
    ratings: list[Rating] = []
    for place in range(len(teams)):
        team, listed = teams[place], result.teams[place]
        side, rank = place % MAX_SEATS, listed.rank
        healing: float = healing_per_point(len(teams), len(team) + listed.bots)
        for n in range(len(team)):
            player, name, skill = team[n], listed.players[n], skills[len(ratings)]
            change: float = skill.rating - player.skill.rating
            player.skill = skill
            _count_game(player, at)
            player.ledger += pack_line(serial, change, seats, side, rank, abs(change) * healing)
            if len(player.ledger) > kept_bytes:
                _drop_lines(ladder, name, player, len(player.ledger) - kept_bytes)
            ladder.players[name] = player
            if ladder.journal:
                ladder.changed_players[name] = None
            move: Move | None = moves[len(ratings)] if moves else None
            ratings.append(ladder.report(name, player, change, now, move, match_id))
    return ratings


def _count_game(player: Player, at: float) -> None:
    games: int = player.games
    player.games = min(games + 1, MOST_GAMES)
    # A late result leaves the player's clock alone, but a wrong date must not stop it.
    last: float = at if player.played_at is None else player.played_at
    if not 0.0 < last - at < YEAR_SEC:
        player.played_at = at


def _drop_lines(ladder: Ladder, name: str, player: Player, size: int) -> None:
    player.games_out_of_reach += size // LINE.size
    if ladder.rosters is not None:
        ladder.rosters.unlist(name, player.ledger[:size])
    del player.ledger[:size]
