"""Text as people save it, and text that is safe to show them."""

import codecs
import re

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
WINDOWS_ENCODING = "cp1252"
# Comes along when a file is copied from a page of Markdown.
CODE_FENCE = re.compile(r"```\w*\s*")


def encoding_of(head: bytes) -> str:
    """The codec for a file that starts with these bytes."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    if zeros == [True, False, True, False]:
        return "utf-16-be"
    return "utf-8-sig"


def printable(text: object, limit: int = 1000) -> str:
    """One line with control characters escaped, so that input cannot drive a terminal."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
    return shown + "..." if len(whole) > limit else shown
