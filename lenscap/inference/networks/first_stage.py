"""The Wiener stage, which stands before every network and outside its graph, where FFTs are far quicker."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from lenscap.errors import LenscapError
from lenscap.images.planes import to_planes
from lenscap.inference.networks.model_file import Model, ModelCard, ModelOptions
from lenscap.inference.solvers.completion import Completion, SolvedInversion, lacks_calibration
from lenscap.inference.solvers.inversion import FourierInversion, Inversion
from lenscap.physics.camera import PsfCamera
from lenscap.physics.operators.base import Operator
from lenscap.physics.psf import rescale_psf
from lenscap.physics.psf_match import same_psf

_USUAL_RESOLUTION_PX = 6
_NO_FIELD = -0.5


class Inputs(NamedTuple):
    planes: np.ndarray  # (3 · strengths) × H × W, linear, with white at 1
    white: float  # in the scene's units


def noise_level(resolution_px: float) -> float:
    """What a network is told of the noise: how much the filter had to blur for it, from about -1 to 1."""
    return math.log(resolution_px / _USUAL_RESOLUTION_PX)


def network_input(inversion: Inversion, strengths: Sequence[float]) -> Inputs:
    """Training uses this too. With no strengths the planes are the measurement itself, at the scene's size."""
    first, *others = strengths or [1.0]
    scenes = [inversion.scene if isinstance(inversion, SolvedInversion) else inversion.wiener(first)]
    scenes += [inversion.wiener(strength) for strength in others]
    white = inversion.operator.white(scenes[0])
    if not strengths:
        fog = cv2.resize(inversion.measurement.image, scenes[0].shape[1::-1], interpolation=cv2.INTER_AREA)
        scenes = [np.atleast_3d(fog) * np.float32(white / max(fog.max(), 1e-30))]
    planes = np.concatenate([np.broadcast_to(to_planes(scene), (3, *scene.shape[:2])) for scene in scenes])
    planes /= np.float32(white)
    return Inputs(planes, white)


def field_plane(inversion: Inversion) -> np.ndarray:
    """1 × H × W: how far out each pixel lies, which tells a network how much a real camera may have dimmed it.

    It is the squared distance from the sensor's middle, in halves of its longer side. A calibration undoes that.
    """
    if not lacks_calibration(inversion):
        return np.full((1, *inversion.operator.scene_shape[:2]), _NO_FIELD, np.float32)
    view, size = inversion.operator.view, np.array(inversion.operator.sensor_shape[1::-1], np.float32)
    pixels = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in view.shape[::-1])))
    offsets = (2 * cv2.perspectiveTransform(pixels, view.homography) + 1 - size) / size.max()
    return np.square(offsets).sum(axis=2)[None]


def padded(planes: np.ndarray, multiple: int) -> np.ndarray:
    """As a batch of one, with sides that are multiples of this."""
    return np.pad(planes, [(0, 0), *((0, -side % multiple) for side in planes.shape[1:])], mode="symmetric")[None]


class Preparation:
    """What `admm` does for a model before the filter."""

    def __init__(self, card: ModelCard) -> None:
        self._card, self._complete = card, Completion()

    def __call__(self, inversion: Inversion) -> Inversion:
        if self._card.corrects_admm and isinstance(inversion, FourierInversion):
            return self._complete.solved(inversion, expected=True)
        if self._card.starts_from_admm and lacks_calibration(inversion):
            return self._complete.solved(inversion)
        return self._complete(inversion) if self._card.task == "reconstruct" else inversion


class FirstStage:
    """A model's Wiener stage: its strengths and, if it learnt one, its PSF."""

    def __init__(self, model: Model, operator: Operator, options: ModelOptions) -> None:
        self._strengths, self._transfer = model.card.wiener_strengths, None
        self._prepare, self._takes_field = Preparation(model.card), model.card.takes_field
        if model.psf and isinstance(operator, PsfCamera) and same_psf(model.psf.calibrated, operator.measured_psf):
            self._transfer = operator.wiener.convolution.transfer_of(rescale_psf(model.psf.learnt, operator.focus or 1))
        elif model.psf and not options.any_rig:
            raise LenscapError(
                f"{model.path} learnt the PSF of another rig, or of this one before its mask or point source moved. "
                "Train on this rig, or add --any-rig to run the network with this rig's own PSF."
            )

    def __call__(self, inversion: Inversion) -> Inputs:
        inversion = self._prepare(inversion)
        if self._transfer is not None and isinstance(inversion, FourierInversion):
            inversion = replace(inversion, transfer=self._transfer)
        planes, white = network_input(inversion, self._strengths)
        return Inputs(np.concatenate([planes, field_plane(inversion)]) if self._takes_field else planes, white)
