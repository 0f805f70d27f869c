import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from lenscap.capture.datasets.samples import load_sample
from lenscap.errors import LenscapError
from lenscap.images.planes import to_image
from lenscap.inference.methods import load_method
from lenscap.inference.networks.haar import BANDS, LOW, PER_DIRECTION, from_bands
from lenscap.inference.networks.model_file import SHIPPED, ModelOptions
from lenscap.inference.networks.sampler import Sampler
from lenscap.inference.solvers.invert import invert
from lenscap.physics.camera import PsfCamera
from lenscap.physics.measurement import Measurement
from lenscap.training.choices import Preset
from lenscap.training.data.example import Batch, TrainingPair
from lenscap.training.loop import trainer as loop
from lenscap.training.loop.fine_tuning import StartingModel, make_learner
from lenscap.training.loop.recipe import Recipe
from lenscap.training.loop.trainer import Run, Training
from lenscap.training.models.diffusion.high_bands import CrossAttention
from lenscap.training.models.diffusion.losses import ssim
from lenscap.training.models.diffusion.wavelet import Haar
from lenscap.training.models.unet import UNetRecipe
from tests.optics import dotted_psf, measured, scene
from tests.training.small import (
    DIFFUSIONS,
    VIEW,
    Stop,
    blue_nights,
    one_camera,
    random_cameras,
    small_diffusion,
    stirred,
    stop_at,
)


