"""Policy: of the legal lobbies, which is preferred? Each class is one of the docs' answers."""

from collections import Counter

from tests.matcher.referee.judge import SLACK
from tests.matcher.referee.legality import company, without


class EvenTeams:
    """Whoever was picked get the most even split, their favourite roles and the nearest region."""

    def check_sweep(self, judges, line, groups):
        """`line` is the free tickets, in the order of service. Returns a tally of the checks."""
        return Counter()

    def check_lobby(self, judge, group, teams, lobby):
        sizes = list(map(len, teams))
        alike = [split for split in judge.splits(group) if list(map(len, split)) == sizes]
        assert judge.gap(teams) <= min(map(judge.gap, alike)) + SLACK, "a more even split exists"
        if "roles" in judge.queue:
            for team, record in zip(teams, lobby.teams):
                roles = [record.roles[player] for _, player in team]
                assert judge.role_cost(team, roles) == judge.least_role_cost(team)

        def worst_ping(region):
            return max(ticket.pings[region] for ticket in group if ticket.pings)

        if lobby.region and not group[0].backfill:
            assert worst_ping(lobby.region) == min(map(worst_ping, judge.regions(group)))


class OldestFirst(EvenTeams):
    """Each ticket in line gets the largest lobby, and the best, of those who are left."""

    def check_sweep(self, judges, line, groups):
        has_duels = sum(size_of(g) == len(g) == 2 and not g[0].backfill for g in groups) > 1
        tally = Counter()
        while line:
            anchor, judge = line[0], judges[line[0].queue]
            options = list(judge.lobbies(anchor, company(anchor, line)))
            leavers = set(anchor.fields["players"]) - set(anchor.players)
            options = [
                g for g in options if all(leavers.isdisjoint(t.players) for t in g)
            ] or options
            got = next((group for group in groups if anchor in group), None)
            if not options:
                line = line[1:]
                continue
            assert got, f"{anchor} was passed over for {options[0]}"
            largest = [each for each in options if size_of(each) == max(map(size_of, options))]
            assert size_of(got) == size_of(largest[0]), f"{got} is smaller than {largest[0]}"
            if has_duels and size_of(got) == 2:
                break  # Duels may have been regrouped, and then no more can be told.
            assert got in options, f"{got} holds a ticket that was due elsewhere"
            if not anchor.backfill:
                alike = [g for g in largest if judge.teams > 1 and has_like_parties(g)]
                best = min(
                    alike or largest,
                    key=lambda g: sorted(preference(judge, anchor, t) for t in g[1:]),
                )
                tally.update(
                    f"preferred with {key}" for key in judge.queue.keys() & {"teams", "roles"}
                )
                assert got == best, f"{anchor} prefers {best} to {got}"
            tally["served in order"] += 1
            line = without(line, got)
        return tally


def size_of(group):
    return sum(len(ticket.players) for ticket in group)


def has_like_parties(group):
    parties = Counter(len(ticket.players) for ticket in group if len(ticket.players) > 1)
    return all(count % 2 == 0 for count in parties.values())


def preference(judge, anchor, other):
    """The lower, the sooner the anchor takes the other."""
    distance = abs(judge.rating(other) - judge.rating(anchor)) if judge.is_rated else 0
    score = judge.query(anchor).score(judge.properties(other))
    return -round(score, 6), round(distance, 6), other.since, other.order
