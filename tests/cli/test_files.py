import gzip
import json
import sys
import tracemalloc
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.files.record_file import RecordFile
from evenmatch.formats.files.spelling import Spelling
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.parsing import RECORD_TYPES, parse_record
from tests.schemas.sample_records import FULL

RECORDS = [{"player": "Zoë", "at": "1"}, {"player": 'a;b, "c" ]}', "at": "2"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
TABLE = 'player,at\nZoë,1\n"a;b, ""c"" ]}",2\n'
WRITTEN = {
    "json lines": LINES,
    "comments": f"\n# tickets\n```json\n{LINES}\n\n```\n",
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "commas after lines": LINES.replace("\n", ",\n"),
    "csv": TABLE,
    "titles": "Export, March\n,\n\n" + TABLE.replace("\n", ",,\n,,\n"),
    "semicolons": 'sep=;\n Player ; AT\nZoë;1\n"a;b, ""c"" ]}";2\nTotal;3\n;\n',
    "tabs": 'player\tat\nZoë\t1\nplayer\tat\na;b, "c" ]}\t2',
}
SAVED = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


def read(folder, saved, max_bytes=1_000_000, columns=("player", "at")):
    """The records, and the lines that were rejected."""
    (folder / "file").write_bytes(saved)
    rejected = []
    with RecordFile(folder / "file", Limits(record_bytes=max_bytes), columns=columns) as file:
        file.reject = lambda line, cause: rejected.append((line, str(cause)))
        return list(file), rejected


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
def test_a_file_reads_the_same_however_it_was_saved(text, save, tmp_path):
    records, rejected = read(tmp_path, save(text))
    assert ([fields for _, fields in records], rejected) == (RECORDS, [])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"hello", "not valid JSON"),
        (b'{"a": 1,', "truncated"),
        (b'{"a": "open', "not valid JSON"),
        (b"{", "truncated"),
        (b'{"a": NaN}', "not valid JSON"),
        (b"[1, 2]", "expected a JSON object"),
        (b"null", "expected a JSON object"),
        (b'{"a": "\x81"}', "not UTF-8"),
        # Python 3.14 goes as deep as its stack, and so reaches the wrong bracket.
        (b'{"a":' + b"[" * 19_000 + b"]}", "deeply" if sys.version_info < (3, 14) else "not valid"),
        (b'{"a": "' + b"x" * 50_000 + b'"}', "limits.record_bytes"),
        (b'{"a": "' + "é".encode() * 15_000 + b'"}', "limits.record_bytes"),
        (b"x" * 50_000, "limits.record_bytes"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_bad_line_is_named_and_the_rest_are_read(bad, cause, tmp_path):
    records, rejected = read(tmp_path, b"\n".join([bad, b"{}", b"", bad, bad, b"{}"]), 20_000)
    assert records == [(2, {}), (6, {})]
    assert [line for line, text in rejected if cause in text] == [1, 4, 5]


@pytest.mark.parametrize(
    ("kind", "fields", "changes"),
    [
        ("ticket", {"ticket_id": "t", "players": ["a"], "properties": {"n": 1, "x": 1.0}}, []),
        ("rating", {"player": "a", "rating": 1500, "birth_date": "2001-02-03"}, [{"rd": 50}]),
        (
            "result",
            {"match_id": "m", "teams": [{"players": ["a"], "rank": 1}], "at": 3},
            [{"voided": True}, {"map": "dust"}, {"mode": 7}],
        ),
    ],
)
def test_only_a_faultless_line_is_decoded_straight_into_its_type(kind, fields, changes, tmp_path):
    others = [fields | change for change in [*changes, {"at": -1}, {"type": "cancel"}]]
    lines = map(json.dumps, [fields, fields | {"type": kind}, *others])
    (tmp_path / "file").write_text("\n".join(lines))
    with RecordFile(tmp_path / "file") as file:
        found = [record for _, record in file.typed(RECORD_TYPES[kind])]
    assert all(isinstance(record, RECORD_TYPES[kind]) for record in found[:2])
    expected = msgspec.json.encode(parse_record(fields, kind))
    assert [*map(msgspec.json.encode, found[:2]), *found[2:]] == [expected, expected, *others]


def test_a_file_of_every_kind_is_decoded_as_its_fields_would_be(tmp_path):
    kinds = [kind for kind in FULL if kind in RECORD_TYPES]
    lines = [msgspec.json.encode(FULL[kind]) for kind in kinds]
    misspelt = {"type": "result", "match_id": "m", "teams": [], "voided": True}
    (tmp_path / "file").write_bytes(b"\n".join([*lines, json.dumps(misspelt).encode()]))
    with RecordFile(tmp_path / "file") as file:
        *found, last = (record for _, record in file.records(RECORD_TYPES["ticket"]))
    assert len(kinds) > 10 and last == misspelt
    for kind, line, record in zip(kinds, lines, found, strict=True):
        assert isinstance(record, RECORD_TYPES[kind])
        assert astuple(record) == astuple(parse_record(json.loads(line)))


def test_bad_rows_are_named_and_the_rest_are_read(tmp_path):
    rows = ["player,at,note", 'a,1,"two', 'lines"', "b,1,5,x", 'c,"2', "d,3", "e," + "9" * 99, "f"]
    records, rejected = read(tmp_path, "\n".join(rows).encode(), 50)
    assert [(line, fields["player"]) for line, fields in records] == [(2, "a"), (6, "d"), (8, "f")]
    assert [line for line, _ in rejected] == [4, 5, 7]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.dictionaries(st.just("k"), st.text('\\"]}{a ,', max_size=8)), max_size=30))
