from dataclasses import astuple, replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from lenscap.capture.datasets import open_dataset
from lenscap.capture.datasets.samples import SAMPLE_NAMES, load_sample
from lenscap.capture.imported.cameras import PlacedView
from lenscap.capture.imported.facts import Place
from lenscap.capture.opening import open_recording
from lenscap.capture.real_scenes import Orientation
from lenscap.errors import LenscapError
from lenscap.images.planes import to_planes
from lenscap.inference.networks.first_stage import network_input
from lenscap.inference.networks.model_file import ModelCard, scene_hash
from lenscap.inference.solvers.completion import SolvedInversion
from lenscap.physics.deconvolution.wiener import Wiener
from lenscap.physics.psf_match import same_psf
from lenscap.training.choices import Preset
from lenscap.training.data.presets import read_out
from lenscap.training.data.sources import Captures, Simulation
from lenscap.training.models.srgb import encode, psnr_db
from lenscap.training.models.wiener_stage import WienerStage
from tests.optics import dotted_psf
from tests.support import lenscap, write_small_rig
from tests.training.small import CAMERAS, VIEW, one_camera, random_cameras

STRENGTHS = (1.0, 0.15)
BRIGHT = replace(CAMERAS, scenes_per_camera=1, white_e=(1e4, 2e4, 4e4), dimmed=0)


def pairs(source, count, mix=CAMERAS):
    items = iter(source.training * count)
    return list(islice(source.pairs(items, mix, lambda scene, _: scene, np.random.default_rng(0)), count))


