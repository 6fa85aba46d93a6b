"""A regular expression that recognises one spelling of a shape and captures its literals.

It is a scanned query's own text, with each literal replaced by a class of characters. Any
printable text that it matches would scan to the same shape and the captured literals, because:

- a class holds only characters that the scanner reads as more of the same token, and none that
  escapes, quotes, ends a regular expression or makes a wildcard;
- the text after a literal ended that token in the scanned query, and so ends it here;
- a bare literal follows a character that it cannot extend, and is no keyword or comparison.

Every repeat is possessive, so matching takes linear time.
"""

import re

from evenmatch.matcher.query.values import Slot, Spelling

_WORD_CHAR = r'[^ !():^\[\]"{}~*?\\/]'
_CAPTURES: dict[Spelling, str] = {
    "word": rf"(?![+\-<>&|]|(?:AND|OR|NOT)\b)({_WORD_CHAR}++)",
    "comparison": rf"(?!=)({_WORD_CHAR}++)",
    "phrase": r'([^"\\/]*+)',
    "bound": r'([^ \]}"*\\/]++)',
    "quoted bound": r'([^"\\/]++)(?="[ \]}])',
}
_MAY_PRECEDE: dict[Spelling, str] = {"word": " :(+-!", "bound": " [{"}


def template(text: str, slots: list[Slot]) -> re.Pattern[str] | None:
    """None if this spelling has no template, as when a literal holds an escape."""
    pieces = []
    at = 0
    for slot in slots:
        before = text[slot.start - 1]
        if slot.spelling == "list" or before not in _MAY_PRECEDE.get(slot.spelling, before):
            return None
        pieces += [re.escape(text[at : slot.start]), _CAPTURES[slot.spelling]]
        at = slot.end
    pattern = re.compile("".join(pieces) + re.escape(text[at:]))
    own = pattern.fullmatch(text)
    is_sound = own and own.regs[1:] == tuple((slot.start, slot.end) for slot in slots)
    return pattern if is_sound else None
