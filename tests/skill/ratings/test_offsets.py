"""What a ladder learns of roles, modes and parties, and what it publishes, on simulated games."""

import json
import math
import random
from functools import cache
from statistics import fmean

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bench import rating_offsets as trials
from bench import skills
from evenmatch.schemas.errors import RecordError, StateError
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Rating, Refund, Result, ResultTeam, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.offsets.keys import MAX_ROLES
from evenmatch.skill.ratings.scoreboard.modes import MAX_IN_ROLES, MAX_LEVELS, MAX_MODES
from evenmatch.skill.ratings.scoreboard.weights import Weights
from tests.skill.ratings.helpers import compact, give, rater_for
from tests.skill.ratings.test_state import DAY_9, FORMAT_2, stored

READS = ["roles", "parties", "modes"]
EVERYTHING = [*READS, "side", "score", "stats"]

pytestmark = pytest.mark.filterwarnings("error")


def keys_for(reads):
    return f"reads = {json.dumps(reads)}"


def reader(reads=READS, history=()):
    rater = rater_for("adaptive", keys_for(reads), journal=True)
    for each in history:
        rater.apply(each, 0.0)
    return rater


def switch(rater, reads):
    rater.take_up(Settings.from_toml(f"[ladders.default]\n{keys_for(reads)}"))


@cache
def mixed(matches=200):
    """Roles, parties, modes and a statistic for each role."""
    results = skills.generate("all", 1, matches)[0]
    return trials.with_statistics(results, 1, trials.OWN_STATISTICS)


def duel(match_id, has_won=True, role=None, mode=None, opponent="bo"):
    roles = {"ann": role, opponent: role} if role else {}
    teams = (
        ResultTeam(("ann",), 2 - has_won, roles=roles),
        ResultTeam((opponent,), 1 + has_won, roles=roles),
    )
    return Result(str(match_id), teams, mode=mode)


def specialist(kind, games=120):
    """Ann wins nine in ten in `strong`, and one in ten in `weak`, against known 1500s."""
    rater = reader()
    for number in range(games):
        key, opponent = ("strong", "weak")[number % 2], f"o{number}"
        give(rater, opponent, games=100, uncertainty=30)
        has_won = (key == "strong") == (number % 20 < 18)
        rater.apply(duel(number, has_won, opponent=opponent, **{kind: key}), 0.0)
    return rater


def ann(rater):
    return rater.get("default", "ann")


def in_keys(rating):
    return rating.by_role | rating.by_mode


@pytest.mark.parametrize("kind", ["role", "mode"])
def test_a_specialist_is_rated_by_what_they_play(kind):
    rater = specialist(kind)
    rating = ann(rater)
    assert getattr(rating, f"by_{kind}").keys() == {"strong", "weak"}
    assert rating.rating == pytest.approx(1500, abs=60)
    give(rater, "bo", games=100, uncertainty=30)
    for key, chance in ("strong", 0.9), ("weak", 0.1):
        published = 1 / (1 + 10 ** ((1500 - in_keys(rating)[key]) / 400))
        assert published == pytest.approx(chance, abs=0.07)
        assert rater.predict(duel("next", **{kind: key}))[0][1] == pytest.approx(chance, abs=0.07)


def test_one_role_and_one_mode_give_the_ratings_of_a_ladder_that_reads_neither():
    plain, reading, rng = reader([]), reader(), random.Random(1)
    for number in range(60):
        match = duel(number, rng.random() < 0.7, "tank", "ranked", f"o{number % 5}")
        for expected, got in zip(plain.apply(match, 0.0), reading.apply(match, 0.0)):
            assert got.rating == pytest.approx(expected.rating)
            assert in_keys(got) == pytest.approx(
                dict.fromkeys(("tank", "ranked"), got.rating), abs=1e-3
            )


def gain_from_reading(name, seed, matches):
    results, chances = skills.generate(name, seed, matches)
    records = [parse_record(each, "result") for each in results]
    plain, read = (trials.predictions(reader(reads), records) for reads in ([], READS))
    return skills.log_loss(plain, chances) - skills.log_loss(read, chances)


