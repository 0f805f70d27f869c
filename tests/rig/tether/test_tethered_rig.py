import itertools
import os
import signal
import threading
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest

from lenscap.errors import LenscapError
from lenscap.rig.frame import Shot
from lenscap.rig.protocols import Setup
from lenscap.rig.select import choose_rig, open_rig
from lenscap.rig.tether import channel, client
from tests.rig.tether import far_side
from tests.rig.tether.far_side import numbered
from tests.rig.tether.ordeal import ordeal
from tests.support import small_simulator, write_small_rig


@pytest.fixture
def connect(sshd):
    with ExitStack() as rigs:
        yield lambda prompt=pytest.fail: rigs.enter_context(closing(open_rig(choose_rig(sshd.url), prompt)))


def events(sshd):
    return (sshd.home / "events").read_text().split()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shots(numbers):
    return (Shot(0.1, numbered(number)) for number in numbers)


def seen(frames):
    """The number on the screen for each frame, which must have been the only one."""
    pairs = [frame.raw[0, :2].tolist() for frame in frames]
    assert all(least == most for least, most in pairs)
    return [least for least, _ in pairs]


def test_frames_are_those_of_the_same_rig_run_locally(sshd, connect):
    write_small_rig(sshd.home / "rig.toml")
    picture = np.random.default_rng(0).integers(256, size=(384, 384, 3), dtype=np.uint8)
    wanted = [Shot(0.3, picture[::-1]), Shot(np.float32(0.5), picture, gain=2, settle_s=0.1), Shot(0.01, light=True)]
    tethered, local = connect(), small_simulator().rig()
    assert (tethered.sensor, tethered.settings, tethered.simulated) == (local.sensor, local.settings, True)
    for setup in (Setup.SCREEN, Setup.SOURCE):
        tethered.prepare(setup)
        local.prepare(setup)
        for far, near in zip(tethered.acquire(wanted), local.acquire(wanted), strict=True):
            np.testing.assert_array_equal(far.raw, near.raw)
            assert far.raw.dtype == np.uint16 and far.raw.flags.writeable
            assert vars(far) | {"raw": None} == vars(near) | {"raw": None}


def test_a_thousand_frames_with_late_controls_dropped_frames_and_a_cut_link(sshd):
    assert ordeal(sshd, seed=1) == ([], 4)


def test_that_trial_sees_a_rig_that_does_not_wait_for_its_screen(sshd):
    faults, _ = ordeal(sshd, seed=1, count=40, cuts=0, settle_s=0)
    assert faults and all("saw pictures" in fault for fault in faults)


def test_endless_shots_are_read_a_few_ahead_on_the_callers_thread_and_can_be_left(sshd, connect):
    far_side.install(sshd)
    rig, read = connect(), []

    def endless():
        for number in itertools.count(1):
            read.append(threading.current_thread())
            yield Shot(0.1, numbered(number))

    with closing(rig.acquire(endless())) as frames:
        assert seen(itertools.islice(frames, 20)) == list(range(1, 21))
        time.sleep(0.3)
    assert len(read) <= 20 + 12 and set(read) == {threading.current_thread()}
    forgotten = rig.acquire(shots(range(50, 90)))
    next(forgotten)
    later = rig.acquire(shots(range(100, 130)))
    first = next(later)
    forgotten.close()
    assert seen([first, *later]) == list(range(100, 130))
    assert list(rig.acquire([])) == []
    assert events(sshd).count("opened") == 1


def test_the_pi_works_on_while_the_host_is_busy_with_a_frame(sshd, connect):
    far_side.install(sshd)
    rig = connect()
    with closing(rig.acquire(shots(range(1, 50)))) as frames:
        next(frames)
        time.sleep(2)
        sshd.relay.down = True
        sshd.relay.cut()
        assert seen([next(frames)]) == [2]


def test_errors_on_either_side_leave_the_rig_usable(sshd, connect):
    far_side.install(sshd)
    rig = connect()
    with pytest.raises(LenscapError, match=r"On 127\.0\.0\.1: This camera cannot expose for 99 s"):
        list(rig.acquire([Shot(0.1), Shot(99)]))
    with pytest.raises(ZeroDivisionError):
        list(rig.acquire(Shot(1 / number) for number in (4, 3, 2, 1, 0)))
    assert seen(rig.acquire(shots([7]))) == [7]


