"""Which settings a ladder's ranks were published under, so that a change of them is noticed."""

import hashlib

import msgspec
from msgspec import Struct

from evenmatch.schemas.ladder_settings import LadderSettings


# It is stored as an array, so a new field goes last and has a default.
class Edition(Struct, array_like=True):
    number: int = 0
    digest: bytes = b""  # of the settings; empty without `rank`
    first_number: int = 0  # of the edition that turned `rank` on
    first_seasons: int = 0  # how many seasons the ladder had had by then
    began_at: float | None = None  # the first time that the ladder heard under this edition

    def under(self, settings: LadderSettings, seasons: int) -> "Edition":
        """Itself, if these settings rank alike. `seasons` is how many the ladder has had."""
        digest = _digest(settings)
        if digest == self.digest:
            return self
        number = self.number + 1
        if self.digest:
            return Edition(number, digest, self.first_number, self.first_seasons)
        return Edition(number, digest, number, seasons)


def _digest(settings: LadderSettings) -> bytes:
    if (rank := settings.rank) is None:
        return b""
    # Keys are named one by one, so that a release with more of them gives the same answer.
    decay = rank.decay and (rank.decay.from_tier, rank.decay.after_days, rank.decay.points_per_day)
    terms = settings.tiers, settings.placement_games, rank.divisions, rank.shield_games, decay
    return hashlib.sha256(msgspec.json.encode(terms, order="sorted")).digest()[:8]