def test_an_array_on_one_line_may_be_longer_than_the_limit(tmp_path_factory, records):
    found, rejected = read(tmp_path_factory.getbasetemp(), json.dumps(records).encode(), 31)
    assert ([fields for _, fields in found], rejected) == (records, [])


@pytest.mark.parametrize("indent", [None, 2], ids=["one line", "indented"])
@pytest.mark.parametrize("bad", ["oops", '"open', "{", f'"{"x" * 300}'], ids=lambda b: b[:4])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_array_is_read_up_to_a_broken_record_and_says_so(indent, bad, place, tmp_path):
    good = [{"n": n, "in": {"list": [n]}} for n in range(3)]
    text = json.dumps([*good[:place], {"bad": 7}, *good[place + 1 :]], indent=indent)
    records, rejected = read(tmp_path, text.replace("7", bad).encode(), 100)
    assert [fields for _, fields in records] == good[:place]
    assert rejected[0][0] == (2 + 8 * place if indent else 1)
    assert "nothing can be read from here on" in rejected[-1][1]


@pytest.mark.parametrize("indent", [None, 2], ids=["one line", "indented"])
def test_a_data_frames_nan_in_an_array_costs_no_other_record(indent, tmp_path):
    saved = json.dumps([{"n": 0}, {"n": float("nan")}, {"n": 2}], indent=indent).encode()
    records, rejected = read(tmp_path, saved)
    assert ([fields for _, fields in records], len(rejected)) == ([{"n": 0}, {"n": 2}], 1)


