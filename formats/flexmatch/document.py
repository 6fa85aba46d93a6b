"""A rule set's JSON as typed values, with the quirks of real files taken and noted."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import Count, Name, Real, Seconds
from evenmatch.schemas.text import CODE_FENCE

T = TypeVar("T", bound=Struct)
MAX_ENTRIES = 200
_Few = Meta(max_length=MAX_ENTRIES)

_TEXT = r'("(?:\\.|[^"\\\n])*"?)'
_COMMENT = re.compile(rf"{_TEXT}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_TEXT}|,(?=\s*[\]}}])")


class RuleSetError(EvenmatchError):
    """The file is not a valid rule set."""


class _Part(Struct, frozen=True, rename="camel", kw_only=True):
    description: str | None = None


class Attribute(_Part, frozen=True):
    name: Name
    type: Literal["number", "string", "string_list", "string_number_map"]
    default: Any = None


class Team(_Part, frozen=True):
    name: Name
    min_players: Count
    max_players: Count
    quantity: Annotated[int, Meta(ge=1, le=MAX_ENTRIES)] = 1


class Rule(_Part, frozen=True):
    name: Name
    type: Literal[
        "distance", "comparison", "batchDistance", "collection", "latency", "compound",
        "absoluteSort", "distanceSort",
    ]  # fmt: skip
    measurements: str | Annotated[tuple[str, ...], _Few] = ()
    reference_value: Any = None
    operation: str | None = None
    min_distance: Real | None = None
    max_distance: Real | None = None
    min_count: Count | None = None
    max_count: Count | None = None
    max_latency: Seconds | None = None
    distance_reference: Literal["min", "avg"] | None = None
    batch_attribute: str | None = None
    party_aggregation: Literal["avg", "min", "max", "union", "intersection"] | None = None
    statement: str | None = None
    sort_attribute: str | None = None
    sort_direction: str | None = None
    map_key: str | None = None

    def idle_keys(self) -> list[str]:
        """Those given that this type of rule does not have."""
        used = ("name", "type", "description", "partyAggregation", *_KEYS[self.type].split())
        fields = msgspec.to_builtins(self)
        return [key for key, value in fields.items() if key not in used and value not in (None, ())]


_KEYS = {
    "distance": "measurements referenceValue minDistance maxDistance",
    "comparison": "measurements referenceValue operation",
    "batchDistance": "batchAttribute maxDistance",
    "collection": "measurements referenceValue operation minCount maxCount",
    "latency": "maxLatency maxDistance distanceReference",
    "compound": "statement",
    "absoluteSort": "sortAttribute sortDirection mapKey",
    "distanceSort": "sortAttribute sortDirection mapKey",
}


class Step(_Part, frozen=True):
    wait_time_seconds: Seconds
    value: Any


class Expansion(_Part, frozen=True):
    target: str
    steps: Annotated[tuple[Step, ...], _Few]


class Algorithm(_Part, frozen=True):
    strategy: Literal["exhaustiveSearch", "balanced"] = "exhaustiveSearch"
    batching_preference: str | None = None
    sort_by_attributes: tuple[str, ...] = ()
    balanced_attribute: str | None = None
    expansion_age_selection: Literal["newest", "oldest"] = "newest"
    backfill_priority: Literal["normal", "high", "low"] | None = None


class RuleSet(_Part, frozen=True):
    teams: Annotated[tuple[Team, ...], Meta(min_length=1, max_length=MAX_ENTRIES)]
    rule_language_version: str | float = "1.0"
    name: str = ""
    player_attributes: Annotated[tuple[Attribute, ...], _Few] = ()
    rules: Annotated[tuple[Rule, ...], _Few] = ()
    expansions: Annotated[tuple[Expansion, ...], _Few] = ()
    algorithm: Algorithm = Algorithm()


def read_rule_set(text: str, notes: list[str]) -> RuleSet:
    document = _json(text, notes)
    match document:
        # As the AWS command line prints it.
        case {"RuleSets": [{"RuleSetBody": str(body)}]} | {"RuleSetBody": str(body)}:
            document = _json(body, notes)
        case {"RuleSets": list(several)}:
            raise RuleSetError(f"it lists {len(several)} rule sets; give one at a time")
    rule_set: RuleSet = converted(document, RuleSet)
    if rule_set.rule_language_version not in ("1.0", "1", 1):
        raise RuleSetError(f"ruleLanguageVersion is {rule_set.rule_language_version}, not 1.0")
    for key, parts in (
        ("teams", rule_set.teams),
        ("rules", rule_set.rules),
        ("playerAttributes", rule_set.player_attributes),
    ):
        for name, times in Counter(part.name for part in parts).items():
            if times > 1:
                raise RuleSetError(f"{times} {key} are named {name}")
    _note_unknown_keys(document, rule_set, "", notes)
    return rule_set


def converted(value: Any, kind: Any) -> Any:
    """Takes a number in quotes as a number."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise RuleSetError(str(error).replace("`$.", "`")) from None


def with_value(part: T, key: str, value: Any) -> T:
    """The team or rule as an expansion's step leaves it."""
    fields = msgspec.to_builtins(part)
    if key not in fields or key in ("name", "type", "quantity", "statement"):
        raise RuleSetError(f"{key} cannot be expanded")
    changed: T = converted(fields | {key: value}, type(part))
    return changed


def _json(text: str, notes: list[str]) -> Any:
    def last_of_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        kept = dict(pairs)
        for key, value in pairs:
            if value != kept[key]:
                lost = json.dumps(value, ensure_ascii=False)[:200]
                notes.append(f"The key {key} is repeated. The last counts, and not {lost}.")
        return kept

    def no_constant(name: str) -> None:
        raise RuleSetError(f"{name} is not a number")

    text = "\n".join("" if CODE_FENCE.fullmatch(line) else line for line in text.split("\n"))
    for quirk in (_COMMENT, _TRAILING_COMMA):
        text = quirk.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    try:
        document = json.loads(text, object_pairs_hook=last_of_each, parse_constant=no_constant)
        json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        is_curly = text[error.pos : error.pos + 1] in ("\u201c", "\u201d", "\u201e")
        hint = '; use straight quotes (")' if is_curly else ""
        raise RuleSetError(f"not valid JSON: {error}{hint}") from None
    except (ValueError, RecursionError):
        raise RuleSetError(
            "not valid JSON: it nests too deeply, or has half a character or an endless number"
        ) from None
    return document


def _note_unknown_keys(written: Any, read: Any, path: str, notes: list[str]) -> None:
    if isinstance(read, tuple):
        for number, (each, part) in enumerate(zip(written, read, strict=True)):
            _note_unknown_keys(each, part, f"{path}[{getattr(part, 'name', number)}]", notes)
    elif isinstance(read, Struct):
        fields = {field.encode_name: field.name for field in msgspec.structs.fields(read)}
        for key, value in written.items():
            where = f"{path}.{key}".lstrip(".")
            if key in fields:
                _note_unknown_keys(value, getattr(read, fields[key]), where, notes)
            else:
                notes.append(f"{where} is not a FlexMatch key, and is left out.")
