"""The commands that read and print files, each as a whole process, start-up included."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from bench import scenarios
from bench.speed import result_files
from bench.speed.measure import (
    Measure,
    Rivals,
    Workshop,
    cpu_of,
    evenmatch_command,
    python_command,
)

# Each floor is a program that takes the file's path.
PARSE_JSON = "import sys, msgspec\nfor line in open(sys.argv[1], 'rb'): msgspec.json.decode(line)"
PARSE_CSV = "import sys, csv\nfor row in csv.reader(open(sys.argv[1])): pass"
READ_LINES = "import sys\nfor line in open(sys.argv[1]): pass"
# These take the broker's address and a topic too.
PRODUCE = """
import sys, confluent_kafka
producer = confluent_kafka.Producer({"bootstrap.servers": sys.argv[2]})
for line in open(sys.argv[1], "rb"):
    producer.produce(sys.argv[3], line, b"default")
    producer.poll(0)
assert not producer.flush(60)
"""
CONSUME = """
import sys, confluent_kafka
left = sum(1 for _ in open(sys.argv[1], "rb"))
consumer = confluent_kafka.Consumer({"bootstrap.servers": sys.argv[2], "group.id": sys.argv[3]})
partitions = consumer.list_topics(sys.argv[3]).topics[sys.argv[3]].partitions
consumer.assign([confluent_kafka.TopicPartition(sys.argv[3], n, 0) for n in partitions])
while left > 0:
    for message in consumer.consume(1000, 0.1):
        left -= bool(sys.stdout.buffer.write(message.value()))
"""
FLOORS = {
    PARSE_JSON: "a process that parses the JSON",
    PARSE_CSV: "a process that parses the CSV",
    READ_LINES: "a process that reads the lines",
}


def _written(path: Path, lines: Iterable[str]) -> Path:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def _timed(
    workshop: Workshop, arguments: list[object], mark: str, count: int, python: str
) -> float:
    """The command must print the pattern `mark` at least `count` times."""
    output = workshop.folder / "output"
    seconds = cpu_of(evenmatch_command(python, *arguments), output)
    if (found := len(re.findall(mark.encode(), output.read_bytes()))) < count:
        raise SystemExit(f"evenmatch {arguments[0]} printed {mark} {found} times, not {count}")
    return seconds


def _floor(program: str, *arguments: object) -> "partial[float]":
    return partial(cpu_of, python_command(sys.executable, "-c", program, *arguments))


def _rate(
    name: str, layout: result_files.Layout, team_size: int, floor: str, large: int
) -> Measure:
    def prepare(workshop: Workshop, games: int) -> Rivals:
        history = result_files.history(games, team_size, workshop.seed)
        path = _written(workshop.folder / "results", layout(history))
        product = partial(_timed, workshop, ["rate", path], '"rating":', 2 * team_size * games)
        return Rivals(product, _floor(floor, path))

    return Measure(f"`rate`, {name}", "file", "game", FLOORS[floor], 100, large, prepare)


def _tickets(workshop: Workshop, scenario: str, players: int) -> tuple[Path, list[str]]:
    """The file, and its tickets' ids."""
    tickets = scenarios.generate(scenario, players, workshop.seed)
    path = _written(workshop.folder / "tickets", map(json.dumps, tickets))
    return path, [ticket["ticket_id"] for ticket in tickets]


def _match(scenario: str, large: int) -> Measure:
    def prepare(workshop: Workshop, players: int) -> Rivals:
        path, ids = _tickets(workshop, scenario, players)
        config = _written(workshop.folder / "queues", [scenarios.QUEUE_RULES.get(scenario, "")])
        arguments = ["match", path, "--config", config]
        product = partial(_timed, workshop, arguments, '"status":"(matched|expired)"', len(ids))
        return Rivals(product, _floor(PARSE_JSON, path))

    return Measure(
        f"`match`, {scenario}", "file", "player", FLOORS[PARSE_JSON], 100, large, prepare
    )


def _explain(workshop: Workshop, players: int) -> Rivals:
    """Of a ticket that suits no one, and so waits to the end."""
    tickets = scenarios.generate("ranked5v5", players, workshop.seed)
    tickets[-1] |= {"queries": [{"at_sec": 0, "query": "+properties.mode:arcade"}]}
    path = _written(workshop.folder / "tickets", map(json.dumps, tickets))
    arguments = ["explain", tickets[-1]["ticket_id"], "--file", path, "--json"]
    product = partial(_timed, workshop, arguments, '"state":"waiting"', 1)
    return Rivals(product, _floor(PARSE_JSON, path))


