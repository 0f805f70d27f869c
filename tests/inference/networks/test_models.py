"""The shipped reconstructors, and the sampler."""

from dataclasses import replace

import numpy as np
import pytest

from lenscap.capture.datasets.samples import SAMPLE_NAMES, load_sample
from lenscap.errors import LenscapError
from lenscap.images.colour import from_picture, linear_to_srgb, to_picture
from lenscap.images.planes import to_planes
from lenscap.inference.methods import load_method
from lenscap.inference.networks.first_stage import field_plane
from lenscap.inference.networks.model_file import SHIPPED, ModelOptions, open_model
from lenscap.inference.networks.sampler import ddim_steps, signal_shares
from lenscap.inference.solvers.completion import Completion
from lenscap.inference.solvers.invert import invert
from lenscap.physics import fourier
from lenscap.physics.camera import PsfCamera
from lenscap.physics.measurement import Measurement
from lenscap.physics.operators.views import Crop
from lenscap.rig.frame import Shot
from tests.inference.cards import relabelled
from tests.optics import dotted_psf, measured, psnr_db, scene
from tests.support import small_simulator

SCHEDULE = open_model(SHIPPED / "diffusion.onnx").card.schedule


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_shipped_model_is_small_holds_no_psf_and_knows_its_scenes(path):
    model = open_model(path)
    assert path.stat().st_size < 25e6
    assert model.psf is None
    assert len(model.card.scenes) >= model.card.training["scenes"] > 800


@pytest.mark.parametrize(("steps", "spread"), [(1, 0), (200, 0.5)])
def test_ddim_with_a_perfect_denoiser_samples_its_gaussian(steps, spread):
    """One step gives the mean, and all of them the whole distribution."""
    mean, variance, end = 0.7, 0.25, signal_shares(SCHEDULE)[-1]
    noise = np.random.default_rng(0).standard_normal(20_000)
    latent = end**0.5 * mean + (end * variance + 1 - end) ** 0.5 * noise
    for share, keep, add in ddim_steps(SCHEDULE, steps):
        clean = mean + share**0.5 * variance / (share * variance + 1 - share) * (latent - share**0.5 * mean)
        latent = keep * latent + add * clean
    assert end < 0.01
    assert (latent.mean(), latent.std()) == pytest.approx((mean, spread), abs=0.025)


@pytest.mark.parametrize("shape", [(1, 1), (5, 150), (33, 31), (121, 150)])
def test_the_diffusion_takes_any_size_and_always_gives_the_same_picture(shape):
    measurement = Measurement.uncalibrated(measured(scene(), dotted_psf()))
    first, second = (load_method("diffusion", PsfCamera(dotted_psf(), Crop(0, 0, *shape)))(measurement) for _ in "12")
    assert first.shape == (*shape, 3) and np.isfinite(first).all()
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": -1}, "from 0 to 200"),
        ({"steps": 201}, "from 0 to 200"),
        ({"seed": 2**32}, "--seed must be"),
        ({"seed": 1.5}, "--seed must be"),
        ({"samples": 0}, "from 1 to 1000"),
        ({"steps": 0, "samples": 2}, "turns the sampler off"),
    ],
)
def test_sampling_that_cannot_be_done_is_refused(options, message):
    with pytest.raises(LenscapError, match=message):
        load_method("diffusion", PsfCamera(dotted_psf(), Crop(0, 0, 8, 8)), ModelOptions(**options))


def test_two_samples_give_their_mean_and_their_standard_deviation(calibration):
    shown = load_sample("astronaut")
    (frame,) = small_simulator().rig().acquire([Shot(0.5, picture=shown)])

    def sampled(**options):
        method = load_method("diffusion", calibration.operator, ModelOptions(**options))
        return method.outcome(calibration.measure(frame))

    off, first, other, both = sampled(steps=0), sampled(), sampled(seed=1), sampled(samples=2)
    assert first.spread is None and np.array_equal(first.image, sampled(seed=0).image)
    assert not np.array_equal(first.image, other.image)
    assert 0 < psnr_db(off.image, from_picture(shown)) - psnr_db(first.image, from_picture(shown)) < 0.5
    gap = linear_to_srgb(first.image) - linear_to_srgb(2 * both.image - first.image)
    assert both.spread.mean() > 1e-3
    assert np.allclose(both.spread, np.sqrt(np.mean(gap**2, axis=2) / 2), atol=1e-4)


def test_samples_differ_most_where_the_picture_is_wrong_and_in_a_dim_frame(calibration):
    method, spreads = load_method("diffusion", calibration.operator, ModelOptions(samples=6)), []
    for shown in map(load_sample, SAMPLE_NAMES[:4]):  # one frame's spread moves by a fifth with its noise
        frames = small_simulator().rig().acquire([Shot(exposure_s, picture=shown) for exposure_s in (0.05, 1)])
        dim, bright = (method.outcome(calibration.measure(frame)) for frame in frames)
        spreads.append((dim.spread.mean(), bright.spread.mean()))
        error = np.abs(np.float32(to_picture(bright.image)) - shown).mean(axis=2)
        low, high = np.quantile(bright.spread, [0.25, 0.75])
        assert error[bright.spread > high].mean() > 1.3 * error[bright.spread < low].mean()
    in_dim, in_bright = np.mean(spreads, axis=0)
    assert in_dim > 1.1 * in_bright


