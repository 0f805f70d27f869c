"""The `fista` method."""

import numpy as np
from scipy import fft

from lenscap.imaging.wiener import Analysis, Wiener

_ITERATIONS = 30


class Fista:
    """Accelerated projected gradient steps (Beck and Teboulle, 2009) from the Wiener result."""

    def __init__(self, wiener: Wiener, warm: bool = False) -> None:
        self._wiener, self._warm = wiener, warm

    def __call__(self, analysis: Analysis) -> np.ndarray:
        operator = self._wiener.operator
        step = 1 / (1 + analysis.prior.max(axis=(1, 2), keepdims=True))
        ahead = scene = np.maximum(self._wiener.invert(analysis), 0)
        for iteration in range(_ITERATIONS):
            slope = operator.adjoint(operator.forward(ahead) - analysis.filled.measured)
            slope += fft.irfft2(fft.rfft2(ahead) * analysis.prior, operator.shape)
            before, scene = scene, np.maximum(ahead - step * slope, 0)
            ahead = scene + iteration / (iteration + 3) * (scene - before)
        return self._wiener.crop(scene)
