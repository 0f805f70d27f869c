import numpy as np
import pytest
import torch
from scipy import fft

import lenscap
from lenscap.errors import LenscapError
from lenscap.physics.camera import PsfCamera
from lenscap.physics.operators.views import Crop
from lenscap.physics.operators.warp import Warp
from lenscap.training.choices import Baseline, Preset
from lenscap.training.data.example import Batch
from lenscap.training.loop.trainer import Run, Training
from lenscap.training.loop.workers import make_examples
from lenscap.training.models.baselines import baseline_recipe
from lenscap.training.models.baselines.reconstruction.adversary import Adversary
from lenscap.training.models.baselines.reconstruction.fourier import filtered, spectrum
from lenscap.training.models.baselines.reconstruction.geometry import shifts_of
from tests.optics import SCENE, dotted_psf, measured, psnr_db, scene
from tests.training.small import VIEW, one_camera, random_cameras

WITH_PHYSICS = [Baseline.FLATNET, Baseline.MWDN, Baseline.DEEPLIR]


@pytest.fixture(scope="module")
def source():
    return one_camera(Preset.LOW_LIGHT_NOISY)


@pytest.mark.parametrize("shape", [(12, 18), (7, 4)])
def test_an_exported_filter_is_the_fft(shape, monkeypatch):
    planes, kernel = torch.randn(2, 3, *shape, generator=torch.Generator().manual_seed(0))
    wanted = fft.irfft2(fft.rfft2(planes.numpy()) * fft.rfft2(kernel.numpy()))
    assert np.allclose(filtered(planes, spectrum(kernel)), wanted, atol=1e-3)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    monkeypatch.setattr(torch, "fft", None)
    assert np.allclose(filtered(planes, spectrum(kernel)), wanted, atol=1e-3)


def test_probing_finds_a_turned_and_shrunk_scene():
    placing = np.array([[-0.8, 0.1, 97], [-0.1, -0.8, 89], [0, 0, 1]])
    camera = PsfCamera(dotted_psf()) @ Warp(placing, (64, 64, 3), (121, 150, 3))
    corners = np.array([[0, 63, 0, 63], [0, 0, 63, 63], [1, 1, 1, 1]])
    found = shifts_of(camera) @ corners
    assert np.abs(found[:2] / found[2] - placing[:2, :2] @ (corners[:2] - 32)).max() < 0.5


@pytest.mark.parametrize("name", [Baseline.DIRECT_UNET, *WITH_PHYSICS])
def test_each_has_a_sound_start_and_all_of_it_learns(name, source):
    torch.manual_seed(0)
    recipe = baseline_recipe(name, source, 0)
    batch = Batch.of(make_examples(recipe, source, 1), torch.device("cpu"))
    with torch.no_grad():
        scores, _ = recipe.assess(batch)
    assert scores["wiener_db"] > 22
    assert (scores[f"{name}_db"] > 18) == (name in WITH_PHYSICS)
    optimiser, losses = recipe.optimiser(1e-5), []
    for _ in range(3):  # a layer that starts at zero hides those before it for a step
        optimiser.zero_grad()
        losses.append(recipe.loss(batch))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]
    assert not [key for key, each in recipe.network.named_parameters() if not each.grad.any()]


def test_the_judge_and_the_result_pull_opposite_ways():
    torch.manual_seed(0)
    adversary, result, truth = Adversary(), torch.zeros(1, 3, 32, 32, requires_grad=True), torch.ones(1, 3, 32, 32)
    optimiser = torch.optim.Adam(adversary.parameters(), 1e-3)
    for _ in range(5):
        optimiser.zero_grad()
        result.grad = None
        adversary(result, truth).backward()
        optimiser.step()
    assert adversary.judge(truth).mean() > adversary.judge(result).mean()
    assert result.grad.mean() < 0  # towards the truth


@pytest.fixture(scope="module")
def flatnet(source, tmp_path_factory):
    path, recipe = tmp_path_factory.mktemp("flatnet") / "flatnet.onnx", baseline_recipe(Baseline.FLATNET, source, 0)
    recipe.validation_examples = 1
    Training(recipe, source, Run(path, steps=1, batch_size=1, learning_rate=1e-6)).run()
    return path


@pytest.mark.parametrize("unit", [1, 4000])
def test_a_model_file_gives_the_scene_in_the_frames_units(flatnet, unit):
    image = lenscap.reconstruct(unit * measured(scene(), dotted_psf()), PsfCamera(dotted_psf(), VIEW), flatnet)
    assert psnr_db(image / unit, scene()[SCENE]) > 17


def test_a_model_refuses_other_cameras(flatnet):
    frame = measured(scene(), dotted_psf())
    for other in (PsfCamera(dotted_psf(seed=1), VIEW), PsfCamera(dotted_psf(), Crop(31, 43, 64, 64))):
        with pytest.raises(LenscapError, match="another camera"):
            lenscap.reconstruct(frame, other, flatnet)
    assert lenscap.reconstruct(frame, other, flatnet, any_rig=True).shape == (64, 64, 3)
    with pytest.raises(LenscapError, match="--roi"):
        lenscap.reconstruct(frame, PsfCamera(dotted_psf()), flatnet, any_rig=True)


def test_random_cameras_are_refused():
    with pytest.raises(LenscapError, match="--psf"):
        baseline_recipe(Baseline.MWDN, random_cameras(), 0)
