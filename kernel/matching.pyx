"""The twins of the matcher's functions that are marked `@compiled`.

Each changes and returns exactly what its original does. It takes the common case itself, and
calls Python for the rest.
"""

include "layouts.pxi"
include "memory.pxi"
include "intake.pxi"
include "entries.pxi"
include "book.pxi"
include "kinds.pxi"
include "bits.pxi"
include "columns.pxi"
include "search.pxi"
include "lobbies.pxi"
