"""Stacks of images in HDF5, one chunk each, under the shuffle and gzip filters that every reader has."""

import cv2
import h5py
import imagecodecs
import numpy as np
from isal import isal_zlib
from numpy.typing import DTypeLike


def create_stack(group: h5py.Group, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> h5py.Dataset:
    return group.create_dataset(
        name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(1, *shape), shuffle=True, compression=1
    )


def deflate(image: np.ndarray) -> bytes:
    """What the two filters would make of a contiguous image. ISA-L is several times faster than HDF5's zlib."""
    octets = image.view(np.uint8).reshape(-1, image.itemsize)
    return isal_zlib.compress(np.ascontiguousarray(octets.T).data, 1)


def append_image(stack: h5py.Dataset, image: np.ndarray) -> None:
    if image.shape != stack.shape[1:]:
        raise ValueError(f"an image of {image.shape} does not fit {stack.name}, which is {stack.shape}")
    chunk = deflate(np.ascontiguousarray(image, stack.dtype))
    row = len(stack)
    stack.resize(row + 1, axis=0)
    stack.id.write_direct_chunk((row, *[0] * image.ndim), chunk)


def read_mosaic(stack: h5py.Dataset, row: int) -> np.ndarray:
    """One image of a stack of 16-bit mosaics. libdeflate is faster than HDF5's zlib."""
    shape, filters = stack.shape[1:], stack.id.get_create_plist().get_nfilters()
    if (stack.chunks, stack.dtype, stack.shuffle, stack.compression, filters) != ((1, *shape), "<u2", True, "gzip", 2):
        return stack[row]  # another program has repacked it
    try:
        skipped_filters, chunk = stack.id.read_direct_chunk((range(len(stack))[row], 0, 0))
    except RuntimeError:  # a chunk that was never written reads as zeros, and damage fails again
        return stack[row]
    if skipped_filters:
        return stack[row]
    octets = imagecodecs.deflate_decode(chunk, out=np.empty(2 * shape[0] * shape[1], np.uint8).data)
    return cv2.merge(list(np.frombuffer(octets, np.uint8).reshape(2, *shape))).view("<u2")[..., 0]


def checksum(raw: np.ndarray) -> int:
    """The CRC-32 of a mosaic's little-endian 16-bit values, row by row."""
    return isal_zlib.crc32(np.ascontiguousarray(raw, "<u2").data)
