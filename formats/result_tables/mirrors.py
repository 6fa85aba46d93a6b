"""Tables that list each match twice, once from each side, as players' own logs put together do."""

from collections import Counter

from evenmatch.formats.files.lines import FileError
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables.cells import Match, outcome_of
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.result_file import ResultFile

# Of the rows that could have a mirror image, the share that do. Rematches give some by chance,
# and a real log lacks a few.
_SURELY_MIRRORED = 0.9
_PERHAPS_MIRRORED = 0.5
# Fewer pairings than this, all played home and away with like results, may well be chance.
_FEWEST_TELLING_PAIRINGS = 3


def once_each(file: ResultFile, layout: Layout, matches: list[Match]) -> list[Match]:
    """Without the second listing of each match. Raises FileError if the rows leave it open."""
    is_a_log = layout.sides[0] == "player"
    may_be_mirrored = is_a_log or layout.sides[0] in ("1", "a")
    if file.mirrored is False or not (file.mirrored or may_be_mirrored):
        return matches
    played = [match for match in matches if match[1].teams]
    pairings = {(result.teams[0].players, result.teams[1].players) for _, result in played}
    if not (file.mirrored or is_a_log or _all_meet_both_ways(pairings)):
        return matches
    images = _mirror_images(played)
    if not images:
        return matches
    if not file.mirrored:
        # An opponent who keeps no log of their own gives no second row.
        keepers = {first for first, _ in pairings}
        could = sum(result.teams[1].players in keepers for _, result in played)
        share, is_dated = 2 * len(images) / could, bool(played[0][1].ended_at)
        if share < (_PERHAPS_MIRRORED if is_a_log and is_dated else _SURELY_MIRRORED):
            return matches
        if not is_a_log or share < (_SURELY_MIRRORED if is_dated else 1):
            raise FileError(
                f"{file.name}: {len(images):,} rows, from line {min(images)}, repeat an earlier "
                "one from the other side. Give --mirrored if each such pair is one match, or "
                "--no-mirrored if it is two"
            )
    warn(
        f"{file.name}: {len(images):,} matches are listed from both sides, and each counts once; "
        "--no-mirrored rates every row"
    )
    return [match for match in matches if match[0] not in images]


def _all_meet_both_ways(pairings: set[tuple[tuple[str, ...], tuple[str, ...]]]) -> bool:
    is_enough = len(pairings) >= 2 * _FEWEST_TELLING_PAIRINGS
    return is_enough and all(pairing[::-1] in pairings for pairing in pairings)


def _mirror_images(matches: list[Match]) -> set[int]:
    """The lines that repeat an earlier one, with the sides swapped. No row is mirrored twice."""
    unpaired, images = Counter[object](), set()
    for line, result in matches:
        first, second = outcome_of(result)
        when = result.ladder, result.ended_at
        if unpaired[when, second, first]:
            unpaired[when, second, first] -= 1
            images.add(line)
        else:
            unpaired[when, first, second] += 1
    return images
