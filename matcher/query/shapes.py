"""Turns query text into a shared shape and its literals, doing as little as it can.

1. The templates of the shapes used last are tried: one regular expression match each.
2. Otherwise the text is scanned, and its shape looked up.
3. A new shape is built. luqum runs only if no earlier shape had the same skeleton.
"""

import re
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias
from weakref import WeakValueDictionary

from evenmatch.matcher.query import templates
from evenmatch.matcher.query.builder import Builder
from evenmatch.matcher.query.operands import Literal
from evenmatch.matcher.query.outline import Part, outline
from evenmatch.matcher.query.scanner import Item, Scan, scan
from evenmatch.matcher.query.tree import Shape
from evenmatch.schemas.limits import Limits

Bound: TypeAlias = tuple[Shape, tuple[Literal, ...]]
_Key: TypeAlias = tuple[str, tuple[Item, ...]]
_Template: TypeAlias = tuple[Callable[[str], re.Match[str] | None], Shape]

RECENT_TEMPLATES = 8
# Compiling a template costs about as much as this many scans.
SCANS_PER_TEMPLATE = 24
MAX_TEMPLATE_CHARS = 2048
MAX_UTF8_BYTES = 4
# What is kept is weighed in characters of query text. A compiled pattern may grow a state cache.
MAX_WEIGHT = 500_000
PATTERN_WEIGHT = 4_000
MAX_SKELETON_CHARS = 100_000


@dataclass(slots=True)
class _Entry:
    shape: Shape
    weight: int
    scans: int = 0
    template: _Template | None = None


class ShapeCache:
    """Queries that differ only in the literals of terms and ranges get the same `Shape` object.

    That holds for as long as anyone refers to the shape. The cache's own memory is bounded.
    It is for one thread at a time.
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        # Text this short is within the limit on bytes whatever its characters.
        self._template_chars = min(MAX_TEMPLATE_CHARS, self._limits.query_bytes // MAX_UTF8_BYTES)
        self._recent: list[_Template] = []
        self._entries: OrderedDict[_Key, _Entry] = OrderedDict()
        self._weight = 0
        self._evicted: WeakValueDictionary[_Key, Shape] = WeakValueDictionary()
        self._outlines: dict[str, tuple[Part, ...]] = {}
        self._skeleton_chars = 0

    def bind(self, text: str) -> Bound:
        # Printable text has no white space but the space, and no half of a surrogate pair.
        fits_template = len(text) <= self._template_chars and text.isprintable()
        if fits_template:
            recent = self._recent
            for template in recent:
                if match := template[0](text):
                    if template is not recent[0]:
                        recent.insert(0, recent.pop(recent.index(template)))
                    return template[1], match.groups()
        scanned = scan(text, self._limits)
        entry = self._entry(scanned, len(text))
        if fits_template:
            self._offer_template(entry, text, scanned)
        return entry.shape, tuple([slot.literal for slot in scanned.slots])

    def _entry(self, scanned: Scan, chars: int) -> _Entry:
        key = (scanned.skeleton, scanned.items)
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return entry
        shape = self._evicted.pop(key, None) if self._evicted else None
        if shape is None:
            shape = Builder(scanned, self._limits).shape(self._outline(scanned.skeleton))
        compiled = sum(item[0][0] in ("regex", "wildcard") for item in scanned.items)
        entry = self._entries[key] = _Entry(shape, chars + compiled * PATTERN_WEIGHT)
        self._weight += entry.weight
        while self._weight > MAX_WEIGHT:
            old_key, old = self._entries.popitem(last=False)
            self._weight -= old.weight
            self._evicted[old_key] = old.shape
        return entry

    def _outline(self, skeleton: str) -> tuple[Part, ...]:
        if skeleton not in self._outlines:
            if self._skeleton_chars > MAX_SKELETON_CHARS:
                self._outlines.clear()
                self._skeleton_chars = 0
            self._outlines[skeleton] = outline(skeleton)
            self._skeleton_chars += len(skeleton)
        return self._outlines[skeleton]

    def _offer_template(self, entry: _Entry, text: str, scanned: Scan) -> None:
        if entry.template and entry.template[0](text):
            self._promote(entry.template)
            return
        entry.scans += 1
        if entry.scans >= SCANS_PER_TEMPLATE:
            entry.scans = 0
            if pattern := templates.template(text, scanned.slots):
                entry.template = (pattern.fullmatch, entry.shape)
                self._promote(entry.template)

    def _promote(self, template: _Template) -> None:
        self._recent.insert(0, template)
        del self._recent[RECENT_TEMPLATES:]
