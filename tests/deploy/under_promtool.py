"""Each alert fires on the trouble that it is for, and is quiet on what only looks like it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.gateway.harness import program
from tests.test_docs import anchors

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "docker/chart/alerts.yaml"
[GROUP] = yaml.safe_load(ALERTS.read_text())["groups"]
MINUTES = 30


def steady(value):
    return f"{value}+0x{MINUTES}"


def rising(each_minute):
    return f"0+{each_minute}x{MINUTES}"


def queue(name, matched=0, expired=0, waiting=0, paused=0, pod="a"):
    where = f'queue="{name}",pod="{pod}"'
    return {
        f'statuses_total{{{where},status="matched"}}': rising(matched),
        f'statuses_total{{{where},status="expired"}}': rising(expired),
        f"open_tickets{{{where}}}": steady(waiting),
        f"queue_paused{{{where}}}": steady(paused),
    }


def outcomes(of, done, refused):
    name = f'outcomes_total{{of="{of}",outcome="%s"}}'
    return {name % "done": rising(done), name % "refused": refused}


def allocations(assigned, aborted=0, retried=0, stopped=0):
    counts = {"assigned": assigned, "aborted": aborted, "retried": retried}
    series = {f'allocations_total{{outcome="{k}"}}': rising(n) for k, n in counts.items()}
    return series | {"stopped_providers": steady(stopped)}


def settings(refused, differences):
    return {"settings_refused_total": refused, "settings_differences_total": differences}


MATCHER, OTHER = 'evenmatch_service="matcher"', 'evenmatch_service="matcher",pod="b"'
ONE_OF_LATE, ONE_LONG_AGO = "0+0x25 1+0x4", "0+0x5 1+0x24"
GONE = "1+0x10 stale"
# For each alert and case: the series, and the labels that it fires with, or None if it is quiet.
CASES = {
    "EvenmatchServiceDown": {
        "its processes are gone": ({f"ready{{{MATCHER}}}": GONE}, MATCHER),
        "none is ready": ({f"ready{{{MATCHER}}}": steady(0)}, MATCHER),
        "only another deployment has one": (
            {f'ready{{{MATCHER},job="eu"}}': GONE, f'ready{{{MATCHER},job="us"}}': steady(1)},
            f'{MATCHER},job="eu"',
        ),
        "one took over": ({f"ready{{{MATCHER}}}": GONE, f"ready{{{OTHER}}}": steady(1)}, None),
        "it is restarting": ({f"ready{{{MATCHER}}}": "1+0x28 0 0"}, None),
    },
    "EvenmatchQueueStalled": {
        "beside a busy queue": (
            queue("ranked", waiting=40) | queue("quick", matched=900, waiting=200),
            'queue="ranked"',
        ),
        "all expire": (queue("ranked", expired=5, waiting=3), 'queue="ranked"'),
        "slow but moving": (queue("ranked", matched=1, waiting=40), None),
        "a few at night": (queue("ranked", expired=1, waiting=3), None),
        "paused": (queue("ranked", waiting=40, paused=1), None),
        "a spare process": (queue("ranked", 9, waiting=40) | queue("ranked", pod="b"), None),
    },
    "EvenmatchLagging": {
        "falling behind": ({f"lag_offsets{{{MATCHER}}}": rising(100)}, MATCHER),
        "a burst": ({f"lag_offsets{{{MATCHER}}}": "0+0x27 90000 50000 9000"}, None),
        "keeping up": ({f"lag_offsets{{{MATCHER}}}": steady(300)}, None),
    },
    "EvenmatchDeadLetters": {
        "a single one": ({f"dead_letters_total{{{MATCHER}}}": ONE_OF_LATE}, MATCHER),
        "long ago": ({f"dead_letters_total{{{MATCHER}}}": ONE_LONG_AGO}, None),
        "a restart": ({f"dead_letters_total{{{MATCHER}}}": "7+0x25 0+0x4"}, None),
    },
    "EvenmatchCommandsRefused": {
        "beside others that are done": (
            outcomes("leave", 5, rising(2)) | outcomes("result", 900, steady(0)),
            'of="leave"',
        ),
        "a small share": (outcomes("abort", 900, rising(2)), None),
        "one of few": (outcomes("refund", 0, "0+0x22 1+0x7"), None),
    },
    "EvenmatchAllocatorFailing": {
        "no servers": (allocations(5, aborted=5), ""),
        "it has stopped asking": (allocations(0, stopped=1), ""),
        "retries succeed": (allocations(100, aborted=1, retried=200), None),
        "idle": (allocations(0), None),
    },
    "EvenmatchGatewayStale": {
        "one of two": ({'stale_seconds{pod="a"}': rising(60), "stale_seconds": steady(0.2)}, ""),
        "a takeover": ({"stale_seconds": "0.2+0x29 12"}, None),
    },
    "EvenmatchSettingsDisagree": {
        "refused": (settings(ONE_OF_LATE, steady(0)), ""),
        "other files": (settings(steady(0), ONE_OF_LATE), ""),
        "long ago": (settings(ONE_LONG_AGO, steady(0)), None),
    },
}


@pytest.mark.parametrize("rule", GROUP["rules"], ids=lambda rule: rule["alert"])
def test_an_alert_fires_and_is_quiet_and_has_a_runbook(rule, tmp_path):
    page, anchor = rule["annotations"]["runbook"].split("#")
    assert anchor in anchors(ROOT / page)
    cases = CASES[rule["alert"]]
    assert {labels is None for _, labels in cases.values()} == {True, False}
    firing = f'ALERTS{{alertname="{rule["alert"]}",alertstate="firing"}}'
    check = {
        "expr": f"sum without (alertname, alertstate, severity) ({firing})",
        "eval_time": f"{MINUTES}m",
    }
    tests = [
        {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": f"evenmatch_{k}", "values": v} for k, v in series.items()],
            "promql_expr_test": [
                check
                | {"exp_samples": [{"labels": f"{{{labels}}}", "value": 1}] * (labels is not None)}
            ],
        }
        for name, (series, labels) in cases.items()
    ]
    file = tmp_path / "cases.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": tests}))
    subprocess.run([program("promtool"), "test", "rules", file], check=True)


def test_a_summary_quotes_only_labels_that_its_alert_has():
    for rule in GROUP["rules"]:
        grouped = re.search(r"by \((.*?)\)", rule["expr"])[1].split(", ")
        assert set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= set(grouped)


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((ROOT / "docker/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(queries)
    ]
    (file := tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    subprocess.run([program("promtool"), "check", "rules", file], check=True)


def test_the_compose_stacks_prometheus_takes_its_settings_and_the_rules(tmp_path):
    for file in (ROOT / "docker/prometheus.yaml", ALERTS):
        (tmp_path / file.name).write_text(file.read_text())
    command = [program("promtool"), "check", "config", tmp_path / "prometheus.yaml"]
    assert f"{len(GROUP['rules'])} rules found" in subprocess.check_output(command, text=True)
