"""Fills the tables with records given directly, as the filler would from Kafka."""

from evenmatch import Settings
from evenmatch.gateway.filler.batch import write_batch
from tests.gateway.harness import QUEUES

SETTINGS = Settings.from_toml(QUEUES)
START = 1_700_000_100.0


def fill(db, *batches, settings=SETTINGS):
    for batch in batches:
        with db.transaction(writes=True):
            write_batch(db, batch, settings)


def fill_in_any_order(db, partitions, rng, settings=SETTINGS):
    """Each partition's entries stay in order."""
    unread = [list(entries) for entries in partitions]
    while unread := [entries for entries in unread if entries]:
        entries, size = rng.choice(unread), rng.randint(1, 8)
        fill(db, entries[:size], settings=settings)
        del entries[:size]