def test_only_an_image_files_picture_is_averaged_with_admms(calibration, tmp_path):
    alone = relabelled(tmp_path / "alone.onnx", admm_share=0)
    camera, frame = PsfCamera(dotted_psf()), Measurement.uncalibrated(measured(scene(), dotted_psf()))
    shipped, network, admm = (load_method(name, camera)(frame) for name in ("unet", alone, "admm"))
    assert np.std(network - admm) > 0.005
    assert np.allclose(shipped, 0.4 * network + 0.6 * admm, atol=1e-4)
    (raw,) = small_simulator().rig().acquire([Shot(0.5, picture=load_sample("coffee"))])
    shipped, network = (load_method(name, calibration.operator)(calibration.measure(raw)) for name in ("unet", alone))
    assert np.array_equal(shipped, network)


def test_the_field_plane_follows_the_view_and_says_when_there_is_a_calibration(calibration):
    frame = Measurement.uncalibrated(measured(scene(), dotted_psf()))
    whole, part = (
        field_plane(Completion().solved(invert(frame, PsfCamera(dotted_psf(), view))))[0]
        for view in (None, Crop(10, 20, 30, 40))
    )
    assert (whole[60, 75], whole[60, 0]) == pytest.approx((0, 1), abs=0.02)
    assert np.array_equal(part, whole[10:40, 20:60])
    dark = Measurement.uncalibrated(np.ones(calibration.operator.sensor_shape, np.float32))
    assert (field_plane(Completion().solved(invert(dark, calibration.operator))) < 0).all()


@pytest.mark.parametrize("name", ["unet", "diffusion"])
@pytest.mark.parametrize("exposure_s", [0.05, 0.5])
def test_a_dark_frame_gives_a_dark_picture(calibration, name, exposure_s):
    (frame,) = small_simulator().rig().acquire([Shot(exposure_s, picture=np.zeros((384, 384, 3), np.uint8))])
    picture, filtered = (
        to_picture(load_method(model, calibration.operator)(calibration.measure(frame))) for model in (name, "wiener")
    )
    assert picture.mean() < 10 and picture.max() < 48  # which are 0.3 % and 3 % of white
    assert picture.max() < filtered.max()


def test_completing_a_cropped_measurement_takes_streaks_out_of_the_wiener_result():
    psf, truth = dotted_psf(side=110), scene()
    inversion = invert(Measurement.uncalibrated(measured(truth, psf, noise=1e-4)), PsfCamera(psf))
    before, after = (psnr_db(each.wiener(), truth) for each in (inversion, Completion()(inversion)))
    assert after > before + 0.3


@pytest.mark.parametrize("strength", [0.15, 1, 30])
def test_a_filter_that_expects_the_true_scene_gives_it_back_from_a_frame_with_no_noise(strength):
    camera, truth = PsfCamera(dotted_psf()), scene()
    wiener = camera.wiener
    analysis = wiener.analyse(Measurement.uncalibrated(measured(truth, camera.psf, noise=0.01)))
    spectrum = fourier.rfft2(wiener.convolution.pad(to_planes(truth)))
    filled = analysis.filled._replace(
        spectrum=spectrum * wiener.convolution.transfer, fallback=wiener.weak_transfer * spectrum[:, *wiener.low]
    )
    plain = replace(analysis, filled=filled)
    assert psnr_db(wiener.crop(wiener.invert(plain, strength)), truth) < 35
    assert np.allclose(wiener.crop(wiener.invert(replace(plain, expected=spectrum), strength)), truth, atol=1e-4)


def test_on_a_calibrated_rig_a_correction_of_admm_is_nearer_the_truth_than_the_plain_filter(calibration):
    shown = load_sample("astronaut")
    (frame,) = small_simulator().rig().acquire([Shot(0.5, picture=shown)])
    inversion = invert(calibration.measure(frame), calibration.operator)
    solved = Completion().solved(inversion, expected=True)
    before, after = (psnr_db(each.wiener(), from_picture(shown)) for each in (inversion, solved))
    assert after > before + 0.3


@pytest.mark.parametrize("model", ["unet", "diffusion"])
def test_a_network_keeps_a_lacking_colour_empty_and_beats_the_admm_that_it_starts_from(model):
    camera, truth = PsfCamera(dotted_psf()), scene() * np.float32([1, 1, 0])
    frame = Measurement.uncalibrated(measured(truth, camera.psf) * np.float32([1, 1, 0]))
    network, admm = (load_method(name, camera)(frame) for name in (model, "admm"))
    assert not network[..., 2].any()
    assert psnr_db(network[..., :2], truth[..., :2]) > psnr_db(admm[..., :2], truth[..., :2])


@pytest.mark.parametrize("model", ["unet-light", "diffusion-light"])
@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_colour_that_the_frame_lacks_stays_empty(model, noise):
    psf, truth = dotted_psf(), scene() * np.float32([1, 1, 0])
    image = measured(truth, psf)
    image[..., 2] *= noise / 0.001
    outcome = load_method(model, PsfCamera(psf)).outcome(Measurement.uncalibrated(image))
    whole = load_method(model, PsfCamera(psf)).outcome(Measurement.uncalibrated(measured(scene(), psf)))
    assert not outcome.image[..., 2].any()
    assert psnr_db(outcome.image[..., :2], truth[..., :2]) > psnr_db(whole.image[..., :2], truth[..., :2]) - 0.5
    assert outcome.misfit < 1.2 * whole.misfit


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lacking": ["size_multiple"]}, "incomplete: it lacks size_multiple"),
        ({"size_multiple": 0}, r"not valid \(size_multiple: "),
        ({"name": "rganet", "input_px": None}, "a detector needs input_px"),
        ({"format_version": 99}, "Upgrade lenscap"),
    ],
)
def test_a_faulty_card_is_told_from_a_newer_one(tmp_path, changes, message):
    with pytest.raises(LenscapError, match=message):
        load_method(relabelled(tmp_path / "m.onnx", **changes), PsfCamera(dotted_psf()))
