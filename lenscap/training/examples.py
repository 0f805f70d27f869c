"""Training examples: a picture through a random camera, and then through the same Wiener step as at inference."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from lenscap.imaging.colour import from_picture
from lenscap.imaging.convolution import CroppedConvolution, to_image, to_planes
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.noise import NoiseModel
from lenscap.imaging.psf import normalise_psf
from lenscap.imaging.view import Crop
from lenscap.imaging.wiener import Wiener
from lenscap.inference.network import network_input
from lenscap.training.masks import log_uniform, random_psf, smooth_noise

EXAMPLE_PX = 256
_SCENES_PER_CAMERA = 4
_WHITE_E = (150, 40_000)  # per pixel of the working grid


class RandomCamera:
    """A mask, a sensor that may crop its pattern and, if it is uncalibrated, a PSF that is a little wrong."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._calibrated = rng.random() < 0.65
        side = int(rng.integers(110, 250))
        cover = rng.uniform(0.85, 1.1) if self._calibrated else rng.uniform(0.3, 1.0)
        size = EXAMPLE_PX + 2 * round(cover * side / 2)
        self._shape = (size, size)
        self._view = Crop((size - EXAMPLE_PX) // 2, (size - EXAMPLE_PX) // 2, EXAMPLE_PX, EXAMPLE_PX)
        psf = random_psf(rng, side, self._shape)
        self._wiener = Wiener(psf)
        error = 0.01 if self._calibrated else log_uniform(rng, 0.01, 0.15)
        true_psf = psf * np.exp(error * smooth_noise(rng, self._shape, log_uniform(rng, 1, 12)))[..., None]
        self._operator = CroppedConvolution(normalise_psf(true_psf))
        crosstalk = rng.uniform(0, 0.15) * self._calibrated
        self._colour = np.eye(3) + crosstalk * np.array([[-1, 0.9, 0.1], [0.8, -1.6, 0.8], [0.1, 0.9, -1]])

    def example(self, picture: np.ndarray, strengths: Sequence[float]) -> np.ndarray:
        """The network's input planes, then the three of the true scene, as float16."""
        rng = self._rng
        scene = self._place(picture)
        grey = not self._calibrated and rng.random() < 0.15
        if grey:
            scene[:] = scene.mean(axis=2, keepdims=True)
        light = to_image(self._operator.forward(self._operator.pad(to_planes(cv2.transform(scene, self._colour)))))
        measurement = self._measure(light)

        analysis = self._wiener.analyse(measurement)
        stack, white = network_input(self._wiener, analysis, self._view, strengths)
        truth = self._view.extract(scene)
        if self._calibrated:  # then white is the screen's, and the colours are unmixed
            stack = (stack.reshape(-1, 3) @ np.linalg.inv(self._colour).T * white).reshape(stack.shape)
        else:
            truth = truth / white
        if grey:
            stack = np.repeat(stack[..., 1::3], 3, axis=2)
        return to_planes(np.dstack([stack, truth])).astype(np.float16)

    def _place(self, picture: np.ndarray) -> np.ndarray:
        """A random part of the picture on the sensor's grid. Without a calibration it need not fill the view."""
        rng, size = self._rng, self._shape[0]
        side = EXAMPLE_PX if self._calibrated else min(2 * round(EXAMPLE_PX * rng.uniform(0.25, 0.65)), size)
        taken = int(min(picture.shape[:2]) * rng.uniform(0.6, 1))
        top, left = rng.integers(0, np.array(picture.shape[:2]) - taken + 1)
        part = cv2.resize(picture[top : top + taken, left : left + taken], (side, side), interpolation=cv2.INTER_AREA)
        brightness = log_uniform(rng, 0.003, 1) if self._calibrated and rng.random() < 0.08 else 1
        border = ((size - side) // 2,) * 2
        return np.pad(from_picture(part) * np.float32(brightness), (border, border, (0, 0)))

    def _measure(self, light: np.ndarray) -> Measurement:
        rng = self._rng
        electrons = log_uniform(rng, *_WHITE_E) * np.array([1, 2, 1], np.float32)  # a mosaic has twice the green
        noise = NoiseModel(dn_per_e=0.5, read_noise_e=rng.uniform(2, 8), black_level=256, bit_depth=16)
        image = (noise.read(light * electrons, rng) - np.float32(noise.black_level)) / (noise.dn_per_e * electrons)
        if not self._calibrated:
            return Measurement.uncalibrated(image)
        return Measurement(image, (light.mean(axis=(0, 1)) * electrons + noise.read_noise_e**2) / electrons**2)


def examples(
    load: Callable[[int], np.ndarray], indices: Sequence[int], strengths: Sequence[float], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """An endless stream, from the pictures that `load` gives for these indices."""
    while True:
        camera = RandomCamera(rng)
        for index in rng.choice(indices, _SCENES_PER_CAMERA):
            yield camera.example(load(int(index)), strengths)
