"""The columns that `rate` knows, and `--column ROLE=HEADER`, which names them in any table."""

from collections import Counter
from collections.abc import Sequence

from evenmatch.formats.files.record_file import Roles
from evenmatch.formats.files.tables import column_name
from evenmatch.formats.result_tables import cells, layouts, line_ups, match_rows, player_rows
from evenmatch.formats.result_tables.result_file import ResultFile
from evenmatch.schemas.errors import EvenmatchError

_NAMED = frozenset(cells.COLUMNS | line_ups.COLUMNS | match_rows.COLUMNS | player_rows.COLUMNS)


class _Columns:
    def __contains__(self, name: object) -> bool:
        return name in _NAMED or layouts.is_column(str(name))


COLUMNS = _Columns()


def parse_roles(options: Sequence[str]) -> Roles:
    """A side that is given several columns gets a numbered role for each."""
    roles = []
    for option in options:
        role, equals, header = option.partition("=")
        if not equals or (header.strip() and column_name(role) not in COLUMNS):
            raise EvenmatchError(
                f"--column {option!r:.80}: expected ROLE=HEADER, where ROLE is a column that "
                "docs/files.md lists, such as winner, team1, score1, player, rank, rating or date"
            )
        roles.append((column_name(role), header.strip()))
    roles = list(dict.fromkeys(roles))
    headers = Counter(
        column_name(header) for role, header in roles if header and role != "match_id"
    )
    if twice := [header for header, count in headers.items() if count > 1]:
        raise EvenmatchError(f"--column gives {twice[0]!r:.80} two roles")
    times, seen = Counter(role for role, _ in roles if role != "match_id"), Counter[str]()
    numbered = []
    for role, header in roles:
        if times[role] > 1 and not layouts.is_seat(f"{role}_1"):
            raise EvenmatchError(f"--column {role} is given twice, as only match_id or a side is")
        seen[role] += 1
        numbered.append((f"{role}_{seen[role]}" if times[role] > 1 else role, header))
    return numbered


def of_ratings(roles: Roles) -> Roles:
    return [(role, header) for role, header in roles if role in cells.RATING_COLUMNS]


def check_found(roles: Roles, files: Sequence[ResultFile]) -> None:
    """A misspelt header would otherwise change nothing, in silence."""
    for role, header in roles:
        if header and not any(role in file.chosen for file in files):
            raise files[-1].no_such_column(header)