def test_the_haar_transform_is_exact_and_sorts_detail_by_direction():
    haar, picture = Haar(), torch.rand(2, 3, 8, 12, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(haar.inverse(haar(picture)), picture, atol=1e-6)
    assert np.allclose(from_bands(haar(picture)[0].numpy()), picture[0], atol=1e-6)
    assert torch.allclose(haar(picture)[:, :LOW], torch.nn.functional.avg_pool2d(picture, 4), atol=1e-6)
    stripes = picture[..., :1].expand(-1, -1, -1, 12)
    powers = [band.square().sum().item() for band in haar(stripes)[:, LOW:].split(PER_DIRECTION, dim=1)]
    assert powers[0] > 0.01 and max(powers[1:]) < 1e-10


def test_cross_attention_is_a_softmax_over_the_other_two_bands():
    torch.manual_seed(0)
    attention, bands = CrossAttention(16), list(torch.randn(3, 1, 16, 2, 2))

    def heads(layer, chosen):
        return torch.stack([layer(band).reshape(2, 8, 4).permute(2, 0, 1) for band in chosen], dim=2)

    expected = torch.nn.functional.scaled_dot_product_attention(
        heads(attention.query, bands[:1]), heads(attention.key, bands[1:]), heads(attention.value, bands[1:])
    )
    assert torch.allclose((attention(bands)[0] - bands[0]).reshape(16, 4).T, expected.reshape(4, 16), atol=1e-5)


def test_the_ssim_of_the_loss_is_scikit_images():
    one = load_sample("astronaut")[100:164, 100:180] / 255
    other = np.clip(one + np.random.default_rng(0).normal(0, 0.1, one.shape), 0, 1)
    expected = structural_similarity(
        one, other, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(*(torch.tensor(each).permute(2, 0, 1)[None] for each in (one, other))) == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("size", DIFFUSIONS)
def test_each_size_resumes_exports_and_agrees_with_torch_from_measurement_to_picture(tmp_path, monkeypatch, size):
    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 1)
    run, source = Run(tmp_path / "model.onnx", steps=2, learning_rate=1e-3), one_camera(Preset.LOW_LIGHT_NOISY)
    source.held_out = source.held_out[:1]
    monkeypatch.setattr(Recipe, "validation_examples", 1)
    recipe = small_diffusion(size)
    stirred(recipe.network).train()
    with pytest.raises(Stop):
        Training(recipe, source, run).run(stop_at(1))
    resumed = Training(small_diffusion(size), source, run)
    assert resumed.step == 1
    card = resumed.run()
    assert (card.schedule.length, card.schedule.steps) == (200, 6 if size == "wide" else 10)

    # All that PyTorch is given comes back out of the file, as in fine-tuning.
    recipe = small_diffusion(size)
    learner = make_learner(recipe, source, StartingModel.open(run.out)).eval()
    camera, measurement = PsfCamera(dotted_psf(), VIEW), Measurement.uncalibrated(measured(scene(), dotted_psf()))
    pair = TrainingPair(invert(measurement, camera), np.ones((64, 64, 3), np.float32))
    with torch.no_grad():
        batch = Batch.of(learner.examples([pair]), learner.device)
        white = pair.prepared(recipe.card).truth.mean() / batch.truth.mean().item()
        expected = to_image(recipe.reconstruct(batch)[0].numpy() * white)
    method = load_method(str(run.out), camera)
    assert expected.std() > 0.05
    assert np.abs(method(measurement) - expected).max() < 1e-3
    assert np.array_equal(method(measurement), method(measurement))
    assert not np.array_equal(
        load_method(str(run.out), camera, ModelOptions(steps=2))(measurement), method(measurement)
    )

    other = PsfCamera(dotted_psf(seed=1), VIEW)
    with pytest.raises(LenscapError, match=r"another rig.*--any-rig"):
        load_method(str(run.out), other)
    assert np.isfinite(load_method(str(run.out), other, ModelOptions(any_rig=True))(measurement)).all()


def test_a_small_run_from_nothing_learns(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_FIRST_EXAMPLES", 16)
    training = Training(small_diffusion(), blue_nights(tmp_path / "pairs"), Run(tmp_path / "model.onnx", 41))
    before = training._validate()[0]["diffusion_db"]
    with pytest.raises(Stop):
        training.run(stop_at(40))
    assert training._validate()[0]["diffusion_db"] > before + 1


def random_batch(recipe):
    *results, truth, mask = torch.rand(2, 11, 32, 32).split([6, 1, 3, 1], dim=1)
    return Batch(torch.cat(results[: 1 + recipe.card.takes_field], dim=1), torch.tensor([0.3, -0.2]), truth, mask)


@pytest.mark.parametrize("size", ["light", "wide"])
def test_every_parameter_gets_a_gradient(size):
    recipe = small_diffusion(size)
    stirred(recipe.network)
    recipe.loss(random_batch(recipe)).backward()
    assert [name for name, each in recipe.network.named_parameters() if not each.grad.any()] == []


def test_the_wide_size_adds_to_its_estimate_only_where_it_expects_an_error():
    recipe = small_diffusion("wide")
    network, batch = stirred(recipe.network), random_batch(recipe)
    with torch.no_grad():
        condition = network.conditioner(batch.wiener, batch.level)
        condition[:, BANDS : BANDS + LOW, :4] = 0
        latents = (network.sample(torch.randn(2, LOW, 8, 8), condition, 6) for _ in range(2))
        one, other = (network.finisher.bands(latent, condition) for latent in latents)
    assert torch.equal(one[:, :, :4], condition[:, :BANDS, :4])
    assert (one - other)[:, :LOW, 4:].std() > 2 / 255


def test_the_shipped_weights_reload_for_fine_tuning_in_their_own_form():
    wiener = torch.rand(1, 7, 32, 64, generator=torch.Generator().manual_seed(0))
    for name, planes in {"diffusion": wiener, "diffusion-light": wiener[:, :6]}.items():
        start = StartingModel.open(SHIPPED / f"{name}.onnx")
        make_learner(recipe := small_diffusion("wide").adopt(start.model.card), one_camera(), start)
        result = recipe.reconstruct(Batch(planes, torch.zeros(1), planes, planes)).detach()
        assert np.allclose(result, next(Sampler(start.model, ModelOptions())(planes.numpy(), 0)), atol=1e-3)

    for name, planes in {"unet": wiener, "unet-light": wiener[:, :6]}.items():
        start = StartingModel.open(SHIPPED / f"{name}.onnx")
        make_learner(recipe := small_diffusion("wide").adopt(start.model.card), one_camera(), start)
        (expected,) = start.model.session.run(None, {"wiener": planes.numpy()})
        assert np.allclose(recipe.network.conditioner.unet(planes).detach(), expected, atol=1e-3)
        assert UNetRecipe().adopt(start.model.card).part_for(start.model.card)


def test_an_estimate_is_held_only_if_it_has_learnt_from_the_same_data():
    start, source = StartingModel.open(SHIPPED / "unet.onnx"), random_cameras()
    for learns in (True, False):
        make_learner(recipe := small_diffusion("wide"), source, start)
        recipe.loss(random_batch(recipe)).backward()
        assert (recipe.network.conditioner.unet.tail.weight.grad is not None) == learns
        assert recipe.network.denoiser.tail.weight.grad.any()
        start.model.card.training.update(source.facts)


def test_only_a_model_of_random_cameras_leans_on_admm():
    assert UNetRecipe().fitted(random_cameras()) == {"admm_share": 0.6}
    assert UNetRecipe().fitted(one_camera()) == UNetRecipe(light=True).fitted(random_cameras()) == {}


def test_a_model_of_another_size_or_task_is_no_start():
    with pytest.raises(LenscapError, match="another kind or size"):
        make_learner(small_diffusion("paper"), one_camera(), StartingModel.open(SHIPPED / "diffusion.onnx"))
    with pytest.raises(LenscapError, match=r"rganet\.onnx finds objects"):
        make_learner(small_diffusion(), one_camera(), StartingModel.open(SHIPPED / "rganet.onnx"))