def test_reading_improves_predictions():
    assert gain_from_reading("all", 1, 2500) > 0.002


def test_reading_what_does_not_matter_costs_little():
    assert gain_from_reading("none", 4, skills.MATCHES) > -0.001


def test_a_ladder_learns_what_playing_an_unusual_role_costs_everyone():
    rater, rng = reader(), random.Random(1)
    mains = {f"p{number}": ("tank", "dps")[number % 2] for number in range(60)}
    for number in range(1200):
        pair = rng.sample(list(mains), 2)
        roles = {name: mains[name] if rng.random() < 0.7 else "support" for name in pair}
        lead = 1.5 * ((roles[pair[1]] == "support") - (roles[pair[0]] == "support"))
        has_won = rng.random() < 1 / (1 + math.exp(-lead))
        teams = [ResultTeam((n,), r, roles=roles) for n, r in zip(pair, (2 - has_won, 1 + has_won))]
        rater.apply(Result(str(number), tuple(teams)), 0.0)
    tanks = [rater.get("default", name) for name in mains if mains[name] == "tank"]

    def lead_over(role):
        return fmean(each.by_role["tank"] - each.by_role.get(role, each.rating) for each in tanks)

    assert lead_over("support") == pytest.approx(260, abs=70)
    # No tank has played dps, and yet the matcher must not count them there at their rating.
    assert lead_over("dps") > 150


class LucklessStacks(trials.StackedQueue):
    """Stacks win just as often as their chances add up to, so that a short run shows any bias."""

    owed = 0.0

    def first_wins(self, chance, is_stack):
        if not is_stack:
            return super().first_wins(chance, is_stack)
        has_won = self.owed + chance > 0.5
        self.owed += chance - has_won
        return has_won


@pytest.mark.parametrize("together", [0.5, 1.0])
def test_stacks_win_half_of_the_lobbies_that_published_numbers_call_even(together):
    queue = LucklessStacks(reader(["parties"]), 250, together, seed=1)
    chances = [queue.play_round() for _ in range(60)]
    won = fmean(chance for each in chances[40:] for chance in each)
    assert won == pytest.approx(0.5, abs=0.03)
    assert queue.bonus > 40


@pytest.mark.parametrize("healers", [1, 2])
def test_a_healer_is_not_placed_low_for_few_kills(healers):
    def healers_shortfall(reads):
        rater, rng = reader(reads), random.Random(1)
        skill = {f"{role}{n}": rng.gauss(0, 1) for role in "hd" for n in range(30)}
        for number in range(500):
            lobby = rng.sample(list(skill)[:30], healers) + rng.sample(
                list(skill)[30:], 4 - healers
            )
            rng.shuffle(lobby)
            lead = sum(map(skill.get, lobby[:2])) - sum(map(skill.get, lobby[2:]))
            has_won = rng.random() < 1 / (1 + math.exp(-lead))
            stats = {n: {"kills": rng.gauss(skill[n], 1) + 3 * (n[0] == "d")} for n in lobby}
            fields = {"stats": stats, "roles": {name: name[0] for name in lobby}}
            sides = (lobby[:2], 2 - has_won), (lobby[2:], 1 + has_won)
            teams = tuple(ResultTeam(tuple(names), rank, **fields) for names, rank in sides)
            rater.apply(Result(str(number), teams), 0.0)
        errors = [rater.get("default", name).rating - 350 * skill[name] for name in skill]
        return fmean(errors[30:]) - fmean(errors[:30])

    assert abs(healers_shortfall(["stats", "roles"])) < 0.6 * healers_shortfall(["stats"])


def test_statistics_tell_in_which_role_a_player_is_better():
    results = skills.generate("roles", 1, 1000)[0]
    records = trials.with_statistics(results, 1, trials.OWN_STATISTICS)
    players = skills.population(random.Random(1))

    def error(reads):
        rater, misses = reader(reads, records), []
        for name, player in players.items():
            rating = rater.get("default", name)
            tank, dps = (rating.by_role.get(role, rating.rating) for role in ("tank", "dps"))
            misses.append((tank - dps - player.offsets["tank"] + player.offsets["dps"]) ** 2)
        return fmean(misses)

    assert error(["roles", "stats"]) < 0.95 * error(["roles"])


