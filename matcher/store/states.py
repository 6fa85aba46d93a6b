"""The lifecycle of an open ticket, as one table."""

# FRESH is to be searched for. RESTING found no lobby, and is a candidate for the others. PICKED has
# a lobby in the sweep under way. HELD waits on a ready check, its own or one of its players'.
# PARKED is a flexible ticket's entry in a queue that it has not been let into yet.
FRESH = 0
RESTING = 1
PICKED = 2
HELD = 3
ENDED = 4
PARKED = 5

WAKE = 0  # a rung, a rating, a roster or the settings changed, or its ready check failed
REST = 1
PICK = 2
HOLD = 3
END = 4
PARK = 5

NEVER = -1

# fmt: off
MOVES = (
    # WAKE  REST     PICK    HOLD    END    PARK
    (FRESH, RESTING, PICKED, HELD,   ENDED, PARKED),  # from FRESH
    (FRESH, RESTING, PICKED, HELD,   ENDED, NEVER),   # from RESTING
    (NEVER, NEVER,   PICKED, HELD,   ENDED, NEVER),   # from PICKED
    (FRESH, NEVER,   NEVER,  HELD,   ENDED, NEVER),   # from HELD
    (NEVER, NEVER,   NEVER,  NEVER,  NEVER, NEVER),   # from ENDED
    (FRESH, NEVER,   NEVER,  PARKED, ENDED, NEVER),   # from PARKED
)
# fmt: on
