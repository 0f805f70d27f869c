"""What every Rig promises, checked by its pixels: simulated, on a Pi, and through the tether."""

import itertools
import os
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from lenscap.errors import LenscapError
from lenscap.rig.frame import NS, Shot
from lenscap.rig.protocols import Setup
from lenscap.rig.select import choose_rig, open_rig
from tests.fake_libcamera.pi import FakePi
from tests.rig.tether.sshd import running_sshd
from tests.rig.truth import EXACT_SIM, PICTURES, WHITE, faults, random_shots
from tests.support import small_settings, write_small_rig

UNRULY = EXACT_SIM | {"control_jitter_frames": 2, "dropped_frames": 0.05}
# Each is a board with its picamera2, or None for the simulator, and whether it is tethered.
RIGS = {
    "sim": (None, False),
    "pi4": ((4, "0.3.38"), False),
    "pi5": ((5, "0.3.31"), False),
    "tethered-sim": (None, True),
    "tethered-pi5": ((5, "0.3.38"), True),
}
BLACK_DN = 64


def never_prompt(instruction):
    pytest.fail(f"A simulated rig prompted: {instruction}")


@contextmanager
def workshop(board, tethered, folder):
    """All that a rig of this kind needs, with `open` to open it from a rig file as a command would."""
    with ExitStack() as stack:
        pi = board and stack.enter_context(FakePi(*board, **UNRULY))
        if tethered:
            sshd = stack.enter_context(running_sshd(folder))
            sshd.install(env=pi and pi.environment)
            stack.enter_context(mock.patch.dict(os.environ, PATH=sshd.path))
            folder = sshd.home
        elif pi:
            stack.enter_context(pi.inside())
            os.environ["SSH_CONNECTION"] = "::1 1 ::1 22"  # spares the window its stepping aside
        path = pi.write_rig(folder / "rig.toml") if pi else write_small_rig(folder / "rig.toml", **UNRULY)
        settings = choose_rig(sshd.url if tethered else str(path))
        yield SimpleNamespace(pi=pi, open=lambda: open_rig(settings, pi.follow if pi else never_prompt))


@pytest.fixture(scope="module", params=RIGS)
def shop(request, tmp_path_factory):
    with workshop(*RIGS[request.param], tmp_path_factory.mktemp("rig")) as built:
        built.rig = built.open()
        yield built
        built.rig.close()


@pytest.fixture
def rig(shop):
    shop.rig.prepare(Setup.SCREEN)
    return shop.rig


def wrong(shots, frames):
    return faults(small_settings(**UNRULY).sim, shots, list(frames))


def test_it_says_what_it_is(shop, rig):
    assert rig.simulated == (not shop.pi)
    assert rig.settings.kind == ("pi" if shop.pi else "sim")
    assert (rig.sensor.mode, rig.sensor.black_level) == ("imx219 96 × 64 BGGR 10-bit", BLACK_DN)
    assert rig.sensor.readout_s == pytest.approx(UNRULY["readout_s"], rel=0.1)


def test_each_shot_gives_one_frame_of_its_own_picture_exposure_and_gain(rig):
    shots = random_shots(9, seed=1)
    frames = list(rig.acquire(shots))  # so a frame must also outlive the camera's buffer
    assert not wrong(shots, frames)
    assert {(frame.raw.dtype.name, frame.raw.shape) for frame in frames} == {("uint16", rig.sensor.shape)}


def test_black_and_white_in_turn_wait_as_long_as_each_shot_says(rig):
    shots = [Shot(0.02, WHITE), Shot(0.02), Shot(0.02, WHITE, settle_s=0.4), Shot(0.02)]
    frames = list(rig.acquire(shots))
    assert not wrong(shots, frames)
    for shot, frame in zip(shots, frames, strict=True):
        assert frame.metadata.start_ns - frame.shown_ns >= (shot.settle_s or rig.settings.display.settle_s) * NS


def test_an_endless_plan_is_read_a_few_ahead_and_leaves_nothing_for_the_next(rig):
    counter = itertools.count()
    with closing(rig.acquire(Shot(0.02, PICTURES[2 + number % 2]) for number in counter)) as frames:
        assert not wrong([Shot(0.02, PICTURES[2]), Shot(0.02, PICTURES[3])], itertools.islice(frames, 2))
    assert next(counter) < 30
    assert not list(rig.acquire([]))
    assert not wrong([Shot(0.008, WHITE)], rig.acquire([Shot(0.008, WHITE)]))


@pytest.mark.parametrize("exposure_s", [1e-7, 500])
def test_an_exposure_out_of_range_is_refused_and_does_no_harm(rig, exposure_s):
    with pytest.raises(LenscapError, match="cannot expose for"):
        list(rig.acquire([Shot(exposure_s)]))
    assert not wrong([Shot(0.008, WHITE)], rig.acquire([Shot(0.008, WHITE)]))


def test_no_frame_holds_light_from_before_the_cap_went_on(rig):
    (before,) = rig.acquire([Shot(0.02, WHITE)])
    rig.prepare(Setup.CAPPED)
    (after,) = rig.acquire([Shot(0.02, WHITE)])
    assert before.raw.max() > 300 and np.all(after.raw == BLACK_DN)


def test_the_point_source_lights_the_frames_that_ask_for_it_and_no_others(rig):
    rig.prepare(Setup.SOURCE)
    lit, dark, lit_again, dark_again = rig.acquire(Shot(0.02, light=on) for on in (True, False) * 2)
    assert lit.raw.max() > 300 and np.abs(lit.raw.astype(int) - lit_again.raw).max() <= 1
    assert np.all(dark.raw == BLACK_DN) and np.all(dark_again.raw == BLACK_DN)


def test_closing_puts_the_light_out_and_frees_the_devices(shop, rig):
    list(rig.acquire([Shot(0.02, light=True)]))
    assert not shop.pi or shop.pi.pico.lit
    rig.close()
    assert not shop.pi or (not shop.pi.pico.lit and shop.pi.holder is None)
    rig.close()
    shop.rig = shop.open()
    assert not wrong([Shot(0.02, WHITE)], shop.rig.acquire([Shot(0.02, WHITE)]))
