"""How a normal belief about a gap changes on learning that it was a win or a draw.

It takes the gap and the draw margin in standard deviations, and returns v, the shift of
the mean in the same unit, and w, the share of variance removed (table 1 of the TrueSkill paper).
Far out, where density and distribution both underflow, their ratio is computed directly.
"""

from math import erfc, exp

_ROOT_2 = 1.4142135623730951
_ROOT_2PI = 2.5066282746310002
_TAIL = -25.0
_POINT_MARGIN = 1e-5
# At 1 a belief would be left with no variance at all.
_MAX_W = 0.999999999


def truncated(gap: float, margin: float, is_draw: bool) -> tuple[float, float]:
    return _drew(gap, margin) if is_draw else _won(gap, margin)


def _won(gap: float, margin: float) -> tuple[float, float]:
    x = gap - margin
    if x > _TAIL:
        v: float = 2 * exp(-x * x / 2) / (_ROOT_2PI * erfc(-x / _ROOT_2))
        return v, v * (v + x)
    excess = _hazard_excess(-x)
    return excess - x, min(excess * (excess - x), _MAX_W)


def _drew(gap: float, margin: float) -> tuple[float, float]:
    if margin < _POINT_MARGIN:
        return -gap, _MAX_W
    near, far = margin - abs(gap), -margin - abs(gap)
    if near > _TAIL:
        at_near, at_far = exp(-near * near / 2), exp(-far * far / 2)
        mass = _ROOT_2PI / 2 * (erfc(-near / _ROOT_2) - erfc(-far / _ROOT_2))
    else:  # all in units of the density at `near`
        at_near, at_far = 1.0, exp(-2 * margin * abs(gap))
        mass = 1 / (_hazard_excess(-near) - near) - at_far / (_hazard_excess(-far) - far)
    v = (at_far - at_near) / mass
    w = v * v + (near * at_near - far * at_far) / mass
    # No belief within the margin has a variance over its square, whatever rounding says.
    return (v if gap > 0 else -v), min(max(w, 1 - margin * margin, 0.0), _MAX_W)


def _hazard_excess(x: float) -> float:
    """pdf(x) / cdf(-x) - x for large x, by Laplace's continued fraction."""
    return 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / (x + 6 / x)))))
