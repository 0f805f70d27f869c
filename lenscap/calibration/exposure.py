"""Finding the exposure that fills the sensor's range without clipping."""

from dataclasses import replace

import numpy as np

from lenscap.calibration.record import Dark
from lenscap.errors import LenscapError
from lenscap.imaging.bayer import replace_photosites
from lenscap.rig.frame import Frame, Sensor, Shot
from lenscap.rig.protocols import Rig

CLIPPED = 0.95  # of the range; sensors stop being linear just under their top
_AIM = 0.7
_STRAYS = 1e-6  # the share of photosites that may be brighter than the peak, such as new hot pixels


def range_dn(sensor: Sensor) -> int:
    return sensor.white_level - sensor.black_level


def peak_level(frame: Frame, dark: Dark, sensor: Sensor) -> float:
    """The frame's peak, as a share of the range from black to white."""
    counts = np.bincount(replace_photosites(frame.raw, dark.hot_pixels).ravel())
    brighter = np.cumsum(counts[::-1])[::-1]
    peak = np.flatnonzero(brighter > 3 + _STRAYS * frame.raw.size)[-1]
    return float(peak - sensor.black_level) / range_dn(sensor)


def auto_exposure(rig: Rig, dark: Dark, shot: Shot, longest_s: float, subject: str) -> float:
    """The exposure, starting from the shot's, that puts its peak near 70 % of the range, up to `longest_s`."""
    sensor = rig.sensor
    longest_s = min(longest_s, sensor.max_exposure_s)
    exposure_s = min(shot.exposure_s, longest_s)
    for _ in range(12):
        (frame,) = rig.acquire([replace(shot, exposure_s=exposure_s)])
        level = peak_level(frame, dark, sensor)
        if level >= CLIPPED and exposure_s <= sensor.min_exposure_s:
            raise LenscapError(f"{subject} clips the sensor even at its shortest exposure. Dim it.")
        factor = 1 / 8 if level >= CLIPPED else _AIM / max(level, 0.01)
        exposure_s = float(np.clip(exposure_s * factor, sensor.min_exposure_s, longest_s))
        if level < CLIPPED and (level > 0.15 or exposure_s <= frame.metadata.exposure_s * 1.01):
            return exposure_s
    raise LenscapError(f"{subject} changes in brightness from frame to frame. Use a steady light, with no PWM dimming.")
