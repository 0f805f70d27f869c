"""What the Pi's driver takes on trust from libcamera and the kernel, tried on the camera itself."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lenscap.cli.doctor.report import REPORT_BUG, Check, judged
from lenscap.errors import LenscapError
from lenscap.rig.frame import NS, Sensor
from lenscap.rig.pi.camera import PiCamera
from lenscap.rig.pi.layout import RawLayout
from lenscap.rig.pi.opening import CHECK_CABLE
from lenscap.rig.protocols import Controls

_LONG_S = 0.5
_ROW_STEP = 15  # odd, so that every colour is sampled
_UNTRUSTED = f"Do not trust this camera's frames. {REPORT_BUG}"


@dataclass(frozen=True, eq=False)
class _Seen:
    arrived_ns: int
    timestamp_ns: int
    words: np.ndarray  # some rows of the raw buffer, as they lie in it


def check_sensor(camera: PiCamera) -> Iterator[Check]:
    sensor, configuration = camera.sensor, camera.device.camera_configuration()
    layout = RawLayout.of(configuration)
    quick = _watch(camera, sensor.min_exposure_s, 12)
    yield _check_readout(sensor, quick)
    yield _check_samples(sensor, layout, configuration["raw"], quick[-1])
    slow = _watch(camera, _LONG_S, 4)
    yield _check_timestamps(sensor, slow)
    yield _check_first_frames(sensor, layout, slow)


def _watch(camera: PiCamera, exposure_s: float, count: int) -> list[_Seen]:
    """Start the camera, and note every frame as picamera2 gets it, even those that the driver throws away."""
    from picamera2 import MappedArray

    device, width = camera.device, camera.sensor.shape[1]
    seen: list[_Seen] = []

    def note(request: Any) -> None:
        arrived_ns = time.monotonic_ns()
        with MappedArray(request, "raw", write=False) as mapped:
            words = mapped.array.view("<u2")[::_ROW_STEP, :width].copy()
        seen.append(_Seen(arrived_ns, request.get_metadata()["SensorTimestamp"], words))

    device.post_callback = note
    camera.request(Controls(exposure_s, gain=1, period_s=0))
    while len(seen) < count:
        with camera.next_frame():
            pass
        if camera.device is not device:
            raise LenscapError(f"The camera stalled, and had to be opened again. {CHECK_CABLE}")
    device.stop()
    device.post_callback = None
    return seen[:count]


def _check_readout(sensor: Sensor, seen: list[_Seen]) -> Check:
    """The rolling shutter's length is taken from the mode's shortest frame."""
    period_s = float(np.diff([frame.timestamp_ns for frame in seen]).min()) / NS
    found = (
        f"The quickest frames are {1000 * period_s:.1f} ms apart, and the mode states {1000 * sensor.readout_s:.1f} ms."
    )
    return judged("readout", abs(period_s / sensor.readout_s - 1) < 0.05, found, _UNTRUSTED, period_s=period_s)


def _check_samples(sensor: Sensor, layout: RawLayout, stream: dict[str, Any], seen: _Seen) -> Check:
    """A Pi 5 should leave the bottom of each word empty, and older boards the top."""
    used = int(np.bitwise_or.reduce(seen.words, axis=None))
    stray = used & ~(sensor.white_level << layout.shift)
    level_dn = float(np.median(seen.words >> layout.shift))
    found = f"{stream['format']} should hold {sensor.bit_depth} bits, shifted by {layout.shift}"
    found += f", and has other bits set ({stray:#06x})." if stray else ", and has no others set."
    found += f" The shortest exposure gives {level_dn:g} DN, where black is {sensor.black_level}."
    figures = {"format": stream["format"], "stride": stream["stride"], "bits_used": used, "level_dn": level_dn}
    return judged("raw format", not stray and level_dn >= 0.8 * sensor.black_level, found, _UNTRUSTED, **figures)


def _check_timestamps(sensor: Sensor, seen: list[_Seen]) -> Check:
    """Stamped as readout begins, a frame arrives at least a readout later. Stamped as exposure begins, far later."""
    age_s = min(frame.arrived_ns - frame.timestamp_ns for frame in seen) / NS
    holds = 0.8 * sensor.readout_s < age_s < _LONG_S
    found = f"A frame of {_LONG_S} s arrives {1000 * age_s:.0f} ms after its timestamp, "
    found += f"which {'fits' if holds else 'does not fit'} the start of readout on this machine's clock."
    return judged("timestamps", holds, found, f"Restart the Pi. If that does not help: {_UNTRUSTED}", age_s=age_s)


def _check_first_frames(sensor: Sensor, layout: RawLayout, seen: list[_Seen]) -> Check:
    """The driver throws away one frame after a start, which must be enough."""
    levels_dn = [float((frame.words >> layout.shift).mean()) for frame in seen]
    allowed_dn = 0.002 * sensor.white_level + 0.05 * abs(levels_dn[-1] - sensor.black_level)
    first, *later = (abs(level_dn - levels_dn[-1]) <= allowed_dn for level_dn in levels_dn)
    found = f"After a start, frames average {', '.join(f'{level_dn:.1f}' for level_dn in levels_dn)} DN. "
    found += f"The first, which is never used, {'is like' if first else 'differs from'} the last."
    fix = f"The later ones should agree. Keep the light steady and run this again. If they still differ: {REPORT_BUG}"
    return judged("first frames", all(later), found, fix, "warn", levels_dn=levels_dn)
