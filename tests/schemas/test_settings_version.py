import pytest

from evenmatch.schemas.errors import SettingsError, StateError
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import (
    SettingsVersion,
    changes,
    fingerprint,
    lay_over,
    live_part,
)
from tests.test_docs import blocks

OWN = Settings.from_toml('[queues.old]\n[limits]\nlobby_players = 8\n[kafka]\nprefix = "mine."')
STORED = (
    b'{"format":1,"version":3,"at":5.5,"toml":"[queues.a]\\nteams = 2\\n","note":"","restores":1}'
)


@pytest.mark.parametrize("text", [each for each in blocks("toml") if "[queues." in each.values[0]])
def test_what_is_published_means_what_the_file_did(text):
    whole = Settings.from_toml(text)
    assert lay_over(whole, live_part(text, whole)) == whole


def test_only_queues_and_ladders_are_published_and_they_replace_the_services_own():
    text = '# hunter2\n[queues.new]\n[kafka.properties]\n"sasl.password" = "hunter2"'
    assert live_part(text, OWN) == "[queues.new]\n"
    laid = lay_over(OWN, "[queues.new]\nbracket = 5")
    assert (laid.kafka, laid.limits) == (OWN.kafka, OWN.limits)
    assert list(map(str, changes(OWN, laid))) == [
        "queues.new: added",
        "queues.new.bracket: unset -> 5.0",
        "queues.old: removed",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "every queue would be removed"),
        ("[queues.a]\n[queue.b]", "did you mean queues"),
        ("[queues.a]\nteam_size = 9\n[limits]\nlobby_players = 99", "2 to 8 players"),
        ("".join(f"[queues.{'q' * 200}{n}]\n" for n in range(1300)), "over 262,144 bytes"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused(text, message):
    with pytest.raises(SettingsError, match=message):
        live_part(text, OWN)


def test_format_1_opens_and_a_later_one_says_so():
    assert SettingsVersion.decode(STORED).over(OWN).queues["a"].team_count == 2
    with pytest.raises(StateError, match="later release"):
        SettingsVersion.decode(b'{"format": 3}')


def test_a_fingerprint_heeds_values_but_not_defaults_or_order():
    texts = "[queues.a]\n[queues.b]", "[queues.b]\nform_delta = 0\n[queues.a]", "[queues.a]"
    first, same, other = (fingerprint(Settings.from_toml(text).queues) for text in texts)
    assert first == same != other
