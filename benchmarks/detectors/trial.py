"""One training, and its scores."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import torch
from torch.nn import functional

from benchmarks.detectors.entrants import Entrant
from benchmarks.detectors.examples import read_examples
from lenscap.inference.evaluation.mask_scores import MASK_FIGURES, mask_scores
from lenscap.inference.memory import keep_freed_memory
from lenscap.training.data.example import Batch, Example
from lenscap.training.data.sources import Source
from lenscap.training.loop.trainer import Run, Training, seed_weights
from lenscap.training.models.rganet.detection import masks_of
from lenscap.training.models.rganet.parts import Design

TRAINING, TRUTHS = "training", "truths.pt"
_AT_ONCE = 32


def trial(entrant: Entrant, seed: int, design: Design, source: Source, work: Path, steps: int, batch: int) -> dict:
    began_s, device = time.monotonic(), "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    keep_freed_memory()
    examples = read_examples(work / f"{entrant.examples}.pt", device)
    seed_weights(seed)
    recipe = entrant.recipe(design)
    recipe.judged_by = None  # the last weights count, so that nothing is picked
    run = Run(work / entrant.run_name(seed), steps, seed=seed, batch_size=batch, examples=examples.pop(TRAINING))
    training, times_s = Training(recipe, source, run), []
    torch.backends.cudnn.benchmark = False  # its search would take much of so short a run
    network = training.learn(lambda _: times_s.append(time.monotonic()))
    run.beside("checkpoint").unlink(missing_ok=True)
    truths, scores = torch.load(work / TRUTHS, mmap=True), {}
    for name, tested in examples.items():
        each = list(map(score, find(network, design.input_px, tested, recipe.card.mirrored), truths[name].numpy()))
        scores[name] = {figure: fmean(one[figure] for one in each) for figure in MASK_FIGURES}
    return {
        "scores": scores,
        "parameters": sum(each.numel() for each in network.parameters()),
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
        "step_s": (times_s[-1] - times_s[steps // 2 - 1]) / (steps - steps // 2),
        "total_s": time.monotonic() - began_s,
    }


@torch.no_grad()
def find(network: torch.nn.Module, side_px: int, examples: list[Example], mirrored: bool = False) -> np.ndarray:
    """The masks that inference would give. Exporting each network would take longer than training it."""
    device = next(network.parameters()).device
    batches = (Batch.of(examples[start : start + _AT_ONCE], device) for start in range(0, len(examples), _AT_ONCE))
    shape = examples[0].planes.shape[1:]
    masks = torch.cat([masks_of(network, _resize(each.wiener, (side_px, side_px)), mirrored) for each in batches])
    return _resize(masks, shape)[:, 0].cpu().numpy()


def _resize(planes: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    return functional.interpolate(planes, shape, mode="area" if shape[0] <= planes.shape[2] else "bilinear")


def score(mask: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    return mask_scores(cv2.resize(mask, truth.shape[::-1]), truth)
