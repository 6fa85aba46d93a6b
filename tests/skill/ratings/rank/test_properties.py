"""Seeded careers: what must hold of every rank, whatever happens to it."""

import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from evenmatch.schemas.ranks import why_rank_changed
from evenmatch.schemas.records import Rank
from evenmatch.skill.ratings.refusals import RefusedError
from tests.skill.ratings.helpers import DAY, MODELS
from tests.skill.ratings.rank.helpers import Studio

POLICIES = ("last", "no-gain", "unchanged")
NAMES = [f"p{number}" for number in range(8)]


def career(seed, between=lambda studio: None, **keys):
    """Games of every kind, near the bottom, a tier's edge or the top, among all else."""
    rng, model = random.Random(seed), MODELS[seed % len(MODELS)]
    # A tick forgets old match ids, which would put a refund out of reach in one run only.
    more = f'leavers = "{POLICIES[seed % 5 % 3]}"\nmatch_memory_sec = 1e9'
    studio = Studio(model=model, placement_games=2, keys=more, **keys)
    level = rng.choice([1200, 1600, 1900, 2000])
    for name in NAMES[:6]:
        studio.give(name, rng.gauss(level, 40))
    for number in range(120):
        studio.day += rng.choice([0.01, 0.01, 0.3, 2, 17])
        between(studio)
        draw, name = rng.random(), rng.choice(NAMES)
        with suppress(RefusedError):
            if draw < 0.85:
                play_any_game(studio, rng, f"g{number}")
            elif draw < 0.9:
                studio.refund(match_id=f"g{number - rng.randint(1, 9)}")
            elif draw < 0.93:
                studio.refund(player=name)
            elif draw < 0.97:
                studio.give(name, rng.gauss(level, 40), games=rng.choice([1, 50]))
            elif draw < 0.98:
                studio.season(rng.choice([0.9, 1]))
            else:
                studio.rater.erase(name)
                studio.published.append(name)
    studio.wait()
    return studio


def play_any_game(studio, rng, match_id):
    teams, size = rng.choice([(2, 1), (2, 1), (2, 3), (5, 1), (1, 2)])
    names = rng.sample(NAMES, teams * size)
    listed = [" ".join(names[team::teams]) for team in range(teams)] + [""] * (teams == 1)
    studio.play(
        *listed,
        ranks=[rng.randint(1, 4) for _ in listed],
        joined=names[0] if size > 1 and rng.random() < 0.3 else "",
        left=(names[-1],) if rng.random() < 0.15 else (),
        void=rng.random() < 0.05,
        match_id=match_id,
        ended_at=datetime.fromtimestamp(studio.now - rng.choice([0, 0, 0, 3 * DAY]), UTC),
    )


def ratings_of(studio):
    return [each for each in studio.published if not isinstance(each, str)]


@pytest.mark.parametrize("seed", range(18))
def test_every_point_is_accounted_for(seed):
    totals, exceptions = {}, {"bottom", "joined", "shield"}
    for rating in career(seed, Studio.wait).published:
        if isinstance(rating, str):  # an erasure
            totals.pop(rating, None)
            continue
        rank, details = rating.rank, rating.rank_details
        before, totals[rating.player] = totals.get(rating.player), details.total
        assert why_rank_changed(rating)
        assert (rank is None) == rating.provisional == (details.placement_left > 0)
        if rank is None:
            continue
        assert (
            details.moved == "placed" if before is None else details.total == before + rank.change
        )
        assert details.total >= 0
        if details.exception:
            assert details.exception in exceptions and rank.change != details.base + details.pull
        elif details.cause in ("win", "loss", "draw", "left"):
            assert rank.change == details.base + details.pull
            assert details.cause != "win" or rank.change > 0
            assert details.cause not in ("loss", "left") or rank.change < 0
        assert details.cause not in ("loss", "left", "bots") or rank.change <= 0


@pytest.mark.parametrize("seed", range(18))
def test_rank_changes_nothing_that_matching_reads(seed):
    def hidden(studio):
        return [
            replace(each, provisional=False, tier=None, rank=None, rank_details=None)
            for each in ratings_of(studio)
            if not each.rank_details or each.rank_details.cause not in ("decay", "bots")
        ]

    assert hidden(career(seed, Studio.wait)) == hidden(career(seed, Studio.wait, rank=None))


