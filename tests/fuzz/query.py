"""Fuzzes the query path, from text to an answer.

    python -m tests.fuzz.query -max_total_time=60    # needs atheris

Any text must be refused with a QueryError or answered, and templates must agree with the scanner.
"""

import sys

TOKENS = [
    *("properties.a:", "properties.b:", " ", " AND ", " OR ", "NOT ", "&&", "||", "+", "-", "!"),
    *("(", ")", "[", "]", "{", "}", " TO ", '"', "/", "\\", "\\u", "d83d", "*", "?", "~", "^"),
    *(">=", "<", "*:*", "0.5", "1", "x", "{2,}", "<1-20>", "\\d", "\u3000", "\ud800", "é", "😀"),
]
CANDIDATES = [
    {},
    {"a": "x", "b": ["x", "1", "😀"]},
    {"a": 1, "b": 0.5},
    {"a": True, "b": ()},
    {"a": "\ud800", "b": 2**63 - 1},
]


def check(text, substitute="y"):
    """`substitute` is tried in place of each of the text's literals."""
    from evenmatch.matcher.query import Query, QueryError, templates
    from evenmatch.matcher.query.scanner import scan
    from evenmatch.schemas.limits import Limits

    try:
        query = Query(text)
    except QueryError as error:
        assert 0 <= error.position <= len(text)
        assert str(error).isprintable()
        return
    for candidate in CANDIDATES:
        assert 0 <= query.score(candidate) < float("inf")
    for clause in query.clauses:
        # A lone + or - is a term only before a space.
        Query(clause.text + " ")

    scanned = scan(text, Limits())
    template = text.isprintable() and templates.template(text, scanned.slots)
    for slot in scanned.slots if template else ():
        other = text[: slot.start] + substitute + text[slot.end :]
        if other.isprintable() and (match := template.fullmatch(other)):
            rescanned = scan(other, Limits(query_bytes=10**6))
            assert (rescanned.skeleton, rescanned.items) == (scanned.skeleton, scanned.items)
            assert match.groups() == tuple(slot.literal for slot in rescanned.slots)


def one_input(data):
    """A byte is an ASCII character or, from 128 up, a whole token. 0 starts the substitute."""
    text = "".join(chr(b) if b < 128 else TOKENS[(b - 128) % len(TOKENS)] for b in data)
    text, _, substitute = text.partition("\0")
    check(text, substitute)
    check(f"properties.a:({text})", substitute)
    check(f"properties.a:/{text}/", substitute)


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["evenmatch"]):
        import evenmatch.matcher.query.templates  # noqa: F401

    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
