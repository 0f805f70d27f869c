"""Simulated cameras for training: far quicker than the simulated rig, and each with a mask of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np

from lenscap.capture.datasets import Scene
from lenscap.images.colour import from_picture
from lenscap.inference.solvers.invert import invert
from lenscap.physics.camera import PsfCamera
from lenscap.physics.measurement import Measurement
from lenscap.physics.noise import NoiseModel
from lenscap.physics.operators.base import Shape
from lenscap.physics.operators.views import Crop, ScreenView
from lenscap.physics.psf import normalise_psf
from lenscap.training.choices import Preset
from lenscap.training.data.example import TrainingPair
from lenscap.training.data.flaws import RoughOptics, misphotographed
from lenscap.training.data.presets import read_electrons, read_out
from lenscap.training.data.random_psfs import log_uniform, random_psf, smooth_noise
from lenscap.training.data.variety import outline

_ROUGH_IF_CALIBRATED = 0.1  # a calibration leaves this much of the flaws
_COVERED = 0.1  # the share of rough image files whose mask is wider than their sensor


@dataclass(frozen=True)
class CameraMix:
    """What random cameras are drawn from."""

    side_px: int = 256  # of an example
    mask_px: tuple[int, int] = (110, 340)
    calibrated: float = 0.55  # the share that have a calibration; the rest stand for image files
    framed: float = 0.3  # the share of the rest whose scene fills the view, as with --roi
    framed_px: int = 192  # the side of those examples
    framed_mask_px: tuple[int, int] = (130, 400)
    square: bool = True  # whether the others show only a square in the middle of their sensor, and not all of it
    rough: float = 0.75  # the share that have the flaws of real cameras
    white_e: tuple[float, float, float] = (80, 700, 40_000)  # the least, likeliest and most for a pixel
    binned: float = 8  # half of the image files have this many times the light, as frames that were binned or averaged
    zoom: tuple[float, float] = (0.5, 1.0)  # how much of a picture's side is shown
    dimmed: float = 0.06  # the share of calibrated scenes that are dimmed, down to black
    unsolved: float = 0  # the share of them that `admm` is not run on
    scenes_per_camera: int = 4


@dataclass(frozen=True, eq=False)
class _Screen(ScreenView):
    """A calibrated view of any size."""

    shape: tuple[int, int] = field(kw_only=True)

    @classmethod
    def random(cls, side: int, sensor_px: int, scale: float, rng: np.random.Generator) -> "_Screen":
        placing = np.asarray(cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 1.5), scale), float)
        placing[:, 2] += (sensor_px - side) / 2
        squares = np.linspace(-1, 1, side, dtype=np.float32) ** 2
        shading = np.exp(-rng.uniform(0, 0.2) * (squares[:, None] + squares))
        crosstalk = rng.uniform(0, 0.2) * np.array([[-1, 0.9, 0.1], [0.8, -1.6, 0.8], [0.1, 0.9, -1]])
        return cls(np.vstack([placing, [0, 0, 1]]), shading, np.eye(3) + crosstalk, shape=(side, side))

    def on_grid(self, scene: np.ndarray, sensor: Shape) -> np.ndarray:
        light = cv2.transform(scene * self.shading[..., None], self.colour)
        light = cv2.GaussianBlur(light, (0, 0), 0.4 / self.scale) if self.scale < 0.9 else light
        return cv2.warpAffine(light, self.homography[:2], sensor[1::-1], flags=cv2.INTER_CUBIC)


@dataclass(frozen=True, eq=False)
class SimulatedCamera:
    known: PsfCamera  # with the PSF that its user would have
    optics: PsfCamera | RoughOptics  # as they truly are, over the whole grid
    mix: CameraMix
    preset: Preset | None
    framed: bool = True

    @classmethod
    def random(cls, mix: CameraMix, preset: Preset | None, rng: np.random.Generator) -> "SimulatedCamera":
        """A mask, a sensor that may crop its pattern, and a PSF that is a little wrong, or much."""
        roughness = rng.uniform(0.3, 1.5) * (preset is None and rng.random() < mix.rough)
        if preset is None and rng.random() < mix.calibrated:
            return cls._calibrated(mix, roughness * _ROUGH_IF_CALIBRATED * (rng.random() < 0.5), rng)
        if framed := preset is not None or rng.random() < mix.framed:
            side, mask = mix.framed_px, int(rng.integers(*mix.framed_mask_px))
            sensor = np.full(2, side + 2 * round(mask * rng.uniform(0.2, 0.9) / 2))
        else:  # a small, oblong sensor, which cuts off much of the light
            side = mix.side_px
            sensor = np.rint(side * rng.choice([1, rng.uniform(1, 1.4)]) * np.array([1, rng.uniform(1, 1.8)]))
            sensor = sensor[:: rng.choice([1, -1], p=[0.8, 0.2])].astype(int)
            mask = round(sensor.min() * rng.uniform(0.4, 1))
        beside = 0
        if roughness and rng.random() < _COVERED:  # the PSF's photograph shows only the middle of the pattern
            mask = round(sensor.max() * rng.uniform(1, 1.5))
            beside = (mask - sensor.min()) // 2 + 8
        true_psf = random_psf(rng, mask, tuple(sensor + 2 * beside))
        if preset is None and rng.random() < 0.1:
            true_psf = np.ascontiguousarray(true_psf[..., 1:2])
        psf = misphotographed(Crop(beside, beside, *sensor).extract(true_psf), mask, roughness, rng)
        if roughness and rng.random() < 0.25:  # one grey PSF, for frames in colour
            psf = normalise_psf(psf.mean(axis=2, keepdims=True))
        shape, (top, left) = (*sensor.tolist(), true_psf.shape[2]), ((sensor - side) // 2).tolist()
        view = Crop(top, left, side, side) if framed or mix.square else None
        optics = RoughOptics.random(true_psf, shape, mask, roughness, rng)
        return cls(PsfCamera(psf, view, shape), optics, mix, preset, framed)

    @classmethod
    def _calibrated(cls, mix: CameraMix, roughness: float, rng: np.random.Generator) -> "SimulatedCamera":
        scale = rng.uniform(0.9, 1.05) if rng.random() < 0.4 else rng.uniform(0.55, 0.9)
        mask = round(scale * rng.integers(*mix.mask_px))
        sensor_px = max(round(scale * mix.side_px + mask * rng.uniform(0.45, 1.05)), mask + 16)
        psf = random_psf(rng, mask, (sensor_px, sensor_px), scale)
        known = PsfCamera(
            misphotographed(psf, mask, roughness, rng), _Screen.random(mix.side_px, sensor_px, scale, rng)
        )
        return cls(known, replace(RoughOptics.random(psf, psf.shape, mask, roughness, rng), fall_off=1.0), mix, None)

    def photograph(self, scene: Scene, rng: np.random.Generator) -> TrainingPair:
        """A scene that has a target is learnt as that, and not as what the camera saw."""
        view, (*sensor, channels) = self.known.view, self.known.sensor_shape
        screen = view if isinstance(view, _Screen) else None
        place = partial(_place, view.shape if screen else sensor, *self._framing(scene.image.shape[0], rng))
        shown = from_picture(place(scene.image))
        if channels == 1:
            shown = shown.mean(axis=2, keepdims=True)
        if screen and rng.random() < self.mix.dimmed:
            shown *= np.float32(log_uniform(rng, 0.003, 1) * (rng.random() > 0.15))
        if not self.framed and scene.mask is None and scene.target is None:
            shown = _in_a_room(shown, rng)
        light = self.optics.forward(screen.on_grid(shown, self.known.sensor_shape) if screen else shown)
        if self.preset:
            measurement = Measurement.uncalibrated(read_out(self.preset, light, shown, self.known.psf, rng))
        else:
            measurement = self._measure(light, rng)
        seen = np.asarray if screen else view.extract
        truth = seen(shown if scene.target is None else from_picture(place(scene.target)))
        mask = None if scene.mask is None else seen(place(scene.mask)) / np.float32(255)
        unsolved = bool(screen and self.mix.unsolved and rng.random() < self.mix.unsolved)
        return TrainingPair(invert(measurement, self.known), truth, mask, scene.target is None, unsolved=unsolved)

    def _framing(self, picture_px: int, rng: np.random.Generator) -> tuple[Crop, Crop]:
        """A random part of a picture, and where it lies: on the screen, or else on the sensor's grid."""
        view = self.known.view
        onto = view if isinstance(view, Crop) else Crop(0, 0, *view.shape)
        if not self.framed:
            sensor = np.array(self.known.sensor_shape[:2])
            # About half of them fill the whole field, as a room does.
            sides = np.minimum(sensor * rng.uniform(0.45, 1.6) * rng.uniform(0.9, 1.1, 2), sensor).astype(int)
            onto = Crop(*((sensor - sides) * np.clip(rng.normal(0.5, 0.3, 2), 0, 1)).astype(int), *sides)
        sides = np.array([onto.height, onto.width])
        taken = np.maximum(sides / sides.max() * picture_px * rng.uniform(*self.mix.zoom), 1).astype(int)
        return Crop(*rng.integers(0, picture_px - taken + 1), *taken), onto

    def _measure(self, light: np.ndarray, rng: np.random.Generator) -> Measurement:
        greens = np.array([1, 2, 1] if light.shape[2] == 3 else [1], np.float32)  # a mosaic has twice as many
        electrons = float(np.exp(rng.triangular(*np.log(self.mix.white_e)))) * greens / self.known.view.scale**2
        calibrated = isinstance(self.known.view, _Screen)
        if not calibrated and rng.random() < 0.5:
            electrons *= self.mix.binned
        read_noise_e = rng.uniform(2, 8) / self.known.view.scale
        sensor = NoiseModel(min(0.5, 30_000 / electrons.max()), read_noise_e, black_level=2048, bit_depth=16)
        image = read_electrons(sensor, light, electrons, rng)
        if not calibrated:
            return Measurement.uncalibrated(image)
        return Measurement(image, (light.mean(axis=(0, 1)) * electrons + sensor.read_noise_e**2) / electrons**2)


def _place(shape: Sequence[int], part: Crop, onto: Crop, picture: np.ndarray) -> np.ndarray:
    grid = np.zeros((*shape, *picture.shape[2:]), picture.dtype)
    way = cv2.INTER_AREA if onto.height < part.height else cv2.INTER_CUBIC
    onto.extract(grid)[:] = cv2.resize(part.extract(picture), (onto.width, onto.height), interpolation=way)
    return grid


def _in_a_room(shown: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some scenes are objects in the dark. Some have a little light around them, and few are white-balanced."""
    if rng.random() < 0.12 and (cut := shown * outline(shown.shape, rng)[..., None]).sum() > 0.05 * shown.sum():
        shown = cut
    if rng.random() < 0.4:
        room = np.exp(smooth_noise(rng, shown.shape[:2], len(shown) / 8))[..., None]
        shown = shown + np.float32(log_uniform(rng, 0.003, 0.04) * shown.mean()) * room
    return shown * np.exp(rng.normal(0, 0.12, shown.shape[2])).astype(np.float32)
