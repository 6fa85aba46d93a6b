"""The one constraint that is made of others."""

from math import inf

from evenmatch.kernel.arrays import Floats
from evenmatch.matcher.engine.constraints import Constraint
from evenmatch.matcher.engine.gate import Gate


class Either(Constraint):
    """The lobby meets all the constraints of at least one option."""

    def __init__(self, options: list[list[Constraint]]) -> None:
        Constraint.__init__(self, None)
        self.supply_columns = [n for side in options for each in side for n in each.supply_columns]
        self._options: list[list[Constraint]] = options
        self._gates: list[Gate] = [Gate(option) for option in options]

    def admits(self, tally: Floats, more: Floats, rung: int) -> bool:
        for gate in self._gates:
            if gate.admits(tally, more, rung):
                return True
        return False

    def could_hold(self, tally: Floats, supply: Floats, seats_left: int, rung: int) -> bool:
        for option in self._options:
            could: bool = True
            for constraint in option:
                could = could and constraint.could_hold(tally, supply, seats_left, rung)
            if could:
                return True
        return False

    def excess(self, tally: Floats, rung: int) -> float:
        least: float = inf
        for option in self._options:
            total: float = 0.0
            for constraint in option:
                total += constraint.excess(tally, rung)
            least = min(least, total)
        return least
