"""The real matcher is sabotaged in one way at a time, and the rehearsal names the promise."""

import json

import pytest
from msgspec.structs import replace

from evenmatch import Settings
from evenmatch.rehearsal.accounts import Accounts
from evenmatch.rehearsal.messages import Receipt, ShownState
from evenmatch.rehearsal.plan import Habits
from evenmatch.rehearsal.promises import Promise
from evenmatch.schemas.records import (
    Abort,
    Backfill,
    Cancel,
    Finish,
    Leave,
    Lobby,
    Outcome,
    Result,
    Status,
    Ticket,
)
from tests.rehearsal.in_process import SHOOTER, Deployment, Experimenting

CASES = []


def breaks(promise, evidence, **plan):
    def register(sabotage):
        CASES.append(pytest.param(sabotage, promise, evidence, plan, id=sabotage.__name__))
        return sabotage

    return register


def is_status(news, status, code=None):
    return isinstance(news, Status) and news.status == status and code in (None, news.code)


class Pretends(Deployment):
    """It calls these commands done, and does nothing."""

    ignored = ()

    def take(self, request):
        if not isinstance(request, self.ignored):
            return super().take(request)
        of = request.__struct_config__.tag
        command_id = getattr(request, "leave_id", None) or getattr(request, "match_id", None)
        state = {"abort": "aborted", "finish": "finished"}.get(of)
        lobby_id = request.lobby_id
        self.tell(Outcome(of, command_id or lobby_id, self.at, True, lobby_id, state=state))


@breaks(Promise.ENDED_GAME, "after its finish")
class BackfillsFinishedGames(Pretends):
    ignored = Finish, Result


@breaks(Promise.ENDED_GAME, "after its abort", habits=Habits(server_crashes=0.5, leaves=0.3))
class BackfillsAbortedGames(Pretends):
    ignored = Abort


@breaks(Promise.ENDED_GAME, "stayed open to joiners after its result")
class NeverHearsOfResults(Pretends):
    ignored = Result


@breaks(Promise.BLOCKED, "and met them", players=40, seconds=120, game_sec=4)
class IgnoresBlockLists(Deployment):
    def take(self, request):
        if isinstance(request, Ticket):
            request = replace(request, queries=())
        super().take(request)


@breaks(Promise.BLOCKED, "and met them", queues=["casual"], players=20, seconds=200, game_sec=5)
class ForgetsTheBlockListsOfThoseSeated(Deployment):
    """A block list binds only those who are already waiting."""

    def take(self, request):
        if isinstance(request, Ticket) and request.queries:
            waiting = {player for each in self.matcher.waiting() for player in each.ticket.players}
            if waiting.isdisjoint(request.attributes[request.players[0]]["blocked"]):
                attributes = dict.fromkeys(request.players, {"blocked": ()})
                request = replace(request, queries=(), attributes=attributes)
        super().take(request)


@breaks(Promise.SEATED_TWICE, "with no abort", habits=Habits(is_sent_twice=0.5))
class TakesARetryForANewTicket(Deployment):
    def take(self, request):
        if isinstance(request, Ticket) and self.requests.count(request) > 1:
            request = replace(request, ticket_id=request.ticket_id + "-again", waited_sec=0.1)
        super().take(request)


@breaks(Promise.CANCELLED, "after its cancel", habits=Habits(cancels=0.5))
class IgnoresCancels(Deployment):
    def take(self, request):
        if not isinstance(request, Cancel):
            super().take(request)


@breaks(
    Promise.CANCELLED,
    "cancelled before the abort",
    habits=Habits(cancels_when_matched=0.3, gets_no_server=0.5),
    most_lag_sec=0,
)
class IgnoresACancelWhileAServerIsSought(Deployment):
    def take(self, request):
        if not isinstance(request, Cancel) or self.matcher.is_open(request.ticket_id, request.pool):
            super().take(request)


@breaks(
    Promise.CANCELLED,
    "the abort left it out",
    habits=Habits(gets_no_server=0.5, abort_leaves_one_out=1),
)
class ReturnsThoseLeftOut(Deployment):
    def take(self, request):
        super().take(replace(request, except_=()) if isinstance(request, Abort) else request)


@breaks(Promise.ROSTER, "who is not in it", habits=Habits(leaves=0.5))
class KeepsLeaversSeated(Pretends):
    ignored = Leave


