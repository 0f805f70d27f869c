"""Value types and enums."""

from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace

StreamRole = Enum("StreamRole", "Raw StillCapture VideoRecording Viewfinder")
ControlType = Enum("ControlType", "Other Rectangle Size")
Orientation = Enum("Orientation", [f"Rotate{turn}{mirror}" for turn in (0, 90, 180, 270) for mirror in ("", "Mirror")])
PixelFormat = str


@dataclass
class Size:
    width: int = 0
    height: int = 0


@dataclass
class Rectangle:
    x: int
    y: int
    width: int
    height: int


@dataclass
class SensorConfiguration:
    bit_depth: int = 0
    output_size: Size | None = None


class Transform:
    def __init__(self, other=None, hflip=False, vflip=False, transpose=False):
        self.hflip, self.vflip, self.transpose = bool(hflip), bool(vflip), bool(transpose)
        vars(self).update(vars(other or self))

    def __str__(self):
        return f"Transform{tuple(vars(self).values())}"


class ColorSpace:
    YcbcrEncoding = Enum("YcbcrEncoding", "Null Rec601 Rec709")
    Range = Enum("Range", "Full Limited")

    def __init__(self, primaries, transfer=None):
        self.primaries, self.transferFunction = primaries, transfer
        self.ycbcrEncoding, self.range = self.YcbcrEncoding.Rec601, self.Range.Full
        if isinstance(primaries, ColorSpace):
            vars(self).update(vars(primaries))

    def __str__(self):
        return f"{self.primaries}/{self.transferFunction}"

    Sycc = classmethod(lambda cls: cls("Rec709", "Srgb"))
    Smpte170m = classmethod(lambda cls: cls("Smpte170m", "Rec709"))
    Rec709 = classmethod(lambda cls: cls("Rec709", "Rec709"))
    Raw = classmethod(lambda cls: cls("Raw", "Linear"))


class FrameMetadata:
    Status = Enum("Status", "Success Error Cancelled Startup")


class FrameBuffer:
    Plane = SimpleNamespace

    def __init__(self, planes):
        self.planes, self.metadata = planes, SimpleNamespace(status=None)


class Request:
    Status = Enum("Status", "Pending Complete Cancelled")

    def __init__(self, cookie):
        self.cookie, self.buffers = cookie, {}
        self.reuse()

    def add_buffer(self, stream, buffer):
        self.buffers[stream] = buffer

    def reuse(self):
        self.status, self.metadata, self.controls = self.Status.Pending, {}, {}

    def set_control(self, control, value):
        self.controls[control] = value
