"""Calibrations in HDF5: at the root of their own file, and under `/calibration` in a capture."""

import hashlib
from pathlib import Path

import h5py
import numpy as np

from lenscap.calibration.record import Calibration, Dark, Screen
from lenscap.errors import LenscapError
from lenscap.imaging.view import ScreenView
from lenscap.rig.frame import Sensor
from lenscap.storage.atomic import replacing
from lenscap.storage.header import write_header
from lenscap.storage.reading import open_file


def write_sensor(group: h5py.Group, sensor: Sensor, simulated: bool) -> None:
    group.attrs.update(simulated=simulated, bayer=sensor.bayer, bit_depth=sensor.bit_depth)
    group.attrs.update(black_level=sensor.black_level, sensor=sensor.model_dump_json())


def read_sensor(group: h5py.Group) -> tuple[Sensor, bool]:
    """The sensor, and whether it was simulated."""
    return Sensor.model_validate_json(group.attrs["sensor"]), bool(group.attrs["simulated"])


def write_dark(group: h5py.Group, dark: Dark) -> None:
    part = group.create_group("dark")
    part.attrs.update(binning=dark.binning, black_dn=dark.black_dn, read_noise_dn=dark.read_noise_dn)
    part["hot_pixels"] = dark.hot_pixels


def read_dark(group: h5py.Group) -> Dark:
    part = group["dark"]
    return Dark(
        int(part.attrs["binning"]), part.attrs["black_dn"], float(part.attrs["read_noise_dn"]), part["hot_pixels"][()]
    )


def write_screen(group: h5py.Group, screen: Screen) -> None:
    part = group.create_group("screen")
    part.attrs["dn_per_e"] = screen.dn_per_e
    part.update(homography=screen.view.homography, shading=screen.view.shading, colour=screen.view.colour)
    part["background"] = screen.background


def read_screen(group: h5py.Group) -> Screen:
    part = group["screen"]
    view = ScreenView(part["homography"][()], part["shading"][()], part["colour"][()])
    return Screen(view, part["background"][()], float(part.attrs["dn_per_e"]))


def write_calibration(group: h5py.Group, calibration: Calibration) -> None:
    write_header(group, "calibration")
    write_sensor(group, calibration.sensor, calibration.simulated)
    write_dark(group, calibration.dark)
    group["psf"] = calibration.psf
    write_screen(group, calibration.screen)
    group.attrs["settle_s"] = calibration.settle_s


def read_calibration(group: h5py.Group) -> Calibration:
    sensor, simulated = read_sensor(group)
    return Calibration(
        sensor, simulated, read_dark(group), group["psf"][()], read_screen(group), float(group.attrs["settle_s"])
    )


def save_calibration(path: Path, calibration: Calibration) -> None:
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        write_calibration(file, calibration)


def load_calibration(path: Path) -> Calibration:
    """From a calibration file, or the copy in a capture file."""
    if not path.exists():
        raise LenscapError(
            f"There is no calibration at {path}. Run `lenscap calibrate-psf`, or name one with --calibration."
        )
    with open_file(path, "calibration", "capture") as file:
        try:
            return read_calibration(file.get("calibration", file))
        except (KeyError, OSError, ValueError) as error:
            raise LenscapError(
                f"The calibration in {path} is damaged ({error}). Run `lenscap calibrate-psf`."
            ) from error


def fingerprint(calibration: Calibration) -> str:
    """Equal for two copies of one calibration, and different once any step is measured again."""
    dark, screen = calibration.dark, calibration.screen
    digest = hashlib.sha256()
    for part in (dark.black_dn, calibration.psf, screen.view.homography, screen.background, calibration.settle_s):
        digest.update(np.asarray(part, "<f8").tobytes())
    return digest.hexdigest()
