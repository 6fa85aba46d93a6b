"""A queue's `rules`, from FlexMatch's rules and their expansions.

Each rule is put into clauses at every wait at which it changes. Where only the limits differ, they
become ladders. Otherwise each version is a part, and one condition says which is in force when.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any, TypeAlias

from evenmatch.formats.flexmatch.clauses import Clause, plain
from evenmatch.formats.flexmatch.document import RuleSetError
from evenmatch.formats.flexmatch.expressions import MAX_NESTING, spelt

Table: TypeAlias = dict[str, Any]
Versions: TypeAlias = Sequence[tuple[float, list[Clause]]]
ALWAYS = "count() > 0"


def ladder(steps: Sequence[tuple[float, float]]) -> Any:
    changes = [steps[0], *(step for before, step in pairwise(steps) if step[1] != before[1])]
    if len(changes) == 1:
        return plain(changes[0][1])
    return [{"at_sec": plain(at), "value": plain(value)} for at, value in changes]


class Rules:
    def __init__(self, taken: set[str], seats: int) -> None:
        self.tables: dict[str, Table] = {}
        self.taken, self.seats = taken, seats

    def add(self, name: str, versions: Versions, extras: Table, *, is_part: bool) -> None:
        """Afterwards, a part's name says whether the whole of it holds."""
        outlines = {
            tuple((c.of, c.min is None, c.max is None) for c in clauses) for _, clauses in versions
        }
        if len(outlines) > 1:
            self.tables[name] = {"of": self._by_wait(name, versions, extras)}
            return
        tables = [_table(versions, n) | extras for n in range(len(versions[0][1]))]
        stands_alone = not is_part and all(map(_loosens, tables))
        if len(tables) == 1 and (is_part or stands_alone):
            self.tables[name] = tables[0]
        elif stands_alone:
            for number, table in enumerate(tables):
                self.tables[self.fresh(name) if number else name] = table
        else:
            self.tables[name] = {"of": " and ".join(self._parts(name, tables)) or ALWAYS}

    def fresh(self, stem: str) -> str:
        name = next(name for n in count(2) if (name := f"{stem}_{n}") not in self.taken)
        self.taken.add(name)
        return name

    def _parts(self, stem: str, tables: list[Table]) -> Iterator[str]:
        for table in tables:
            self.tables[name := self.fresh(stem)] = table
            yield spelt(name, "rule")

    def _by_wait(self, name: str, versions: Versions, extras: Table) -> str:
        options = []
        for number, (_, clauses) in enumerate(versions):
            # No lobby has 0 players, so this part holds only while its version is in force.
            turn = [(at, self.seats * (n == number)) for n, (at, _) in enumerate(versions)]
            tables = [_table([(0, clauses)], n) | extras for n in range(len(clauses))]
            parts = self._parts(name, [{"of": "count()", "max": ladder(turn)}, *tables])
            options.append(f"({' and '.join(parts)})")
        return " or ".join(options)


def _table(versions: Versions, number: int) -> Table:
    table: Table = {"of": versions[0][1][number].of}
    for side in ("min", "max"):
        steps = [(at, getattr(clauses[number], side)) for at, clauses in versions]
        if steps[0][1] is not None:
            table[side] = ladder(steps)
    return table


def _loosens(table: Table) -> bool:
    return all(
        sign * (later["value"] - earlier["value"]) >= 0
        for side, sign in (("min", -1), ("max", 1))
        if isinstance(table.get(side), list)
        for earlier, later in pairwise(table[side])
    )


def read_statement(statement: str) -> tuple[str, list[str]]:
    """A compound rule's statement as a condition, and the rules that it names."""
    words = [word.strip() for word in re.split(r"([(),])", statement) if word.strip()][::-1]
    named: list[str] = []

    def take(*expected: str) -> str:
        if not words or (words[-1] not in expected if expected else words[-1] in "(),"):
            raise RuleSetError(f"cannot read the statement {statement[:200]}")
        return words.pop()

    def read(depth: int) -> str:
        if depth > MAX_NESTING:
            raise RuleSetError(f"its statement nests over {MAX_NESTING} deep")
        word = take()
        if word not in ("and", "or", "xor", "not") or words[-1:] != ["("]:
            named.append(word)
            return spelt(word, "rule")
        take("(")
        parts = [read(depth + 1)]
        endings = (")",) if word == "not" else (",", ")")
        while take(*endings) == ",":
            parts.append(read(depth + 1))
        text = f"not {parts[0]}" if word == "not" else f" {word} ".join(parts)
        return f"({text})" if depth and word != "not" else text

    condition = read(0)
    if words:
        raise RuleSetError(f"cannot read the statement {statement[:200]}")
    return condition, named
