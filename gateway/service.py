"""The two services that `evenmatch run gateway` starts: the server, and the database's filler."""

import asyncio
import logging
import resource
import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from importlib.resources import files
from threading import Event
from urllib.parse import quote

from aiohttp import web
from confluent_kafka import KafkaException
from prometheus_client.core import GaugeMetricFamily

from evenmatch.gateway.database.connection import connect
from evenmatch.gateway.database.files import default_database
from evenmatch.gateway.database.migrations import claim, migrate
from evenmatch.gateway.filler.rebuild import empty_if_erasures_were_missed
from evenmatch.gateway.filler.service import Filler
from evenmatch.gateway.filler.source import TOPICS
from evenmatch.gateway.routes import ROUTES
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.access import Access, keys_set
from evenmatch.gateway.web.app import application
from evenmatch.gateway.web.pages import add_pages
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import cluster_error, is_forbidden
from evenmatch.streams.cluster.topics import Topics, ensure_topics
from evenmatch.streams.loop.cluster import Cluster
from evenmatch.streams.monitoring.health import Report
from evenmatch.streams.services.worker import Guest

log = logging.getLogger("evenmatch.gateway")

TURN_SEC = 0.1
SHUTDOWN_SEC = 5.0
NEW_TOPIC_SEC = 30.0
# A name of 256 characters may take 12 bytes for each in a URL, and a route has up to three.
LINE_BYTES = 16_384
SPARE_FILES = 1024
# A gateway whose database lags by more than this is not ready, so that callers turn to another.
FAR_BEHIND_SEC = 10.0


def services(
    settings: Settings, url: str | None, host: str, port: int
) -> dict[str, Callable[[Settings], Guest]]:
    """Checks all that can be checked before they start, and brings the database up to date."""
    Access(settings.gateway)
    ensure_topics(settings.kafka, TOPICS)
    topics = Topics(settings.kafka)
    topic_id, first_erasure = _ask_about(Cluster(settings.kafka), topics)
    url = url or str(default_database(topic_id))
    with closing(connect(url, may_create=True)) as db:
        migrate(db)
        claim(db, topics.statuses, topic_id)
        with db.transaction(writes=True):  # The filler would too, but after the first answers.
            empty_if_erasures_were_missed(db, topics.erasures, first_erasure)
        made_key = None if keys_set(settings.gateway) else db.keep_key(secrets.token_urlsafe(32))
    return {"gateway": partial(Server, url, made_key, host, port), "filler": partial(Filler, url)}


def _ask_about(cluster: Cluster, topics: Topics) -> tuple[str, int]:
    """The id of `statuses`, and the first offset of `erasures`.

    A broker is named as a new topic's leader a moment before it will answer for it.
    """
    give_up = time.monotonic() + NEW_TOPIC_SEC
    while True:
        try:
            topic_id = cluster.describe(topics.statuses).id
            return topic_id, cluster.offsets(topics.erasures, [0], "first")[0]
        except KafkaException as error:
            if is_forbidden(error.args[0]) or time.monotonic() > give_up:
                raise cluster_error("describe the topics", error.args[0]) from None
            time.sleep(TURN_SEC)


class Server:
    def __init__(
        self, url: str, made_key: str | None, host: str, port: int, settings: Settings
    ) -> None:
        self._made_key = made_key
        self._url, self._host, self._port, self._settings = url, host, port, settings
        self._gateway: Gateway | None = None
        self._turned_at = time.monotonic()

    def report(self) -> Report:
        if (gateway := self._gateway) is None:
            return Report(False, self._turned_at, [])
        families = [
            GaugeMetricFamily("evenmatch_streams", "Open event streams.", gateway.news.streams),
            GaugeMetricFamily("evenmatch_stale_seconds", "The database's lag.", gateway.stale_sec),
        ]
        is_ready = gateway.news.is_reading and gateway.stale_sec < FAR_BEHIND_SEC
        return Report(is_ready, self._turned_at, list(families))

    def run(self, stop: Event) -> None:
        _allow_open_files(self._settings.gateway.streams + SPARE_FILES)
        asyncio.run(self._serve(stop))

    async def _serve(self, stop: Event) -> None:
        gateway = Gateway(self._settings, self._url, self._made_key)
        app = application(ROUTES, gateway, self._settings.limits.record_bytes)
        add_pages(app, files("evenmatch.gateway") / "console")
        runner = web.AppRunner(
            app,
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            max_field_size=LINE_BYTES,
            max_line_size=LINE_BYTES,
            shutdown_timeout=SHUTDOWN_SEC,
        )
        await gateway.news.look()
        await runner.setup()
        try:
            await web.TCPSite(runner, self._host, self._port, backlog=4096).start()
        except OSError as error:
            await gateway.close()
            where = f"{self._host}:{self._port}"
            raise EvenmatchError(f"cannot listen on {where}: {error.strerror}") from None
        port = runner.addresses[0][1]
        console = _console_address(self._host, port, self._made_key)
        log.info("listening", extra={"host": self._host, "port": port, "console": console})
        self._gateway = gateway
        async with asyncio.TaskGroup() as group:
            watchers = [
                group.create_task(each.watch())
                for each in (gateway.news, gateway.outbox, gateway.actions)
            ]
            while not stop.is_set():
                self._turned_at = time.monotonic()
                await asyncio.sleep(TURN_SEC)
            gateway.news.end_streams()
            await runner.cleanup()
            for each in watchers:
                each.cancel()
        await gateway.close()


def _console_address(host: str, port: int, made_key: str | None) -> str:
    """The key is in the fragment, which browsers do not send, so no proxy's log gets it."""
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
    return f"{address}#key={quote(made_key, safe='')}" if made_key else address


def _allow_open_files(wanted: int) -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    reachable = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    if allowed != resource.RLIM_INFINITY and allowed < reachable:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (reachable, most))
    if reachable < wanted:
        log.warning("`ulimit -n` allows fewer streams than gateway.streams", extra={"files": most})
