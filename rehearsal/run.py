"""Plays a rehearsal against a deployment, in real time."""

import asyncio
import gc
import resource
import signal
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from typing import NamedTuple

from evenmatch.rehearsal.accounts import Accounts
from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.figures import HEARING, Timings
from evenmatch.rehearsal.gateway_api import GatewayApi
from evenmatch.rehearsal.gateway_link import GatewayLink, deployed_behind
from evenmatch.rehearsal.kafka_link import KafkaLink, KafkaReader
from evenmatch.rehearsal.messages import Link, News, Told
from evenmatch.rehearsal.plan import Plan
from evenmatch.rehearsal.play import Play
from evenmatch.rehearsal.report import Report, progress_of, report_of
from evenmatch.rehearsal.strain import Clock
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import Status
from evenmatch.schemas.settings import Settings

TURN_SEC = 0.005
PROGRESS_SEC = 2.0
COMPARE_SEC = 1.0
# A gateway that is not there is reported quickly.
FIRST_CONTACT_SEC = 3.0
# Beside a stream for each ticket.
SPARE_FILES = 512

Show = Callable[[str], None]


class GatewayAccess(NamedTuple):
    url: str
    key: str | None


async def through_kafka(plan: Plan, settings: Settings, deployed: Deployed, show: Show) -> Report:
    play = Play(plan, deployed)
    with KafkaLink(settings, plan.run_id) as link:
        clock = await _perform(play, link, None, show)
    return report_of(play, clock.strain(), {}, None)


async def through_gateway(
    plan: Plan, gateway: GatewayAccess, kafka: Settings | None, show: Show
) -> Report:
    """With `kafka`, the topics are read too, to compare the gateway's account with them."""
    async with GatewayApi(*gateway, FIRST_CONTACT_SEC) as api:
        play = Play(plan, await deployed_behind(api))
    _allow_open_files(plan.players + SPARE_FILES)
    async with AsyncExitStack() as opened:
        api = await opened.enter_async_context(GatewayApi(*gateway, plan.news_sec))
        link = await opened.enter_async_context(GatewayLink(api, plan.pool_names, plan.news_sec))
        witness = None
        if kafka:
            reader = opened.enter_context(closing(KafkaReader(kafka, plan.run_id)))
            witness = _Witness(reader, link, play)
        clock = await _perform(play, link, witness, show)
    return report_of(
        play, clock.strain(), api.retries, witness.accounts.agreed if witness else None
    )


class _Witness:
    """Reads Kafka beside the gateway. The players never hear what it reads."""

    def __init__(self, reader: KafkaReader, link: GatewayLink, play: Play) -> None:
        self.accounts = Accounts()
        self._reader, self._link, self._play = reader, link, play
        self._compared_at = 0.0

    def compare(self, news: list[News], now: float) -> None:
        for each in news:
            if isinstance(each, Told):
                self.accounts.note("the gateway", each, now)
        for record in self._reader.take():
            self.accounts.note("Kafka", record, now)
        if now >= self._compared_at + COMPARE_SEC:
            self._compared_at = now
            for lobby_id in self.accounts.pages_to_read(now - COMPARE_SEC):
                self._link.read_again(lobby_id)
            for difference in self.accounts.differences(now - self._play.plan.news_sec):
                self._play.judge.breach(difference)


async def _perform(play: Play, link: Link, witness: _Witness | None, show: Show) -> Clock:
    """The first interrupt ends the play early, and it cleans up. A second stops the process."""
    # Or each full collection would walk through the whole cast, and stall the play.
    gc.freeze()
    loop, clock, shown_at = asyncio.get_running_loop(), Clock(), 0.0
    stop_signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        stop_signals.append(signal.SIGHUP)

    def interrupt() -> None:
        for number in stop_signals:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        play.close()
        show("Stopping, and cleaning up. Interrupt again to leave at once.")

    for number in stop_signals:
        loop.add_signal_handler(number, interrupt)
    show(f"Rehearsing with {play.plan.players:,} simulated players in {play.plan.pool_names[0]}")
    while not play.is_over or (witness and len(witness.accounts)):
        await asyncio.sleep(TURN_SEC)
        news, now = link.take_news(), clock.turn()
        _time_hearing(news, play.judge.figures.delays)
        for request in play.step(news, now):
            link.send(request)
        if witness:
            witness.compare(news, now)
        if now >= shown_at + PROGRESS_SEC:
            shown_at = now
            show(progress_of(play, now))
    play.judge.conclude()
    return clock


def _time_hearing(news: list[News], delays: Timings) -> None:
    """Only the matcher knows when a lobby formed, so this delay is as right as the two clocks."""
    heard_at = time.time()
    for each in news:
        if isinstance(each, Status) and each.status == "matched":
            delays.add(HEARING, heard_at - each.at, times=len(each.players))


def _allow_open_files(count: int) -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed == resource.RLIM_INFINITY or allowed >= count:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, most))
    except (ValueError, OSError):
        raise EvenmatchError(
            f"each waiting ticket keeps a stream open, so this takes {count:,} open files, and "
            "the system allows fewer: raise `ulimit -Hn`, or give fewer --players"
        ) from None