def save(folder, name, picture):
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(folder / f"{name}.png", compress_level=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, calibration_path):
    """Three pairs of the Train split and one of the Test split, and their capture at two exposures."""
    folder = tmp_path_factory.mktemp("pairs")
    for name, split in zip(SAMPLE_NAMES, ("Train", "Train", "Train", "Test"), strict=False):
        save(folder / "pairs" / split / "Normal", name, load_sample(name))
        save(folder / "pairs" / split / "Low", name, load_sample(name) // 3)
    options = ("--rig", write_small_rig(folder / "rig.toml"), "--calibration", calibration_path, "--split", "all")
    result = lenscap("collect", *options, "--dataset", "pairs", "--exposure", "0.3,0.5", "--out", "a.h5", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_a_capture_is_split_by_scene_and_hashed_as_its_dataset_is(folder):
    with open_recording(folder / "a.h5") as capture:
        source = Captures([capture])
        assert (len(capture.rows()), len(source.training), len(source.held_out)) == (8, 4, 2)
    assert source.scenes == Simulation(open_dataset(str(folder / "pairs"))).scenes
    assert source.scenes < {scene_hash(load_sample(name)) for name in SAMPLE_NAMES[:3]}
    assert source.target == "shown"


def test_test_scenes_are_never_read(tmp_path):
    for name in SAMPLE_NAMES[:2]:
        save(tmp_path / "Train", name, load_sample(name))
    (tmp_path / "Test").mkdir()
    (tmp_path / "Test/broken.png").write_text("reading this would fail")
    assert len(Simulation(open_dataset(str(tmp_path))).scenes) == 1
    (tmp_path / f"Train/{SAMPLE_NAMES[0]}.png").unlink()
    save(tmp_path / "Train", "copy", load_sample(SAMPLE_NAMES[1]))
    with pytest.raises(LenscapError, match=r"outside the Test split, and .* has 1"):
        Simulation(open_dataset(str(tmp_path)))


def test_the_learning_stage_is_the_one_that_inference_runs(folder):
    with open_recording(folder / "a.h5") as capture:
        (seen,) = pairs(Captures([capture]), 1)
    camera = seen.inversion.operator
    shrunk = replace(camera.view, homography=np.diag([0.5, 0.5, 1]) @ camera.view.homography @ np.diag([14, 14, 1]))
    assert shrunk.blur_px > 0
    blurred = replace(seen, inversion=replace(seen.inversion, operator=camera.with_view(shrunk)))
    (cropped,) = pairs(one_camera(), 1)
    place = PlacedView(Place(roi=astuple(VIEW), orientation=Orientation(turn_deg=90, mirrored=True)))
    turned = replace(cropped, inversion=replace(cropped.inversion, operator=one_camera().operator.with_view(place)))
    solved = seen.prepared(ModelCard(wiener_strengths=STRENGTHS, corrects_admm=True, size_multiple=1))
    for pair in (seen, blurred, cropped, turned, solved):
        wiener = pair.inversion.operator.wiener
        stage = WienerStage(wiener, STRENGTHS)
        stage.log_psf_gain.data.normal_(0, 0.05, generator=torch.Generator().manual_seed(0))
        stage.log_strengths.data += 0.3
        psf, strengths = stage.learnt()
        transfer = wiener.convolution.transfer_of(psf.learnt)
        expected = network_input(replace(pair.inversion, transfer=transfer), strengths).planes
        planes = stage([pair])[0].planes[:6]
        assert np.abs(planes.detach().numpy() - expected).max() < 5e-4
        planes.square().sum().backward()
        assert stage.log_psf_gain.grad.any() and stage.log_strengths.grad[pair is solved :].all()


def test_some_calibrated_examples_stand_for_cameras_that_admm_is_not_run_on():
    card = ModelCard(wiener_strengths=STRENGTHS, corrects_admm=True, size_multiple=1)
    found = pairs(random_cameras(), 16, replace(BRIGHT, calibrated=1, unsolved=0.5))
    solved = [pair.prepared(card) for pair in found]
    assert {isinstance(pair.inversion, SolvedInversion) for pair in solved} == {True, False}
    assert all(np.array_equal(one.truth, other.truth) for one, other in zip(found, solved, strict=True))


def test_every_kind_of_random_camera_gives_an_input_that_shows_its_truth():
    found = pairs(random_cameras(), 40, replace(BRIGHT, rough=0))
    assert {(each.truth.shape[0], each.inversion.operator.white(each.truth) == 1) for each in found} >= {
        (64, True),
        (48, False),
    }
    for pair in found:
        planes = pair.example(STRENGTHS).planes
        assert psnr_db(encode(planes[:3]), encode(planes[6:9])) > 11
        cut_off = 64 in pair.inversion.operator.sensor_shape  # no wider than the view, so much of the light is lost
        assert np.corrcoef(planes[:3].flatten(), planes[6:9].flatten())[0, 1] > (0.5 if cut_off else 0.7)


def test_rough_cameras_give_a_worse_input_that_still_shows_its_truth():
    def likeness(rough):
        found = pairs(random_cameras(), 24, replace(BRIGHT, calibrated=0, square=False, rough=rough))
        assert len({pair.truth.shape for pair in found}) > 8  # whole sensors, of many shapes
        return [np.corrcoef(pair.inversion.wiener().ravel(), pair.truth.ravel())[0, 1] for pair in found]

    assert 0.6 < np.median(likeness(1)) < np.median(likeness(0)) - 0.02


def test_a_low_light_preset_sees_the_dim_picture_and_learns_the_normal_one(folder):
    dataset = open_dataset(str(folder / "pairs"), show="low")
    source = Simulation(dataset, Preset.LOW_LIGHT, dotted_psf(), VIEW)
    (pair,) = pairs(source, 1)
    assert source.target == "normal-light"
    assert pair.inversion.wiener().mean() < pair.truth.mean() / 5
    assert np.array_equal(pair.example(STRENGTHS).planes[6:9], to_planes(pair.truth))


def test_the_presets_noise_is_the_papers():
    light, psf, rng = np.full((200, 200, 3), 0.25, np.float32), dotted_psf(), np.random.default_rng(0)
    assert np.array_equal(read_out(Preset.LOW_LIGHT, light, light, psf, rng), light)
    electrons = read_out(Preset.LOW_LIGHT_NOISY, light, light, psf, rng) / 0.25 * 700
    assert electrons.mean() == pytest.approx(700, abs=0.5)
    assert electrons.var() == pytest.approx(700 + 2.63**2 + 1 / 12 / 0.23**2, rel=0.02)
    unit_energy = read_out(Preset.GAUSSIAN, light, 2 * light, psf, rng) / np.linalg.norm(psf[..., 0])
    assert unit_energy.std() == pytest.approx(0.1 * 0.5, rel=0.02)


def test_a_rig_is_known_again_by_its_psf(calibration):
    psf = Wiener(calibration.psf).psf
    again = psf * np.random.default_rng(0).normal(1, 0.01, psf.shape).astype(np.float32)
    assert same_psf(psf, again)
    for other in (np.roll(psf, 2, axis=1), psf[::-1].copy(), cv2.resize(psf, None, fx=0.5, fy=0.5)):
        assert not same_psf(psf, other)
