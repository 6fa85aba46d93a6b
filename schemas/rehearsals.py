"""The names that mark a pool or a ladder as that of `evenmatch rehearse`."""

# A result on the ladder `rehearsal:ranked` is rated as one on `ranked` would be, and is answered,
# but no rating is kept or published.
REHEARSAL = "rehearsal:"
# Of a rehearsal's pools, only those that start so get real game servers.
REHEARSAL_WITH_SERVERS = REHEARSAL + "servers:"


def needs_no_server(pool: str) -> bool:
    """True if a rehearsal plays the game servers of this pool itself."""
    return pool.startswith(REHEARSAL) and not pool.startswith(REHEARSAL_WITH_SERVERS)
