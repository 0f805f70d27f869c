"""What the calibration finds, against the simulator's true values."""

import cv2
import numpy as np
import pytest

from lenscap.calibration.dark import measure_dark
from lenscap.calibration.psf import measure_psf
from lenscap.calibration.record import Calibration
from lenscap.calibration.screen import measure_screen
from lenscap.calibration.summary import summarise
from lenscap.imaging.bayer import bin_mosaic
from lenscap.imaging.colour import from_picture
from lenscap.imaging.psf import normalise_psf
from lenscap.imaging.wiener import Wiener
from lenscap.rig.frame import Shot
from lenscap.rig.protocols import Setup
from tests.support import small_simulator

CORNERS = np.array([[[0, 0], [383, 0], [383, 383], [0, 383]]], np.float64)


def set_up(simulator, setup):
    rig = simulator.rig()
    rig.prepare(setup)
    return rig


def test_the_sensors_noise_is_found(calibration):
    facts = summarise(calibration)
    assert calibration.dark.black_dn == pytest.approx([64] * 3, abs=0.05)
    assert facts["dn_per_e"] == pytest.approx(0.23, rel=0.05)
    assert facts["read_noise_e"] == pytest.approx(2.63, rel=0.05)


def test_the_hot_pixels_are_found_and_no_others():
    simulator = small_simulator(hot_pixels=0.002)
    found = set(map(tuple, measure_dark(set_up(simulator, Setup.CAPPED)).hot_pixels))
    true = set(map(tuple, simulator.silicon.hot_pixels))
    assert found <= true
    assert len(found) > 0.95 * len(true)


@pytest.mark.parametrize(
    "sim",
    [{}, {"source_e_per_s": 2e6}, {"source_e_per_s": 500}, {"room_e_per_s": 4000}, {"hot_pixels": 0.003}],
    ids=str,
)
def test_the_psf_neither_clips_nor_drowns(sim):
    simulator = small_simulator(**sim)
    dark = measure_dark(set_up(simulator, Setup.CAPPED))
    psf = measure_psf(set_up(simulator, Setup.SOURCE), dark)
    true = normalise_psf(bin_mosaic(simulator.silicon.sample(simulator.bench.optics.source()), "BGGR", dark.binning))
    assert psf.sum(axis=(0, 1)) == pytest.approx([1] * 3, abs=1e-4)
    assert np.linalg.norm(psf - true) < 0.05 * np.linalg.norm(true)
    assert psf[true > 0.8 * true.max()].mean() == pytest.approx(true[true > 0.8 * true.max()].mean(), rel=0.03)
    assert psf[true == 0].sum() < 0.03  # no pedestal


@pytest.mark.parametrize(
    ("turn_deg", "mirrored", "scene_mm", "offset_mm"),
    [
        (181.3, False, 103, (1.9, -1.2)),
        (0.4, True, 103, (0, 0)),
        (88, False, 70, (20, 10)),
        (272, True, 135, (-4, 3)),
        (45, False, 90, (0, 0)),
        (200, True, 100, (-25, 5)),
    ],
)
def test_turn_mirror_scale_and_place_are_found(calibration, turn_deg, mirrored, scene_mm, offset_mm):
    simulator = small_simulator(turn_deg=turn_deg, mirrored=mirrored, scene_mm=scene_mm, offset_mm=offset_mm)
    screen = measure_screen(simulator.rig(), calibration.dark, calibration.psf)
    true_um = cv2.perspectiveTransform(CORNERS, simulator.bench.optics.scene_to_sensor_um(offset_mm))
    true_px = true_um / 22.4 + np.array(calibration.psf.shape[1::-1]) // 2
    assert np.abs(cv2.perspectiveTransform(CORNERS, screen.view.homography) - true_px).max() < 0.75

    facts = summarise(Calibration(calibration.sensor, True, calibration.dark, calibration.psf, screen, 0.1))
    assert facts["mirrored"] == mirrored
    assert facts["turn_deg"] == pytest.approx(turn_deg, abs=0.3)
    assert facts["scale"] == pytest.approx(scene_mm / 384 * 5 / 300 / 0.0224, rel=0.01)


@pytest.mark.parametrize(
    "sim",
    [
        {},
        {"bayer": "GRBG", "bit_depth": 12, "black_level": 256, "mirrored": True, "turn_deg": 90},
        {"white_e_per_s": 60_000, "room_e_per_s": 2000, "colour": [[0.4, 0.2, 0], [0.1, 0.9, 0.2], [0, 0.2, 0.6]]},
    ],
    ids=["default", "another sensor", "bright and tinted"],
)
def test_a_scene_comes_back_upright_in_its_own_colours_with_no_gain_fitted(sim):
    simulator = small_simulator(**sim)
    dark = measure_dark(set_up(simulator, Setup.CAPPED))
    psf = measure_psf(set_up(simulator, Setup.SOURCE), dark)
    screen = measure_screen(rig := set_up(simulator, Setup.SCREEN), dark, psf)
    patches = np.array([[[255, 255, 255], [200, 40, 40]], [[40, 200, 40], [90, 90, 220]]], np.uint8)
    exposure_s = 1500 / simulator.settings.sim.white_e_per_s
    (frame,) = rig.acquire([Shot(exposure_s, np.kron(patches, np.ones((192, 192, 1), np.uint8)))])
    measurement = Calibration(rig.sensor, True, dark, psf, screen, 0.1).measure(frame)
    scene = screen.view.extract(Wiener(psf).solve(measurement))
    found = scene.reshape(2, 192, 2, 192, 3)[:, 40:-40, :, 40:-40].mean(axis=(1, 3))
    np.testing.assert_allclose(found, from_picture(patches), atol=0.05)
