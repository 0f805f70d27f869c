"""Raspberry Pi OS's desktop is a Wayland one. Weston with no screen stands in for it."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from lenscap.rig.pi.monitor import Monitor
from lenscap.rig.settings import DisplaySettings
from tests.support import missing

WESTON = "weston --backend=headless-backend.so --use-pixman --width=640 --height=480 --socket=wayland-1 --debug"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (held := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return held


@pytest.fixture
def screenshot(stack):
    """Leaves this process as an SSH login finds itself, with no variable that names the desktop."""
    if not shutil.which("weston"):
        missing("weston")
    runtime = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.enter_context(mock.patch.dict(os.environ, XDG_RUNTIME_DIR=str(runtime)))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        os.environ.pop(name, None)
    weston = stack.enter_context(subprocess.Popen(WESTON.split(), stderr=subprocess.DEVNULL))
    stack.callback(weston.terminate)
    assert eventually((runtime / "wayland-1").exists)

    def take():
        subprocess.run("weston-screenshooter", cwd=runtime, check=True, timeout=60)
        with Image.open(max(runtime.glob("*.png"))) as image:
            return np.array(image.convert("RGB"))

    return take


def test_the_desktop_is_found_and_holds_each_picture_on_black(screenshot):
    expected = np.zeros((480, 640, 3), np.uint8)
    with closing(Monitor(DisplaySettings())) as monitor:
        assert monitor.driver == "wayland"
        for picture in np.random.default_rng(0).integers(0, 256, (2, 384, 384, 3), np.uint8):
            monitor.show(picture)
            expected[48:432, 128:512] = picture
            assert eventually(lambda: np.array_equal(screenshot(), expected))
        with monitor.stepped_aside():
            assert eventually(lambda: not np.array_equal(screenshot(), expected))
        assert eventually(lambda: np.array_equal(screenshot(), expected))