@breaks(Promise.ROSTER, "unasked")
class IgnoresRoles(Deployment):
    def take(self, request):
        super().take(replace(request, roles=None) if isinstance(request, Ticket) else request)


class AltersTickets(Deployment):
    def take(self, request):
        super().take(self.altered(request) if isinstance(request, Ticket) else request)


class GoesByOtherSettings(Deployment):
    """The matcher alone has these words of the settings changed."""

    change = ()

    def run(self):
        self.matcher.take_up(Settings.from_toml(SHOOTER.replace(*self.change)), None, self.at)
        return super().run()


@breaks(Promise.FAIR, "and their ticket says", seconds=10)
class IgnoresRatingsByRole(AltersTickets):
    def altered(self, ticket):
        return replace(ticket, role_ratings=None)


@breaks(Promise.FAIR, "and its players come to", seconds=10)
class StatesABonusThatItDidNotCount(Deployment):
    def tell(self, news):
        if isinstance(news, Lobby):
            twice = [replace(seat, party_bonus=2 * seat.party_bonus) for seat in news.details]
            news = replace(news, details=twice)
        super().tell(news)


@breaks(Promise.FAIR, "who came alone", seconds=10)
class GivesEveryoneABonus(Deployment):
    def tell(self, news):
        if isinstance(news, Lobby):
            news = replace(news, details=[replace(seat, party_bonus=30) for seat in news.details])
        super().tell(news)


@breaks(Promise.FAIR, "over max_role_gap", players=400, seconds=10)
class IgnoresTheGapInARole(GoesByOtherSettings):
    change = "max_role_gap", "# max_role_gap"


@breaks(Promise.FAIR, "over max_team_gap", toml=SHOOTER.replace("gap = 120", "gap = 5"), seconds=10)
class IgnoresTheGapBetweenTeams(GoesByOtherSettings):
    change = "max_team_gap", "# max_team_gap"


@breaks(Promise.FAIR, "over max_role_gap", trial=SHOOTER.replace("= 80 }", "= 5 }"), seconds=15)
class NamesTheTrialAndPlaysTheCurrent(Experimenting):
    def settings_of(self, arm):
        return self.arms["current"]


@breaks(Promise.FAIR, "has the mode None", seconds=10)
class NamesNoMode(GoesByOtherSettings):
    change = "mode =", "# mode ="


@breaks(Promise.SEARCH, "and was told of []", seconds=2)
class SearchesOnlyTheFavourite(AltersTickets):
    def altered(self, ticket):
        return replace(ticket, queue=ticket.queues[0], queues=()) if ticket.queues else ticket


@breaks(Promise.SEARCH, "after an abort", seconds=10, habits=Habits(gets_no_server=0.5))
class ReturnsATicketToOneQueue(Deployment):
    def tell(self, news):
        is_return = is_status(news, "queued", "lobby_aborted")
        super().tell(replace(news, searches=news.searches[:1]) if is_return else news)


@breaks(Promise.SEARCH, "in casual, unasked", seconds=5)
class SendsEveryoneWhereTheyAreNeeded(AltersTickets):
    def altered(self, ticket):
        return replace(ticket, queue="default", queues=("casual", "ranked"))


@breaks(Promise.SEARCH, "with a patience of", seconds=10)
class TakesAHeadStartForAWait(AltersTickets):
    def altered(self, ticket):
        return replace(ticket, waited_sec=ticket.priority_sec, priority_sec=0)


@breaks(Promise.COOLDOWN, "left a game, for which the cooldown is 5 s", habits=Habits(leaves=0.3))
class CoolsNoOneDown(GoesByOtherSettings):
    change = "[5, 20]", "[0.001]"


@breaks(Promise.COOLDOWN, "for which the cooldown is 20 s", habits=Habits(leaves=0.5))
class NeverRaisesACooldown(GoesByOtherSettings):
    change = "[5, 20]", "[5]"


@breaks(Promise.COOLDOWN, "before its cooldown's stated end", habits=Habits(leaves=0.3))
class OverstatesCooldowns(Deployment):
    def tell(self, news):
        is_cooling = isinstance(news, Status) and news.cools_until
        super().tell(replace(news, cools_until=news.cools_until + 3) if is_cooling else news)


