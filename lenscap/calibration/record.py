"""A calibration, and how it turns a raw frame into a linear measurement."""

from dataclasses import dataclass

import numpy as np

from lenscap.errors import LenscapError
from lenscap.imaging.bayer import bin_mosaic, photosites_per_bin, replace_photosites
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import ScreenView
from lenscap.rig.frame import Frame, Sensor
from lenscap.rig.protocols import Rig


@dataclass(frozen=True, eq=False)
class Dark:
    """What the sensor gives with the cap on."""

    binning: int  # photosites per side of a pixel of the working grid
    black_dn: np.ndarray  # 3, per colour
    read_noise_dn: float  # at gain 1, with the rounding to whole DN
    hot_pixels: np.ndarray  # N × 2, row and column in the mosaic

    def signal(self, raw: np.ndarray, sensor: Sensor) -> np.ndarray:
        """A mosaic as an RGB image on the working grid, in DN per photosite above black."""
        return bin_mosaic(replace_photosites(raw, self.hot_pixels), sensor.bayer, self.binning) - self.black_dn


@dataclass(frozen=True, eq=False)
class Screen:
    """What the screen's patterns tell."""

    view: ScreenView
    background: np.ndarray  # H × W × 3, DN per second from a black screen, the room and dark current
    dn_per_e: float  # at gain 1


@dataclass(frozen=True, eq=False)
class Calibration:
    sensor: Sensor
    simulated: bool
    dark: Dark
    psf: np.ndarray  # H × W × 3 on the working grid, origin at (H // 2, W // 2), each channel summing to 1
    screen: Screen
    settle_s: float  # from a flip until the screen is steady

    def measure(self, frame: Frame) -> Measurement:
        """The scene's light on the working grid, in DN per second at gain 1, with its noise."""
        gain = frame.metadata.gain
        scale = gain * frame.metadata.exposure_s
        signal = self.dark.signal(frame.raw, self.sensor)
        shot = self.screen.dn_per_e * gain * np.maximum(signal.mean(axis=(0, 1), dtype=np.float64), 0)
        variance = (shot + (gain * self.dark.read_noise_dn) ** 2) / photosites_per_bin(self.dark.binning)
        return Measurement(
            signal / np.float32(scale) - self.screen.background, (variance / scale**2).astype(np.float32)
        )

    def check_fits(self, rig: Rig) -> None:
        check_same_rig(self.sensor, self.simulated, rig)


def check_same_rig(sensor: Sensor, simulated: bool, rig: Rig) -> None:
    """Refuse a calibration that was plainly made on another rig."""
    if simulated != rig.simulated:
        made, this = ("the simulator", "real") if simulated else ("a real camera", "simulated")
        raise LenscapError(
            f"The calibration was made on {made}, and this rig is {this}. "
            "Choose the rig with --rig, or run `lenscap calibrate-psf` on this one."
        )
    if sensor.mode != rig.sensor.mode:
        raise LenscapError(
            f"The calibration is for {sensor.mode}, and this camera gives {rig.sensor.mode}. "
            "Run `lenscap calibrate-psf` again."
        )
