"""Finding the object in a scene, by an ONNX network after the Wiener step."""

import cv2
import numpy as np

from lenscap.inference.networks.first_stage import FirstStage
from lenscap.inference.networks.model_file import Model, ModelOptions
from lenscap.inference.solvers.inversion import Inversion
from lenscap.physics.operators.base import Operator

# In units of the noise. A blank scene's mean square is about 1.4, since the edge fill adds some noise of its own.
_BLANK_MEAN_SQUARE, _BLANK_PEAK = 2.5, 6.5
_BLANK_STRENGTH = 0.5
_SAMPLES = 96  # along a side, at least


class Detector:
    """Gives the probability, H × W, that each pixel belongs to the object."""

    def __init__(self, model: Model, operator: Operator, options: ModelOptions) -> None:
        model.require("segment")
        assert model.card.input_px
        self._session, self._side = model.session, model.card.input_px
        self._mirrored = model.card.mirrored
        self._first_stage = FirstStage(model, operator, options)
        # A network that takes a weaker filter's result may see fine detail that the test's own filter smooths away.
        strengths = model.card.wiener_strengths
        self._blank_at = {min(strengths[0], _BLANK_STRENGTH), _BLANK_STRENGTH} if strengths else set()

    def __call__(self, inversion: Inversion) -> np.ndarray:
        height, width = inversion.operator.scene_shape[:2]
        if self._blank_at and all(_is_blank(inversion, strength) for strength in self._blank_at):
            return np.zeros((height, width), np.float32)
        inputs = self._first_stage(inversion)
        square = np.stack([_resize(plane, self._side, self._side) for plane in inputs.planes])
        found = self._run(square)
        if self._mirrored:  # the scene and its mirror image lead to other mistakes
            found = (found + self._run(square[..., ::-1])[:, ::-1]) / 2
        return np.clip(_resize(found, height, width), 0, 1)

    def _run(self, planes: np.ndarray) -> np.ndarray:
        (found,) = self._session.run(None, {"wiener": np.ascontiguousarray(planes[None], np.float32)})
        return found[0, 0]


def _is_blank(inversion: Inversion, strength: float) -> bool:
    """Whether the scene is one flat colour and noise. A network takes a dim frame's blotches for objects."""
    image = inversion.wiener(strength)
    # The blur darkens the scene's rim.
    rims = [(side, round(np.clip(inversion.resolution_px, side / 16, side / 4))) for side in image.shape[:2]]
    rows, columns = (slice(rim, side - rim, max(side // _SAMPLES, 1)) for side, rim in rims)
    scene = image[rows, columns].astype(np.float64)
    noise = inversion.noise_variance(strength, (rows, columns))
    squares = np.square(scene - scene.mean(axis=(0, 1))) / np.maximum(noise, 1e-300)
    return bool(squares.mean() < _BLANK_MEAN_SQUARE and squares.max() < _BLANK_PEAK**2)


def _resize(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = height <= plane.shape[0] and width <= plane.shape[1]
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
