"""Making a photographed point source into a PSF."""

import cv2
import numpy as np

from lenscap.errors import LenscapError


def normalise_psf(psf: np.ndarray) -> np.ndarray:
    """Scale each channel to sum to 1."""
    return (psf / psf.sum(axis=(0, 1), dtype=np.float64)).astype(np.float32)


def pedestal(psf: np.ndarray) -> np.ndarray:
    """Each channel's level where no light from the source falls."""
    side = max(min(psf.shape[:2]) // 40, 1)
    patches = cv2.resize(psf, (psf.shape[1] // side, psf.shape[0] // side), interpolation=cv2.INTER_AREA)
    return np.percentile(np.atleast_3d(patches), 1, axis=(0, 1)).astype(np.float32)


def prepare_psf(psf: np.ndarray, name: str = "The PSF") -> np.ndarray:
    """An H × W × C photograph of a point source, less its pedestal, with each channel summing to 1."""
    lit = np.maximum(psf - pedestal(psf), 0)
    if not (lit.max(axis=(0, 1)) > 1e-6 * np.abs(psf).max()).all():
        raise LenscapError(f"{name} is blank. Give a picture of one point source, taken through the mask.")
    return normalise_psf(lit)
