"""The least that an aiohttp server could do with the gateway's requests: the floor of its cost."""

import sqlite3
import time

import msgspec
from aiohttp import web

from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import Sample
from evenmatch.streams.services.worker import collect_garbage_rarely

ROW = msgspec.json.encode({"words": "x" * 1000})


def serve(port: int) -> None:
    """A POST is only parsed. A GET is answered with one row of a table in memory."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE answers (id INTEGER PRIMARY KEY, body BLOB)")
    db.execute("INSERT INTO answers VALUES (1, ?)", [ROW])

    def parsing(parse):
        async def route(request: web.Request) -> web.Response:
            parse(msgspec.json.decode(await request.read()))
            return web.Response(body=msgspec.json.encode({"accepted": True}), status=202)

        return route

    async def read(_: web.Request) -> web.Response:
        [body] = db.execute("SELECT body FROM answers WHERE id = ?", [1]).fetchone()
        return web.Response(body=body)

    async def cpu(_: web.Request) -> web.Response:
        return web.json_response(time.process_time())

    app = web.Application()
    app.router.add_get("/cpu", cpu)
    app.router.add_post("/v1/tickets", parsing(lambda body: parse_record(body, "ticket")))
    app.router.add_post("/v1/results", parsing(lambda body: parse_record(body, "result")))
    app.router.add_post("/v1/samples", parsing(lambda body: msgspec.convert(body, list[Sample])))
    app.router.add_get("/v1/{rest:.*}", read)
    collect_garbage_rarely()
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, backlog=4096, print=None)
