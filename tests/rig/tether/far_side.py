"""A `lenscap serve` for tests: the real server and rig, on devices whose frames say what they saw.

In place of optics, a frame's pixels give the least and the greatest number on the screen during its exposure, and
whether the lamp was on. Events go to `~/events`, and a lamp's state to `~/lamp`, where they outlive the process.
"""

import fcntl
import json
import logging
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from lenscap.errors import LenscapError
from lenscap.rig.frame import NS
from lenscap.rig.local import LocalRig
from lenscap.rig.pi.lights import ManualLight
from lenscap.rig.settings import RigSettings
from lenscap.rig.sim.devices import SimCamera, VirtualClock
from lenscap.rig.tether import channel
from lenscap.rig.tether.server import serve_stdio

LATENCY_NS, SETTLING_NS = 50_000_000, 30_000_000


def numbered(number):
    return np.full((384, 384, 3), (number // 256, number % 256, 0), np.uint8)


def install(sshd, **options):
    sshd.install(sys.executable, "-m", "tests.rig.tether.far_side", json.dumps(options))


def record(event):
    with (Path.home() / "events").open("a") as file:
        print(event, file=file)


class Screen:
    def __init__(self, clock):
        self._clock, self._flips = clock, [(0, 0)]

    def show(self, picture):
        print("a library that prints")
        number = 0 if picture is None else int(picture[0, 0, 0]) * 256 + int(picture[0, 0, 1])
        self._flips = [*self._flips[-8:], (self._clock.now_ns() + LATENCY_NS, number)]
        return self._clock.now_ns()

    def seen(self, metadata):
        ends = [start + SETTLING_NS for start, _ in self._flips[1:]] + [10**9 * NS]
        spans = zip(self._flips, ends, strict=True)
        return [number for (start, number), end in spans if start < metadata.end_ns and end > metadata.start_ns]

    def close(self):
        record("closed")


class Camera(SimCamera):
    def __init__(self, settings, clock, screen, fault):
        super().__init__(settings, None, None, clock)
        self._screen, self._fault = screen, fault
        self._lock = (Path.home() / "camera.lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            record("busy")
            raise LenscapError("The camera is busy.") from None

    @contextmanager
    def next_frame(self):
        if self._fault == "crash":
            print("Segmentation fault", file=sys.stderr, flush=True)
            os._exit(139)
        if self._fault == "bug":
            raise KeyError("SensorTimestamp")
        if self._fault == "warn":
            logging.getLogger("lenscap.camera").warning("The camera \x1b[2Jstalled.")
        lit = (Path.home() / "lamp").exists()
        with super().next_frame() as held:
            yield SimpleNamespace(metadata=held.metadata, pixels=lambda: self._pixels(held.metadata, lit))

    def _pixels(self, metadata, lit):
        raw, seen = np.zeros(self.sensor.shape, np.uint16), self._screen.seen(metadata)
        raw[0, :3] = min(seen), max(seen), lit
        return raw


def main(fault=None, silence_s=channel.SILENCE_S, **sim):
    def open_rig(prompt, watched):
        settings, clock = RigSettings(kind="pi", sim={"shape": (64, 64)} | sim), VirtualClock()
        screen = Screen(clock)
        camera = Camera(settings.sim, clock, screen, fault)
        record(f"opened {os.getpid()}")
        lamp = ManualLight(prompt)
        light = SimpleNamespace(switch=lambda on: lamp.switch(on) and clock.now_ns(), close=lamp.close)
        return LocalRig(settings, camera, screen, light, clock, lambda setup: prompt(setup.value))

    channel.SILENCE_S = silence_s
    serve_stdio(open_rig)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
