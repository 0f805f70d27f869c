"""Deconvolution that knows the sensor's crop, and that light is never negative."""

import numpy as np
from scipy import fft

_CROP_PENALTY = 0.03
_POSITIVITY_PENALTY = 1e-4
_RELAXATION = 1.7


def solve_positive(
    measured: np.ndarray, window: tuple, transfer: np.ndarray, prior: np.ndarray, start: np.ndarray, iterations: int
) -> np.ndarray:
    """Minimise ‖C H x − y‖² + Σ prior · |X|² over x ≥ 0, by ADMM, for one plane or several.

    x lies on the grid of `start`, and C keeps its `window`. `transfer` (H, of a PSF that sums to 1) and `prior` are
    per frequency. H x and x are split off as variables of their own, so that every step is a product per pixel or
    per frequency, at four FFTs an iteration.
    """
    shape = start.shape[-2:]
    denominator = _CROP_PENALTY * np.abs(transfer) ** 2 + prior + _POSITIVITY_PENALTY
    from_blurred, from_scene = _CROP_PENALTY * transfer.conj() / denominator, _POSITIVITY_PENALTY / denominator
    # Each split variable is carried with its multiplier as one sum (the Douglas–Rachford form).
    blurred_sum, scene_sum = fft.irfft2(fft.rfft2(start) * transfer, shape), start.copy()
    for _ in range(iterations):
        fitted = blurred_sum.copy()
        fitted[window] = (measured + _CROP_PENALTY * blurred_sum[window]) / (1 + _CROP_PENALTY)
        spectrum = from_blurred * fft.rfft2(2 * fitted - blurred_sum) + from_scene * fft.rfft2(np.abs(scene_sum))
        blurred_sum += _RELAXATION * (fft.irfft2(spectrum * transfer, shape) - fitted)
        scene_sum += _RELAXATION * (fft.irfft2(spectrum, shape) - np.maximum(scene_sum, 0))
    return np.maximum(scene_sum, 0)
