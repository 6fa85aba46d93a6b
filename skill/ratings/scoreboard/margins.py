"""What the margin of a win, or the length of the match, says about the winner's lead.

Either is taken to lie on a line against how clear a favourite the winner was, with normal noise.
The line is fitted to past matches. Where it is flat, the figure says nothing and moves no one.
"""

import math

from msgspec import Struct, field

from evenmatch.skill.ratings.scoreboard.scale import MOST_PULL, Scale
from evenmatch.skill.ratings.scoreboard.signs import favour_of

AVERAGED_MATCHES = 5000
LEAST_MATCHES = 20
# A slope counts only by as much as its square exceeds this many times its own variance.
SIGNIFICANCE = 2.0
# However well a line has fitted, it is not trusted for more than this, in log-odds to the -2.
MOST_INFORMATION = 2.0


class Sign(Struct, array_like=True, gc=False):
    """One figure of one mode: running means, and moments about them, of the favour and of it."""

    scale: Scale = field(default_factory=Scale)
    count: int = 0
    favour: float = 0.0
    size: float = 0.0
    favour_squared: float = 0.0
    product: float = 0.0
    size_squared: float = 0.0

    def sized(self, figure: float) -> float:
        usual = self.scale.usual or figure or 1.0
        return math.log1p(min(figure / usual, MOST_PULL**2))

    def line(self, figure: float) -> tuple[float, float, float] | None:
        """Its slope, the variance about it, and the figure's height. None if it says nothing."""
        if self.count < LEAST_MATCHES or self.product**2 <= 0 or self.favour_squared <= 0:
            return None
        slope = self.product / self.favour_squared
        noise = max(self.size_squared - slope * self.product, slope * slope / MOST_INFORMATION)
        slope *= 1 - SIGNIFICANCE * noise / (self.count * slope * self.product)
        if slope * self.product <= 0 or not noise:
            return None
        return slope, noise, self.sized(figure) - self.size + slope * self.favour

    def learn(self, figure: float, lead: float) -> None:
        if figure > 0:
            self.scale.learn(figure)
        self.count += self.count < AVERAGED_MATCHES
        step = 1 / self.count
        favour = favour_of(lead) - self.favour
        size = self.sized(figure) - self.size
        self.favour += step * favour
        self.size += step * size
        self.favour_squared = (1 - step) * (self.favour_squared + step * favour * favour)
        self.product = (1 - step) * (self.product + step * favour * size)
        self.size_squared = (1 - step) * (self.size_squared + step * size * size)
