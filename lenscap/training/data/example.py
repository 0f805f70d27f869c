"""What a network learns from, before the Wiener stage and after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lenscap.images.planes import to_planes
from lenscap.inference.networks.first_stage import Preparation, field_plane, network_input, noise_level
from lenscap.inference.networks.model_file import ModelCard
from lenscap.inference.solvers.completion import SolvedInversion, lacks_calibration
from lenscap.inference.solvers.inversion import Inversion


@dataclass(frozen=True, eq=False)
class TrainingPair:
    """One measurement, with its answer."""

    inversion: Inversion
    truth: np.ndarray  # H × W × C, linear: in the scene's units if it is what the camera saw, and else with white at 1
    mask: np.ndarray | None = None  # H × W, from 0 to 1
    in_scene_units: bool = True
    field: np.ndarray | None = None  # the `field_plane`, for a model that takes it
    unsolved: bool = False  # it stands for a camera that no one PSF describes, whose frames get only the filter

    def prepared(self, card: ModelCard) -> "TrainingPair":
        inversion = self.inversion if self.unsolved else Preparation(card)(self.inversion)
        truth = self.truth
        if lacks_calibration(inversion) and isinstance(inversion, SolvedInversion) and self.in_scene_units:
            # No network can tell how much light a camera lost, so it learns to keep `admm`'s brightness.
            truth = truth * np.float32((inversion.scene.mean() + 1e-9) / (truth.mean() + 1e-9))
        field = field_plane(inversion) if card.takes_field else None
        return replace(self, inversion=inversion, truth=truth, field=field)

    def example(self, strengths: Sequence[float]) -> "Example":
        """Through the Wiener stage as inference runs it."""
        planes, white = network_input(self.inversion, strengths)
        return self.with_input(torch.from_numpy(planes), white)

    def with_input(self, wiener: Tensor, white: float) -> "Example":
        truth = torch.from_numpy(to_planes(self.truth)).expand(3, -1, -1) / (white if self.in_scene_units else 1)
        mask = torch.zeros(truth.shape[1:]) if self.mask is None else torch.from_numpy(self.mask)
        field = [] if self.field is None else [torch.from_numpy(self.field).to(wiener)]
        planes = torch.cat([wiener, *field, truth.to(wiener), mask[None].to(wiener)])
        return Example(planes, noise_level(self.inversion.resolution_px))


class Example(NamedTuple):
    planes: Tensor  # the Wiener results and any field plane, then three of the truth and one of the mask
    level: float

    def stored(self) -> "Example":
        return Example(self.planes.detach().clamp(-1000, 1000).half(), self.level)

    def to(self, device: torch.device) -> "Example":
        return Example(self.planes.to(device, non_blocking=True), self.level)

    def cropped(self, side: int | None, rng: np.random.Generator) -> "Example":
        """A random square, mirrored half of the time. With no side, the whole."""
        if side is None:
            return self
        planes = self.planes
        while (short := [min(max(side - size, 0), size - 1) for size in planes.shape[1:]]) != [0, 0]:
            planes = functional.pad(planes, (0, short[1], 0, short[0]), mode="reflect")
        *places, mirrored = rng.random(3).tolist()
        # Drawn past the ends and clipped, so that the scene's edges are seen often enough.
        rooms = (size - side for size in planes.shape[1:])
        top, left = (
            min(max(round(place * (room + side / 3) - side / 6), 0), room)
            for place, room in zip(places, rooms, strict=True)
        )
        planes = planes[:, top : top + side, left : left + side]
        return Example(planes.flip(2) if mirrored < 0.5 else planes, self.level)


@dataclass(frozen=True, eq=False)
class Batch:
    wiener: Tensor  # N × (3 · strengths) × H × W, linear, with white at 1, and then any field plane
    level: Tensor  # N, the `noise_level`
    truth: Tensor  # N × 3 × H × W, linear
    mask: Tensor  # N × 1 × H × W; zeros where the scenes have none

    @classmethod
    def of(cls, examples: Sequence[Example], device: torch.device) -> "Batch":
        planes = torch.stack([example.to(device).planes for example in examples])
        parts = planes.split([planes.shape[1] - 4, 3, 1], dim=1)
        wiener, truth, mask = (part.float().contiguous(memory_format=torch.channels_last) for part in parts)
        levels = torch.tensor([example.level for example in examples])
        return cls(wiener, levels.to(device, non_blocking=True), truth, mask)

    def padded(self, multiple: int) -> "Batch":
        """With its Wiener results grown to a multiple of this, as inference grows them."""
        for axis in (2, 3):
            side = self.wiener.shape[axis]
            places = torch.from_numpy(np.pad(np.arange(side), (0, -side % multiple), mode="symmetric"))
            self = replace(self, wiener=self.wiener.index_select(axis, places.to(self.wiener.device)))
        return self
