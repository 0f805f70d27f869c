"""Continuing a measurement past the sensor's edges, where an FFT would otherwise see a step and ring."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from lenscap.imaging.convolution import CroppedConvolution
from lenscap.imaging.positive import solve_positive

_COARSE_PX = 72
_ITERATIONS = 60
_SMOOTHING = 1e-5
# Where the mask passes less than this share of a low frequency's power, errors in the PSF would swamp it.
_WEAK_TRANSFER = 1e-4


class Filled(NamedTuple):
    spectrum: np.ndarray  # of the measurement, with its surroundings
    fallback: np.ndarray  # a rough scene's spectrum at the fill's `low` frequencies, times its `weak_transfer`
    measured: np.ndarray  # the planes that a solver should explain
    thumbnail: np.ndarray | None = None  # coarse planes of a non-negative scene, over the operator's whole grid


class EdgeFill:
    """Predicts the light that fell beside the sensor, from a thumbnail of the scene.

    A fade to black is enough where the pattern ends within the sensor. Where the sensor cuts through it, a wrong guess
    comes back as blotches over the whole picture, because a mask passes some low frequencies hardly at all.
    """

    def __init__(self, operator: CroppedConvolution) -> None:
        self._operator = operator
        self._coarse = tuple(min(_COARSE_PX, 2 * (side // 4)) for side in operator.shape)
        # The thumbnail's grid holds just the lowest frequencies of the full one.
        half = self._coarse[0] // 2
        self.low = np.s_[..., np.r_[:half, -half:0], : self._coarse[1] // 2 + 1]
        self._to_coarse = math.prod(self._coarse) / math.prod(operator.shape)
        self._window = (
            ...,
            *(
                slice(math.ceil(part.start * coarse / full), math.ceil(part.stop * coarse / full))
                for part, coarse, full in zip(operator.window[1:], self._coarse, operator.shape, strict=True)
            ),
        )
        radius = np.hypot(fft.fftfreq(self._coarse[0])[:, None], fft.rfftfreq(self._coarse[1])).astype(np.float32)
        self._prior = np.float32(_SMOOTHING) * (2 * np.pi * radius) ** 2
        self._taper = np.cos(np.pi / 2 * np.clip(4 * radius - 1, 0, 1)) ** 2
        self.weak_transfer = _WEAK_TRANSFER * self._taper

    def fill(self, planes: np.ndarray) -> Filled:
        operator = self._operator
        spectrum = fft.rfft2(self._faded(planes))
        measured = fft.irfft2(spectrum[self.low] * self._to_coarse, self._coarse)
        transfer = operator.transfer[self.low]
        # What lies beyond the sensor moves slowly in the solver, so it starts as bright as the sensor's rim.
        rim = np.concatenate([planes[:, 0], planes[:, -1], planes[:, :, 0], planes[:, :, -1]], axis=1)
        start = np.zeros_like(measured) + np.maximum(rim.mean(axis=1), 0)[:, None, None]
        scene = solve_positive(measured[self._window], self._window, transfer, self._prior, start, _ITERATIONS)
        thumbnail = fft.rfft2(scene) * self._taper / self._to_coarse
        spectrum[:] = 0
        spectrum[self.low] = thumbnail * transfer
        predicted = fft.irfft2(spectrum, operator.shape)[operator.window]
        spectrum += fft.rfft2(self._faded(planes - predicted))
        return Filled(spectrum, _WEAK_TRANSFER * thumbnail, planes, scene)

    def _faded(self, planes: np.ndarray) -> np.ndarray:
        shape, window = self._operator.shape, self._operator.window
        top, bottom, left, right = (
            window[1].start,
            shape[0] - window[1].stop,
            window[2].start,
            shape[1] - window[2].stop,
        )
        extended = np.stack(
            [
                cv2.copyMakeBorder(cv2.blur(plane, (5, 5)), top, bottom, left, right, cv2.BORDER_REPLICATE)
                for plane in planes
            ]
        )
        extended *= _fade(top, planes.shape[1], bottom)[:, None] * _fade(left, planes.shape[2], right)
        extended[window] = planes
        return extended


def _fade(before: int, inside: int, after: int) -> np.ndarray:
    rise, fall = (np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2 for count in (before, after))
    return np.concatenate([rise, np.ones(inside), fall[::-1]]).astype(np.float32)
