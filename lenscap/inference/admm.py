"""The `admm` method."""

import numpy as np

from lenscap.imaging.paired import whole_spectrum
from lenscap.imaging.positive import PositiveSolver
from lenscap.imaging.wiener import Analysis, Wiener

_ITERATIONS = 30


def solve_admm(wiener: Wiener, analysis: Analysis) -> np.ndarray:
    """The non-negative scene that best explains the sensor's pixels, from the Wiener result and with its prior."""
    operator = wiener.operator
    scene = wiener.invert(analysis)
    transfer, prior = (whole_spectrum(half, operator.shape) for half in (operator.transfer, analysis.prior))
    scene = PositiveSolver(operator.window, transfer, prior.real).solve(analysis.filled.measured, scene, _ITERATIONS)
    return wiener.crop(scene)


class Admm:
    def __init__(self, wiener: Wiener, warm: bool = False) -> None:
        self._wiener, self._warm = wiener, warm

    def __call__(self, analysis: Analysis) -> np.ndarray:
        return solve_admm(self._wiener, analysis)
