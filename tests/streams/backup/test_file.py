import io
import random

import pytest

from evenmatch.cli.whole_file import written_whole
from evenmatch.schemas.errors import StateError
from evenmatch.streams.operations.backup import file
from evenmatch.streams.operations.backup.file import BackupFile, Header, Section, write_backup
from evenmatch.streams.operations.backup.latest import LatestValues

HEADER = Header("id", 1.0, "old.", "topic", {Section.LADDERS: 9}, 0, None, 0, frozenset({0.5}))
ENTRIES = [(Section.LADDERS, b"%d" % n, random.Random(n).randbytes(20)) for n in range(9)]


@pytest.fixture
def whole(monkeypatch):
    monkeypatch.setattr(file, "_BLOCK_BYTES", 50)
    write_backup(out := io.BytesIO(), HEADER, iter(ENTRIES))
    return out.getvalue()


def opened(content):
    return BackupFile(io.BytesIO(content), "it")


def test_what_is_written_is_read(whole):
    backup = opened(whole)
    assert backup.header == HEADER
    assert list(backup.entries()) == list(backup.entries()) == ENTRIES


def test_a_file_that_is_cut_changed_or_extended_anywhere_is_refused_on_opening(whole):
    spoilt = [whole + b"\0", whole + whole]
    for at in range(len(whole)):
        spoilt += whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for content in spoilt:
        with pytest.raises(StateError):
            opened(content)


def test_a_refusal_names_its_cause(whole):
    later = file.MAGIC + bytes([file.VERSION + 1]) + whole[len(file.MAGIC) + 1 :]
    causes = {
        b'{"type": "rating"}\n': "not a backup",
        whole[:-1]: "cut short",
        later: "later release",
    }
    for content, cause in causes.items():
        with pytest.raises(StateError, match=cause):
            opened(content)


def test_a_file_that_changes_after_it_was_checked_fails_the_reading(whole):
    backup = BackupFile(source := io.BytesIO(whole), "it")
    source.truncate(len(whole) - 1)
    with pytest.raises(StateError):
        list(backup.entries())


def test_only_the_latest_values_are_kept_in_the_order_of_their_writing():
    latest = LatestValues()
    latest.put(
        Section.FORMS, [(b"a", b"1"), (b"b", b"2"), (b"c", b"3"), (b"b", None), (b"a", b"4")]
    )
    assert list(latest.values(Section.FORMS)) == [(b"c", b"3"), (b"a", b"4")]
    assert latest.count(Section.FORMS) == 2 and latest.count(Section.RATINGS) == 0


def test_a_file_is_replaced_whole_or_not_at_all_and_is_private(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as out:
        out.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
    with written_whole(path) as out:
        out.write(b"new")
    assert path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600
