from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.detectors.entrants import COMPARED, LENSLETS, MASK, RGANET, in_order
from benchmarks.detectors.examples import Photographs, cameras, read_examples, write_examples
from benchmarks.detectors.tables import tables
from benchmarks.detectors.trial import find
from lenscap.capture.datasets import open_dataset
from lenscap.capture.datasets.samples import load_sample
from lenscap.inference.networks.detector import Detector
from lenscap.inference.networks.model_file import ModelOptions, open_model
from lenscap.physics.operators.views import Crop
from lenscap.training.choices import Baseline, Size
from lenscap.training.loop.export import write_model
from lenscap.training.models.baselines import detector_recipe
from lenscap.training.models.rganet.parts import DESIGNS
from tests.optics import dotted_psf

SIDE = 64


@pytest.fixture
def scenes(tmp_path):
    picture = Image.fromarray(load_sample("astronaut"))
    for part, image in {"Imgs": picture, "GT": picture.convert("L").point(lambda level: 255 * (level > 128))}.items():
        (tmp_path / "scenes" / part).mkdir(parents=True)
        image.save(tmp_path / "scenes" / part / "one.png", compress_level=1)
    with closing(open_dataset(str(tmp_path / "scenes"))) as dataset:
        yield dataset, [0]


def test_the_masks_that_are_scored_are_those_that_inference_gives(scenes, tmp_path):
    design = replace(DESIGNS[Size.COMPACT], backbone="test_convnext", input_px=SIDE // 2)
    torch.manual_seed(0)
    recipe, camera = detector_recipe(Baseline.OCENET, design), cameras(dotted_psf(), Crop(28, 43, SIDE, SIDE))[MASK]
    frames = Photographs(scenes, camera, recipe)
    write_examples(tmp_path / "examples.pt", {"test": frames}, 0)
    examples = read_examples(tmp_path / "examples.pt", "cpu")["test"]
    for _ in range(30):  # statistics that have seen nothing would flatten the answer
        find(recipe.network, design.input_px, examples * 2)
    write_model(recipe.graph(), recipe.card.model_copy(update={"mirrored": True}), None, tmp_path / "model.onnx")

    inferred = Detector(open_model(tmp_path / "model.onnx"), camera.known, ModelOptions())(frames.pair(0).inversion)
    assert inferred.std() > 0.03
    np.testing.assert_allclose(find(recipe.network.eval(), design.input_px, examples, True)[0], inferred, atol=5e-3)


def test_the_lenslets_resolve_fine_detail(scenes):
    camera = cameras(dotted_psf(), Crop(0, 0, SIDE, SIDE))[LENSLETS]
    assert Photographs(scenes, camera, None).pair(0).inversion.resolution_px < 2.5


def test_each_run_is_made_once_and_the_compared_ones_share_their_examples():
    names = [entrant.run_name(seed) for entrant, seed in in_order(3, True)]
    assert len(names) == len(set(names))
    assert len({entrant.examples for entrant in COMPARED}) == 1


def test_a_table_gives_the_spread_of_the_seeds_that_have_finished():
    results = {
        RGANET.run_name(seed): {"parameters": 2e6, "scores": {"CAMO": {"s_measure": s, "weighted_f": 0.5}}}
        for seed, s in {0: 0.6, 2: 0.7}.items()
    }
    text = tables(results, ["CAMO"], 3)
    assert "| RGANet | 2.0 | 2 | 0.650 ± 0.071 |" in text and "LOINet" not in text
