import json
import subprocess
import sys
from pathlib import Path

import pytest

EVENMATCH = [sys.executable, "-c", "from evenmatch.cli.main import main; main()"]
EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = ["--set", "players=300", "--set", "hours=0.2", "--set", "game_sec=120"]
SMALL += ["--set", "newcomers=0.4"]
DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\nbracket = {}\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "near.toml").write_text(DUELS.format(20))
    (tmp_path / "far.toml").write_text(DUELS.format(500))

    def run(*arguments, code=0):
        done = subprocess.run(
            [*EVENMATCH, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == code, done.stderr
        return done

    return run


def figure(done, key):
    return [each["figures"][key]["mean"] for each in json.loads(done.stdout)["variants"]]


def test_needs_no_settings_and_shows_progress(run, tmp_path):
    done = run("simulate", *SMALL, "--report", "report.html")
    for words in ("300 simulated players", "Lopsided games", "top 2%", "Newcomers' rating error"):
        assert words in done.stdout
    assert "Simulating: 50%" in done.stderr
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 6
    assert "http:" not in page and "https:" not in page


def test_compares_settings_and_processes_change_nothing(run):
    arguments = ["--config", "near.toml", "--compare", "far.toml", "--seeds", "2", "--json", *SMALL]
    one, two = (run("simulate", *arguments, "--jobs", jobs) for jobs in "12")
    assert one.stdout == two.stdout
    near, far = figure(one, "gap_mean")
    assert near <= 20 < far


def test_plays_the_hero_shooter_and_replays_it(run, tmp_path):
    game = ["--config", EXAMPLES / "settings/hero_shooter.toml"]
    players = ["--population", EXAMPLES / "populations/hero_shooter.toml", "--set", "day_curve=[1]"]
    brief = ["--set", "hours=0.1", "--set", "game_sec=60", "--set", "players=1000"]
    outputs = ["--report", "r.html", "--record", "run.jsonl"]
    done = run("simulate", *game, "--all-queues", *players, *brief, *outputs)
    assert "rejected" not in done.stderr
    for shown in (done.stdout, (tmp_path / "r.html").read_text()):
        for words in ("Each queue", "opposing roles", "Met solos", "Ranks on the ladder ranked"):
            assert words in shown
    two = ["--queue", "arena", "--queue", "quickplay"]
    [again] = json.loads(run("simulate", *game, *two, "--replay", "run.jsonl", "--json").stdout)[
        "variants"
    ]
    assert list(again["queues"]) == ["arena", "quickplay"]
    assert all(each["lobbies"]["mean"] for each in again["queues"].values())


def test_sweeps_a_limit(run):
    done = run(
        "simulate", "--config", "far.toml", "--sweep", "bracket=20,80,none", "--json", *SMALL
    )
    waits, gaps = figure(done, "wait_mean"), figure(done, "gap_mean")
    assert waits[0] > waits[1] > waits[2]
    assert gaps[0] < gaps[1] < gaps[2]


def test_two_sweeps_make_a_grid(run, tmp_path):
    sweeps = ["--sweep", "bracket=20,80,300", "--sweep", "patience_sec=5,10,300"]
    done = run("simulate", "--config", "far.toml", *sweeps, "--json", "--report", "r.html", *SMALL)
    names = [each["name"] for each in json.loads(done.stdout)["variants"]]
    expired = dict(zip(names, figure(done, "expired"), strict=True))
    assert len(expired) == 9
    assert expired["bracket=20 patience_sec=5"] > expired["bracket=20 patience_sec=300"]
    assert expired["bracket=20 patience_sec=5"] > expired["bracket=300 patience_sec=5"]
    page = (tmp_path / "r.html").read_text()
    assert "Wait against cost" in page
    assert all(name in page for name in names)


def test_names_stay_text_and_secrets_stay_out(run, tmp_path):
    name = r"<b>[red]\u001b[2J"
    secret = '[kafka.properties]\n"sasl.password" = "hunter2"'
    (tmp_path / "<i>.toml").write_text(DUELS.format(50).replace("duel", f'"{name}"') + secret)
    done = run("simulate", "--config", "<i>.toml", "--report", "r.html", *SMALL)
    page = (tmp_path / "r.html").read_text()
    assert r"<b>[red]\x1b[2J" in done.stdout
    assert r"&lt;b&gt;[red]\x1b[2J" in page
    assert not any(text in page for text in ("<b>", "<i>.toml", "hunter2"))


def test_a_population_file_reads_as_windows_saves_it(run, tmp_path):
    (tmp_path / "p.toml").write_bytes("players = 300\r\n\r\nhours = 9\r\n".encode("utf-16"))
    from_file = run("simulate", "--config", "far.toml", "--population", "p.toml", *SMALL[2:])
    assert from_file.stdout == run("simulate", "--config", "far.toml", *SMALL).stdout


def test_a_recording_feeds_replay_and_calibrate(run, tmp_path):
    run("simulate", "--config", "far.toml", "--record", "run.jsonl.gz", *SMALL)
    (tmp_path / "more.jsonl").write_text('{"type": "result", "match_id": "m", "teams": 3}\n')
    replayed = run("simulate", "--config", "near.toml", "--replay", "run.jsonl.gz", "--json")
    assert 0 < figure(replayed, "gap_p95")[0] <= 20

    done = run("calibrate", "run.jsonl.gz", "more.jsonl", code=1)
    assert "more.jsonl: line 1" in done.stderr
    assert "too thin to choose form_delta" in done.stdout
    assert json.loads(run("calibrate", "run.jsonl.gz", "--json").stdout)["matches"] > 200


def test_calibrate_needs_to_know_when_matches_began(run, tmp_path):
    teams = [{"players": ["a"], "rank": 1}, {"players": ["b"], "rank": 2}]
    result = {"match_id": "m", "ended_at": "2030-01-01T00:00:00Z", "teams": teams}
    (tmp_path / "results.jsonl").write_text(f"{json.dumps(result)}\n" * 2)
    assert "--match-sec" in run("calibrate", "results.jsonl", code=2).stderr
    assert "0 of 1 matches" in run("calibrate", "results.jsonl", "--match-sec", "600").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sweep", "bracket=1,x"], "expected a limit and values"),
        (["--sweep", "bracket=nan"], "expected a limit and values"),
        (["--sweep", "teams=2,3"], "cannot sweep 'teams'"),
        (["--sweep", "bracket=1", "--sweep", "bracket=2"], "names bracket twice"),
        (["--sweep", "target_wait_sec=0"], "target_wait_sec"),
        (["--sweep", f"bracket={','.join(map(str, range(65)))}"], "at most 64"),
        (["--set", "day_curve=[0, 0]"], "day_curve needs a weight"),
        (["--set", "attributes.x={ picks = [1, 2] }"], "need values"),
        (["--set", "players"], "--set 'players'"),
        (["--queue", "casual"], "has no queue 'casual'"),
        (["--queue", "ranked", "--all-queues"], "not both"),
        (["--report", "missing/r.html"], "cannot write missing/r.html"),
        (["--config", "far.toml", "--report", "far.toml"], "one of the inputs"),
        (["--record", "r.jsonl", "--seeds", "2"], "writes one run"),
    ],
)
def test_refusals_name_the_cause(run, arguments, cause):
    assert cause in run("simulate", *arguments, code=2).stderr
