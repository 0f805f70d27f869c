"""Flicker, which a rolling shutter draws as bands."""

from dataclasses import replace

import numpy as np

from lenscap.calibration.record import Dark
from lenscap.rig.frame import Shot
from lenscap.rig.protocols import Rig

HARMLESS_BANDS = 0.005  # as a share of the light
_PROBES_S = (0.0017, 0.0043)  # no frequency fits a whole number of times into both
_LOWEST_HZ, _HIGHEST_HZ = 70, 3000
_SIGNIFICANT = 60  # the variance that a wave explains, over one row's noise
_FAINTEST = 0.02


def measure_flicker_s(rig: Rig, dark: Dark, shot: Shot, steady: np.ndarray) -> float:
    """The most that flicker adds to a row, in seconds of the mean light. Over an exposure, that is the bands' depth.

    `steady` is the rate that the shot gives over a long time. A wave of depth m at f Hz gives m / πf.
    """
    sensor = rig.sensor
    exposures_s = [max(min(probe_s, shot.exposure_s), sensor.min_exposure_s) for probe_s in _PROBES_S]
    waves = []
    for frame in rig.acquire([replace(shot, exposure_s=exposure_s) for exposure_s in exposures_s]):
        waves.append((*_strongest_wave(dark.rate(frame, sensor), steady, sensor.readout_s), frame.metadata.exposure_s))
    depth, rate_hz, exposure_s = max(waves)
    if depth < _FAINTEST:
        return 0.0
    return float(min(depth / max(abs(np.sinc(rate_hz * exposure_s)), 0.2), 2) / (np.pi * rate_hz))


def _strongest_wave(rate: np.ndarray, steady: np.ndarray, readout_s: float) -> tuple[float, float]:
    """Its depth, or 0 if none stands above the noise, and its frequency."""
    rate, steady = (image.reshape(len(image), -1).astype(np.float64) for image in (rate, steady))
    norms = np.sqrt(np.sum(steady**2, axis=1))
    lit = norms > 0.1 * norms.max()
    rows, weights = np.sum(rate * steady, axis=1)[lit] / norms[lit], norms[lit]
    times_s = np.linspace(0, readout_s, len(rate))[lit]
    # Beside the wave, the fit allows for another brightness and another black level.
    plain, _ = np.linalg.qr(np.stack([weights, steady.sum(axis=1)[lit] / weights], axis=1))
    rows -= plain @ (plain.T @ rows)
    best = (0.0, 0.0, float(_LOWEST_HZ))
    for rate_hz in np.arange(_LOWEST_HZ, min(_HIGHEST_HZ, 0.4 * len(rate) / readout_s), 0.2 / readout_s):
        wave = np.stack([part(2 * np.pi * rate_hz * times_s) * weights for part in (np.cos, np.sin)], axis=1)
        wave -= plain @ (plain.T @ wave)
        amplitudes = np.linalg.lstsq(wave, rows, rcond=None)[0]
        best = max(best, (float(np.sum((wave @ amplitudes) ** 2)), float(np.hypot(*amplitudes)), float(rate_hz)))
    explained, depth, rate_hz = best
    noise = (np.sum(rows**2) - explained) / max(len(rows) - 4, 1)
    return (depth if explained > _SIGNIFICANT * noise else 0.0), rate_hz