@pytest.mark.parametrize("seed", range(18))
def test_restarts_change_nothing_and_a_replay_comes_to_the_same_ranks(seed):
    def restart_and_wait(studio):
        if rng.random() < 0.2:
            studio.restart()
        studio.wait()

    def games_and_ends(studio):
        games = [each for each in ratings_of(studio) if each.match_id and each.change]
        return games, [studio.get(name) for name in NAMES]

    rng, live = random.Random(seed), career(seed, Studio.wait)
    assert career(seed, restart_and_wait).published == live.published
    assert games_and_ends(career(seed)) == games_and_ends(live)


def against_a_peer(studio, level, wins, **fields):
    """The others stay at the level at which the player began, so an even record is worth that."""
    for name in "mate", "foe", "other":
        studio.give(name, level)
    return studio.play("ann mate", "foe other", ranks=(1, 2) if wins else (2, 1), **fields)["ann"]


def refunded(studio, level, wins):
    studio.refund(match_id=against_a_peer(studio, level, wins).match_id)


# Each is a thing that a player may do, with the wins less the losses that it deserves.
TRICKS = {
    "win": (1, lambda s, level: against_a_peer(s, level, True)),
    "lose": (-1, lambda s, level: against_a_peer(s, level, False)),
    "dodge": (-1, lambda s, level: against_a_peer(s, level, False, left=("ann",))),
    "join a win": (1, lambda s, level: against_a_peer(s, level, True, joined="ann")),
    "join a loss": (-1, lambda s, level: against_a_peer(s, level, False, joined="ann")),
    "beat bots": (0, lambda s, level: s.play("ann", "")),
    "idle": (0, lambda s, level: s.wait(20)),
    "refund a loss": (0, lambda s, level: refunded(s, level, False)),
    "refund a win": (0, lambda s, level: refunded(s, level, True)),
    "season": (0, lambda s, level: s.season(keep=1)),
}


def even_pattern(rng):
    """Winning and losing in any order and in any way, but as often."""
    lose = rng.choice(["lose", "dodge", "join a loss"])
    win = "join a win" if lose == "join a loss" else "win"
    others = [name for name, (worth, _) in TRICKS.items() if not worth]
    pattern = [lose, win] * rng.randint(1, 4) + rng.sample(others, rng.randint(0, 2))
    rng.shuffle(pattern)
    return pattern


@pytest.mark.parametrize("seed", range(40))
def test_no_even_pattern_gains_points(seed):
    """A rank may stand a few steps high after a pattern's wins. Repeating it must add nothing."""
    rng = random.Random(seed)
    pattern, level = even_pattern(rng), rng.choice([1000, 1200, 1595, 1600, 1895, 2000])
    studio = Studio(placement_games=rng.choice([0, 2]), keys=f'leavers = "{rng.choice(POLICIES)}"')
    start, totals = studio.give("ann", level).rank_details.total, []
    for _ in range(20):
        for trick in pattern:
            TRICKS[trick][1](studio, level)
        totals.append(studio.total("ann") or 0)
    assert max(totals) <= start + 60, pattern
    assert max(totals[10:]) <= max(start, *totals[:10]) + 5, pattern


@pytest.mark.parametrize("seed", range(30))
def test_a_loss_a_dodge_or_idleness_never_leaves_a_player_better_off(seed):
    """Than a twin who plays the same games but for that. A shield can save two losses."""
    rng = random.Random(seed)
    level, policy = rng.choice([1200, 1590, 1750, 1950]), rng.choice(POLICIES)
    plain, tricky = (Studio(keys=f'leavers = "{policy}"') for _ in range(2))
    for studio in plain, tricky:
        studio.give("ann", level)
    for _ in range(40):
        if rng.random() < 0.3:
            TRICKS[rng.choice(["lose", "dodge", "idle", "beat bots", "refund a loss"])][1](
                tricky, level
            )
        game = rng.choice(["win", "lose"])
        for studio in plain, tricky:
            TRICKS[game][1](studio, level)
        shield = 40 * (level in (1590, 1950))
        assert tricky.total("ann") <= plain.total("ann") + 1 + shield


def test_points_that_the_hidden_rating_does_not_back_melt_away():
    studio = Studio()
    studio.give("ann", 1500, rank=Rank("diamond", 1, 0))
    for number in range(40):
        against_a_peer(studio, 1500, wins=number % 2)
    assert studio.total("ann") == pytest.approx(450, abs=20)
