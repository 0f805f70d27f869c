"""One interface to every way of reconstructing, for files, captures and the live view alike."""

from collections.abc import Callable

import numpy as np

from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import View
from lenscap.imaging.wiener import Wiener

# From a measurement to the linear H × W × C image that the view picks out of it.
Reconstructor = Callable[[Measurement], np.ndarray]

METHODS = ("wiener",)
DEFAULT_METHOD = "wiener"


def load_method(name: str, psf: np.ndarray, view: View) -> Reconstructor:
    """`name` is one of `METHODS` or the path of a model file. Build it once, and call it for every frame."""
    wiener = Wiener(psf)
    return lambda measurement: view.extract(wiener.solve(measurement))
