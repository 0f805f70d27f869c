from contextlib import closing
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

from lenscap.capture.datasets import Scene, open_dataset
from lenscap.capture.datasets.samples import load_sample
from lenscap.cli.train_options import TrainOptions
from lenscap.errors import LenscapError
from lenscap.inference.networks.model_file import SHIPPED, open_model
from lenscap.physics.operators.views import Crop
from lenscap.training.choices import Preset, Size
from lenscap.training.data.example import Batch
from lenscap.training.data.mixture import Mixture
from lenscap.training.data.sources import Simulation
from lenscap.training.loop.export import load_parameters
from lenscap.training.loop.feed import BatchFeed
from lenscap.training.loop.fine_tuning import make_learner
from lenscap.training.loop.trainer import Run, Training
from lenscap.training.models.rganet.backbone import SIE
from lenscap.training.models.rganet.clutter import background, set_in_clutter
from lenscap.training.models.rganet.concealment import conceal
from lenscap.training.models.rganet.parts import DESIGNS, Part
from lenscap.training.models.rganet.recipe import RganetRecipe
from tests.optics import dotted_psf

OBJECT = np.hypot(*(np.indices((384, 384)) - np.array([150, 220])[:, None, None])) < 80
WHOLE = replace(DESIGNS[Size.COMPACT], without=frozenset())


def small(backbone="test_vit", pretrained=False, **options):
    return RganetRecipe(backbone=backbone, input_px=64, pretrained=pretrained, **options)


