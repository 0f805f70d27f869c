"""How any detector learns: RGANet, and the networks that it is compared with."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from lenscap.capture.datasets import Scene
from lenscap.inference.evaluation.mask_scores import mask_scores
from lenscap.inference.networks.model_file import ModelCard
from lenscap.inference.networks.objects import mask_picture
from lenscap.training.data.cameras import CameraMix
from lenscap.training.data.example import Batch
from lenscap.training.data.sources import Source
from lenscap.training.loop.export import trace
from lenscap.training.loop.half_precision import halve_initialisers, round_to_half
from lenscap.training.loop.muon import Muon
from lenscap.training.loop.precision import mixed_precision
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.rganet.confidence import fit_confidence
from lenscap.training.models.rganet.jitter import jitter
from lenscap.training.models.rganet.layers import resize
from lenscap.training.models.rganet.losses import structure_loss
from lenscap.training.models.rganet.parts import CONCEALED, EMPTY
from lenscap.training.models.rganet.scenes import SceneMix
from lenscap.training.models.srgb import encode

_WIENER_STRENGTH = 0.35  # the usual filter smooths for the eye, and a network makes more of the detail with its noise
_NEW_LAYERS_RATE = 15  # times the pretrained backbone's
_BLOCK_RATE = 0.88  # of a transformer's block, against the next one's
_EPOCHS = 12
_CALIBRATION_EXAMPLES = 640
_CALIBRATION_EMPTY = 0.5  # a camera that waits for an object often sees none, and its false ones then count


def detector_card(
    side: int, design: dict[str, Any], strengths: Sequence[float] = (_WIENER_STRENGTH,), architecture: Any = "rganet"
) -> ModelCard:
    return ModelCard(
        task="segment",
        architecture=architecture,
        wiener_strengths=tuple(strengths),
        size_multiple=32,
        input_px=side,
        mirrored=False,
        design=design,
    )


def masks_of(network: nn.Module, wiener: Tensor, mirrored: bool) -> Tensor:
    """As `Detector` finds them."""
    found = network(wiener)
    return (found + network(wiener.flip(3)).flip(3)) / 2 if mirrored else found


class DetectionRecipe(Recipe):
    """Its network gives probabilities, and has `logits`, which gives a list of maps to take the loss on."""

    crop_px = None
    batch_size, gpu_batch_size, fresh_per_step = 16, 64, 6
    learning_rate, fine_tuning_rate, max_gradient = 1e-4, 4e-5, 1.0
    validation_examples, judged_by = 200, "s_measure"

    def __init__(
        self,
        network: nn.Module,
        card: ModelCard,
        concealed: float = CONCEALED,
        empty: float = EMPTY,
        pretrained: bool = True,
    ) -> None:
        """`concealed` and `empty` are the shares of simulated scenes whose object is disguised, and taken away."""
        assert card.input_px
        self.network, self.card, self._side, self._pretrained = network, card, card.input_px, pretrained
        side = max(self._side, 128)
        self._scenes = SceneMix(3 * side // 2, concealed, empty)
        self.cameras = CameraMix(
            side_px=side,
            mask_px=(side // 2, 5 * side // 4),
            calibrated=0.4,
            framed=0.88,
            framed_px=side,
            framed_mask_px=(100, 280),
            rough=0.3,
            white_e=(120, 5000, 80_000),  # so dim that it learns to tell a blotch of noise from an object
            zoom=(1.0, 1.0),
            dimmed=0,
            unsolved=0.1 * card.corrects_admm,
            scenes_per_camera=8,
        )

    def start_afresh(self) -> None:
        for module in self.network.modules():
            if self._pretrained and hasattr(module, "fetch_pretrained"):
                module.fetch_pretrained()  # type: ignore[operator]

    def default_steps(self, examples: int) -> int:
        return math.ceil(_EPOCHS * examples / self.batch_size)

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        """A backbone learns slowly, and a transformer's early blocks more slowly still. It keeps to AdamW."""
        named = dict(self.network.named_parameters())
        blocks = {name: int(found[1]) for name in named if (found := re.search(r"backbone\.blocks\.(\d+)\.", name))}
        last, groups = max(blocks.values(), default=0), defaultdict(list)
        for name, parameter in named.items():
            block = blocks.get(name, last if "backbone.norm." in name else 0)
            groups[_BLOCK_RATE ** (last - block) if "backbone." in name else _NEW_LAYERS_RATE].append(parameter)
        factors = sorted(groups, key=lambda factor: factor != 1)  # the loop reports the first group's rate
        settings = [{"params": groups[each], "lr": each * rate, "muon": each == _NEW_LAYERS_RATE} for each in factors]
        return Muon([each | {"weight_decay": 0.05} for each in settings], rate)

    def augment(self, scene: Scene, rng: np.random.Generator) -> Scene:
        return self._scenes(scene, rng)

    def settings(self) -> dict[str, Any]:
        return {"concealed": self._scenes.concealed, "empty": self._scenes.empty, "pretrained": self._pretrained}

    def loss(self, batch: Batch) -> Tensor:
        wiener, truth, mask = jitter(*map(self._fit, (batch.wiener, batch.truth, batch.mask)))
        with mixed_precision(wiener):
            return self.mask_loss(wiener, truth, resize(mask, self._side // 2))

    def mask_loss(self, wiener: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
        """Of jittered examples, whose mask has half of their side."""
        return structure_loss(self.network.logits(wiener), mask)  # type: ignore[operator]

    def assess(self, batch: Batch) -> tuple[dict[str, float], dict[str, Tensor]]:
        wiener, truth, mask = map(self._fit, (batch.wiener, batch.truth, batch.mask))
        found = masks_of(self.network, wiener, self.card.mirrored)
        scores = mask_scores(_plane(found), mask_picture(_plane(mask)))
        pictures = {"scene": encode(truth), "input": encode(wiener[:, :3]), "found": found, "mask": mask}
        return scores, {name: picture[0].expand(3, -1, -1) for name, picture in pictures.items()}

    @torch.no_grad()
    def fitted(self, source: Source) -> dict[str, Any]:
        rng, device = np.random.default_rng(0), next(self.network.parameters()).device
        count = min(len(source.held_out) * (4 if source.simulates else 1), _CALIBRATION_EXAMPLES)
        items = islice(cycle(rng.permutation(source.held_out).tolist()), count)
        pairs = source.pairs(items, self.cameras, replace(self._scenes, empty=_CALIBRATION_EMPTY).emptied, rng)
        batches = (Batch.of(self.examples(pair), device) for pair in pairs)
        find = partial(masks_of, self.network, mirrored=self.card.mirrored)
        masks = ((_plane(find(self._fit(each.wiener))), _plane(self._fit(each.mask))) for each in batches)
        return {"confidence": fit_confidence(masks)}

    def graph(self) -> onnx.ModelProto:
        round_to_half(self.network)
        return halve_initialisers(self._trace())

    def _trace(self) -> onnx.ModelProto:
        planes = 3 * max(len(self.card.wiener_strengths), 1)
        return trace(self.network, {"wiener": torch.zeros(1, planes, self._side, self._side)}, "mask")

    def _fit(self, planes: Tensor) -> Tensor:
        """To the network's square, as `Detector` does."""
        size = (self._side, self._side)
        return (
            planes
            if planes.shape[2:] == size
            else functional.interpolate(planes, size, mode="bilinear", antialias=True)
        )


def _plane(masks: Tensor) -> np.ndarray:
    return masks[0, 0].clamp(0, 1).cpu().numpy()
