"""The comparison's work, in pieces that separate processes can do."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch

from benchmarks.low_light.parts import DiffuserCam, Part
from lenscap.images.planes import to_planes
from lenscap.inference.evaluation.scores import match_brightness, picture_scores
from lenscap.inference.memory import keep_freed_memory
from lenscap.inference.methods import load_method
from lenscap.training.choices import Baseline
from lenscap.training.data.example import Example
from lenscap.training.data.fitted_pairs import FittedPairs, Imitation
from lenscap.training.data.sources import Source
from lenscap.training.loop.recipe import Recipe
from lenscap.training.loop.trainer import Run, Training, seed_weights
from lenscap.training.models.baselines import baseline_recipe
from lenscap.training.models.diffusion.wide_recipe import WideRecipe
from lenscap.training.models.perceptual import lpips_module
from lenscap.training.models.unet import UNetRecipe
from lenscap.training.models.unrolled import UnrolledRecipe

SOLVERS = ("wiener", "admm", "pnp", "learnt")  # which are not trained here
ONLY_FITTED = ("learnt", "unrolled")  # they need a camera that was fitted to pairs
BASELINES = (Baseline.DIRECT_UNET.value, Baseline.FLATNET.value, Baseline.MWDN.value, Baseline.DEEPLIR.value)
METHODS = (*SOLVERS, *BASELINES, "unet", "diffusion", "unrolled")
DRAWN = 4  # scenes of each part
_CROP_PX = 256  # as in the paper
_LPIPS_WEIGHT = 0.2  # for `diffusion`, near the baselines' own
_IMITATIONS = 4  # for each real pair


@dataclass(frozen=True)
class Budget:
    steps: int
    batch: int
    lpips_scenes: int | None = None  # the first so many of each column, since a CPU takes a second for each


def timed(step: Callable[[], None]) -> dict:
    began_s = time.monotonic()
    step()
    return {"seconds": round(time.monotonic() - began_s, 1)}


def make_examples(part: Part, share: int, shares: int) -> None:
    """Each pair is solved once, and gives an example to each kind of network."""
    keep_freed_memory()
    source, rng, examples = part.source(), np.random.default_rng(share), defaultdict(list)
    recipes = {_kind(name): _recipe(name, source, 0) for name in ("unet", "diffusion", BASELINES[0])}
    items, cameras, unchanged = source.training[share::shares], recipes["unet"].cameras, lambda scene, _: scene
    for pair in source.pairs(iter(items * part.looks), cameras, unchanged, rng):
        made = {}
        for kind, recipe in recipes.items():
            inputs = (recipe.card.wiener_strengths, recipe.card.corrects_admm, recipe.card.takes_field)
            made[inputs] = made.get(inputs) or [tuple(each.stored()) for each in recipe.examples(pair)]
            examples[kind] += made[inputs]
    if isinstance(part, DiffuserCam):  # A whole frame cannot be cropped or mirrored, so 140 would be learnt by heart.
        examples["baseline"] *= _IMITATIONS
        for pair in Imitation(source, None).pairs(iter(items * _IMITATIONS), cameras, unchanged, rng):
            examples["baseline"] += [tuple(each.stored()) for each in recipes["baseline"].examples(pair)]
    for kind, each in examples.items():
        torch.save(each, part.work / f"examples-{kind}-{share}.pt")


def train_and_score(part: Part, name: str, budget: Budget) -> dict:
    keep_freed_memory()
    if name in SOLVERS:
        return _score(part, name, name, budget.lpips_scenes)
    path, facts = part.work / f"{name}.onnx", {}
    if not path.exists():
        facts = _train(part, name, budget)
        torch.cuda.empty_cache()
    return facts | _score(part, name, str(path), budget.lpips_scenes)


def _kind(name: str) -> str:
    return "baseline" if name in BASELINES else name


def _recipe(name: str, source: Source, lpips_weight: float | None = None) -> Recipe:
    if name in BASELINES:
        return baseline_recipe(Baseline(name), source, lpips_weight)
    if name == "diffusion":
        return WideRecipe(_LPIPS_WEIGHT if lpips_weight is None else lpips_weight)
    return UNetRecipe() if name == "unet" else UnrolledRecipe()


def _train(part: Part, name: str, budget: Budget) -> dict:
    """`unrolled` makes its own examples, since they hold its earlier results."""
    clock = [time.monotonic()]
    source = FittedPairs([part.training_capture()]) if name == "unrolled" else part.source()
    seed_weights(0)
    recipe = _recipe(name, source)
    recipe.validation_examples = 1
    if recipe.crop_px and not recipe.iterates:
        recipe.crop_px = recipe.gpu_crop_px = min(_CROP_PX, *source.operator.scene_shape[:2])
    paths = sorted(part.work.glob(f"examples-{_kind(name)}-*.pt"))
    examples = [Example(*each) for path in paths for each in torch.load(path, mmap=True)]
    run = Run(part.work / f"{name}.onnx", budget.steps, batch_size=budget.batch, examples=examples)
    Training(recipe, source, run).run(lambda training: clock.append(time.monotonic()))
    seconds = np.diff([clock[0], clock[1], clock[-1], time.monotonic()]).round(1).tolist()
    weights = sum(each.numel() for key, each in recipe.network.named_parameters() if not key.startswith("adversary"))
    return {"parameters": weights, "start_s": seconds[0], "steps_s": seconds[1], "export_s": seconds[2]}


def _score(part: Part, name: str, model: str, lpips_scenes: int | None) -> dict:
    began_s, method, frames = time.monotonic(), None, defaultdict(list)
    for frame in part.test_frames():
        method = method or load_method(model, frame.operator)
        image, truth = method(frame.measurement)[part.scored], frame.truth[part.scored]
        if part.brightens:  # no method can know how bright the photographer made the answer
            image = match_brightness(np.maximum(image, 0), truth)
        if (index := len(frames[frame.column])) < DRAWN:
            for label, each in {name: image, "truth": truth}.items():
                picture = np.rint(255 * frame.code(each)[..., ::-1]).astype(np.uint8)
                cv2.imwrite(str(part.work / f"{label}-{frame.column}-{index}.png"), picture)
        lpips = _lpips if lpips_scenes is None or index < lpips_scenes else None
        frames[frame.column].append(picture_scores(image, truth, lpips, frame.code))
    scores = {
        column: {key: [round(one[key], 5) for one in each if one[key] is not None] for key in each[0]}
        for column, each in frames.items()
    }
    return {"scores": scores, "score_s": round(time.monotonic() - began_s, 1)}


@torch.no_grad()
def _lpips(*pictures: np.ndarray) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return _vgg(device)(*(torch.from_numpy(to_planes(one))[None].to(device) for one in pictures), normalize=True).item()


@cache
def _vgg(device: str) -> torch.nn.Module:
    return lpips_module().to(device)
