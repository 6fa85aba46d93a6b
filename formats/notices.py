"""What a reader has to tell the user beside the records."""

import sys

from evenmatch.schemas.text import printable


def warn(message: object) -> None:
    print(f"evenmatch: {printable(message)}", file=sys.stderr)
