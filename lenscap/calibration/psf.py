"""Source in: the point spread function."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from lenscap.calibration.exposure import CLIPPED, auto_exposure, range_dn
from lenscap.calibration.record import Dark
from lenscap.errors import LenscapError
from lenscap.imaging.bayer import bin_mosaic, replace_photosites
from lenscap.imaging.psf import normalise_psf
from lenscap.rig.frame import Frame, Sensor, Shot
from lenscap.rig.protocols import Rig

_LONGEST_S = 4.0
_BRACKET = (1, 6)  # the longer one clips at the peaks, and lifts the faint wings out of the noise
_FRAMES_ON, _FRAMES_OFF = 4, 2
_MIN_PEAK = 0.02  # of the range, at the shorter exposure


def measure_psf(rig: Rig, dark: Dark) -> np.ndarray:
    """H × W × 3 on the working grid, as the sensor sees it, with each channel summing to 1. The source must be in."""
    sensor = rig.sensor
    base_s = auto_exposure(rig, dark, Shot(0.02, light=True), _LONGEST_S, "The point source")
    exposures = sorted({min(base_s * factor, _LONGEST_S, sensor.max_exposure_s) for factor in _BRACKET})
    # All frames with the source on come first, so that a lamp is switched by hand only once.
    shots = [Shot(exposure_s, light=True) for exposure_s in exposures for _ in range(_FRAMES_ON)]
    shots += [Shot(exposure_s) for exposure_s in exposures for _ in range(_FRAMES_OFF)]
    frames = rig.acquire(shots)
    lit = [_mean_rate(islice(frames, _FRAMES_ON), dark, sensor) for _ in exposures]
    unlit = [_mean_rate(islice(frames, _FRAMES_OFF), dark, sensor) for _ in exposures]
    frames.close()

    # Shot noise makes a rate's weight its exposure. Pixels that clipped at every exposure keep the shortest.
    weights = [
        exposure_s * (~clipped + 1e-6 * (exposure_s == exposures[0]))
        for exposure_s, (_, clipped) in zip(exposures, lit, strict=True)
    ]
    rates = [on - off for (on, _), (off, _) in zip(lit, unlit, strict=True)]
    psf = np.average(rates, axis=0, weights=weights).astype(np.float32)

    smooth = cv2.GaussianBlur(psf, (0, 0), 2)
    if smooth.max(axis=(0, 1)).min() * base_s < _MIN_PEAK * range_dn(sensor):
        raise LenscapError(
            f"The point source is too dim to measure in {base_s:.2g} s. "
            "Check that the cap is off, and that the source is white, switches on and faces the camera. "
            "Darken the room."
        )
    # Clipping noise at zero would leave a pedestal, so the faintest parts are taken from the smoothed image.
    noise = 1.48 * np.median(np.abs(psf - smooth)[::4, ::4], axis=(0, 1))
    return normalise_psf(np.maximum(np.where(smooth > 3 * noise, psf, smooth * (smooth > 0.4 * noise)), 0))


def _mean_rate(frames: Iterator[Frame], dark: Dark, sensor: Sensor) -> tuple[np.ndarray, np.ndarray]:
    """DN per second on the working grid, and where any photosite clipped."""
    rates, clipped = [], []
    for frame in frames:
        rates.append(dark.signal(frame.raw, sensor) / np.float32(frame.metadata.exposure_s * frame.metadata.gain))
        full = replace_photosites(frame.raw, dark.hot_pixels) >= sensor.black_level + CLIPPED * range_dn(sensor)
        clipped.append(bin_mosaic(full, sensor.bayer, dark.binning) > 0)
    return np.mean(rates, axis=0), np.any(clipped, axis=0)
