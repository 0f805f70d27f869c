"""Wiener deconvolution with a 1/f² prior."""

import cv2
import numpy as np
from scipy import fft

from lenscap.imaging.convolution import CroppedConvolution, psf_reach, to_image, to_planes
from lenscap.imaging.measurement import Measurement

_BAND_EDGES = np.geomspace(0.012, 0.4, 15)  # cycles per pixel
_MAX_MARGIN = 0.3  # of the sensor's side; light from farther out is rare, and the grid's area costs time


class Wiener:
    """X = H* Y / (|H|² + λ |D|²), where D is the gradient, so that |D|² is about (2πf)².

    λ is the noise's power over the scene's, and the scene's is fitted to each measurement's own spectrum. A real
    camera is also not quite a convolution with the measured PSF. `model_error` allows for that, as noise that grows
    with the signal: it is the error's standard deviation as a share of the measurement's own.
    """

    def __init__(self, psf: np.ndarray, model_error: float = 0.0) -> None:
        rows, columns = (
            min(max(reach // 2, 8), round(_MAX_MARGIN * side))
            for reach, side in zip(psf_reach(psf), psf.shape, strict=False)
        )
        self.operator = CroppedConvolution(psf, (rows, columns))
        self._model_error = model_error
        self._pixels = psf.shape[0] * psf.shape[1]
        down, across = fft.fftfreq(self.operator.shape[0])[:, None], fft.rfftfreq(self.operator.shape[1])
        self.gradient_power = (4 * np.sin(np.pi * down) ** 2 + 4 * np.sin(np.pi * across) ** 2).astype(np.float32)
        self.transfer_power = np.abs(self.operator.transfer) ** 2
        # The frame's edges and the scene's put false power on the axes.
        off_axis = (np.abs(down) > 2.5 / psf.shape[0]) & (across > 2.5 / psf.shape[1])
        self._band = (np.digitize(np.hypot(down, across), _BAND_EDGES) * off_axis).ravel()
        self._band_size = np.bincount(self._band, minlength=len(_BAND_EDGES) + 1)[1:-1]
        self._band_gain = self._band_means(self.transfer_power / np.maximum(self.gradient_power, 1e-12))

    def solve(self, measurement: Measurement) -> np.ndarray:
        """The scene on the measurement's grid, H × W × C."""
        spectrum = self.spectrum(measurement.image)
        return self.invert(spectrum, self.strength(spectrum, measurement))

    def spectrum(self, image: np.ndarray) -> np.ndarray:
        """Y, of the measurement continued smoothly to zero past the sensor's edges, where a step would ring."""
        rows, columns = self.operator.window[1:]
        borders = (rows.start, self.operator.shape[0] - rows.stop, columns.start, self.operator.shape[1] - columns.stop)
        planes = to_planes(image)
        extended = np.stack(
            [cv2.copyMakeBorder(cv2.blur(plane, (5, 5)), *borders, cv2.BORDER_REPLICATE) for plane in planes]
        )
        extended *= _fade(borders[0], image.shape[0], borders[1])[:, None] * _fade(
            borders[2], image.shape[1], borders[3]
        )
        extended[self.operator.window] = planes
        return fft.rfft2(extended)

    def strength(self, spectrum: np.ndarray, measurement: Measurement) -> np.ndarray:
        """λ for each channel, as C × 1 × 1."""
        power = self._band_means(np.abs(spectrum) ** 2)
        noise = self._pixels * measurement.variance.astype(np.float64)[:, None]
        # Each band where the signal stands above the noise has a vote on the level of the scene's spectrum.
        signal = np.maximum(power - noise, 0.01 * noise) + 1e-60
        votes = (signal / (signal + 3 * noise)) ** 2 * np.sqrt(self._band_size)
        level = np.exp(np.sum(votes * np.log(signal / (self._band_gain + 1e-30)), axis=1) / votes.sum(axis=1))
        error = (
            self._pixels * self._model_error**2 * np.mean(np.square(measurement.image, dtype=np.float64), axis=(0, 1))
        )
        return np.clip((noise[:, 0] + error) / level, 1e-9, 1e4).astype(np.float32)[:, None, None]

    def invert(self, spectrum: np.ndarray, strength: np.ndarray) -> np.ndarray:
        solved = spectrum * self.operator.transfer.conj() / (self.transfer_power + strength * self.gradient_power)
        return to_image(fft.irfft2(solved, self.operator.shape)[self.operator.window])

    def _band_means(self, planes: np.ndarray) -> np.ndarray:
        sums = [np.bincount(self._band, plane.ravel(), len(_BAND_EDGES) + 1)[1:-1] for plane in planes]
        return np.array(sums) / np.maximum(self._band_size, 1)


def _fade(before: int, inside: int, after: int) -> np.ndarray:
    rise, fall = (np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2 for count in (before, after))
    return np.concatenate([rise, np.ones(inside), fall[::-1]]).astype(np.float32)
