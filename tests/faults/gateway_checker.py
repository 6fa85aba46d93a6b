"""Judges of what the gateway answered in a fault run, against the committed topics."""

from collections import defaultdict

from tests.faults.poster import ID_FIELDS, name_of

# No answer; taken; at odds with what is known; refused by the settings; to be tried again.
FAIR_STATUSES = {"0", "202", "409", "422", "429", "503"}


def faults_of(answers, history):
    judges = accepted_writes_arrive, tickets_are_as_kafka_has_them, lobbies_are_as_kafka_has_them
    return [what for judge in judges for what in judge(answers, history)]


def accepted_writes_arrive(answers, history):
    arrived = {name_of(fields) for fields in history.unnumbered if fields["type"] in ID_FIELDS}
    # It need not pass on a ticket that it knows Kafka to have.
    arrived |= {f"ticket {ticket_id}" for ticket_id in history.tickets}
    for name in sorted(set(answers["accepted"]) - arrived):
        yield f"it accepted {name}, which is not on Kafka"
    for answer, count in answers["statuses"].items():
        if answer.split()[1] not in FAIR_STATUSES:
            yield f"it answered {answer} {count} times"


def tickets_are_as_kafka_has_them(answers, history):
    told, committed = answers["tickets"], defaultdict(list)
    for status in history.outputs("statuses"):
        if status.get("code") == "used_id":
            continue  # The gateway goes on showing the first ticket.
        for ticket_id in {status["ticket_id"], *status["stands_for"]} & told.keys():
            committed[ticket_id].append(gist(status))
    for ticket_id, said in told.items():
        # A replacement's statuses are in another partition, so only their times order them.
        if sorted(said, key=str) != sorted(committed[ticket_id], key=str):
            yield f"of {ticket_id} it told {said}, and Kafka has {committed[ticket_id]}"


def lobbies_are_as_kafka_has_them(answers, history):
    refunded = {each["match_id"] for each in history.outcomes if each["state"] == "void"}
    for lobby_id, said in answers["lobbies"].items():
        life = history.lives.get(lobby_id)
        states = {life[-1]["state"] if life else "formed"}
        results = history.results_for.get(lobby_id, set())
        if not refunded.isdisjoint(results):
            # Of a lobby with several matches, or that was aborted, either may be told.
            states = {"void"} | (states if len(results) > 1 or "aborted" in states else set())
        if said not in states:
            yield f"it told that {lobby_id} is {said}, and by its outcomes it is {states}"


def gist(status):
    return [status["status"], status["at"], status.get("lobby_id")]
