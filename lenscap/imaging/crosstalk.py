"""Colour mixing that changes across the sensor."""

import cv2
import numpy as np


class ColourField:
    """A 3 × 3 matrix for every pixel, interpolated from a small rows × columns × 3 × 3 table of cell centres."""

    def __init__(self, table: np.ndarray, shape: tuple[int, ...]) -> None:
        size = (shape[1], shape[0])
        self._columns = [cv2.resize(table[..., source].astype(np.float32), size) for source in range(3)]
        self.noise_gain: np.ndarray = np.mean(table**2, axis=(0, 1))  # from variances before to variances after

    def apply(self, image: np.ndarray) -> np.ndarray:
        mixed = self._columns[0] * image[..., :1]
        mixed += self._columns[1] * image[..., 1:2]
        mixed += self._columns[2] * image[..., 2:]
        return mixed
