"""Reconstruction by an ONNX model, at any picture size."""

from collections.abc import Iterator
from itertools import chain

import cv2
import numpy as np

from lenscap.images.colour import linear_to_srgb
from lenscap.images.planes import to_image
from lenscap.inference.networks.first_stage import FirstStage, noise_level, padded
from lenscap.inference.networks.model_file import Model, ModelOptions
from lenscap.inference.networks.sampler import Sampler
from lenscap.inference.solvers.completion import lacks_calibration
from lenscap.inference.solvers.inversion import Inversion
from lenscap.physics.operators.base import Operator

_EMPTY = 0.02  # of the brightest colour's level
# A result that is blurrier than twice this is shrunk first, which loses nothing and keeps it like the training set.
_TRAINED_RESOLUTION_PX = 12


class Reconstructor:
    def __init__(self, model: Model, operator: Operator, options: ModelOptions) -> None:
        model.require("reconstruct")
        self._model, self._first_stage = model, FirstStage(model, operator, options)
        self._sampler = Sampler(model, options) if model.card.schedule else None

    def __call__(self, inversion: Inversion) -> np.ndarray:
        return self.with_spread(inversion)[0]

    def with_spread(self, inversion: Inversion) -> tuple[np.ndarray, np.ndarray | None]:
        """The image. Of several samples it is the mean, and comes with their H × W standard deviation in sRGB."""
        planes, white = self._first_stage(inversion)
        # No photograph lacks a colour altogether, so a network would make one up. It gets the others' mean instead.
        colours = planes[: len(planes) // 3 * 3].reshape(-1, 3, *planes.shape[1:])
        levels = np.abs(planes[:3].mean(axis=(1, 2)))
        if (empty := levels < _EMPTY * levels.max()).any():
            empty &= inversion.measurement.dark_channels()
            colours[:, empty] = colours[:, ~empty].mean(axis=1, keepdims=True)
        images = self._at_any_resolution(planes, inversion.resolution_px)
        if (share := self._model.card.admm_share) and lacks_calibration(inversion):
            images = (each + np.float32(share) * (to_image(planes[:3]) - each) for each in images)
        image, spread = _mean_and_spread(images)
        image[..., empty] = 0
        if self._model.card.target == "shown":  # a brightened picture has white at 1, and no units
            image *= np.float32(white)
        return (image if inversion.operator.scene_shape[2] == 3 else image.mean(axis=2, keepdims=True)), spread

    def _at_any_resolution(self, planes: np.ndarray, resolution_px: float) -> Iterator[np.ndarray]:
        height, width = planes.shape[1:]
        shrink = min(int(resolution_px / _TRAINED_RESOLUTION_PX), min(height, width) // 128)
        if shrink <= 1:
            return self._run(planes, resolution_px)
        size = (width // shrink, height // shrink)
        planes = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])
        images = self._run(planes, resolution_px / shrink)
        return (np.maximum(cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC), 0) for image in images)

    def _run(self, planes: np.ndarray, resolution_px: float) -> Iterator[np.ndarray]:
        height, width = planes.shape[1:]
        batch = padded(planes, self._model.card.size_multiple)
        if self._sampler:
            results = self._sampler(batch, noise_level(resolution_px))
        else:
            results = self._model.session.run(None, {"wiener": batch})[0]
        return (to_image(result[:, :height, :width]) for result in results)


def _mean_and_spread(images: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None]:
    """In memory that does not grow with their number."""
    first = next(images)
    if (second := next(images, None)) is None:
        return first, None
    origin, total, count = linear_to_srgb(first), first.copy(), 1
    sums, squares = np.zeros_like(first), np.zeros_like(first)
    for image in chain([second], images):
        change = linear_to_srgb(image) - origin
        total, sums, squares, count = total + image, sums + change, squares + change**2, count + 1
    variance = (squares - sums**2 / count).mean(axis=2) / (count - 1)
    return total / np.float32(count), np.sqrt(np.maximum(variance, 0))
