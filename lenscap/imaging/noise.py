"""Sensor noise: drawing it, predicting it, and estimating it from one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

# From here up a Poisson count's skew is under 0.2, and a Gaussian draw is several times faster.
_GAUSSIAN_FROM_E = 30.0


@dataclass(frozen=True)
class NoiseModel:
    """DN = round(dn_per_e · gain · (Poisson(e) + N(0, read_noise_e²)) + black_level), clipped to the bit depth.

    Section 2 of Liu et al., "Generative approach for lensless imaging in low-light conditions" (2025). Thinning a
    Poisson count leaves it Poisson, so quantum efficiency is part of the expected electrons.
    """

    dn_per_e: float = 0.23
    read_noise_e: float = 2.63
    black_level: float = 64
    bit_depth: int = 10

    def read(self, electrons: np.ndarray, rng: np.random.Generator, gain: float = 1.0) -> np.ndarray:
        """One uint16 readout of photosites that expect these electrons."""
        signal = np.maximum(electrons, 0, dtype=np.float32)
        few = signal < _GAUSSIAN_FROM_E
        spread = np.sqrt(np.where(few, np.float32(0), signal) + np.float32(self.read_noise_e**2))
        signal[few] = rng.poisson(signal[few])
        signal += spread * rng.standard_normal(signal.shape, np.float32)
        signal *= self.dn_per_e * gain
        signal += self.black_level + 0.5
        return np.clip(signal, 0, 2**self.bit_depth - 1, out=signal).astype(np.uint16)


def estimate_variance(image: np.ndarray) -> np.ndarray:
    """Each channel's noise, as the variance of the white noise that would harm a reconstruction as much.

    A mask leaves almost no signal at fine scales, so what a high-pass filter finds there is noise. Demosaicing and
    JPEG move noise to coarser scales, so it is read after 2 × 2 binning too, and the larger figure holds. It is
    averaged over tiles because shot noise follows the light, with a median in each to pass over hot pixels.
    """
    estimates = []
    for binning in (1, 2):
        height, width = image.shape[0] // binning, image.shape[1] // binning
        binned = cv2.resize(image[: height * binning, : width * binning], (width, height), interpolation=cv2.INTER_AREA)
        curvature: np.ndarray = np.diff(np.diff(np.atleast_3d(binned), 2, axis=0), 2, axis=1) / 6
        tile = min(32, *curvature.shape[:2])
        rows, columns = curvature.shape[0] // tile, curvature.shape[1] // tile
        power = curvature[: rows * tile, : columns * tile].reshape(rows, tile, columns, tile, -1) ** 2
        # In coarsely rounded frames the median is 0, so it only sets where outliers are cut off.
        ceiling = 25 * np.maximum(np.median(power, axis=(1, 3), keepdims=True), np.mean(power, axis=(0, 1, 2, 3)))
        estimates.append(np.minimum(power, ceiling).mean(axis=(0, 1, 2, 3)) * binning**2)
    return np.max(estimates, axis=0).astype(np.float32)
