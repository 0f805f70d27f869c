"""The sensor's modes, and how it rounds exposure, gain and frame length."""

import math
from dataclasses import dataclass

MAX_FRAME_LINES = 65535
MAX_STRETCH = 9.5  # of a line, which puts the longest exposure at 11.77 s
MARGIN_LINES = 4  # between the exposure and the frame's length


@dataclass(frozen=True)
class Mode:
    size: tuple[int, int]
    crop: tuple[int, int, int, int]
    line_us: float
    blank_lines: int

    @property
    def frame_limits_us(self):
        shortest = (self.size[1] + self.blank_lines) * self.line_us
        return int(shortest), int(MAX_FRAME_LINES * MAX_STRETCH * min(self.line_us, 18.904))

    def timing(self, exposure_us, limits_us):
        """Exposure, frame length and readout in µs. The upper limit caps the exposure, and says nothing."""
        least, most = self.frame_limits_us
        low, high = (min(max(limit, least), most) for limit in limits_us)
        lines = max(int(exposure_us / self.line_us), MARGIN_LINES)
        frame = min(max(lines + MARGIN_LINES, math.ceil(low / self.line_us)), math.ceil(max(high, low) / self.line_us))
        line_us = self.line_us * max(frame / MAX_FRAME_LINES, 1)
        frame = min(frame, MAX_FRAME_LINES)
        lines = min(max(int(exposure_us / line_us), MARGIN_LINES), frame - MARGIN_LINES)
        return lines * line_us, frame * line_us, self.size[1] * line_us


def modes(shape, readout_s):
    """The IMX219's four, scaled to a sensor of this shape."""
    height, width = shape
    line_us, blank = readout_s * 1e6 / height, max(round(32 * height / 2464), MARGIN_LINES)

    def scaled(*values):
        return tuple(2 * round(value * width / 3280 / 2) for value in values)

    whole, (small_width, small_height) = (0, 0, width, height), scaled(640, 480)
    return [
        Mode((small_width, small_height), (*scaled(1000, 752), 2 * small_width, 2 * small_height), line_us / 2, blank),
        Mode((width // 2, height // 2), whole, line_us, blank),
        Mode(scaled(1920, 1080), scaled(680, 692, 1920, 1080), line_us, blank),
        Mode((width, height), whole, line_us, blank),
    ]


def gain_of(wanted):
    return 256 / (256 - min(max(int(256 - 256 / max(wanted, 1)), 0), 232))
