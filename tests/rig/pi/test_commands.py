"""The three commands as a user runs them: real picamera2, the window under Xvfb, the light on a pty."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from lenscap.calibration.file import load_calibration
from lenscap.calibration.summary import summarise
from tests.fake_libcamera.pi import FakePi
from tests.rig.tether.sshd import running_sshd
from tests.support import lenscap

EVENINGS = {"pi4": (4, "0.3.31"), "pi5": (5, "0.3.38"), "tethered": (4, "0.3.38")}
COMMANDS = (
    ["calibrate-psf"],
    ["collect", "--dataset", "samples", "--exposure", "0.1,0.2", "--limit", "3", "--out", "night.h5"],
    ["infer", "live", "--model", "wiener", "--exposure", "0.2", "--frames", "2", "--port", "0"],
)


def run_commands(pi, folder, *options, env=None):
    results = [pi.lenscap(*command, *options, cwd=folder, env=env, timeout=900) for command in COMMANDS]
    return SimpleNamespace(pi=pi, folder=folder, results=results)


@pytest.fixture(scope="module")
def evenings(tmp_path_factory):
    """They run side by side, since each spends most of its time waiting for an exposure."""
    with ExitStack() as stack, ThreadPoolExecutor(len(EVENINGS)) as pool:
        running = {}
        for name, board in EVENINGS.items():
            pi, folder = stack.enter_context(FakePi(*board, white_e_per_s=12_000)), tmp_path_factory.mktemp(name)
            if name == "tethered":
                sshd = stack.enter_context(running_sshd(tmp_path_factory.mktemp("sshd")))
                sshd.install(env=pi.environment)
                pi.write_rig(sshd.home / "lenscap" / "rig.toml")
                running[name] = pool.submit(run_commands, pi, folder, "--rig", sshd.url, env={"PATH": sshd.path})
            else:
                pi.write_rig(folder / "rig.toml")
                running[name] = pool.submit(run_commands, pi, folder)
    return running


@pytest.fixture(params=EVENINGS)
def evening(request, evenings):
    evening = evenings[request.param].result()
    for result in evening.results:
        assert result.returncode == 0, result.stderr
    return evening


def test_the_commands_end_with_the_devices_free_and_nothing_marked_simulated(evening):
    assert evening.pi.holder is None and not evening.pi.pico.lit
    assert not any("simulated" in result.stdout + result.stderr for result in evening.results)
    assert "Reconstructed 2 frames" in evening.results[-1].stdout


def test_the_calibration_finds_the_bench_as_it_is(evening):
    sim, found = evening.pi.sim, summarise(load_calibration(evening.folder / "calibration.h5"))
    assert (found["simulated"], found["mirrored"], found["bayer"], found["black_level"]) == (False, False, "BGGR", 64)
    assert found["turn_deg"] == pytest.approx(sim.turn_deg, abs=0.5)
    assert found["dn_per_e"] == pytest.approx(sim.dn_per_e, rel=0.1)
    assert found["settle_s"] >= sim.latency_s + sim.settling_s


def test_each_stored_frame_is_of_its_own_scene(evening):
    with h5py.File(evening.folder / "night.h5") as file:
        frames = {name: file["frames"][name][()] for name in ("raw", "exposure_s", "scene", "valid")}
        scenes = file["scenes/image"][()]
        assert not file.attrs["simulated"]
    raws, exposures_s, shown = (frames[name][frames["valid"] == 1] for name in ("raw", "exposure_s", "scene"))
    taken = sorted(zip(shown.tolist(), exposures_s.round(2).tolist(), strict=True))
    assert taken == [(scene, exposure_s) for scene in range(3) for exposure_s in (0.1, 0.2)]
    pi = evening.pi
    for raw, exposure_s, scene in zip(raws, exposures_s, shown, strict=True):
        expected = pi.silicon.read(pi.bench.optics.screen(scenes[scene]) * np.float32(exposure_s), exposure_s, 1)
        by_block = (raw.astype(float) - expected).reshape(4, 62, 4, 82).mean(axis=(1, 3))
        assert np.abs(by_block).max() < 0.7  # DN, which is noise


def test_the_capture_reconstructs(evening):
    result = lenscap("evaluate", "night.h5", "--model", "wiener", "--json", cwd=evening.folder)
    assert min(score["psnr"] for score in json.loads(result.stdout)["scores"]) > 15


@pytest.mark.parametrize("command", COMMANDS[1:], ids=lambda command: command[0])
def test_the_simulator_s_calibration_is_refused_on_a_real_rig(command, calibration_path, tmp_path):
    shutil.copy(calibration_path, tmp_path / "calibration.h5")
    with FakePi() as pi:
        result = pi.lenscap(*command, "--rig", "pi", cwd=tmp_path)
    assert result.returncode == 1 and "made on the simulator, and this rig is real" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["calibration.h5"]
