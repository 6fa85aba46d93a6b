"""A rating's visible rank, for those who show it: its order, its name, and why it changed."""

from evenmatch.schemas.records import MAX_RATING, Rank, RankDetails, Rating

_GAMES = {"win": "A win", "loss": "A loss", "draw": "A draw", "left": "Leaving the game"}
_EXCEPTIONS = {
    "bottom": "there is no lower rank",
    "shield": "a newly promoted player cannot drop a tier",
    "joined": "a player who joined late loses nothing, and gains only near their hidden rating",
}
_OTHER_CAUSES = {
    "bots": "A game against only bots does not count",
    "placement": "A placement game",
    "refund": "A refund",
    "import": "An import",
    "season": "A new season",
    "settings": "The ladder's ranks were set up or changed",
}


def board_score(rating: Rating) -> float | None:
    """Higher is better: by rank where there is one, then by rating. None if not on a board."""
    if rating.provisional:
        return None
    details = rating.rank_details
    if details is None or details.total is None:
        return rating.rating
    # The fraction is between a quarter and three quarters, so it only breaks ties.
    return details.total + 0.5 + rating.rating / (4 * MAX_RATING)


def rank_name(rank: Rank) -> str:
    """Such as `gold 2, 45 points`. The tier's name is a user's text."""
    return f"{rank.tier} {rank.division}, {_counted(rank.points, 'point')}"


def why_rank_changed(rating: Rating) -> str | None:
    """In a player's words. None on a ladder without `rank`. It may quote a tier's name."""
    details, rank = rating.rank_details, rating.rank
    if details is None or details.cause is None:
        return None
    sentences = [_what_happened(details.cause, details, rank.change if rank else 0)]
    if rank and details.moved:
        preposition = "in" if details.moved == "placed" else "to"
        sentences.append(f"{details.moved.capitalize()} {preposition} {rank.tier}")
    if details.placement_left:
        sentences.append(f"{_counted(details.placement_left, 'placement game')} to go")
    if details.shield_left:
        sentences.append(f"Shielded for {_counted(details.shield_left, 'more game')}")
    return ". ".join(sentences) + "."


def _what_happened(cause: str, details: RankDetails, change: int) -> str:
    if cause in _GAMES:
        return _game(_GAMES[cause], details, change)
    if cause == "decay":
        what = "Decay, for not playing" if change <= 0 else "Decay undone, for a game reported late"
    else:
        what = _OTHER_CAUSES.get(cause, cause)  # A later release may have more.
    return f"{what}: {change:+}" if change else what


def _game(result: str, details: RankDetails, change: int) -> str:
    words = f"{result}: {_signed(details.base)}"
    if details.pull:
        side = "above" if details.pull > 0 else "below"
        words += f", and {details.pull:+} as the hidden rating is {side} the rank"
    if details.exception:
        reason = _EXCEPTIONS.get(details.exception, details.exception)
        words += f". It counted as {_signed(change)}, since {reason}"
    return words


def _signed(points: int) -> str:
    return f"{points:+}" if points else "0"


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