def stripped(match, reads):
    def bare(team):
        return replace(
            team,
            roles=team.roles if "roles" in reads else {},
            parties=team.parties if "parties" in reads else (),
        )

    mode = match.mode if "modes" in reads else None
    return replace(match, teams=tuple(map(bare, match.teams)), mode=mode)


@pytest.mark.parametrize("reads", [[], ["roles"], ["parties"], ["modes"]])
def test_only_what_reads_names_is_read_or_published(reads):
    sent_all, sent_less = reader(reads), reader(reads)
    for match in mixed()[:60]:
        assert sent_all.predict(match) == sent_less.predict(stripped(match, reads))
        ratings = sent_all.apply(match, 0.0)
        assert ratings == sent_less.apply(stripped(match, reads), 0.0)
    published = ratings[0].by_role, ratings[0].party_bonus, ratings[0].by_mode
    assert [read for read, value in zip(READS, published) if value] == reads


def test_results_without_the_fields_are_rated_as_without_reads():
    plain, reading = reader([]), reader()
    for match in mixed()[:60]:
        ratings = [
            replace(each, party_bonus=()) for each in reading.apply(stripped(match, []), 0.0)
        ]
        assert ratings == plain.apply(match, 0.0)


def test_a_party_counts_only_its_members_on_the_team_and_each_once():
    rater = reader(history=mixed())

    def chance(*parties):
        teams = ResultTeam(("a", "b", "c"), 1, parties=parties), ResultTeam(("d", "e", "f"), 2)
        return rater.predict(Result("m", teams))[0][1]

    assert (
        chance(("a", "b", "b", "d", "stranger"), ("b", "c"), ()) == chance(("a", "b")) != chance()
    )


@pytest.mark.parametrize(("kind", "most"), [("role", MAX_ROLES), ("mode", MAX_MODES)])
def test_one_too_many_is_refused_by_name_and_changes_nothing(kind, most):
    rater = reader(EVERYTHING, [duel("first", mode="x0")])
    for number in range(most):
        rater.apply(duel(number, **{"mode": "x0", kind: f"x{number}"}), 0.0)
    before = compact({}, rater)
    with pytest.raises(RecordError, match=f"result: the {kind} 'new' is one too many.* {most} "):
        rater.apply(duel("m", role="new", mode="new"), 0.0)
    with pytest.raises(RecordError, match=f"rating: the {kind} 'new' is one too many"):
        give(rater, "ann", by_role={"new": 1600}, by_mode={"new": 1600})
    rater.apply(duel("first", mode="x0"), 0.0)  # a repeat, which has the ladder written again
    assert compact(dict(before), rater) == before


