"""Ordinary pictures, as the screen shows them."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

SCENE_PX = 384
SCENE_SHAPE = (SCENE_PX, SCENE_PX)


def fit_scene(picture: np.ndarray) -> np.ndarray:
    """The middle square of a picture, at the scene's size."""
    return np.asarray(ImageOps.fit(Image.fromarray(picture), SCENE_SHAPE, Image.Resampling.LANCZOS))


def read_picture(file: Path | IO[bytes]) -> np.ndarray:
    """H × W × 3 uint8 sRGB."""
    with Image.open(file) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
