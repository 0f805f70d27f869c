"""Wiener deconvolution with a 1/f² prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lenscap.images.planes import to_image, to_planes
from lenscap.physics import fourier
from lenscap.physics.deconvolution.edge_fill import EdgeFill, Filled
from lenscap.physics.deconvolution.rings import Rings
from lenscap.physics.deconvolution.wide_mask_fill import WideMaskFill
from lenscap.physics.measurement import Measurement
from lenscap.physics.operators.base import Shape
from lenscap.physics.operators.convolution import CroppedConvolution, gradient_power, psf_reach
from lenscap.physics.operators.wide_mask import WideMask

_MAX_MARGIN = 0.3  # of the sensor's side; light from farther out is rare, and the grid's area costs time
# The filter is best in linear light at 1, but sRGB stretches the noise in the shadows.
_SRGB_STRENGTH = 1.5


def wiener_filter(spectrum: Any, transfer: Any, total: Any) -> Any:
    """H* Y / `total`, which is |H|² plus the noise's power over the scene's. They are all arrays, or all tensors."""
    return transfer.conj() * spectrum * (1 / total)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The part of the work that does not depend on how hard one filters."""

    filled: Filled
    prior: np.ndarray  # λ |D|², per channel and frequency
    strength: np.ndarray  # λ, per channel
    variance: np.ndarray  # the measurement's
    expected: np.ndarray | None = None  # the spectrum of a scene that the prior pulls towards, in place of a flat one

    def firmer(self, times: float) -> "Analysis":
        """As if the noise had this many times its power."""
        if times == 1:
            return self
        prior, strength, variance = (part * np.float32(times) for part in (self.prior, self.strength, self.variance))
        return replace(self, prior=prior, strength=strength, variance=variance)


class Wiener:
    """X = H* Y / (|H|² + λ |D|²), where D is the gradient, so that |D|² is about (2πf)².

    λ is the noise's power over the scene's, and the scene's is fitted to each measurement's own spectrum. Low
    frequencies that the mask all but blocks are taken from the thumbnail that filled the edges.
    """

    def __init__(
        self, psf: np.ndarray, wide_mask: WideMask | None = None, sensor_shape: Shape | None = None, halvings: int = 0
    ) -> None:
        height, width = (sensor_shape or psf.shape)[:2]
        rows, columns = map(_margin, psf_reach(psf), psf.shape)
        self.convolution = CroppedConvolution(psf, (rows, columns), sensor_shape=sensor_shape)
        self._edges = WideMaskFill(self.convolution, wide_mask) if wide_mask else EdgeFill(self.convolution)
        self.psf, self.low, self.weak_transfer = psf, self._edges.low, self._edges.weak_transfer
        self._pixels = height * width
        self._gradient_power = gradient_power(
            np.fft.fftfreq(self.convolution.shape[0]), np.fft.rfftfreq(self.convolution.shape[1])
        )
        self._transfer_power = np.abs(self.convolution.transfer) ** 2
        self._rings = Rings(self.convolution.shape, (height, width), halvings)
        steepness = np.maximum(self._gradient_power, np.float32(1e-12))
        self._ring_gain = np.array([self._rings.means(power / steepness) for power in self._transfer_power])

    def solve(self, measurement: Measurement) -> np.ndarray:
        """The scene on the measurement's grid, H × W × C."""
        return self.crop(self.invert(self.analyse(measurement)))

    def analyse(self, measurement: Measurement) -> Analysis:
        filled = self._edges.fill(to_planes(measurement.image))
        power = np.array([self._rings.power(spectrum) for spectrum in filled.spectrum])
        noise = self._pixels * measurement.variance.astype(np.float64)[:, None]
        # Each ring where the signal stands above the noise has a vote on the level of the scene's spectrum.
        signal = np.maximum(power - noise, 0.01 * noise) + 1e-60
        votes = (signal / (signal + 3 * noise)) ** 2 * np.sqrt(self._rings.size)
        level = np.exp(np.sum(votes * np.log(signal / (self._ring_gain + 1e-30)), axis=1) / votes.sum(axis=1))
        strength = np.clip(_SRGB_STRENGTH * noise[:, 0] / level, 1e-9, 1e4).astype(np.float32)
        return Analysis(filled, strength[:, None, None] * self._gradient_power, strength, measurement.variance)

    def invert(self, analysis: Analysis, strength: float = 1.0, transfer: np.ndarray | None = None) -> np.ndarray:
        """The scene as planes on the convolution's grid, with λ times `strength`, and any `transfer` as H."""
        scene = np.empty((len(analysis.prior), *self.convolution.shape), np.float32)
        for plane, spectrum in zip(scene, self.spectra(analysis, strength, transfer), strict=True):
            plane[:] = fourier.irfft2(spectrum, plane.shape)
        return scene

    def spectra(
        self, analysis: Analysis, strength: float = 1.0, transfer: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """The same before its last FFT, a channel at a time, which stays in the cache."""
        powers = self._transfer_power if transfer is None else np.abs(transfer) ** 2
        transfers = self.convolution.transfer if transfer is None else transfer
        for channel, spectrum in enumerate(analysis.filled.spectrum):
            own = channel % len(transfers)  # a grey PSF serves every channel
            total = analysis.prior[channel] * np.float32(strength)
            total += powers[own]
            total[self.low] += self.weak_transfer[own] if self.weak_transfer.ndim == 3 else self.weak_transfer
            scene = wiener_filter(spectrum, transfers[own], total)
            scene[self.low] += analysis.filled.fallback[channel] / total[self.low]
            if analysis.expected is not None:
                scene += analysis.expected[channel] * (analysis.prior[channel] * np.float32(strength) / total)
            yield scene

    def crop(self, planes: np.ndarray) -> np.ndarray:
        return to_image(planes[self.convolution.window])

    def resolution_px(self, analysis: Analysis) -> float:
        """The side of the square of pixels that the result has one independent value for."""
        return float(np.mean(self.passed(analysis))) ** -0.5

    def noise_variance(self, analysis: Analysis, strength: float) -> np.ndarray:
        """Of one pixel of the result, for each channel."""
        total = analysis.prior * np.float32(strength)
        total += self._transfer_power
        gain = np.divide(self._transfer_power, np.square(total, out=total), out=total)
        return analysis.variance * gain.mean(axis=(1, 2), dtype=np.float64)

    def passed(self, analysis: Analysis) -> np.ndarray:
        """How much of each of the scene's frequencies reaches the result, from 0 to 1."""
        total = self._transfer_power + analysis.prior
        return np.divide(self._transfer_power, total, out=total)


def _margin(reach: int, side: int) -> int:
    return min(max(reach * 2 // 3, 8), round(_MAX_MARGIN * side))
