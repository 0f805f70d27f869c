"""Bayer mosaics. An order names the top left 2 × 2 cell, row by row."""

from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np

BayerOrder = Literal["RGGB", "BGGR", "GRBG", "GBRG"]


def sites(order: BayerOrder) -> Iterator[tuple[int, int, int]]:
    """The row, column and RGB channel of each photosite in a cell."""
    for index, colour in enumerate(order):
        yield index // 2, index % 2, "RGB".index(colour)


def mosaic(image: np.ndarray, order: BayerOrder) -> np.ndarray:
    """Sample an H × W × 3 image as a sensor does, into H × W."""
    raw = np.empty(image.shape[:2], image.dtype)
    for row, column, channel in sites(order):
        raw[row::2, column::2] = image[row::2, column::2, channel]
    return raw


def bin_mosaic(raw: np.ndarray, order: BayerOrder, binning: int = 2) -> np.ndarray:
    """Average each colour over squares of `binning` photosites a side (even), into a float32 RGB image.

    A mask blurs over many photosites, so this loses no detail and, unlike demosaicing, keeps the noise white.
    Rows and columns that fill no square are dropped.
    """
    height, width = raw.shape[0] // binning, raw.shape[1] // binning
    image = np.zeros((height, width, 3), np.float32)
    for row, column, channel in sites(order):
        plane = raw[row : height * binning : 2, column : width * binning : 2].astype(np.float32)
        image[..., channel] += cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
    image[..., 1] /= 2
    return image


def photosites_per_bin(binning: int) -> np.ndarray:
    """How many red, green and blue photosites `bin_mosaic` averages into one pixel."""
    return np.array([1, 2, 1], np.float32) * (binning // 2) ** 2


def replace_photosites(raw: np.ndarray, where: np.ndarray) -> np.ndarray:
    """A copy with each of the N × 2 (row, column) photosites set to the median of its like-coloured neighbours."""
    steps = np.array([(down, right) for down in (-2, 0, 2) for right in (-2, 0, 2) if down or right])
    around = where[:, None] + steps
    around = np.where((around < 0) | (around >= raw.shape), where[:, None] - steps, around)
    mended = raw.copy()
    mended[where[:, 0], where[:, 1]] = np.median(raw[around[..., 0], around[..., 1]], axis=1).round()
    return mended