def palette(labels):
    image = Image.fromarray(labels.astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


MASKS = {
    "0 and 1": Image.fromarray(OBJECT.astype(np.uint8)),
    "0 and 255": Image.fromarray(OBJECT * np.uint8(255)),
    "palette": palette(OBJECT),
    "RGB": Image.fromarray(OBJECT[..., None] * np.uint8([255, 255, 255])),
    "empty": Image.new("L", (384, 384)),
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    for turn, (name, mask) in enumerate(MASKS.items()):
        picture = Image.fromarray(np.roll(load_sample("astronaut"), 40 * turn, axis=0)).resize((384, 384))
        for part, image in {"Imgs": picture, "GT": mask}.items():
            (folder / part).mkdir(exist_ok=True)
            image.save(folder / part / f"{name}.png", compress_level=1)
    with closing(open_dataset(str(folder))) as opened:
        yield opened


@pytest.fixture(scope="module")
def one_rig(dataset):
    return Simulation(dataset, Preset.GAUSSIAN, dotted_psf(), Crop(28, 43, 64, 64))


def test_a_mask_means_the_same_however_it_was_saved(dataset):
    assert len(dataset) == len(MASKS)
    for scene in map(dataset.load, range(len(dataset))):
        np.testing.assert_array_equal(scene.mask, OBJECT * (0 if "empty" in scene.name else 255))


def test_gradients_reach_the_psf_the_regulariser_and_the_radius(one_rig):
    torch.manual_seed(0)
    recipe = small(design=WHOLE)
    recipe.fresh_per_step = recipe.batch_size
    torch.nn.init.normal_(recipe.network.denoiser.correct.weight, std=0.1)  # at zero it would hide the filter's result
    learner = make_learner(recipe, one_rig, None)
    learner(lambda: BatchFeed(learner, one_rig, 2, np.random.default_rng(0), 1).batch(1)).backward()
    network, stage = recipe.network, learner.stage
    for parameter in (stage.log_psf_gain, stage.log_strengths, network.gazes[0].fce.radius, network.ra.kernel):
        assert parameter.grad.isfinite().all() and parameter.grad.abs().max() > 0


def test_without_ofe_the_network_gets_the_measurement_and_no_psf_learns(one_rig):
    assert make_learner(small(without=[Part.OFE]), one_rig, None).stage is None


def test_the_paper_size_is_near_the_papers():
    with torch.device("meta"):
        network = RganetRecipe(Size.PAPER, pretrained=False).network
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(39.45e6, rel=0.03)


@pytest.mark.parametrize("size", Size)
def test_each_size_trains_and_onnx_runtime_agrees_with_torch(size, one_rig, tmp_path):
    torch.manual_seed(0)
    recipe = small("pvt_v2_b0", size=size) if size is Size.PAPER else small(design=WHOLE, int8=True)
    network, out, recipe.judged_by = recipe.network, tmp_path / "model.onnx", None
    torch.nn.init.normal_(network.hfd.correct.weight, std=0.1)  # at zero it would hide HFD
    for module in network.modules():  # and statistics that lag would flatten the answer
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    before = network.gazes[-1].predict.weight.clone()
    training = Training(recipe, one_rig, Run(out, steps=2, batch_size=2))
    training.run()
    network = training._averaged.network
    assert not torch.equal(before, network.gazes[-1].predict.weight)

    wiener = torch.nn.functional.interpolate(
        torch.rand(1, 3 if size is Size.PAPER else 6, 8, 8), (64, 64), mode="bilinear"
    )
    (found,) = (model := open_model(out)).session.run(None, {"wiener": wiener.numpy()})
    assert found.std() > 0.015 and model.card.confidence
    np.testing.assert_allclose(found, network(wiener).detach(), atol=0.05 if size is Size.COMPACT else 1e-3)
    load_parameters(network, out)  # as fine-tuning does, with what 8 bits leave of them
    np.testing.assert_allclose(found, network(wiener).detach(), atol=1e-3)


def test_the_light_form_is_the_shipped_one():
    recipe, model = RganetRecipe(pretrained=False), open_model(SHIPPED / "rganet-light.onnx")
    recipe.make_light()
    assert recipe.card.wiener_strengths == model.card.wiener_strengths
    load_parameters(recipe.part_for(model.card), model.path)


@pytest.mark.parametrize("without", [[], [Part.ADMM]])
def test_a_model_keeps_its_own_parts_unless_one_is_to_be_left_out(without):
    earlier = small(design=WHOLE, without=without)
    assert earlier.card.design["without"] == []  # as in the files from before the solver was a part
    recipe = small().adopt(earlier.card)
    assert recipe.part_for(earlier.card) and not recipe.card.mirrored
    recipe.network.load_state_dict(earlier.network.state_dict())
    assert small(without=[Part.HFD]).adopt(earlier.card).part_for(earlier.card) is None
    assert (small(without=[Part.ADMM]).adopt(earlier.card).part_for(earlier.card) is None) == (not without)


@pytest.mark.parametrize("name", ["rganet", "rganet-light"])
def test_a_shipped_model_loads_for_fine_tuning_and_agrees_with_torch(name):
    recipe, model = RganetRecipe(pretrained=False), open_model(SHIPPED / f"{name}.onnx")
    recipe.adopt(model.card)
    load_parameters(recipe.part_for(model.card), model.path)
    picture = np.asarray(Image.fromarray(load_sample("astronaut")).resize((model.card.input_px,) * 2))
    wiener = (torch.tensor(picture).permute(2, 0, 1)[None] / 255).repeat(
        1, len(model.card.wiener_strengths), 1, 1
    ) ** 2.2
    (found,) = model.session.run(None, {"wiener": wiener.contiguous().numpy()})
    assert found.min() < 0.1 and found.max() > 0.9
    np.testing.assert_allclose(found, recipe.network.eval()(wiener).detach(), atol=1e-3)


def test_concealing_gives_the_object_the_backgrounds_colour_and_texture():
    rng = np.random.default_rng(0)
    picture = (np.array([40, 150, 60]) + rng.integers(-30, 31, (384, 384, 1))).astype(np.uint8)
    picture[OBJECT] = (220, 30, 200)
    hidden = conceal(picture, OBJECT * np.uint8(255), rng)
    np.testing.assert_array_equal(hidden[~OBJECT], picture[~OBJECT])
    gaps = [np.abs(each[OBJECT].mean(axis=0) - each[~OBJECT].mean(axis=0)) for each in (picture, hidden)]
    assert (gaps[1] < 0.6 * gaps[0]).all()
    assert (hidden[OBJECT].std(axis=0) > 3).all()


@pytest.mark.parametrize("seed", range(4))
def test_an_object_set_in_clutter_keeps_its_mask_and_leaves_no_copy(seed):
    picture = np.where(OBJECT[..., None], np.uint8([250, 0, 0]), np.uint8([0, 250, 0]))
    moved, mask = set_in_clutter(picture, OBJECT * np.uint8(255), np.random.default_rng(seed))
    assert 0.015 < np.mean(mask > 127) < 1.01 * OBJECT.mean()
    assert moved[mask == 255][:, 0].min() > 200
    assert moved[mask == 0][:, 0].max() < 50


def test_cod10k_and_camo_in_one_folder_give_their_training_objects(tmp_path):
    pairs = {
        "COD10K-v3/Train/Image/COD10K-CAM-1.jpg": "COD10K-v3/Train/GT_Object/COD10K-CAM-1.png",
        "CAMO/Images/Train/1.jpg": "CAMO/GT/1.png",
        "COD10K-v3/Train/Image/COD10K-NonCAM-2.jpg": "COD10K-v3/Train/GT_Object/COD10K-NonCAM-2.png",
        "COD10K-v3/Test/Image/COD10K-CAM-3.jpg": "COD10K-v3/Test/GT_Object/COD10K-CAM-3.png",
        "CAMO/Images/Test/2.jpg": "CAMO/GT/2.png",
    }
    for index, name in enumerate([*pairs, *pairs.values()]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (32, 32), 20 * index).save(tmp_path / name)
    with closing(open_dataset(str(tmp_path))) as both:
        source = Simulation(both)
    assert source.has_masks
    assert len(source.training + source.held_out) == 2


@pytest.mark.parametrize("level", [0, 255])
def test_there_is_nothing_to_conceal_with_no_object_or_no_background(level):
    picture, mask, rng = load_sample("astronaut"), np.full((384, 384), level, np.uint8), np.random.default_rng(0)
    assert conceal(picture, mask, rng) is picture
    assert set_in_clutter(picture, mask, rng)[1].any() == bool(level)


def test_an_emptied_scene_holds_nothing_of_its_object_and_the_others_keep_their_masks():
    recipe, rng = small(concealed=0, empty=0.5), np.random.default_rng(0)
    scene = Scene("disc", np.uint8(20 + OBJECT[..., None] * [235, 235, 235]), mask=OBJECT * np.uint8(255))
    scenes = [recipe.augment(scene, rng) for _ in range(100)]
    assert 35 < sum(not each.mask.any() for each in scenes) < 65
    for each in scenes:
        grey = each.image[..., 1].astype(int)
        if each.mask.any():
            assert grey[each.mask == 255].min() > 50 + grey[each.mask == 0].max()
        else:
            assert np.abs(np.diff(grey, axis=0)).max() < 10


def test_a_scene_with_little_background_is_not_passed_off_as_empty():
    mask = np.zeros((384, 384), np.uint8)
    mask[::60] = 255
    assert background(load_sample("astronaut"), mask) is None


def test_the_teacher_sees_the_clean_scene_and_does_not_learn(monkeypatch):
    monkeypatch.setattr(SIE, "fetch_pretrained", lambda _: None)
    torch.manual_seed(0)
    taught, alone = small(pretrained=True, without=[Part.DENOISER]), small(pretrained=True, teacher=False)
    scene, other, mask = torch.rand(2, 3, 64, 64), torch.rand(2, 3, 64, 64), torch.ones(2, 1, 32, 32)
    for recipe in (taught, alone):
        recipe.start_afresh()
        recipe.network.eval()
    both = scene.repeat(1, 2, 1, 1)
    assert alone.mask_loss(both, scene, mask) == alone.mask_loss(both, other, mask)
    assert taught.mask_loss(scene, other, mask) > taught.mask_loss(scene, scene, mask) + 0.1
    assert not any(each.requires_grad for each in taught._teacher.parameters())


def test_a_thrifty_run_leaves_half_of_the_backbone_alone_and_still_teaches_all_the_rest():
    torch.manual_seed(0)
    recipe, scene = small(thrifty=True), torch.rand(2, 3, 64, 64)
    recipe.mask_loss(scene.repeat(1, 2, 1, 1), scene, torch.ones(2, 1, 32, 32)).backward()
    idle = {name for name, each in recipe.network.named_parameters() if each.grad is None}
    assert all(".backbone." in name for name in idle)
    assert {name.split(".")[5] for name in idle if ".blocks." in name} == {"0", "1", "2"}


def test_a_small_dataset_comes_up_as_often_as_a_large_one(tmp_path):
    named = {}
    for name, count in {"few": 10, "many": 30}.items():
        for index, part in product(range(count), ("Imgs", "GT")):
            (folder := tmp_path / name / "Train" / part).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), 4 * count + index).save(folder / f"{index}.png")
        named[str(folder.parent)] = open_dataset(str(folder.parent))
    source = Mixture(named)
    levels = [source.dataset.load(item).image[0, 0, 0] for item in source.training + source.held_out]
    assert sum(level < 100 for level in levels) == sum(level > 100 for level in levels) == 30
    assert not set(source.training) & set(source.held_out)
    assert source.facts["dataset"] == "few Train + many Train"
    with pytest.raises(LenscapError, match="of one kind"):
        Mixture(named | {"samples": open_dataset("samples")})


def test_a_backbone_that_cannot_be_fetched_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(LenscapError, match=r"timm/test_vit.*--no-pretrained"):
        small(pretrained=True).start_afresh()


def test_the_command_fine_tunes_the_shipped_model_in_its_own_form(tmp_path):
    for choice in ({"start": "rganet"}, {"start": "rganet-light"}, {"psf": tmp_path / "psf.png"}):
        recipe = RganetRecipe(pretrained=False)
        start = TrainOptions(["samples"], tmp_path / "mine.onnx", **choice)._open_start(recipe)
        recipe = recipe.adopt(start.model.card)
        assert recipe.part_for(start.model.card) is recipe.network
        assert recipe.card.mirrored and recipe.card.input_px == start.model.card.input_px
    assert recipe.loss(Batch(*(torch.rand(2, *shape) for shape in ((6, 96, 96), (), (3, 96, 96), (1, 96, 96))))) > 0
