"""Control ids. Each is an attribute of this module."""

from dataclasses import dataclass
from enum import IntEnum
from types import SimpleNamespace

from ._libcamera import ControlType

NAMES = """AeEnable AnalogueGain AnalogueGainMode AwbEnable ColourGains DigitalGain ExposureTime ExposureTimeMode
FrameDuration FrameDurationLimits NoiseReductionMode ScalerCrop SensorBlackLevels SensorTimestamp""".split()  # noqa: SIM905

draft = SimpleNamespace(NoiseReductionModeEnum=IntEnum("NoiseReductionModeEnum", "Fast HighQuality Minimal"))


@dataclass(frozen=True)
class ControlId:
    name: str

    @property
    def type(self):
        return ControlType.Rectangle if self.name == "ScalerCrop" else ControlType.Other


def __getattr__(name):
    if name not in NAMES:
        raise AttributeError(name)
    return ControlId(name)
