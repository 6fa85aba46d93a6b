"""One partition's sheets, which it keeps until their last state is known to be published."""

from collections.abc import Mapping

from evenmatch.experiments.followed import digest
from evenmatch.experiments.sheets import Sheet, encode, name_of
from evenmatch.experiments.stored import Change, StoredTable
from evenmatch.schemas.experiment import DAY_SEC, Experiment

# A closed sheet that cannot be published is given up after this long.
KEPT_SEC = DAY_SEC


class SheetBook:
    def __init__(self, entries: Mapping[str, bytes]) -> None:
        self._table = StoredTable("sheets", Sheet, entries)
        self._open = {
            each.slice: each for each in self._table.rows.values() if each.state == "open"
        }
        # Nothing says which of them the last owner published, and a repeat does no harm.
        self._unsent = dict.fromkeys(self._table.rows)

    def __len__(self) -> int:
        return len(self._table.rows)

    def open(self, experiment: Experiment, number: int, pool: str, now: float) -> Sheet:
        """The slice's sheet, to add to. A pool is in one partition only, so it can name that."""
        if number not in self._open:
            self._open[number] = Sheet(name_of(experiment), number, digest(pool), now)
        return self._touch(self._open[number], now)

    def amend(self, number: int, now: float) -> Sheet:
        """An earlier slice's sheet. What is added after it has closed is not kept."""
        sheet = self._open.get(number)
        return Sheet("", number, "", now) if sheet is None else self._touch(sheet, now)

    def finish(self, experiment: Experiment, now: float) -> None:
        """Closes those whose players have been followed for the whole time."""
        first_open = experiment.slice_at(now - experiment.follow_sec)
        for number in [each for each in self._open if each < first_open]:
            self._touch(self._open.pop(number), now).state = "final"

    def cut(self, now: float) -> None:
        for sheet in self._open.values():
            self._touch(sheet, now).state = "cut"
        self._open.clear()

    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def unsent(self, now: float) -> list[tuple[str, bytes]]:
        sheets = self._table.rows
        for key in list(self._unsent):
            if sheets[key].state != "open" and sheets[key].at + KEPT_SEC < now:
                self.confirm(key, encode(sheets[key]))
        return [(key, encode(sheets[key])) for key in self._unsent]

    def confirm(self, key: str, published: bytes) -> None:
        sheet = self._table.rows.get(key)
        if sheet is not None and encode(sheet) == published:
            self._unsent.pop(key, None)
            if sheet.state != "open":
                self._table.pop(key)

    def take_changes(self) -> list[Change]:
        return self._table.take_changes()

    def _touch(self, sheet: Sheet, now: float) -> Sheet:
        key, sheet.at = sheet.key, max(sheet.at, now)
        self._table.put(key, sheet)
        self._unsent[key] = None
        return sheet
