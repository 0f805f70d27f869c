"""The time and the space that a plan needs."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from lenscap.capture.datasets import Dataset
from lenscap.capture.runner import FRAMES_PER_CHECK
from lenscap.errors import LenscapError
from lenscap.imaging.pictures import SCENE_PX
from lenscap.rig.frame import Sensor

_COMPRESSION = 2.5  # of a dim 10-bit frame; brighter and deeper ones have more noise, and compress less
_FLIP_S = 0.03
_CALIBRATION_BYTES_PER_PHOTOSITE = 1.5
_SPARE_BYTES = 20_000_000


@dataclass(frozen=True)
class Budget:
    frames: int
    duration_s: float
    size_bytes: int

    def __str__(self) -> str:
        minutes = self.duration_s / 60
        return (
            f"{self.frames} frames, about {minutes / 60:.2f} hours ({minutes:.1f} minutes) "
            f"and {self.size_bytes / 1e9:.3f} GB"
        )


def estimate(
    dataset: Dataset, exposures_s: tuple[float, ...], sensor: Sensor, settle_s: float, stored: int | None = None
) -> Budget:
    """`stored` is the number of valid frames in the file, or None if it is still to be made."""
    planned = len(dataset) * len(exposures_s)
    frames = planned - (stored or 0)
    check_frames = 2 * (math.ceil(frames / FRAMES_PER_CHECK) + 1) if frames else 0
    gap_s = sensor.readout_s + settle_s + _FLIP_S
    exposing_s = sum(max(exposure_s, sensor.readout_s) for exposure_s in exposures_s)
    duration_s = frames / len(exposures_s) * (exposing_s + gap_s)
    duration_s += check_frames * (min(exposing_s / len(exposures_s), 1) + gap_s)

    photosites = math.prod(sensor.shape)
    size_bytes = (frames + check_frames) * photosites * (2 / _COMPRESSION + max(sensor.bit_depth - 10, 0) / 8)
    if stored is None:
        size_bytes += len(dataset) * SCENE_PX**2 * 3 * (1 + dataset.has_targets)
        size_bytes += photosites * _CALIBRATION_BYTES_PER_PHOTOSITE
    return Budget(frames, duration_s, round(size_bytes))


def check_space(out: Path, budget: Budget) -> None:
    folder = next(folder for folder in out.resolve().parents if folder.exists())
    free_bytes = shutil.disk_usage(folder).free
    if budget.frames and budget.size_bytes + _SPARE_BYTES > free_bytes:
        raise LenscapError(
            f"{budget.frames} frames need about {(budget.size_bytes + _SPARE_BYTES) / 1e9:.2f} GB, and the disk of "
            f"{folder} has {free_bytes / 1e9:.2f} GB free. Free some space, give an --out on another disk, "
            "or take fewer scenes or exposures."
        )
