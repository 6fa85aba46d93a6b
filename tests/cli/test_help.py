"""What all commands share: help, the checks on arguments, and exit codes."""

import sys

import pytest

from evenmatch.cli.main import COMMANDS, main


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr("evenmatch.cli.main.collect_rarely", lambda: None)

    def code_and_text(line):
        monkeypatch.setattr(sys, "argv", ["evenmatch", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, " ".join("".join(capsys.readouterr()).split())

    return code_and_text


@pytest.mark.parametrize("command", ["", *COMMANDS, "settings apply", "experiment start"])
def test_every_command_prints_its_help(run, command):
    code, text = run(f"{command} --help")
    assert code == 0 and text.startswith(f"Usage: evenmatch {command}")


def test_help_gives_arguments_defaults_and_variables(run):
    _, text = run("season --help")
    assert "Arguments: NAME The new season" in text
    assert "default: 0.5" in text and "env var: EVENMATCH_BROKERS" in text


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "Commands:"),
        ("simulat", "no command is called 'simulat'; did you mean simulate?"),
        ("match", "Missing argument 'FILE'"),
        ("match - --until nan", "it must be a number"),
        ("match - --until -1", "not in the range"),
        ("rate - --model best", "'best' is not one of"),
        ("import nakama -", "'nakama' is not 'flexmatch'"),
    ],
)
def test_a_wrong_command_line_exits_with_2(run, line, said):
    code, text = run(line)
    assert code == 2 and said in text


def test_ctrl_c_exits_as_a_shell_expects(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("evenmatch.cli.match.load_settings", interrupt)
    assert run("match -") == (130, "")
