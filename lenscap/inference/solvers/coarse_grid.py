"""The inverse problem on a grid no finer than the measurement resolves, which is where iterative solvers work."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lenscap.images.planes import to_image, to_planes
from lenscap.inference.solvers.psf_error import PsfJudge
from lenscap.physics import fourier
from lenscap.physics.deconvolution.paired_fft import whole_spectrum
from lenscap.physics.deconvolution.wiener import Analysis, Wiener
from lenscap.physics.operators.convolution import gradient_power

_STEPS = (16, 12, 8, 6, 4, 3, 2, 1.5)  # the measurement's pixels to one of the grid's
_LEAST_PX = 96
_BLUR_PX = 0.7
_MEDIAN_SIZE = 0.6745  # of Gaussian noise, in standard deviations
_MOST_EXCESS = 4
_EXCESS_POWER = 1.5  # between total variation's, which follows the noise, and smoothing's, which follows its square
_CLIPPED_SHARE = 0.02  # of a coarse pixel, from which it is left out
_MOST_PIXELS = 2_000_000  # `admm` takes about 300 bytes for each


def affordable_step(wiener: Wiener) -> float:
    """The finest step whose grid is not too large."""
    return min(step for step in (*_STEPS, 1) if math.prod(wiener.convolution.shape) <= _MOST_PIXELS * step**2)


def sufficient_step(wiener: Wiener, analysis: Analysis, kept: float) -> float:
    """The coarsest step whose grid holds this share of the independent values in the Wiener result."""
    passed = wiener.passed(analysis).sum(axis=0)
    enough = kept * passed.sum()
    for step in _STEPS:
        if min(wiener.convolution.shape) / step >= _LEAST_PX:
            rows, columns = (round(side / step / 2) for side in wiener.convolution.shape)
            if passed[:rows, :columns].sum() + passed[-rows:, :columns].sum() >= enough:
                return step
    return 1


@dataclass(frozen=True, eq=False)
class GridProblem:
    """One frame on a grid. Each channel is in its own `unit`, in which the scene's gradients are about 1."""

    grid: "CoarseGrid"
    window: tuple[slice, ...]  # the sensor's rows and columns
    transfers: np.ndarray  # planes: H, over all frequencies
    light: np.ndarray  # planes: the measurement within the window, and the edge fill's guess around it
    trusted: np.ndarray  # planes of bool: where that light was measured and did not clip
    start: np.ndarray  # planes: the Wiener result
    start_light: np.ndarray  # planes: the light that it would give
    strength: np.ndarray  # λ, per channel, which in these units is the noise's variance
    noise_variance: np.ndarray  # the same, before any excess was added to it
    unit: np.ndarray  # C × 1 × 1
    resolution_px: float
    blurred: bool  # whether it is of the scene less its finest detail
    doubted: bool = False  # whether the PSF is all that is known of the camera, and may not hold
    focused: bool = False  # whether the PSF's size was chosen, and so must stay

    @property
    def noise_power(self) -> np.ndarray:
        """Of each channel, at one frequency of the measured light."""
        return self.noise_variance * self.trusted.sum(axis=(1, 2))


