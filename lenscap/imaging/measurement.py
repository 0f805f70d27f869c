"""What every solver is given."""

from dataclasses import dataclass

import cv2
import numpy as np

from lenscap.imaging.noise import estimate_variance

# No real camera is exactly a convolution with its photographed PSF. This share of the signal counts as noise.
_MODEL_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class Measurement:
    image: np.ndarray  # H × W × C, linear, with no light at 0
    variance: np.ndarray  # C, of one pixel's noise, averaged over the frame

    @classmethod
    def uncalibrated(cls, image: np.ndarray) -> "Measurement":
        """For an image of which nothing else is known."""
        power = np.square(cv2.meanStdDev(image)).sum(axis=0).ravel()
        return cls(image, estimate_variance(image) + _MODEL_ERROR**2 * power)
