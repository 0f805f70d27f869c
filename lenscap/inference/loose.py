"""Measurements that come as image files, with a PSF and no calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lenscap.errors import LenscapError
from lenscap.imaging.bayer import BayerOrder, bin_mosaic
from lenscap.imaging.files import IMAGE_SUFFIXES, read_image
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.psf import normalise_psf, prepare_psf, unlit_level
from lenscap.imaging.rawfiles import RAW_SUFFIXES, read_raw
from lenscap.imaging.view import Crop

SUFFIXES = IMAGE_SUFFIXES + RAW_SUFFIXES


def list_images(inputs: Sequence[Path], psf: Path) -> list[Path]:
    """The named files, and the images that lie directly in the named folders, less the PSF and hidden files."""
    paths: list[Path] = []
    for path in inputs:
        if not path.is_dir():
            paths.append(path)
            continue
        found = [
            file
            for file in sorted(path.iterdir())
            if file.suffix.lower() in SUFFIXES and file.is_file() and file.name[0] != "." and not file.samefile(psf)
        ]
        if not found:
            raise LenscapError(
                f"{path} holds no measurements ({', '.join(SUFFIXES)}). Name the folder that they lie in."
            )
        paths += found
    return list({path.resolve(): path for path in paths}.values())


@dataclass(frozen=True)
class RawFormat:
    """What a headerless raw file does not say."""

    size: tuple[int, int] | None = None  # width, height
    bayer: BayerOrder | None = None

    def read(self, path: Path) -> np.ndarray:
        """Any sensor image. A mosaic gives one RGB pixel for each 2 × 2 cell, less its black level."""
        if path.suffix.lower() not in RAW_SUFFIXES:
            return read_image(path)
        file = read_raw(path, self.size, self.bayer)
        return bin_mosaic(file.raw, file.bayer) - np.float32(file.black_level)


class LooseFiles:
    """Reads the frames that go with one PSF."""

    def __init__(self, psf_path: Path, raw_format: RawFormat, black_level: float | None = None) -> None:
        self._psf_path, self._raw_format, self._black_level = psf_path, raw_format, black_level
        photograph = raw_format.read(psf_path)
        self._pedestal = unlit_level(photograph)[0]
        self._psf = prepare_psf(photograph, f"The PSF {psf_path}")

    def psf(self, channels: int) -> np.ndarray:
        """The PSF for frames with this many channels."""
        return self._psf if channels == 3 else normalise_psf(self._psf.mean(axis=2, keepdims=True))

    def view(self, roi: Crop | None) -> Crop:
        height, width = self._psf.shape[:2]
        if roi and (roi.top + roi.height > height or roi.left + roi.width > width):
            raise LenscapError(
                f"--roi ends at row {roi.top + roi.height} and column {roi.left + roi.width}, outside the "
                f"measurement's {height} rows and {width} columns. Give it as TOP,LEFT,HEIGHT,WIDTH."
            )
        return roi or Crop(0, 0, height, width)

    def read(self, path: Path) -> np.ndarray:
        image = self._raw_format.read(path)
        if image.shape[:2] != self._psf.shape[:2]:
            raise LenscapError(
                f"{path} is {image.shape[0]} × {image.shape[1]} pixels, but the PSF {self._psf_path} is "
                f"{self._psf.shape[0]} × {self._psf.shape[1]}. "
                "Take both in the same sensor mode, and crop or bin them alike."
            )
        return image

    def measure(self, path: Path) -> Measurement:
        image = self.read(path)
        if self._black_level is not None:
            image -= np.float32(self._black_level)
        # A PSF's pedestal may be stray light. If the frame's darkest part lies just as high, it is the sensor's black.
        elif abs(unlit_level(image)[0].mean() - self._pedestal.mean()) < 0.25 * self._pedestal.mean():
            image -= self._pedestal if len(self._pedestal) == image.shape[2] else self._pedestal.mean()
        return Measurement.uncalibrated(image)
