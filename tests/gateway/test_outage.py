"""While Kafka is down."""

import time

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalBroker
from tests.faults.rig import duelist, wait_for
from tests.gateway.harness import Site


def test_writes_are_refused_and_reads_say_their_age(no_shared_broker, new_database, tmp_path):
    with (
        LocalBroker() as broker,
        Site(KafkaSettings(broker.address, partitions=1), tmp_path) as site,
    ):
        api = site.run("gateway", database=new_database()).ready().api
        api.post("/v1/tickets", duelist("before"))
        api.reaches("before", "accepted")
        assert "no matcher" in api.get("/v1/tickets/before/explanation")["summary"]

        broker.kill()
        killed_at = time.time()
        refused = api.ask("POST", "/v1/tickets", duelist("during"))
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        api.until("/v1/health", lambda it: not it["kafka_is_up"])
        for line in ("DELETE /v1/tickets/before", "POST /v1/queues/duel/pause"):
            assert api.ask(*line.split()).body == {"error": "Kafka cannot be reached"}
        assert api.ask("POST", "/v1/refunds", {"refund_id": "r", "match_id": "m"}).status == 503
        assert api.get("/v1/actions")["actions"][0]["outcome"] == "unknown"
        assert api.ask("GET", "/v1/tickets/during").status == 503
        down_sec, read = time.time() - killed_at, api.ask("GET", "/v1/tickets/before")
        assert read.status == 200 and float(read.headers["X-Stale-Seconds"]) > down_sec - 0.1

        broker.start()
        wait_for(lambda: api.ask("POST", "/v1/tickets", duelist("after")).status == 202, "a write")
        api.reaches("after", "accepted")
        api.until("/v1/health", lambda it: it["stale_sec"] < 2)
