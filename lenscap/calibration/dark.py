"""Cap on: black level, read noise, dark current and hot pixels."""

import math

import numpy as np

from lenscap.calibration.record import Dark
from lenscap.calibration.verdict import BenchFault, Finding
from lenscap.imaging.bayer import bin_mosaic, replace_photosites
from lenscap.rig.frame import Sensor, Shot
from lenscap.rig.protocols import Rig

_WORKING_PX = 1024  # the working grid's longer side is at most this
_LONG_S = 1.0
_LONG_FRAMES = 3
_MAX_HOT_SHARE = 0.02


def working_binning(sensor: Sensor) -> int:
    return 2 * math.ceil(max(sensor.shape) / (2 * _WORKING_PX))


def measure_dark(rig: Rig, binning: int | None = None) -> Dark:
    """The cap must be on."""
    sensor = rig.sensor
    short_s, long_s = max(sensor.min_exposure_s, 0.001), min(_LONG_S, sensor.max_exposure_s)
    frames = rig.acquire([Shot(short_s)] * 2 + [Shot(long_s)] * _LONG_FRAMES)
    first, second = next(frames).raw, next(frames).raw
    read_noise_dn = float(np.std(first.astype(np.float32) - second)) / math.sqrt(2)
    long = np.zeros(sensor.shape, np.float32)
    for frame in frames:
        long += frame.raw / np.float32(_LONG_FRAMES)

    # Dark current in a second is well under this, and the dimmest usable screen or room well over it.
    black_dn = float(np.mean(first))
    glow_dn = float(np.median(long[::3, ::3])) - black_dn
    hot = long > black_dn + glow_dn + 6 * max(read_noise_dn, 0.5)
    flooded = black_dn > sensor.black_level + 0.1 * sensor.white_level  # both exposures clip, so they are alike
    if flooded or glow_dn > 0.002 * sensor.white_level or hot.mean() > _MAX_HOT_SHARE:
        light_dn = long.mean() - min(black_dn, sensor.black_level)
        raise BenchFault(
            Finding.CAP_OFF,
            f"Light reaches the sensor with the cap on: {light_dn:.1f} DN in {long_s:g} s. "
            "Cover the camera fully, and run this again.",
        )
    hot_pixels = np.argwhere(hot).astype(np.int32)
    levels = [bin_mosaic(replace_photosites(raw, hot_pixels), sensor.bayer) for raw in (first, second)]
    black = np.asarray(np.mean(levels, axis=(0, 1, 2), dtype=np.float64), np.float32)
    current_dn = float(np.mean((long - (first + second.astype(np.float32)) / 2)[~hot], dtype=np.float64))
    return Dark(binning or working_binning(sensor), black, read_noise_dn, hot_pixels, max(current_dn / long_s, 0))
