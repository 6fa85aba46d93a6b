import json
import re
import subprocess
import sys
import time

import pytest
from confluent_kafka.admin import AdminClient

from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.operations.direct import write

EVENMATCH = [sys.executable, "-c", "from evenmatch.cli.main import main; main()"]


def ticket(name, *queries, at=0, **properties):
    return {
        "ticket_id": name,
        "players": [name],
        "at": at,
        "queries": [{"at_sec": 10 * n, "query": query} for n, query in enumerate(queries)],
        "ranges": [{"at_sec": 0, "min": 2, "max": 2}],
        "properties": properties,
    }


RECORDS = [
    ticket("typo", "+properties.regoin:eu", region="eu"),
    ticket("patient", "+properties.region:eu", "+properties.region:(eu us)", region="asia"),
    ticket("late", at=5, region="us"),
    ticket("bad", "region:eu", at=6),
]


def run(*arguments, records=()):
    text = "".join(json.dumps(record) + "\n" for record in records)
    return subprocess.run(
        [*EVENMATCH, *arguments], input=text, capture_output=True, text=True, timeout=90
    )


def explain(*arguments, records=RECORDS[:3]):
    done = run("explain", *arguments, "--file", "-", "--json", records=records)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_names_a_property_that_no_one_has():
    done = run("explain", "typo", "--file", "-", records=RECORDS[:3])
    assert done.returncode == 0
    assert 'the property "regoin". The nearest spelling is "region".' in done.stdout
    assert "expired after 300 s" in done.stdout


def test_explains_the_moment_of_the_last_record_and_tells_the_outcome():
    found = explain("patient")
    assert (found["at"], found["others"], found["candidates"]) == (5, 2, 0)
    assert (found["next_rung"]["in_sec"], found["next_rung"]["candidates"]) == (5, 1)
    assert (found["outcome"]["status"], found["outcome"]["at"]) == ("matched", 10)


def test_explains_another_moment_on_request():
    assert explain("patient", "--at", "4")["others"] == 1
    assert explain("patient", "--until", "10")["state"] == "ended"


def test_a_ticket_that_ended_earlier_is_explained_as_it_last_stood():
    found = explain("typo", records=[*RECORDS[:3], ticket("next day", at=86_400)])
    assert (found["state"], round(found["waited_sec"])) == ("waiting", 300)


def test_a_rejected_ticket_is_explained_by_its_rejection():
    done = run("explain", "bad", "--file", "-", records=RECORDS)
    assert done.returncode == 1
    assert "rejected" in done.stdout and "write 'properties.region'" in done.stdout
    assert done.stderr.count("properties.region") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody", "--file", "-"], "the file has no ticket nobody"),
        (["typo", "--file", "-", "--pool", "eu"], "no ticket typo in pool eu"),
        (["late", "--file", "-", "--at", "1"], "arrives later, at 5 s"),
        (["late", "--file", "-", "--at", "inf"], "must be a number"),
        (["late", "--at", "1"], "needs --file"),
    ],
)
def test_says_why_it_cannot_explain(arguments, cause):
    done = run("explain", *arguments, records=RECORDS[:3])
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_explains_the_live_pool_without_joining_a_group(kafka_settings, tmp_path):
    kafka, config = kafka_settings.kafka, tmp_path / "settings.toml"
    without_queue = tmp_path / "other.toml"
    without_queue.write_text(f'[kafka]\nprefix = "{kafka.prefix}"\npartitions = 2')
    config.write_text(without_queue.read_text() + "\n[queues.duel]")
    options = ["--config", str(config), "--brokers", kafka.brokers]
    assert "no matcher has run" in run("explain", "typo", *options).stderr

    tickets = [ticket("lone") | {"queue": "duel"}, RECORDS[0]]
    tickets += [ticket("a", region="eu"), ticket("b", region="eu")]
    tickets.append(ticket("other", "+properties.region:us", region="eu"))
    assert run("send", "-", *options, records=tickets).returncode == 0
    with subprocess.Popen([*EVENMATCH, "run", "matcher", *options]) as matcher:
        try:
            deadline = time.monotonic() + 60
            while (matched := run("explain", "a", *options)).stdout.count("not waiting") == 0:
                assert time.monotonic() < deadline, matched.stderr
            done = run("explain", "typo", "--json", "--pool", "default", *options)
            for topic in ("statuses", "lobbies"):
                write(kafka, kafka.prefix + topic, [(0, b"nobody", b"{}")])
            unknown = run("explain", "nobody", *options)
            lobby_id = re.search(r"matched in lobby ([\w:-]+)", matched.stdout)[1]
            abort = {"type": "abort", "lobby_id": lobby_id, "except": ["b"]}
            assert run("send", "-", *options, records=[abort]).returncode == 0
            while (
                '"state":"waiting"' not in (back := run("explain", "a", "--json", *options)).stdout
            ):
                assert time.monotonic() < deadline + 60, back
            misread = run("explain", "lone", "--config", str(without_queue), *options[2:])
        finally:
            matcher.terminate()

    assert "matched in lobby" in matched.stdout
    found = json.loads(done.stdout)
    assert found["missing_properties"] == [{"name": "regoin", "nearest": "region"}]
    assert (found["others"], found["refused_by"], found["outcome"]["status"]) == (1, 1, "expired")
    assert (unknown.returncode, "no ticket nobody is waiting" in unknown.stderr) == (2, True)
    assert misread.returncode == 2
    assert "unknown queue 'duel'" in misread.stderr
    assert "--config" in misread.stderr
    admin = AdminClient(admin_config(kafka))
    groups = {group.group_id for group in admin.list_consumer_groups().result(30).valid}
    assert {name for name in groups if name.startswith(kafka.prefix)} <= {f"{kafka.prefix}matcher"}
