"""Every query in the answer key gets the answer that Apache Lucene gave."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from evenmatch.matcher.query import Query, QueryError

KEY = Path(__file__).parents[2] / "data" / "lucene"
DOCUMENTS = json.loads((KEY / "documents.json").read_text(encoding="utf-8"))
BY_FEATURE = defaultdict(list)
for path in sorted(KEY.glob("*.jsonl")):
    for line in path.read_bytes().splitlines():
        case = json.loads(line)
        BY_FEATURE[case["feature"]].append(case)


def answer(text):
    try:
        query = Query(text)
    except QueryError:
        return "error"
    return [index for index, document in enumerate(DOCUMENTS) if query.matches(document)]


def test_the_key_is_whole():
    assert sum(map(len, BY_FEATURE.values())) >= 716


@pytest.mark.parametrize("feature", BY_FEATURE)
def test_agrees_with_lucene(feature):
    expected = {case["query"]: case.get("matches", "error") for case in BY_FEATURE[feature]}
    assert {text: answer(text) for text in expected} == expected
