"""Scoring reconstructions against the light that the screen gave."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from lenscap.capture.file import Capture
from lenscap.imaging.colour import linear_to_srgb, to_picture, viewing_white
from lenscap.imaging.sheet import contact_sheet, mark_simulated
from lenscap.inference.batch import Track
from lenscap.inference.methods import load_method

_SHEET_ROWS = 8


@dataclass(frozen=True)
class Score:
    """Means over the frames of one exposure."""

    model: str
    exposure_s: float
    frames: int
    electrons: float  # for each photosite in the sensor's middle
    psnr: float
    ssim: float
    mse: float


def compare(image: np.ndarray, target: np.ndarray) -> tuple[float, float, float]:
    """PSNR in dB, SSIM and MSE between two linear images, taken in sRGB from 0 to 1, with no gain fitted."""
    result, truth = linear_to_srgb(image), linear_to_srgb(target)
    mse = float(np.mean(np.square(result - truth, dtype=np.float64)))
    ssim = structural_similarity(
        result, truth, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    return float(-10 * np.log10(max(mse, 1e-10))), float(ssim), mse


def evaluate(capture: Capture, models: Sequence[str], track: Track = iter) -> tuple[list[Score], np.ndarray]:
    """The scores of each model at each exposure, and a contact sheet of frames spread over the file."""
    calibration, rows = capture.calibration, capture.valid_rows()
    methods = {model: load_method(model, calibration.wiener, calibration.screen.view) for model in models}
    on_sheet = {rows[index] for index in np.linspace(0, len(rows) - 1, _SHEET_ROWS).round().astype(int)}
    figures: defaultdict[tuple[str, float], list] = defaultdict(list)
    sheet = []
    for row in track(rows):
        frame = capture.frame(row)
        measurement, electrons = calibration.measure(frame), calibration.electrons(frame)
        scene, exposure_s = capture.scene(capture.scene_index[row]), float(capture.planned_exposure_s[row])
        target, tiles = calibration.screen.emitted(scene.image), []
        for model, reconstruct in methods.items():
            image = reconstruct(measurement)
            psnr, ssim, mse = compare(image, target)
            figures[model, exposure_s].append((electrons, psnr, ssim, mse))
            tiles.append((image, f"{psnr:.1f} dB, SSIM {ssim:.2f}: {model}"))
        if row in on_sheet:
            fog = cv2.resize(measurement.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            tiles.insert(
                0, (fog / np.float32(viewing_white(fog)), f"sensor, {exposure_s:g} s, {electrons:.0f} electrons")
            )
            sheet.append(
                [(to_picture(target), scene.name), *((to_picture(image), caption) for image, caption in tiles)]
            )
    scores = [
        Score(model, exposure_s, len(figures[model, exposure_s]), *np.mean(figures[model, exposure_s], axis=0).tolist())
        for model in methods
        for exposure_s in sorted({exposure_s for _, exposure_s in figures})
    ]
    picture = contact_sheet(sheet)
    return scores, mark_simulated(picture) if capture.simulated else picture
