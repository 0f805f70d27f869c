"""As much of libcamera's Python module as picamera2 uses, behaving as the Raspberry Pi pipelines do."""

from . import _libcamera, controls
from ._libcamera import *  # noqa: F403
from .camera import CameraManager
from .configuration import CameraConfiguration

__all__ = ["CameraConfiguration", "CameraManager", "_libcamera", "controls"]
