"""A whole mosaic, as the bytes that a sensor mode and a pixel format make of it."""

import numpy as np


def buffer_bytes(raw, native_depth, size, crop, flips, depth, pixel_format, stride):
    left, top, width, height = crop
    raw = raw[top : top + height, left : left + width]
    if width == 2 * size[0]:  # binning averages four photosites of one colour
        raw = raw.reshape(height // 4, 2, 2, width // 4, 2, 2).mean(axis=(1, 4)).round().reshape(size[::-1])
    raw = raw[:: -1 if flips[1] else 1, :: -1 if flips[0] else 1].astype("<u2", order="C") >> (native_depth - depth)
    if "PISP_COMP" in pixel_format or pixel_format.endswith("8"):
        rows = (raw >> (depth - 8)).astype(np.uint8)
    elif pixel_format.endswith("10_CSI2P"):
        fours = raw.reshape(size[1], -1, 4)
        low = ((fours & 3) << np.arange(0, 8, 2)).sum(axis=2, keepdims=True)
        rows = np.concatenate([fours >> 2, low], axis=2).astype(np.uint8).reshape(size[1], -1)
    else:
        rows = (raw << (16 - depth) if pixel_format.endswith("16") else raw).view(np.uint8)
    return np.pad(rows, ((0, 0), (0, stride - rows.shape[1])), constant_values=0xA5).tobytes()
