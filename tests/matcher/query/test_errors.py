"""A bad query is refused with the place and the cause, and so is one past a limit."""

import pickle

import pytest

from evenmatch.matcher.query import Query, QueryError
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits


def refusal(text, limits=None):
    with pytest.raises(QueryError) as caught:
        Query(text, limits)
    return caught.value


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("+→mode:ranked", "write 'properties.mode'"),
        ("→property.mode:ranked", "write 'properties.mode'"),
        ("→Properties.mode:ranked", "write 'properties.mode'"),
        ("→properties.:ranked", "write 'properties.NAME'"),
        ("→ranked", "write 'properties.NAME:ranked'"),
        ("*:→ranked", "has no field"),
        ("→$*:ranked", "field cannot hold a wildcard"),
        ("$map:King's →Row", "quote a value that holds a space"),
        ("$a:1 →or $b:1", "write OR"),
        ("→+ $a:1", "remove the space"),
        ("→OR $a:1", "needs a clause before it"),
        ("$a:1 AND→", "expected a clause after AND, found the end"),
        ("+→-$a:1", "expected a clause after +"),
        ("$a:→", "expected a value after 'properties.a:'"),
        ("$a:→-5", '"-5"'),
        ("$a:→+b", "goes before the field"),
        ("$a:→AND", '"AND"'),
        ("$a:b→:c", "\\:"),
        ('$a:→"b', "quote is never closed"),
        ('$a:"b c"→*', "only in an unquoted term"),
        ("$a:b→/c", "plain slash"),
        ("$a:b→\\", "backslash"),
        ("$a:b→\\u12", "four hexadecimal"),
        ("$a:→\\ud83d", "surrogate"),
        ("$a:b→\ud83d", "surrogate"),
        ("+→($a:1 ($b:1)", "never closed"),
        ("$a:1→)", "no ( before it"),
        ("$a:(→)", "expected a clause"),
        ("$a:[1 →to 5]", "expected TO"),
        ("$a:[1 TO →]", "two bounds"),
        ("$a:[1 TO 5→", "close the range"),
        ("$a:>=→ 5", "straight after"),
        ("$a:>→5*", "wildcard"),
        ("$a:>5→~", "only a term"),
        ("$a:b^→x", "needs a number"),
        ("$a:b^1→^2", "one boost"),
        ("$a:b^1.2→.3", "has no field"),
        ("$a:b^→" + "9" * 400, "boost may be at most"),
        ("$a:b→~1.5", "whole number"),
        ("$a:b→~1e99", "whole number"),
        ("$a:/x→(y/", "never closed"),
        ("$a:/[→z-a]/", "backwards"),
        ("$a:/x→&y/", "& is not supported"),
        ("$a:/→~y/", "~ is not supported"),
        ("$a:/→\\b/", "no class"),
        ("$a:/x|→/", "more must follow"),
        ("$a:/x→{1001}/", "may count to 1000"),
        ("$a:/→<1-9999999999>/", "interval"),
        ("$a:/" + "(" * 100 + "→" + "(" * 500 + "/", "may nest"),
        ("→\x1b\u202e:1", r"'\x1b\u202e'"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_names_the_place_and_the_cause(marked, cause):
    before, after = marked.replace("$", "properties.").split("→")
    error = refusal(before + after)
    assert cause in error.cause
    assert error.position == len(before)
    assert str(error) == f"bad query at position {len(before)}: {error.cause}"


def test_is_a_record_error_that_crosses_processes():
    error = pickle.loads(pickle.dumps(refusal("properties.a:")))
    assert isinstance(error, RecordError)
    assert error.position == 13


@pytest.mark.parametrize(
    ("setting", "most", "spell"),
    [
        ("query_bytes", 8192, lambda n: "properties.a:é".ljust(n - 1, "x")),
        (
            "query_clauses",
            256,
            lambda n: (
                "properties.a:(" + " AND x OR ".join("y" * (n // 2)) + " z" * (n % 2 + 1) + ")"
            ),
        ),
        (
            "query_clauses",
            256,
            lambda n: "properties.a:(((x))" + " ((x))" * 126 + " (x)" * (n - 255) + ")",
        ),
        ("query_depth", 16, lambda n: "(" * n + "properties.a:x" + ")" * n),
        ("regex_chars", 1024, lambda n: "properties.a:/" + "東" * n + "/"),
        ("regex_chars", 1024, lambda n: "properties.a:" + "?".ljust(n, "x")),
    ],
)
def test_a_limit_is_exact_and_can_be_raised(setting, most, spell):
    Query(spell(most))
    assert f"limits.{setting}" in refusal(spell(most + 1)).cause
    Query(spell(most + 1), Limits(**{setting: most + 1}))


@pytest.mark.parametrize("value", ["/(.{999}){999}/", "/.{999}/", "(" + "/x{900}/ " * 5 + ")"])
def test_short_patterns_that_compile_large_are_refused(value, capfd):
    assert "limits.regex_chars" in refusal("properties.a:" + value).cause
    assert capfd.readouterr().err == ""


def test_no_setting_lets_a_query_overflow_the_stack():
    assert "may nest" in refusal("(" * 4000, Limits(query_depth=10**6, query_clauses=10**6)).cause


@pytest.mark.parametrize("value", ["/(a*)*b/", "/(a|aa)+b/", "*a" * 100 + "b", "a" * 4000 + "~"])
def test_patterns_that_would_backtrack_for_ever_are_answered(value):
    assert not Query("properties.a:" + value).matches({"a": "a" * 1000})