@pytest.mark.parametrize("between", [", ", "\n"], ids=["array", "objects"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_broken_indented_record_is_not_read_in_parts(between, place, tmp_path):
    good = [{"n": n, "teams": [{"rank": 1}, {"rank": 2}]} for n in range(3)]
    texts = [json.dumps(record, indent=2) for record in good]
    texts[place] = texts[place].replace('"n":', '"n"')
    text = between.join(texts)
    records, rejected = read(tmp_path, (text if between == "\n" else f"[{text}]").encode())
    assert [fields for _, fields in records] == good[:place]
    assert "nothing can be read from here on" in rejected[-1][1]


def test_a_long_indented_record_is_read_whole(tmp_path):
    long = {"teams": [{"n": n} for n in range(20_000)]}
    text = json.dumps(long, indent=1)
    records, rejected = read(tmp_path, f"{text}\n  # next\n{{}}\n".encode())
    assert (records, rejected) == ([(1, long), (text.count("\n") + 3, {})], [])


def test_a_huge_line_is_never_held(tmp_path):
    saved = gzip.compress(b'{"a": "' + b"x" * 20_000_000 + b'"}\n{}')
    tracemalloc.start()
    records, rejected = read(tmp_path, saved, 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (records, len(rejected)) == ([(2, {})], 1) and peak < 3_000_000


@pytest.mark.parametrize("saved", [b"[{}, {},\n", gzip.compress(b"{}\n" * 90_000)[:-20]], ids=len)
def test_a_file_that_is_cut_short_says_so(saved, tmp_path):
    records, rejected = read(tmp_path, saved)
    assert records and "cut short" in rejected[-1][1]


@pytest.mark.parametrize(
    ("saved", "columns", "message"),
    [
        (b"PK\x03\x04....", (), "Excel"),
        (b"\x89PNG\r\n\x1a\n\0\0", (), "not a text file"),
        (b"a,b\n1,2\n", (), "looks like CSV"),
        (b'[Event "Club night"]\n', (), "is PGN"),
        (b"a,b\n1,2\n", ("player", "at"), "columns among: at, player"),
        (b"player,at,At\n", ("player", "at"), "`at` appears twice"),
        (b"\x1f\x8bnot gzip at all", (), "cannot read"),
    ],
)
def test_a_file_of_another_kind_gets_one_message(saved, columns, message, tmp_path):
    with pytest.raises(FileError, match=message):
        read(tmp_path, saved, columns=columns)


@pytest.mark.parametrize(
    "text",
    ["-1234.5", "-1234,5", "-1,234.5", "-1.234,5", "\u22121\xa0234,5", "-1'234.5", "(1,234.50)",
     "1234.5-", "-1,2345E+03", "-123450%", "-１２３４．５"],
)  # fmt: skip
def test_numbers(text):
    assert Spelling().number(text) == -1234.5


@pytest.mark.parametrize("text", ["", ".", "inf", "1e999", "1,2,3", "1 2", "12 ms", "1_0", "5%%"])
def test_what_is_not_a_number(text):
    with pytest.raises(RecordError, match="not a number"):
        Spelling().number(text)


@pytest.mark.parametrize(
    "text",
    ["2024-03-15T13:05:00Z", "2024-03-15 14:05+01:00", "2024/3/15 13:05", "15.03.2024 13:05:00",
     "15/03/24 13:05", "3/15/2024 1:05 PM", "15-Mar-2024 13:05", "March 15th, 2024 at 1:05pm",
     "Fri, 15 Mar 2024 08:05:00 -0500", "2024-03-15 13:05:00 UTC"],
)  # fmt: skip
def test_dates(text):
    assert Spelling().moment(text) == datetime(2024, 3, 15, 13, 5, tzinfo=UTC)


def test_an_ambiguous_value_takes_an_option_or_the_habit_of_its_file():
    with pytest.raises(RecordError, match="'01/02/2024'.*--date-order dmy"):
        Spelling().moment("01/02/2024")
    with pytest.raises(RecordError, match="'1,234'.*--decimal comma"):
        Spelling().number("1,234")
    assert Spelling(date_order="mdy").moment("01/02/2024").month == 1
    assert Spelling(decimal="point").number("1,234") == 1234
    habit = Spelling()
    habit.observe("13/02/2024")
    habit.observe("0,5")
    assert habit.moment("01/02/2024").month == 2
    assert (habit.number("1,234"), habit.number("1.234")) == (1.234, 1234)
    habit.observe("0.5")
    with pytest.raises(RecordError, match="--decimal"):
        habit.number("1,234")
    habit.observe("02/13/2024")
    with pytest.raises(RecordError, match="--date-order"):
        habit.moment("01/02/2024")
