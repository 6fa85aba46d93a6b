import json
import subprocess
import sys

import msgspec
import pytest

from bench.form import SIGNALS, Scenario, SimulatedPlayer, forms_of

COMMAND = [sys.executable, "-c", "from evenmatch.cli.main import main; main()", "form"]
ORIGIN = 1_710_507_600  # 2024-03-15 13:00 UTC
SAMPLES = SimulatedPlayer(1, Scenario(), 500).samples(1.5, 400, origin=ORIGIN)
JSON_LINES = msgspec.json.Encoder().encode_lines(SAMPLES).decode()


def form(text, *options):
    done = subprocess.run(
        [*COMMAND, "-", *options], input=text, capture_output=True, encoding="utf-8"
    )
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def german_row(sample):
    minute, second = divmod(int(sample.at - ORIGIN), 60)
    values = ";".join(str(value).replace(".", ",") for value in sample.signals.values())
    return f"p;15.03.2024 13:{minute:02}:{second:02};{values}\r\n"


WIDE = "\ufeffTelemetrie\r\n\r\nPlayer;Time;First Strike Rate;utility-timing;rotationResponseMs\r\n"
WIDE += "".join(map(german_row, SAMPLES))
LONG = "at,player,signal,value\n"
LONG += "".join(f"{s.at},p,{name},{s.signals[name]}\n" for s in SAMPLES for name in SIGNALS)


@pytest.mark.parametrize("text", [JSON_LINES, WIDE, LONG], ids=["json", "wide", "long"])
def test_every_format_gives_the_forms_of_the_service(text):
    assert form(text, "--published") == (0, msgspec.to_builtins(forms_of(SAMPLES)), "")


def test_bad_lines_are_named_safely_and_the_rest_go_on():
    bad = '{"player": "p"}\n{"type": "\\u001b[2J"}\n{"type": "cancel", "ticket_id": "t"}\n'
    typo = '{"player": "q\\u009b", "at": 0, "signals": {"utility_timng": 1}}\n'
    code, forms, errors = form(bad + typo + JSON_LINES * 2)
    assert code == 1 and "\x1b" not in errors
    assert all(f"standard input: line {line}: " in errors for line in (1, 2, 3))
    assert "did you mean utility_timing?" in errors and "out of order: 250" in errors
    assert [each for each in forms if each["player"] == "p"] == form(JSON_LINES)[1]


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("player,at,kills\np,0,1\n", 2, "no column for any signal"),
        ("player,at,utility_timing\np,45366.54167,1\np,45366.54169,1\n", 2, "day number"),
        ("player,at,utility_timing\np,01/02/2024 10:00,1\n", 1, "line 2: the date '01/02/2024'"),
        ("player,at,utility_timing\np,0,#DIV/0!\n", 1, "line 2: utility_timing: '#DIV/0!'"),
    ],
)
def test_a_table_that_cannot_be_trusted_says_why(text, code, message):
    returned, _, errors = form(text)
    assert returned == code and message in errors


def test_a_reader_that_leaves_ends_the_command_quietly(tmp_path):
    lines = "".join(f'{{"player": "p{n}", "at": 0}}\n' for n in range(5000))
    (tmp_path / "many").write_text(lines)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, tmp_path / "many"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("at", "advice"), [(ORIGIN * 1000, "looks like milliseconds"), ("0:02", "seconds, h:mm:ss")]
)
def test_a_time_in_other_units_is_named(at, advice):
    code, forms, errors = form(f"player,at,first_strike_rate\np,{at},0.5\n")
    assert (code, forms) == (1, [])
    assert advice in errors
