import os
import signal
import socket
from dataclasses import replace

import pytest

from lenscap.calibration.file import save_calibration
from tests.fake_libcamera.pi import FakePi
from tests.inference.live.running import PATIENCE_S, live_command, with_client
from tests.rig.tether.sshd import sshd  # noqa: F401
from tests.support import lenscap, write_small_rig


def first_result(url):
    return with_client(url, lambda tab: tab.next("result"))


def test_it_stops_after_n_frames_with_no_browser(bench):
    before = sorted(bench.iterdir())
    result = lenscap("infer", "live", "--frames", 3, "--port", 0, "--exposure", "100ms", cwd=bench)
    assert result.returncode == 0 and "Reconstructed 3 simulated frames" in result.stdout
    assert "http://127.0.0.1:" in result.stdout and "simulated rig" in result.stderr
    assert sorted(bench.iterdir()) == before


@pytest.mark.parametrize(
    ("stop", "options", "code"), [(signal.SIGINT, (), 0), (signal.SIGTERM, ("--frames", 9999), 130)]
)
def test_a_signal_ends_it_cleanly_and_tells_the_page(bench, stop, options, code):
    with live_command("--model", "Wiener", *options, cwd=bench) as (process, url):

        async def talk(tab):
            assert (await tab.next("result"))["model"] == "wiener"
            process.send_signal(stop)
            return await tab.next("ended")

        assert with_client(url, talk)["text"] == ""
        out, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == code and "Reconstructed" in out and "Traceback" not in errors


def test_ctrl_c_over_a_tether_is_no_lost_link(bench, sshd):  # noqa: F811
    write_small_rig(sshd.home / "rig.toml")
    with live_command("--rig", sshd.url, "--model", "wiener", cwd=bench) as (process, url):
        assert with_client(url, lambda tab: tab.next("settings"))["simulated"]
        assert first_result(url)["exposure_s"] == pytest.approx(0.5, abs=0.001)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does, so ssh gets it too
        out, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0 and "simulated frame" in out
    assert "Traceback" not in errors and "Lost the link" not in errors


def test_a_busy_port(bench):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = lenscap("infer", "live", "--port", other.getsockname()[1], cwd=bench)
    assert result.returncode == 1 and "is in use" in result.stderr and "--port" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--exposure", "500"), "write 500ms"),
        (("--exposure", "20s"), "cannot expose for 20 s"),
        (("--model", "weiner"), "no model `weiner`"),
        (("--calibration", "other.h5"), "calibrate-psf"),
        (("--host", "my laptop"), "not an IP address"),
        (("--snapshots", "rig.toml/pictures"), "a file is in its way"),
        (("--black", "--dataset", "samples"), "Give one of them"),
    ],
)
def test_bad_input_is_refused_before_the_camera_opens(bench, options, message):
    result = lenscap("infer", "live", "--port", 0, "--frames", 1, *options, cwd=bench)
    assert result.returncode == 1 and message in result.stderr and "simulated rig" not in result.stderr


def test_a_real_rig_refuses_the_simulators_calibration_and_needs_no_monitor(bench, calibration):
    options = ("infer", "live", "--port", 0, "--frames", 1, "--model", "wiener", "--exposure", 0.1)
    with FakePi() as pi:
        pi.write_rig(bench / "rig.toml", display={"driver": "none"})
        refused = pi.lenscap(*options, cwd=bench)
        save_calibration(bench / "calibration.h5", replace(calibration, simulated=False))
        result = pi.lenscap(*options, cwd=bench)
    assert refused.returncode == 1 and "made on the simulator" in refused.stderr
    assert result.returncode == 0 and "Reconstructed 1 frame" in result.stdout
