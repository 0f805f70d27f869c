"""Stacks of images in HDF5, one chunk each, under the shuffle and gzip filters that every reader has."""

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import DTypeLike


def create_stack(group: h5py.Group, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> h5py.Dataset:
    return group.create_dataset(
        name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(1, *shape), shuffle=True, compression=1
    )


def append_image(stack: h5py.Dataset, image: np.ndarray) -> None:
    """Does the filters' work itself: ISA-L writes the same deflate several times faster than HDF5's zlib."""
    if image.shape != stack.shape[1:]:
        raise ValueError(f"an image of {image.shape} does not fit {stack.name}, which is {stack.shape}")
    octets = np.ascontiguousarray(image, stack.dtype).view(np.uint8).reshape(-1, stack.dtype.itemsize)
    chunk = isal_zlib.compress(np.ascontiguousarray(octets.T).data, 1)
    row = len(stack)
    stack.resize(row + 1, axis=0)
    stack.id.write_direct_chunk((row, *[0] * image.ndim), chunk)


def checksum(raw: np.ndarray) -> int:
    """The CRC-32 of a mosaic's little-endian 16-bit values, row by row."""
    return isal_zlib.crc32(np.ascontiguousarray(raw, "<u2").data)
