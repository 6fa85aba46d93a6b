"""What a rehearsal found, as a value and in words."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from evenmatch.rehearsal.figures import STILL_WAITING, Spread
from evenmatch.rehearsal.play import Play
from evenmatch.rehearsal.promises import Promise
from evenmatch.rehearsal.strain import Strain
from evenmatch.schemas.rehearsals import REHEARSAL
from evenmatch.schemas.text import printable

# The pace counts as kept if no more than this share of arrivals found every player busy.
MISSED_SHARE = 0.05
MOST_CAUSES = 8


class Verdict(Struct, frozen=True):
    promise: str
    # None if it could not be checked.
    broken: int | None
    evidence: list[str]


class Report(Struct, frozen=True):
    """Rates are in players a second."""

    run_id: str
    queues: list[str]
    seconds: float
    rate_asked: float
    rate: float
    ran_out_of_players: bool
    counts: dict[str, int]
    endings: dict[str, int]
    refusals: dict[str, int]
    retries: dict[str, int]
    waits: dict[str, Spread]
    delays: dict[str, Spread]
    strain: Strain
    verdicts: list[Verdict]
    real_server: str | None

    @property
    def broken(self) -> int:
        return sum(verdict.broken or 0 for verdict in self.verdicts)

    @property
    def why_inconclusive(self) -> str | None:
        if self.real_server:
            return (
                f"something else gave a lobby the server {self.real_server!r:.100}, so the "
                "rehearsal stopped before it took more. Have your backend skip pools that start "
                f"with {REHEARSAL!r}, or give --real-servers to rehearse with it"
            )
        if self.waits.keys() <= {STILL_WAITING}:
            return "no game began, so little was tested: give more --players or --seconds"
        return None


def report_of(
    play: Play, strain: Strain, retries: Mapping[str, int], records_compared: int | None
) -> Report:
    judge, figures, players = play.judge, play.judge.figures, play.players
    counts = dict((+figures.counts).most_common())
    if records_compared is not None:
        counts["records alike on the gateway and Kafka"] = records_compared
    unchecked = {Promise.ACCOUNT} - judge.broken.keys() if records_compared is None else set()
    return Report(
        run_id=play.plan.run_id,
        queues=play.queues,
        seconds=round(play.closed_at, 1),
        rate_asked=round(play.plan.players_per_sec, 1),
        rate=round(players.arrived / play.closed_at if play.closed_at else 0, 1),
        ran_out_of_players=players.missed > MISSED_SHARE * (players.arrived + players.missed),
        counts=counts,
        endings=dict(figures.endings.most_common()),
        refusals=dict(figures.refusals.most_common()),
        retries=dict(retries),
        waits=figures.waits.spreads(),
        delays=figures.delays.spreads(),
        strain=strain,
        verdicts=[
            Verdict(
                each.value,
                None if each in unchecked else judge.broken[each],
                judge.evidence.get(each, []),
            )
            for each in Promise
        ],
        real_server=play.servers.real_server,
    )


def progress_of(play: Play, now: float) -> str:
    counts, broken = play.judge.figures.counts, play.judge.broken.total()
    if now >= play.closed_at:
        return f"{now:4.0f} s  cleaning up: {play.judge.still_open:,} to hear of, {broken:,} broken"
    return (
        f"{now:4.0f} s  {counts['tickets']:,} tickets, {counts['lobbies']:,} lobbies, "
        f"{counts['backfills']:,} backfills, {play.players.busy:,} parties busy, {broken:,} broken"
    )


def in_words(report: Report) -> str:
    return "\n".join(printable(line, 2000) for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    yield (
        f"Simulated players queued for {report.seconds:g} s in {', '.join(report.queues)}: "
        f"{report.rate:,g} a second, of {report.rate_asked:,g} asked for."
    )
    yield from _tally("Played", report.counts, len(report.counts))
    yield from _tally("Tickets that ended with no game", report.endings, MOST_CAUSES)
    yield from _tally("Commands refused", report.refusals, MOST_CAUSES)
    yield from _tally("Requests that had to be sent again", report.retries, MOST_CAUSES)
    yield from _table("Wait for a server, in seconds", report.waits)
    yield from _table("Delay, in seconds", report.delays)
    yield ""
    if report.ran_out_of_players:
        yield "The pace was not kept, since all were waiting or playing: give more --players."
    strain = report.strain
    used = f"used {strain.share_of_a_core:.0%} of a core and lagged by up to {strain.lag_sec:g} s"
    if strain.is_the_bottleneck:
        yield f"The rehearsal itself was a bottleneck: it {used}, which the delays include."
        yield "Give it a machine of its own, or share the load among several rehearsals."
    else:
        yield f"The rehearsal kept up: it {used}."
    yield ""
    for verdict in report.verdicts:
        if verdict.broken is None:
            yield f"unchecked  {verdict.promise}: that takes --gateway with --config or --brokers"
        elif verdict.broken:
            yield f"BROKEN     {verdict.promise} ({verdict.broken:,})"
            yield from (f"             {evidence}" for evidence in verdict.evidence)
        else:
            yield f"kept       {verdict.promise}"


def _tally(title: str, counts: Mapping[str, int], most: int) -> Iterator[str]:
    if counts:
        yield from ("", title)
        shown = list(counts.items())[:most]
        yield from (f"{count:>9,}  {name}" for name, count in shown)
        if others := sum(counts.values()) - sum(count for _, count in shown):
            yield f"{others:>9,}  others"


def _table(title: str, spreads: Mapping[str, Spread]) -> Iterator[str]:
    if spreads:
        yield ""
        yield f"{title:<34}{'count':>9}{'median':>9}{'90%':>9}{'95%':>9}{'99%':>9}{'most':>9}"
    for name, each in spreads.items():
        marks = each.median, each.p90, each.p95, each.p99, each.most
        seconds = "".join(f"{at:9.2f}" for at in marks)
        yield f"  {name:<32}{each.count:>9,}{seconds}"
