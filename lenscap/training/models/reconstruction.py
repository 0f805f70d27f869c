"""What the recipes of the networks that reconstruct pictures share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lenscap.capture.datasets import Scene
from lenscap.training.data.cameras import CameraMix
from lenscap.training.data.example import Batch
from lenscap.training.data.sources import Source
from lenscap.training.data.variety import Variety
from lenscap.training.loop.muon import Muon
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.srgb import decode, encode, psnr_db

ABSOLUTE = 0.25  # the absolute error's weight in a picture's loss
# An image file's errors are larger, and much of them cannot be learnt. At full weight they would drown the others'.
_FILE_IN_SRGB, _FILE_IN_LIGHT = 0.3, 0.6
# For the light networks. Real cameras' flaws cost so small a network more than they teach it.
PLAIN_CAMERAS = CameraMix(mask_px=(110, 250), calibrated=0.6, framed=0.5, framed_px=160, rough=0, zoom=(0.6, 1.0))


class ReconstructionRecipe(Recipe):
    cameras = CameraMix(square=False, framed_px=224, white_e=(60, 300, 40_000), binned=30, unsolved=0.1)
    learning_rate = 2e-3

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), rate)

    def augment(self, scene: Scene, rng: np.random.Generator) -> Scene:
        return self._variety(scene, rng)

    @cached_property
    def _variety(self) -> Variety:
        return Variety()

    def fitted(self, source: Source) -> dict[str, Any]:
        """On a real camera, a network that has met only random simulated ones corrects over twice too much."""
        generic = source.simulates and source.operator is None and source.target == "shown"
        return {"admm_share": 0.6} if generic and self.card.corrects_admm else {}

    @abstractmethod
    def reconstruct(self, batch: Batch) -> Tensor:
        """Linear images, as inference would give them."""

    def assess(self, batch: Batch) -> tuple[dict[str, float], dict[str, Tensor]]:
        height, width = batch.truth.shape[2:]
        result = self.reconstruct(batch.padded(self.card.size_multiple))[0, :, :height, :width]
        pictures = {"input": encode(batch.wiener[0, :3]), self.card.architecture: encode(result)}
        truth = encode(batch.truth[0])
        return {f"{name}_db": psnr_db(each, truth) for name, each in pictures.items()}, {"scene": truth} | pictures


def estimate_error(encoded: Tensor, batch: Batch) -> Tensor:
    """For a network that takes the field plane. An image file's error counts in linear light too.

    Light that may or may not be there has a far darker mean in sRGB, so the unsure edges of a field would fade away.
    """
    linear = decode(encoded.clamp(max=1.5)) - batch.truth.clamp(max=2.5)
    in_srgb, is_file = _each_error(encoded - encode(batch.truth), ABSOLUTE), batch.wiener[:, -1, 0, 0] >= 0
    return torch.where(is_file, _FILE_IN_SRGB * in_srgb + _FILE_IN_LIGHT * _rms(linear), in_srgb).mean()


def _rms(error: Tensor) -> Tensor:
    return (error.square().mean(dim=(1, 2, 3)) + 1e-6).sqrt()


def pixel_error(encoded: Tensor, truth: Tensor, absolute: float = 0.5) -> Tensor:
    """Each example's root mean square error, which weighs clean and noisy ones more evenly than its square does."""
    return _each_error(encoded - truth, absolute).mean()


def _each_error(error: Tensor, absolute: float) -> Tensor:
    return _rms(error) + absolute * error.abs().mean(dim=(1, 2, 3))
