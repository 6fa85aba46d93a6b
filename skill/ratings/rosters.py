"""Who played in each recent match. It is worked out from the ledgers once a refund needs it."""

from collections.abc import Mapping

from evenmatch.skill.ratings.ledger import LINE, Line, line_for, lines_in
from evenmatch.skill.ratings.values import Player


class Rosters:
    """A roster names only those who still have a line for its match."""

    def __init__(self, players: Mapping[str, Player]) -> None:
        self._players = players
        self._by_serial: dict[int, list[str]] = {}
        for name, player in players.items():
            for line in LINE.iter_unpack(player.ledger):
                self._by_serial.setdefault(line[0], []).append(name)

    def add(self, serial: int, names: list[str]) -> None:
        self._by_serial[serial] = names

    def lines_of(self, serial: int) -> dict[str, Line]:
        """Each player's line for a match."""
        return {
            name: line
            for name in self._by_serial.get(serial, ())
            if (line := line_for(self._players[name].ledger, serial))
        }

    def unlist(self, name: str, lines: bytearray) -> None:
        """The player no longer has these lines."""
        for line in lines_in(lines):
            roster = self._by_serial.pop(line.serial, ())
            if others := [other for other in roster if other != name]:
                self._by_serial[line.serial] = others
