"""The long fault run in small: every service, and a gateway that takes writes and is killed."""

from tests.faults.chaos import chaos_on
from tests.faults.checker import violations
from tests.faults.gateway_checker import faults_of
from tests.faults.kept import history_of
from tests.faults.whole_site import WholeSite, answers_of


class MostlyByHttp(WholeSite):
    posted_share = 0.5
    played_share = 0.6


def test_the_gateway_loses_no_write_and_tells_what_kafka_has(kafka_settings, tmp_path):
    load = {"records_per_sec": 80, "patience_sec": 3}
    with chaos_on([], kafka_settings.kafka, tmp_path, 1, MostlyByHttp, **load) as chaos:
        chaos.run(["abort lobbies", "kill gateway"], gap_sec=3, tickets=600)
    history, answers = history_of(tmp_path), answers_of(tmp_path)
    where = f"the topics and logs are in {tmp_path}"
    assert violations(history)[:5] == [], where
    assert faults_of(answers, history)[:5] == [], where
    assert {name.split()[0] for name in answers["accepted"]} >= {"ticket", "result", "leave"}

    ticket_id = next(each for each, statuses in answers["tickets"].items() if statuses)
    finished = next(each for each, state in answers["lobbies"].items() if state == "finished")
    for lie in (
        {"accepted": ["leave of-no-lobby"]},
        {"statuses": {"ticket 500": 1}},
        {"tickets": {ticket_id: answers["tickets"][ticket_id][:-1]}},
        {"lobbies": {finished: "assigned"}},
    ):
        assert len(faults_of(answers | lie, history)) == 1, f"the checker missed {lie}"