@breaks(Promise.COOLDOWN, "none of its players had dodged or left")
class CoolsDownTheInnocent(Deployment):
    def tell(self, news):
        is_let_down = is_status(news, "queued", "check_failed")
        super().tell(replace(news, cools_until=news.at + 0.001) if is_let_down else news)


class Loses(Deployment):
    def tell(self, news):
        if not self.is_lost(news):
            super().tell(news)


@breaks(Promise.NEWS, "was aborted")
class FallsSilentAfterAnAbort(Loses):
    def is_lost(self, news):
        return isinstance(news, Status) and news.ticket_id != news.owner


@breaks(Promise.NEWS, "the server of")
class NeverRelaysAServer(Loses):
    def is_lost(self, news):
        return is_status(news, "assigned")


@breaks(Promise.NEWS, "the answer to its cancel")
class NeverConfirmsACancel(Loses):
    def is_lost(self, news):
        return is_status(news, "cancelled")


@breaks(Promise.NEWS, "who is in its lobby")
class LosesLobbies(Loses):
    def is_lost(self, news):
        return isinstance(news, Lobby)


@breaks(Promise.NEWS, "no backfill")
class LosesBackfills(Loses):
    def is_lost(self, news):
        return isinstance(news, Backfill)


@breaks(Promise.NEWS, "a first status")
class HasNoMatcher(Deployment):
    def take(self, request):
        pass


@breaks(Promise.ANSWERED, "the result")
class HasNoRatingsService(Loses):
    def is_lost(self, news):
        return isinstance(news, Outcome) and news.of == "result"


@breaks(Promise.ANSWERED, "was sound, and refused", queues=["casual"], players=10)
class RefusesResultsWithBots(Deployment):
    def take(self, request):
        if not (isinstance(request, Result) and any(team.bots for team in request.teams)):
            return super().take(request)
        self.tell(Outcome("result", request.match_id, self.at, False, request.lobby_id, "invalid"))


@breaks(Promise.ANSWERED, "the leave")
class NeverAnswersALeave(Loses):
    def is_lost(self, news):
        return isinstance(news, Outcome) and news.of == "leave"


@breaks(Promise.ANSWERED, "were called done", habits=Habits(is_aborted_too_late=1))
class CallsARefusedAbortDone(Deployment):
    def tell(self, news):
        super().tell(replace(news, done=True) if isinstance(news, Outcome) else news)


@breaks(Promise.ANSWERED, "was not taken: 500")
class RefusesLeaves(Deployment):
    def tell(self, news):
        is_refused = isinstance(news, Receipt) and isinstance(news.request, Leave)
        super().tell(news._replace(refusal="500") if is_refused else news)


@breaks(
    Promise.ACCOUNT,
    "finished by its outcomes, and shown as aborted",
    habits=Habits(is_aborted_too_late=1),
)
class ShowsARequestAsFact(Deployment):
    def take(self, request):
        super().take(request)
        if isinstance(request, Abort):
            self.tell(ShownState(request.lobby_id, "aborted"))


@pytest.mark.parametrize(("sabotage", "promise", "evidence", "plan"), CASES)
def test_the_broken_promise_is_named(sabotage, promise, evidence, plan):
    deployment, found = sabotage(**plan), []
    deployment.play.judge.breach = found.append
    deployment.run()
    assert any(each.promise is promise and evidence in each.evidence for each in found), found[:5]


def test_every_promise_has_a_sabotage():
    assert {case.values[1] for case in CASES} == set(Promise)


def test_a_record_that_is_missing_changed_or_repeated_on_the_gateway_is_a_difference():
    def status(ticket_id, name="queued"):
        return Status(ticket_id, ("ann",), ticket_id, "pool", "queue", 1.0, name)

    accounts = Accounts()
    for ticket_id in "alike", "missing", "changed", "repeated":
        accounts.note("Kafka", status(ticket_id), 0)
    for record in status("alike"), status("changed", "matched"), *[status("repeated")] * 2:
        accounts.note("the gateway", record, 1)
    accounts.note("Kafka", status("on its way"), 5)
    found = [each.evidence.split(" has ") for each in accounts.differences(before=2)]
    assert sorted((source, json.loads(record)["ticket_id"]) for source, record in found) == [
        ("only Kafka", "changed"),
        ("only Kafka", "missing"),
        ("only the gateway", "changed"),
        ("only the gateway", "repeated"),
    ]
    assert (accounts.agreed, len(accounts)) == (2, 1)
