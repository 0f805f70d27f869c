"""The `admm` method."""

import numpy as np

from lenscap.imaging.positive import solve_positive
from lenscap.imaging.wiener import Analysis, Wiener

_ITERATIONS = 30


def solve_admm(wiener: Wiener, analysis: Analysis) -> np.ndarray:
    """The non-negative scene that best explains the sensor's pixels, from the Wiener result and with its prior."""
    operator = wiener.operator
    scene = wiener.invert(analysis)
    transfers = np.broadcast_to(operator.transfer, analysis.prior.shape)
    for channel, measured in enumerate(analysis.filled.measured):  # one at a time, for a third of the memory
        scene[channel] = solve_positive(
            measured, operator.window, transfers[channel], analysis.prior[channel], scene[channel], _ITERATIONS
        )
    return wiener.crop(scene)


class Admm:
    def __init__(self, wiener: Wiener, warm: bool = False) -> None:
        self._wiener, self._warm = wiener, warm

    def __call__(self, analysis: Analysis) -> np.ndarray:
        return solve_admm(self._wiener, analysis)
