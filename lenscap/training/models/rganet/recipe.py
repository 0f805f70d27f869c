"""How RGANet learns."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from lenscap.errors import LenscapError
from lenscap.inference.networks.model_file import ModelCard
from lenscap.training.choices import Size
from lenscap.training.data.cameras import CameraMix
from lenscap.training.loop.eight_bits import narrow_initialisers
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.rganet.backbone import SIE
from lenscap.training.models.rganet.detection import DetectionRecipe, detector_card
from lenscap.training.models.rganet.layers import normalise, resize
from lenscap.training.models.rganet.losses import structure_loss
from lenscap.training.models.rganet.network import RGANet
from lenscap.training.models.rganet.parts import CONCEALED, DESIGNS, EMPTY, FIRST_RELEASE, Design, Part
from lenscap.training.models.unet import WIENER_STRENGTHS

_PAPER_EPOCHS = 100
_LEAST_OBJECT = 0.001  # of the picture
_LIGHT = {"size": "compact", "backbone": FIRST_RELEASE.backbone, "without": []}  # the design in `rganet-light`'s card
# A camouflaged animal can look just like an empty scene, so the network is never taught to be quite sure of one.
_PRESENCE_IF_EMPTY = 0.04
_PRESENCE_WEIGHT, _PICTURE_WEIGHT, _MEANING_WEIGHT = 1, 3, 4


class RganetRecipe(DetectionRecipe):
    network: RGANet

    def __init__(
        self,
        size: Size = Size.COMPACT,
        without: Iterable[Part] = (),
        concealed: float = CONCEALED,
        pretrained: bool = True,
        teacher: bool = True,
        empty: float = EMPTY,
        backbone: str | None = None,
        input_px: int | None = None,
        int8: bool = False,
        thrifty: bool = False,
        design: Design | None = None,
    ) -> None:
        """With `teacher`, the compact size learns from the clean scene too, and not only from its mask.

        `thrifty` makes the steps cheaper: half of the backbone is held, and only the denoiser is taught.
        A `design` takes the place of the size's own.
        """
        design, self._size, self._asked_without = design or DESIGNS[size], size, frozenset(without)
        self._design = replace(
            design.lacking(*self._asked_without),
            backbone=backbone or design.backbone,
            input_px=input_px or design.input_px,
        )
        if self._design.input_px % 32:
            raise LenscapError(f"--side must be a multiple of 32, and {input_px} is not.")
        super().__init__(RGANet(self._design), self._card(), concealed, empty, pretrained)
        self._usual = self._design == DESIGNS[Size.COMPACT] and not self._asked_without
        self._paper, self._int8 = size is Size.PAPER, int8
        self._taught = teacher and not self._paper
        self._teacher: SIE | None = None
        self._thrifty = thrifty
        if thrifty:
            self.batch_size, self.fresh_per_step, self.validation_examples, self.learning_rate = 12, 5, 60, 7e-5
            self._hold_half()
        if self._paper:
            self.batch_size, self.gpu_batch_size, self.fresh_per_step = 8, 8, 8
            self.learning_rate, self.fine_tuning_rate = 5e-4, 3e-4
            self.cameras = CameraMix(side_px=self._side, framed_px=self._side, zoom=(1.0, 1.0), dimmed=0)

    def _card(self) -> ModelCard:
        design = self._design
        facts: dict[str, Any] = {"size": self._size.value, "backbone": design.backbone, "input_px": design.input_px}
        facts |= {"without": sorted(map(str, design.without - {Part.ADMM}))}  # `corrects_admm` tells of that
        side = design.input_px
        card = detector_card(side, facts, ()) if Part.OFE in design.without else detector_card(side, facts)
        if design.takes_admm:
            card = card.model_copy(update={"corrects_admm": True, "wiener_strengths": WIENER_STRENGTHS})
        # A second look in a mirror costs nothing in training.
        return card.model_copy(update={"mirrored": self._size is Size.COMPACT and Part.SECOND_GAZE in design.without})

    def adopt(self, card: ModelCard) -> Recipe:
        """A model keeps the parts that it has."""
        theirs, ours = card.design, self.card.design
        alike = all(theirs.get(key) == ours.get(key) for key in ("size", "backbone", "input_px"))
        if theirs == _LIGHT and self._usual:
            self.make_light(card.wiener_strengths)
        elif alike:
            without = frozenset(map(Part, theirs["without"])) | (set() if card.corrects_admm else {Part.ADMM})
            if self._asked_without <= without != self._design.without:
                self._design = replace(self._design, without=without)
                self.network, self.card = RGANet(self._design), self._card()
                if self._thrifty:
                    self._hold_half()
        return self

    def part_for(self, card: ModelCard) -> nn.Module | None:
        return super().part_for(card) if card.corrects_admm == self.card.corrects_admm else None

    def _hold_half(self) -> None:
        for sie in (module for module in self.network.modules() if isinstance(module, SIE)):
            sie.hold_first_half()

    def make_light(self, strengths: tuple[float, ...] = (0.5,)) -> None:
        """Take the form of `rganet-light`."""
        if not self._usual:
            raise LenscapError("--light is one whole design. Leave out --size, --backbone, --side and --without.")
        self.network, self._side = RGANet(FIRST_RELEASE), FIRST_RELEASE.input_px
        self.card = detector_card(self._side, _LIGHT, strengths).model_copy(update={"mirrored": True})
        self.fine_tuning_rate, self._thrifty, self._taught = 1e-4, False, False

    def start_afresh(self) -> None:
        super().start_afresh()
        if self._taught and self._pretrained and not self._thrifty and (sie := self.network.gazes[0].sie) is not None:
            assert isinstance(sie, SIE)
            self._teacher = deepcopy(sie).eval().requires_grad_(False)

    def default_steps(self, examples: int) -> int:
        return math.ceil(_PAPER_EPOCHS * examples / self.batch_size) if self._paper else super().default_steps(examples)

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), rate, fused=True) if self._paper else super().optimiser(rate)

    def rate_factor(self, step: int, progress: float) -> float:
        return 0.5 * (1 + math.cos(math.pi * progress)) if self._paper else super().rate_factor(step, progress)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"teacher": self._taught} | ({"thrifty": True} if self._thrifty else {})

    def mask_loss(self, wiener: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
        """Empty scenes teach only that nothing is there. In the mask's loss they would blunt it for camouflage."""
        look, present = self.network.look(wiener), (mask.mean(dim=(1, 2, 3)) > _LEAST_OBJECT).float()
        if look.presence is None:
            return structure_loss(look.logits, mask)
        presence = functional.binary_cross_entropy_with_logits(
            look.presence.flatten().float(), present.clamp(min=_PRESENCE_IF_EMPTY)
        )
        loss = structure_loss(look.logits, mask, present * 3 / len(look.logits)) + _PRESENCE_WEIGHT * presence
        clean = normalise(truth.clamp(0, 2))
        if self._taught and self.network.denoiser is not None:
            loss = loss + _PICTURE_WEIGHT * (look.image - clean).abs().mean()
        if self._teacher is not None and look.meaning is not None:
            if next(self._teacher.parameters()).device != clean.device:
                self._teacher.to(clean.device)
            likeness = functional.cosine_similarity(look.meaning.float(), self._teacher.stages(clean)[-1].float())
            weight = 1 + resize(mask, likeness.shape[-1])[:, 0]  # the object counts twice
            loss = loss + _MEANING_WEIGHT * (weight * (1 - likeness)).sum() / weight.sum()
        return loss

    def _trace(self) -> onnx.ModelProto:
        return narrow_initialisers(super()._trace()) if self._int8 else super()._trace()
