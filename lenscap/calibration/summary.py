"""A calibration in figures that a person can judge."""

import math
from typing import Any

import cv2
import numpy as np

from lenscap.calibration.record import Calibration
from lenscap.imaging.pictures import SCENE_PX


def summarise(calibration: Calibration) -> dict[str, Any]:
    sensor, dark, screen = calibration.sensor, calibration.dark, calibration.screen
    middle = np.full(2, (SCENE_PX - 1) / 2)
    centre, right, below = cv2.perspectiveTransform(
        (middle + np.array([[[0, 0], [1, 0], [0, 1]]])), screen.view.homography
    )[0]
    down = below - centre
    return {
        "kind": "calibration",
        "simulated": calibration.simulated,
        "sensor": sensor.model,
        "shape": list(sensor.shape),
        "bayer": sensor.bayer,
        "bit_depth": sensor.bit_depth,
        "black_level": sensor.black_level,
        "working_grid": list(calibration.psf.shape[:2]),
        "hot_pixels": len(dark.hot_pixels),
        "dn_per_e": round(screen.dn_per_e, 4),
        "read_noise_e": round(math.sqrt(max(dark.read_noise_dn**2 - 1 / 12, 0)) / screen.dn_per_e, 2),
        "turn_deg": round(math.degrees(math.atan2(-down[0], down[1])) % 360, 2),
        "mirrored": bool(np.linalg.det([right - centre, down]) < 0),
        "scale": round(screen.view.scale, 4),
        "scene_centre": [round(float(centre[1]), 1), round(float(centre[0]), 1)],
        "darkest_corner": round(float(screen.view.shading.min()), 2),
        "settle_s": round(calibration.settle_s, 4),
    }


def verdict(calibration: Calibration) -> str:
    facts = summarise(calibration)
    mirrored = ", mirrored" if facts["mirrored"] else ""
    return (
        f"Calibration passed for {calibration.sensor.mode}{' (simulated)' if calibration.simulated else ''}.\n"
        f"  Sensor: {facts['dn_per_e']:.3g} DN per electron, read noise {facts['read_noise_e']:.3g} e⁻, "
        f"{facts['hot_pixels']} hot pixels.\n"
        f"  Scene: turned by {facts['turn_deg']:.1f}°{mirrored}, {facts['scale'] * SCENE_PX:.0f} pixels across on a "
        f"working grid of {facts['working_grid'][0]} × {facts['working_grid'][1]}.\n"
        f"  Screen: steady {1000 * calibration.settle_s:.0f} ms after a new picture is sent."
    )
