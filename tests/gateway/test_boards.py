"""Leaderboards against plain sorting, and where each player last played."""

import random

import pytest

from evenmatch import Matcher
from evenmatch.gateway.filler.batch import Entry
from evenmatch.gateway.filler.retention import DAY_SEC, prune
from evenmatch.gateway.filler.skills import Forgotten
from evenmatch.gateway.questions import boards, players
from evenmatch.schemas.records import Abort, Erase, Outcome, Rank, RankDetails, Rating, Ticket
from tests.gateway.tables import SETTINGS, START, fill, fill_in_any_order

REGIONS = ("eu", "us", "asia")


def ranked(player, rating, total):
    rank = Rank(f"tier{total // 300}", 3 - total % 300 // 100, total % 100, 7)
    return Rating(player, rating, rank=rank, rank_details=RankDetails("win", total))


def season(rng):
    """Each partition's entries, and by player: how good their standing is, and their region."""
    names, matcher = [f"p{number}" for number in range(40)], Matcher(SETTINGS)
    partitions, standings, regions = {}, {}, {}

    def add(partition, record, at):
        entries = partitions.setdefault(partition, [])
        entries.append(Entry(record, len(entries), at))

    for turn in range(90):
        now, pair, region = START + 100 * turn, rng.sample(names, 2), rng.choice([*REGIONS, None])
        pings = region and {region: 20.0}
        matcher.add_many(
            [Ticket(f"{turn}{name}", (name,), queue="duel", pings=pings) for name in pair], now
        )
        [lobby] = matcher.sweep(now).lobbies
        add(f"lobbies{turn % 3}", lobby, now)
        if rng.random() < 0.25:
            [abort] = matcher.apply(Abort(lobby.lobby_id, except_=tuple(pair)), now).outcomes
            add(f"outcomes{turn % 2}", abort, now)
        elif region:
            regions |= dict.fromkeys(pair, region)
        name, luck = rng.choice(names), rng.random()
        total, rating = rng.choice([0, 450, rng.randrange(900)]), rng.choice([1400.0, 1650.5])
        if luck < 0.2:
            standings.pop(name, None)
            placing = Rating(name, 3000.0, provisional=True, rank_details=RankDetails("season"))
            add("ratings", placing if luck < 0.1 else Forgotten(name, "default"), now)
        else:
            standings[name] = total, rating
            add("ratings", ranked(name, rating, total), now)
    add("erasures", Erase(gone := min(standings), now + 1), now + 1)
    del standings[gone]
    return partitions.values(), standings, regions


def in_order(standings, kept):
    on_board = {name: standings[name] for name in kept if name in standings}
    positions = {it: 1 + sum(each > on_board[it] for each in on_board.values()) for it in on_board}
    return sorted((position, name) for name, position in positions.items())


def lines(page):
    return [(each.rank, each.player) for each in page.entries]


def every_page(db, **filters):
    pages = [boards.leaderboard(db, "default", 4, **filters)]
    while pages[-1].next:
        pages.append(boards.leaderboard(db, "default", 4, pages[-1].next, **filters))
    return [line for page in pages for line in lines(page)], {page.players for page in pages}


@pytest.mark.parametrize("seed", range(4))
def test_every_board_agrees_with_sorting_whatever_is_read_first(db, seed):
    partitions, standings, regions = season(rng := random.Random(seed))
    fill_in_any_order(db, partitions, rng)
    friends = [*rng.sample(sorted(regions), 20), "stranger"]
    for region in (None, *REGIONS, "mars"):
        for named in (None, friends, []):
            here = [name for name in standings if region in (None, regions.get(name))]
            kept = here if named is None else set(here).intersection(named)
            expected, filters = in_order(standings, kept), {"region": region, "players": named}
            assert every_page(db, **filters) == (expected, {len(expected)})
            for player in rng.sample(sorted(standings), 6):
                whole = in_order(standings, {*kept, player}.intersection(here))
                names = [name for _, name in whole]
                found = boards.leaderboard(db, "default", 5, around=player, **filters)
                if player in here:
                    assert lines(found) == whole[max(names.index(player) - 2, 0) :][:5]
                else:
                    assert found is None
    for position, name in in_order(standings, standings):
        view = players.player_view(db, name)
        assert (view.ranks, view.region) == ({"default": position}, regions.get(name))
    [ladder] = boards.ladders(db, ["default"])
    assert ladder.players == len(standings)
    assert ladder.regions == {
        region: sum(regions.get(name) == region for name in standings) for region in REGIONS
    }


def test_an_entry_has_its_position_and_its_visible_rank(db):
    fill(db, [Entry(each, 0, START) for each in (ranked("ann", 1200, 445), ranked("bo", 1900, 9))])
    first, second = boards.leaderboard(db, "default", 5).entries
    assert (first.player, first.rank, first.division, first.points) == ("ann", 1, 2, 45)
    assert (second.rank, second.points_change) == (2, 7)


def test_a_region_outlasts_its_lobby_and_reaches_a_new_ladder(db):
    matcher = Matcher(SETTINGS)
    matcher.add_many([Ticket(p, (p,), queue="duel", pings={"eu": 9.0}) for p in "ab"], START)
    fill(db, [Entry(each, 0, START) for each in (*matcher.sweep(START).lobbies, Rating("a", 1))])
    with db.transaction(writes=True):
        prune(db, SETTINGS, START + 30 * DAY_SEC)
    assert db.all("SELECT * FROM seatings") == []
    ladders = "default", "new"
    fill(db, [Entry(Rating("a", 1700.0, name), 1, START + 30 * DAY_SEC) for name in ladders])
    for name in ladders:
        assert lines(boards.leaderboard(db, name, 5, region="eu")) == [(1, "a")]


def test_a_repeated_season_gives_its_name_only_if_no_start_is_known(db):
    def season_after(name, at, repeat):
        outcome = Outcome("season", name, START + at, True, repeat=repeat, ladder="default")
        fill(db, [Entry(outcome, at, START + at)])
        return boards.ladders(db, ["default"])[0].season

    assert season_after("spring", 1, True) == "spring"
    assert season_after("summer", 2, False) == "summer"
    assert season_after("spring", 3, True) == "summer"