def test_prompts_come_to_the_host_and_one_can_be_abandoned(sshd, connect, caplog):
    far_side.install(sshd)
    asked = []

    def prompt(instruction):
        asked.append(instruction)
        if len(asked) == 1:
            raise KeyboardInterrupt

    rig = connect(prompt)
    with pytest.raises(KeyboardInterrupt):
        rig.prepare(Setup.CAPPED)
    rig.prepare(Setup.SOURCE)
    assert len(list(rig.acquire([Shot(0.1, light=True)]))) == 1
    rig.close()
    assert asked == [Setup.CAPPED.value, Setup.SOURCE.value, "Switch the point source on, without moving it."]
    assert "Switch the point source off" in caplog.text and events(sshd)[-1] == "closed"


def test_the_bench_is_as_it_was_after_reconnecting(sshd, connect):
    write_small_rig(sshd.home / "rig.toml")
    rig = connect()
    rig.prepare(Setup.CAPPED)
    sshd.relay.cut()
    (frame,) = rig.acquire([Shot(0.5, np.full((384, 384, 3), 255, np.uint8))])
    assert frame.raw.mean() == pytest.approx(64, abs=1)


def test_a_lamp_left_on_over_a_lost_link_lights_no_dark_frame(sshd, connect):
    far_side.install(sshd)
    lamp, asked = sshd.home / "lamp", []

    def user(instruction):
        asked.append(instruction)
        if "source on" in instruction:
            lamp.touch()
        if "source off" in instruction:
            lamp.unlink(missing_ok=True)

    rig = connect(user)
    rig.prepare(Setup.SOURCE)
    (lit,) = rig.acquire([Shot(0.1, light=True)])
    sshd.relay.cut()
    (dark,) = rig.acquire([Shot(0.1)])
    assert (lit.raw[0, 2], dark.raw[0, 2]) == (1, 0)
    assert asked.count(Setup.SOURCE.value) == 1


def test_a_link_that_falls_silent_is_noticed_at_both_ends(sshd, connect, monkeypatch, caplog):
    monkeypatch.setattr(channel, "SILENCE_S", 3)
    far_side.install(sshd, silence_s=6)  # so the first server still has the camera when the host comes back
    frames = connect().acquire(shots(range(1, 31)))
    first = next(frames)
    sshd.relay.freeze()
    assert seen([first, *frames]) == list(range(1, 31))
    assert "nothing came for 3 s" in caplog.text and "closed" in events(sshd)


def test_a_user_who_takes_long_over_a_prompt_keeps_the_link(sshd, connect, monkeypatch):
    monkeypatch.setattr(channel, "SILENCE_S", 4)
    far_side.install(sshd, silence_s=4)
    connect(lambda _: time.sleep(5)).prepare(Setup.CAPPED)
    assert events(sshd).count("opened") == 1


def test_a_server_that_is_ended_closes_its_devices_and_is_replaced(sshd, connect):
    far_side.install(sshd)
    rig = connect()
    os.kill(int(events(sshd)[1]), signal.SIGTERM)
    wait_until(lambda: "closed" in events(sshd))
    assert seen(rig.acquire(shots([3]))) == [3]


def test_a_link_that_stays_down_is_an_error_and_the_pi_closes_its_devices(sshd, connect, monkeypatch):
    monkeypatch.setattr(client, "RECONNECT_S", 1)
    far_side.install(sshd)
    rig = connect()
    sshd.relay.down = True
    sshd.relay.cut()
    with pytest.raises(LenscapError, match=r"did not return in 1 s.*cannot be reached"):
        list(rig.acquire(shots([1])))
    wait_until(lambda: "closed" in events(sshd))


def test_a_real_rig_cannot_come_back_as_a_simulated_one(sshd, connect):
    far_side.install(sshd)
    rig = connect()
    assert not rig.simulated
    write_small_rig(sshd.home / "rig.toml")
    sshd.install()
    sshd.relay.cut()
    with pytest.raises(LenscapError, match="not the one that this run began with"):
        list(rig.acquire(shots([1])))


@pytest.mark.parametrize(("fault", "message"), [("crash", "Segmentation fault"), ("bug", "KeyError.*report this")])
def test_a_server_that_always_fails_is_not_tried_for_ever(sshd, connect, fault, message):
    far_side.install(sshd, fault=fault)
    with pytest.raises(LenscapError, match=message):
        list(connect().acquire(shots([1])))


def test_warnings_reach_the_host_as_plain_text(sshd, connect, caplog):
    far_side.install(sshd, fault="warn")
    list(connect().acquire(shots([1])))
    assert caplog.messages[0] == "On 127.0.0.1: The camera [2Jstalled."
