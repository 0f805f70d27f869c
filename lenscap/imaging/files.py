"""Sensor images on disk. They are linear, whatever their container, and keep their own units and depth."""

from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from lenscap.errors import LenscapError

MAX_PIXELS = 50_000_000
MIN_SIDE = 16


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4) or min(shape[:2]) < MIN_SIDE:
        raise LenscapError(
            f"{path} holds an array of shape {shape}. Save one image a file, as H × W or H × W × 3, "
            f"at least {MIN_SIDE} pixels a side."
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise LenscapError(
            f"{path} has {shape[0]} × {shape[1]} pixels, over the limit of {MAX_PIXELS:,}. Bin it first."
        )


def _read_npy(path: Path) -> np.ndarray:
    array = np.lib.format.open_memmap(path, mode="r")
    _check_size(path, array.shape)
    return array


def _read_tiff(path: Path) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        order = np.argsort([axis in "SC" for axis in series.axes], kind="stable")  # colour last
        _check_size(path, tuple(series.shape[axis] for axis in order))
        return series.asarray().transpose(order)


def _read_png_or_jpeg(path: Path) -> np.ndarray:
    with Image.open(path) as header:
        _check_size(path, (header.height, header.width))
        header.load()  # Pillow notices a file that was cut short, but reads 16-bit colour as 8-bit
    array = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise ValueError("it holds no PNG or JPEG image")
    return array if array.ndim == 2 else array[..., 2::-1]


_READERS = {
    ".npy": _read_npy,
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".png": _read_png_or_jpeg,
    ".jpg": _read_png_or_jpeg,
    ".jpeg": _read_png_or_jpeg,
}
IMAGE_SUFFIXES = tuple(_READERS)


def read_image(path: Path) -> np.ndarray:
    """An H × W × 1 or H × W × 3 float32 image in the file's own units. Alpha is dropped."""
    if not path.is_file():
        raise LenscapError(f"There is no file {path}. Check the path.")
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise LenscapError(
            f"{path} is not of a type that lenscap reads. Save it as one of {', '.join(IMAGE_SUFFIXES)}."
        )
    try:
        array = np.atleast_3d(reader(path))
        image = array[..., : 3 if array.shape[2] >= 3 else 1].astype(np.float32, order="C", casting="same_kind")
    except LenscapError:
        raise
    except Exception as error:  # each decoder has error types of its own
        raise LenscapError(f"{path} cannot be read ({error}). Copy or save it again.") from error
    if bad := np.count_nonzero(~np.isfinite(image)):
        raise LenscapError(f"{path} holds {bad} NaN or infinite values. Replace them, or save the frame again.")
    return np.asarray(image)


def encode_picture(picture: np.ndarray, suffix: str = ".png") -> bytes:
    """The bytes of a PNG or JPEG file that holds a uint8 RGB picture."""
    return cv2.imencode(suffix, picture[..., ::-1])[1].tobytes()
