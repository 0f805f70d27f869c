"""One interface to every way of reconstructing, for files, captures and the live view alike."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from lenscap.errors import LenscapError
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import View
from lenscap.imaging.wiener import Wiener
from lenscap.inference.admm import solve_admm
from lenscap.inference.glare import analyse_scene
from lenscap.inference.model_file import SHIPPED
from lenscap.inference.network import Network

# From a measurement to the linear H × W × C image that the view picks out of it.
Reconstructor = Callable[[Measurement], np.ndarray]

METHODS = ("wiener", "admm", "unet")
DEFAULT_METHOD = "unet"
UNCALIBRATED_METHOD = "admm"  # copes best with a cropped pattern and an imperfect PSF


def load_method(name: str, wiener: Wiener, view: View) -> Reconstructor:
    """`name` is one of `METHODS` or the path of a model file. Build it once, and call it for every frame."""
    method = name.lower()
    if method not in METHODS and not method.endswith(".onnx"):
        raise LenscapError(f"There is no model `{name}`. Choose {', '.join(METHODS)} or the path of an .onnx file.")
    if method == "wiener":
        return lambda measurement: view.extract(wiener.crop(wiener.invert(analyse_scene(wiener, measurement, view))))
    if method == "admm":
        return lambda measurement: view.extract(solve_admm(wiener, analyse_scene(wiener, measurement, view)))
    return Network(SHIPPED / f"{method}.onnx" if method in METHODS else Path(name), wiener, view)