class CoarseGrid:
    """Holds the lowest frequencies of the convolution's grid, over the same field. So noise stays white."""

    def __init__(self, wiener: Wiener, step: float) -> None:
        self._wiener, self._step = wiener, step
        full = wiener.convolution.shape
        self.shape = full if step == 1 else tuple(2 * fourier.fast_length(round(side / step / 2)) for side in full)
        self._scales = [own / side for own, side in zip(self.shape, full, strict=True)]
        self._share = math.prod(self._scales)
        self.window = tuple(
            slice(math.ceil(part.start * scale), math.floor((part.stop - 1) * scale) + 1)
            for part, scale in zip(wiener.convolution.window[1:], self._scales, strict=True)
        )
        self._kept = np.s_[np.r_[: (self.shape[0] + 1) // 2, -(self.shape[0] // 2) : 0], : self.shape[1] // 2 + 1]
        self._half_transfer = self._low(wiener.convolution.transfer)
        self._transfer = whole_spectrum(self._half_transfer, self.shape)
        self.gradient_power = gradient_power(*map(np.fft.fftfreq, self.shape))

    @cached_property
    def psf_judge(self) -> PsfJudge:
        return PsfJudge(self._transfer, self.window)

    def completed(self, problem: GridProblem, scene: np.ndarray) -> np.ndarray:
        """The `rfft2` of the measured light, with what this scene gives wherever none was measured."""
        light = fourier.irfft2(fourier.rfft2(np.maximum(scene, 0)) * self._half_transfer, self.shape)
        return fourier.rfft2(np.where(problem.trusted, problem.light, light))

    def pose(self, analysis: Analysis, clipped: np.ndarray | None = None, blurred: bool = False) -> GridProblem:
        """A scene with detail that the grid cannot hold would ring below zero on it, unless it is `blurred`."""
        unit = np.sqrt(analysis.variance.astype(np.float64) / analysis.strength)[:, None, None]
        unit = np.maximum(unit, 1e-30).astype(np.float32)
        scale = np.float32(self._share) / unit
        if blurred:
            squares = np.fft.fftfreq(self.shape[0])[:, None] ** 2 + np.fft.rfftfreq(self.shape[1]) ** 2
            scale = scale * np.exp(-2 * (np.pi * _BLUR_PX) ** 2 * squares).astype(np.float32)
        light = fourier.irfft2(self._low(analysis.filled.spectrum) * scale, self.shape)
        spectra = self._low(self._wiener.spectra(analysis)) * scale
        start, its_light = (
            fourier.irfft2(spectra, self.shape),
            fourier.irfft2(spectra * self._half_transfer, self.shape),
        )
        resolution_px = self._wiener.resolution_px(analysis) * self._share**0.5
        noise = analysis.strength * np.float32(self._share)
        strength = noise * self._excess(start, noise) ** _EXCESS_POWER
        trusted, transfers = np.zeros(start.shape, bool), np.broadcast_to(self._transfer, start.shape)
        seen = trusted[:, *self.window]
        seen[:] = clipped is None or [_shrunk(plane, seen.shape[1:]) < _CLIPPED_SHARE for plane in to_planes(clipped)]
        planes = (transfers, light, trusted, start, its_light)
        return GridProblem(self, self.window, *planes, strength, noise, unit, resolution_px, blurred)

    def _excess(self, start: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """How many times noisier the Wiener result is than it should be, judged by its negative values.

        Errors in the PSF, and noise that is not white, do not show in a measurement's variance.
        """
        excess = np.ones_like(strength)
        for channel, plane in enumerate(start):
            power = np.abs(self._half_transfer[channel % len(self._half_transfer)]) ** 2
            total = power + strength[channel] * self.gradient_power[:, : power.shape[1]]
            expected = _MEDIAN_SIZE * np.sqrt(strength[channel] * np.mean(power / total / total))
            seen = plane[self.window]
            if (negative := seen[seen < 0]).size:
                excess[channel] = np.clip(-np.median(negative) / expected, 1, _MOST_EXCESS)
        return excess

    def enlarge(self, problem: GridProblem, scene: np.ndarray) -> np.ndarray:
        """Planes on this grid as an image on the measurement's."""
        (_, rows, columns), (down, across) = self._wiener.convolution.window, self._scales
        if self._step == 1:
            planes = scene[:, rows, columns]
        else:
            places = np.array([[across, 0, across * columns.start], [0, down, down * rows.start]])
            size, flags = self._wiener.convolution.sensor_shape[1::-1], cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            planes = np.stack([cv2.warpAffine(p, places, size, flags=flags, borderMode=cv2.BORDER_WRAP) for p in scene])
        return to_image(planes * problem.unit)

    def light(self, problem: GridProblem, scene: np.ndarray) -> np.ndarray:
        """What a scene on this grid sends to the sensor and around it, as planes on the convolution's whole grid."""
        return fourier.irfft2(self.spectra(problem, scene, self._half_transfer), self._wiener.convolution.shape)

    def spectra(self, problem: GridProblem, scene: np.ndarray, gain: np.ndarray | float = 1) -> np.ndarray:
        """Of a scene on this grid, as the convolution's whole grid has them."""
        spectra = np.zeros((len(scene), *self._wiener.convolution.transfer.shape[1:]), np.complex64)
        spectra[:, *self._kept] = fourier.rfft2(scene) * gain * (problem.unit / np.float32(self._share))
        return spectra

    def _low(self, spectra: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack([spectrum[self._kept] for spectrum in spectra])


def _shrunk(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA)