def _import(workshop: Workshop, rules: int) -> Rivals:
    rule_set = {
        "ruleLanguageVersion": "1.0",
        "playerAttributes": [{"name": f"skill{n}", "type": "number"} for n in range(rules)],
        "teams": [{"name": name, "minPlayers": 4, "maxPlayers": 4} for name in ("red", "blue")],
        "rules": [
            {
                "name": f"Fair{n}",
                "type": "distance",
                "measurements": [f"avg(teams[*].players.attributes[skill{n}])"],
                "referenceValue": f"avg(flatten(teams[*].players.attributes[skill{n}]))",
                "maxDistance": 10,
            }
            for n in range(rules)
        ],
    }
    path = _written(workshop.folder / "rules", [json.dumps(rule_set)])
    product = partial(_timed, workshop, ["import", "flexmatch", path], "skill", rules)
    return Rivals(product, _floor(PARSE_JSON, path))


def _start_up(option: str, mark: str) -> Measure:
    def prepare(workshop: Workshop, _: int) -> Rivals:
        return Rivals(partial(_timed, workshop, [option], mark, 1), _floor("pass"))

    return Measure(f"`{option}`", "file", "run", "a Python that does nothing", 1, 1, prepare)


def _on_kafka(command: str, workshop: Workshop, players: int) -> Rivals:
    """Each turn has topics of its own, which are then deleted."""
    path, ids = _tickets(workshop, "ranked5v5", players)

    def turn(python: str, is_floor: bool = False) -> float:
        prefix = f"speed-{uuid4().hex[:8]}."
        settings = ["[kafka]", f'brokers = "{workshop.brokers}"', f'prefix = "{prefix}"']
        config = _written(workshop.folder / "kafka", [*settings, "partitions = 1"])
        send = partial(cpu_of, evenmatch_command(python, "send", path, "--config", config))
        tail = ["tail", "tickets", "--from-start", "--idle-exit", 0, "--config", config]
        bare = path, workshop.brokers, f"{prefix}tickets"
        try:
            sent_sec = send()
            if is_floor:
                return _floor(PRODUCE if command == "send" else CONSUME, *bare)()
            read_sec = _timed(workshop, tail, '"ticket_id":', len(ids), python)
            return sent_sec if command == "send" else read_sec
        finally:
            _delete_topics(workshop.brokers, prefix)

    return Rivals(turn, partial(turn, sys.executable, is_floor=True))


def _delete_topics(brokers: str, prefix: str) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    topics = [name for name in admin.list_topics(timeout=30).topics if name.startswith(prefix)]
    for deleted in admin.delete_topics(topics).values() if topics else ():
        with suppress(KafkaException):
            deleted.result()


MEASURES = [
    _rate("duels in JSON Lines", result_files.json_lines, 1, PARSE_JSON, 100_000),
    _rate("5 v 5 in JSON Lines", result_files.json_lines, 5, PARSE_JSON, 40_000),
    _rate("CSV of chess games", result_files.chess_table, 1, PARSE_CSV, 100_000),
    _rate("CSV of scores", result_files.league_table, 1, PARSE_CSV, 80_000),
    _rate("CSV of 5 v 5, a row per match", result_files.team_table, 5, PARSE_CSV, 40_000),
    _rate("CSV of duels, a row per player", result_files.player_table, 1, PARSE_CSV, 60_000),
    _rate("CSV of 5 v 5, a row per player", result_files.player_table, 5, PARSE_CSV, 25_000),
    _rate("PGN", result_files.pgn, 1, READ_LINES, 30_000),
    _match("chess1v1", 50_000),
    _match("ranked5v5", 50_000),
    _match("ratedRoles5v5", 30_000),
    Measure("`explain --file`", "file", "player", FLOORS[PARSE_JSON], 100, 20_000, _explain),
    Measure("`import`", "file", "rule", FLOORS[PARSE_JSON], 1, 10, _import),
    *(
        Measure(f"`{name}`", "Kafka", "ticket", floor, 100, 50_000, partial(_on_kafka, name))
        for name, floor in [("send", "producing the lines"), ("tail", "printing the bytes")]
    ),
    _start_up("--version", "evenmatch"),
    _start_up("--help", "Usage"),
]
