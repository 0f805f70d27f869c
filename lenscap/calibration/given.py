"""A PSF from a file, in place of a measured one."""

from pathlib import Path

import cv2
import numpy as np

from lenscap.errors import LenscapError
from lenscap.imaging.bayer import bin_mosaic
from lenscap.imaging.files import read_image
from lenscap.imaging.psf import normalise_psf, prepare_psf
from lenscap.imaging.rawfiles import RAW_SUFFIXES, read_raw
from lenscap.rig.frame import Sensor


def read_psf(path: Path, sensor: Sensor, binning: int) -> np.ndarray:
    """On the working grid. The file shows the whole sensor, at any size."""
    if path.suffix.lower() in RAW_SUFFIXES:
        headerless = path.suffix.lower() != ".dng"
        file = read_raw(path, (sensor.shape[1], sensor.shape[0]), sensor.bayer) if headerless else read_raw(path)
        image = bin_mosaic(file.raw, file.bayer)
    else:
        image = read_image(path)
    height, width = image.shape[:2]
    if abs(height * sensor.shape[1] / (width * sensor.shape[0]) - 1) > 0.01:
        raise LenscapError(
            f"{path} is {width} × {height} pixels, which is not the shape of the sensor ({sensor.mode}). "
            "Give an uncropped picture of a point source, from the same sensor mode."
        )
    size = (sensor.shape[1] // binning, sensor.shape[0] // binning)
    shrinking = width >= size[0]
    psf = cv2.resize(
        prepare_psf(image, f"The PSF {path}"), size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    )
    return normalise_psf(np.broadcast_to(np.atleast_3d(psf), (*size[::-1], 3)))
