"""One pass of an ONNX network after the Wiener step."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from lenscap.imaging.convolution import to_image, to_planes
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import View
from lenscap.imaging.wiener import Analysis, Wiener
from lenscap.inference.glare import analyse_scene
from lenscap.inference.model_file import open_model

# A result that is blurrier than twice this is shrunk first, which loses nothing and keeps it like the training set.
_TRAINED_RESOLUTION_PX = 12


def network_input(
    wiener: Wiener, analysis: Analysis, view: View, strengths: Sequence[float]
) -> tuple[np.ndarray, float]:
    """The Wiener results as H × W × (3 · strengths) with white at 1, and white's level. Training uses this too."""
    scenes = [view.extract(wiener.crop(wiener.invert(analysis, strength))) for strength in strengths]
    white = view.white(scenes[0])
    return np.dstack([np.broadcast_to(scene, (*scene.shape[:2], 3)) for scene in scenes]) / np.float32(white), white


class Network:
    def __init__(self, path: Path, wiener: Wiener, view: View) -> None:
        self._session, self._card = open_model(path)
        self._wiener, self._view = wiener, view

    def __call__(self, measurement: Measurement) -> np.ndarray:
        analysis = analyse_scene(self._wiener, measurement, self._view)
        stack, white = network_input(self._wiener, analysis, self._view, self._card.wiener_strengths)
        height, width = stack.shape[:2]
        shrink = int(self._wiener.resolution_px(analysis) / self._view.scale / _TRAINED_RESOLUTION_PX)
        shrink = max(min(shrink, min(height, width) // 128), 1)
        size = (width // shrink, height // shrink)
        image = self._run(
            np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in to_planes(stack)])
        )
        image = np.maximum(cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC), 0) * np.float32(white)
        return image if measurement.image.shape[2] == 3 else image.mean(axis=2, keepdims=True)

    def _run(self, planes: np.ndarray) -> np.ndarray:
        height, width = planes.shape[1:]
        multiple = self._card.size_multiple
        padded = np.pad(planes, ((0, 0), (0, -height % multiple), (0, -width % multiple)), mode="symmetric")
        (result,) = self._session.run(None, {"wiener": padded[None]})
        return to_image(result[0, :, :height, :width])