def test_a_ladder_at_every_limit_fits_one_kafka_record(monkeypatch):
    def longest(number):
        return chr(0x1F000 + number) * 256

    monkeypatch.setattr(Weights, "solve_if_due", lambda *_: None)  # slow, and adds no bytes
    rater = reader(EVERYTHING)
    give(rater, "ann", by_role={longest(number): 1600 for number in range(MAX_ROLES)})
    roles = {f"p{n}": longest(n) for n in range(MAX_IN_ROLES // MAX_LEVELS + 2)}
    for n in range(MAX_LEVELS):
        stats = {name: {longest(n): float(place)} for place, name in enumerate(roles)}
        first = ResultTeam(tuple(roles), 1, longest(n), stats=stats, roles=roles)
        match = Result(f"m{n}", (first, ResultTeam(("bo",), 2)), mode=longest(n % MAX_MODES))
        rater.apply(match, 0.0)
    assert max(map(len, compact({}, rater).values())) < 980_000


def test_what_is_not_read_has_no_limit():
    rater = reader(["parties"], [duel(n, role=f"r{n}", mode=f"m{n}") for n in range(40)])
    assert ann(rater).games == 40


def test_an_import_gives_ratings_by_role_and_mode_that_hold():
    rater = reader()
    by_role, by_mode = {"tank": 2000.0, "dps": 1512.37}, {"duel": 1400.5}
    rating = give(rater, "ann", 1512.37, games=100, by_role=by_role, by_mode=by_mode)
    assert (rating.by_role, rating.by_mode) == (by_role, by_mode)
    give(rater, "bo", 2000 + 1400.5 - 1512.37, games=100)
    assert rater.predict(duel("m", role="tank", mode="duel"))[0][1] == pytest.approx(0.5)
    rater.apply(duel("m", role="tank", mode="duel"), 0.0)
    assert 2000 < ann(rater).by_role["tank"] < 2040
    assert in_keys(give(rater, "ann", by_role={"tank": math.nan})) == {}
    assert in_keys(give(reader(["parties"]), "ann", by_role=by_role, by_mode=by_mode)) == {}


def test_a_season_keeps_its_share_of_each_rating():
    rater = specialist("role")
    before = ann(rater).by_role
    rater.apply(Season("two", keep=0.5), 0.0)
    halved = {role: (1500 + rating) / 2 for role, rating in before.items()}
    assert ann(rater).by_role == pytest.approx(halved, abs=0.01)
    rater.apply(duel("next", role="other"), 0.0)
    after = ann(rater).by_role
    assert after["strong"] - after["weak"] == pytest.approx(
        halved["strong"] - halved["weak"], rel=0.05
    )


def test_a_refund_moves_each_rating_alike():
    rater = specialist("mode")
    before = ann(rater)
    refunded = next(r for r in rater.apply(Refund("r", match_id="119"), 0.0) if r.player == "ann")
    moved = {mode: rating + refunded.change for mode, rating in before.by_mode.items()}
    assert refunded.change != 0
    assert refunded.by_mode == pytest.approx(moved, abs=0.01)


def test_erasure_leaves_nothing_of_a_player():
    rater = specialist("role", games=4)
    store = compact({}, rater)
    rater.erase("ann")
    assert not any("ann" in key or b"ann" in value for key, value in compact(store, rater).items())


@pytest.mark.parametrize("others", [[], ["stats"], ["parties"]])
def test_turning_a_read_off_and_on_moves_no_one_and_loses_nothing(others):
    rater = specialist("role")
    before = ann(rater)
    switch(rater, others)
    assert (ann(rater).rating, ann(rater).by_role) == (before.rating, {})
    give(rater, "bo", games=100)
    change = rater.apply(duel("meanwhile", role="strong"), 0.0)[0].change
    assert 0 < change < 25
    restarted = reader(others)
    restarted.restore(compact({}, rater), 0.0)
    switch(restarted, READS)
    moved = {role: rating + change for role, rating in before.by_role.items()}
    assert ann(restarted).by_role == pytest.approx(moved, abs=0.01)


@pytest.mark.parametrize("before", [[], ["stats"]])
def test_turning_reads_on_leaves_the_size_of_steps_as_it_was(before):
    steady, switched = reader(before, mixed(600)[:500]), reader(before, mixed(600)[:500])
    switch(switched, [*before, *READS])
    assert switched.get("default", "p1").rating == steady.get("default", "p1").rating
    usual, now = (
        fmean(
            abs(rating.change) for match in mixed(600)[500:] for rating in rater.apply(match, 0.0)
        )
        for rater in (steady, switched)
    )
    assert now == pytest.approx(usual, rel=0.15)


@pytest.mark.parametrize("name", [n for n, case in FORMAT_2.items() if case["model"] == "adaptive"])
def test_reads_can_be_turned_on_for_a_ladder_that_the_last_release_stored(name):
    rater, case = reader(EVERYTHING), FORMAT_2[name]
    rater.restore(stored(name, FORMAT_2), DAY_9)
    ratings = [rater.get("default", player) for player in "abcd"]
    assert {r.player: [r.rating, r.games] for r in ratings} == case["standing"]
    teams = ResultTeam(("c",), 1, roles={"c": "tank"}), ResultTeam(("a",), 2, roles={"a": "dps"})
    won = rater.apply(Result("next", teams, at=DAY_9 + 86_400, mode="duel"), DAY_9)[0]
    assert won.by_role["tank"] == pytest.approx(case["after_c_beats_a"]["c"], abs=0.01)


def test_all_that_is_learned_survives_a_restart_exactly():
    steady, restarted, store = reader(EVERYTHING), reader(EVERYTHING), {}
    for number, match in enumerate(mixed()):
        if number % 37 == 0:
            compact(store, restarted)
            restarted = reader(EVERYTHING)
            restarted.restore(store, 0.0)
        assert restarted.apply(match, 0.0) == steady.apply(match, 0.0)


@pytest.mark.parametrize("spoil", ["keys", "numbers"])
def test_damaged_offsets_are_refused(spoil):
    store, key = compact({}, specialist("role", games=4)), '["ladder","default"]'
    header = msgspec.msgpack.decode(store[key][1:])
    *rest, (keys, numbers) = msgspec.msgpack.decode(header["scoreboard"])
    spoilt = (keys[:1], numbers) if spoil == "keys" else (keys, numbers[:-8])
    header["scoreboard"] = msgspec.msgpack.encode([*rest, spoilt])
    with pytest.raises(StateError, match="damaged"):
        reader().restore(store | {key: store[key][:1] + msgspec.msgpack.encode(header)}, 0.0)


NAMES = [f"p{number}" for number in range(8)]
some_names = st.lists(st.sampled_from(NAMES), max_size=3).map(tuple)
points = st.sampled_from([-1e6, 0.0, 1500.0, 1e6])


@st.composite
def matches(draw):
    names = draw(st.permutations(NAMES))
    teams = []
    for size in draw(st.lists(st.integers(0, 2), min_size=2, max_size=4)):
        players, names = tuple(names[:size]), names[size:]
        line = st.dictionaries(st.sampled_from("kh"), st.floats(-1e300, 1e300), max_size=2)
        team = ResultTeam(
            players,
            rank=draw(st.integers(1, 3)),
            side=draw(st.sampled_from([None, "home"])),
            score=draw(st.none() | st.floats(0, 10)),
            stats={name: draw(line) for name in players},
            roles={
                name: role for name in players if (role := draw(st.sampled_from([None, "t", "d"])))
            },
            parties=tuple(draw(st.lists(some_names | st.just(players), max_size=2))),
            bots=draw(st.integers(0 if players else 1, 2)),
            joined=draw(some_names),
        )
        teams.append(team)
    left = tuple(set(draw(some_names)).difference(names))
    return Result("", tuple(teams), left=left, mode=draw(st.sampled_from([None, "duel", "new"])))


imports = st.builds(
    Rating, st.sampled_from(NAMES), points, by_role=st.dictionaries(st.sampled_from("td"), points)
)
seasons = st.builds(Season, st.uuids().map(str), keep=st.sampled_from([0.0, 0.5, 1.0]))


@cache
def taught():
    return compact({}, reader(EVERYTHING, mixed()[:60]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(matches() | matches() | imports | seasons, min_size=3, max_size=8))
def test_any_mixture_gives_valid_ratings_that_follow_the_result(records):
    rater = rater_for("adaptive", f'{keys_for(EVERYTHING)}\nstart_rating = "learned"')
    rater.restore(taught(), 0.0)
    for number, record in enumerate(records):
        before = {name: rater.get("default", name) for name in NAMES}
        if isinstance(record, Result):
            record = replace(record, match_id=f"new{number}")
            assert all(0 <= chance <= 1 for row in rater.predict(record) for chance in row)
        for rating in rater.apply(record, 0.0):
            assert parse_record(msgspec.to_builtins(rating)) == rating
            if rating.match_id and (was := before[rating.player]):
                (team,) = (each for each in record.teams if rating.player in each.players)
                for key in {team.roles.get(rating.player), record.mode} & in_keys(was).keys():
                    # Stored offsets are exact to a part in ten million.
                    moved = in_keys(rating)[key] - in_keys(was)[key]
                    assert moved * math.copysign(1, rating.change) > -0.002 - 1e-6 * abs(
                        was.rating - in_keys(was)[key]
                    )
