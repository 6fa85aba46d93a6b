import pytest

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_file import MAX_SETTINGS_BYTES

CLEAN = '# Réglages\n[queues."élite"]\nteams = 2\nteam_size = 5\n\n[form]\nhold_sec = 45\n'
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig") + b"\x1a",
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "fenced": f"```toml\n{CLEAN}```".encode(),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "s.toml").write_bytes(saved)
    settings = Settings.load(tmp_path / "s.toml")
    assert (settings.queues["élite"].team_size, settings.form.hold_sec) == (5, 45)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[queues.ranked]\nbrackt = 1", "queues.ranked.brackt; did you mean bracket?"),
        ("[queue.ranked]", "queue; did you mean queues?"),
        ("teams = 2", "teams; it belongs under [queues.NAME]"),
        ("[form]\nzzz = 2", "form.zzz; the keys here are window_sec, "),
        ("[queues.q]\nbracket = [{at_sec = 0, valu = 1}]", "queues.q.bracket[0].valu; did you"),
        ("[queues.q]\nbracket = [{at_sec = 0}]", "queues.q.bracket[0]: missing the key `value`"),
        (
            '[queues."a.b"]\nteams = "2"',
            'queues."a.b".teams: expected a whole number or a table, got',
        ),
        ('[ladders.l]\nmodel = "glicko"', "ladders.l.model must be one of 'adaptive', "),
        ("[ladders.l]\nk = 20", "ladders.l: `k` does not apply"),
        ("[queues.q]\nteam_size = 3\nroles = {a = 1}", "queues.q.roles add up to 1"),
        ('[form]\nsignals = {aim = "up"}', "form.signals.aim must be one of 'higher', 'lower'"),
        ("[form]\nwindow_sec = nan", "form.window_sec: expected a number > 0"),
        ("[form]\nhold_sec = 0,5", "line 2, column 13); write numbers like"),
        ("[queues.q]\nladder = \u201cranked\u201d", "use straight quotes"),
        ("[queues.q]\nladder = ranked", "put text in quotes"),
        ('"\\u001b[2J" = 1', '"\\x1b[2J"'),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(SettingsError) as caught:
        Settings.from_toml(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "[kafka.properties]\nsasl.password = hunter2",
        '[kafka.properties]\nsasl.password = "hunter2',
        '[kafka.properties]\nsasl.password = ["hunter2"]',
        '[kafka]\npassword = "hunter2"',
        '[kafka]\nformat = "hunter2"',
        '[kafka]\nproperties = "sasl.password=hunter2"',
        '[kafka]\nbrokers = "me:hunter2@127.0.0.1:9092"',
    ],
)
def test_no_error_shows_a_secret(text):
    with pytest.raises(SettingsError) as caught:
        Settings.from_toml(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (None, "No such file"),
        (b"#" * (MAX_SETTINGS_BYTES + 1), "is over"),
        ("# Réglages".encode("cp1252"), "not UTF-8 text"),
    ],
    ids=["missing", "huge", "binary"],
)
def test_a_file_that_cannot_be_read_is_named(saved, message, tmp_path):
    if saved:
        (tmp_path / "s.toml").write_bytes(saved)
    with pytest.raises(SettingsError, match=f"s.toml: .*{message}"):
        Settings.load(tmp_path / "s.toml")
