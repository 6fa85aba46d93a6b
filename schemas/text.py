"""Text as people save it, and text that is safe to show them."""

import re

# Comes along when a file is copied from a page of Markdown.
CODE_FENCE = re.compile(r"```\w*\s*")


def printable(text: object, limit: int = 1000) -> str:
    """One line with control characters escaped, so that input cannot drive a terminal."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
    return shown + "..." if len(whole) > limit else shown
