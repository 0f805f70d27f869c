"""RGANet behind its Wiener stage, which all models share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lenscap.errors import LenscapError
from lenscap.training.models.rganet.amplifier import RA
from lenscap.training.models.rganet.decoding import HFD
from lenscap.training.models.rganet.denoiser import Denoiser
from lenscap.training.models.rganet.gaze import RGM
from lenscap.training.models.rganet.layers import normalise, resize
from lenscap.training.models.rganet.parts import Design, Part

# In training about one scene in eight is empty. Taking these log-odds off makes an empty one as likely as not.
_EVEN_ODDS = 2.0


class Look(NamedTuple):
    image: Tensor  # what the OFE gave, normalised
    meaning: Tensor | None  # the backbone's last stage, in the first gaze
    logits: list[Tensor]  # of where the object is, if there is one: P_d1, P_d2 and P_final, at a quarter of the side
    presence: Tensor | None  # N × 1 × 1 × 1 logits of there being one


class RGANet(nn.Module):
    """N × (3 or 6) × S × S linear first results with white at 1, into N × 1 × S × S probabilities of the object."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        without = design.without
        if {Part.SIE, Part.FCE} <= without:
            raise LenscapError("Without both sie and fce the network sees nothing, and only --size paper has fce.")
        self._twice = Part.SECOND_GAZE not in without
        count = 2 if self._twice and not design.shared_gaze else 1
        self.denoiser = Denoiser(1 + design.takes_admm) if design.has_denoiser else None
        self.gazes = nn.ModuleList(RGM(design) for _ in range(count))
        self.ra = RA(design.first_release) if self._twice and Part.RA not in without else None
        self.hfd = HFD(design.width) if self._twice and Part.HFD not in without else None
        summary = 2 * design.width * (1 + self._twice)
        judge = nn.Sequential(nn.Linear(summary, design.width), nn.ReLU(True), nn.Linear(design.width, 1))
        self.presence = None if design.first_release else judge

    def look(self, wiener: Tensor) -> Look:
        image = normalise(wiener)
        if self.denoiser is not None:
            image = self.denoiser(image)
        seen, first, meaning = self.gazes[0](image)
        features, logits = [seen], [first]
        if self._twice:
            if self.ra is None:
                closer, second = self._gaze_again(image)
            else:
                magnification = self.ra(first.detach())
                closer, second = map(magnification.undo, self._gaze_again(magnification.apply(image)))
            features, logits = [seen, closer], [first, second]
        if self.hfd is not None:
            logits.append(self.hfd(image, features, logits))
        if self.presence is None:
            return Look(image, meaning, logits, None)
        joined = torch.cat(features, dim=1)
        summary = torch.cat([joined.mean(dim=(2, 3)), resize(joined, joined.shape[-1] // 4).amax(dim=(2, 3))], dim=1)
        return Look(image, meaning, logits, self.presence(summary)[..., None, None])

    def logits(self, wiener: Tensor) -> list[Tensor]:
        """Those that an ablation leaves. The last one counts."""
        return self.look(wiener).logits

    def _gaze_again(self, image: Tensor) -> list[Tensor]:
        """In a mirror, so that shared weights do not make the same mistakes twice."""
        mirrored = image.flip(3).contiguous(memory_format=torch.channels_last)
        return [each.flip(3) for each in self.gazes[-1](mirrored)[:2]]

    def forward(self, wiener: Tensor) -> Tensor:
        look = self.look(wiener)
        where = resize(look.logits[-1], wiener.shape[-1]).sigmoid()
        return where if look.presence is None else where * (look.presence - _EVEN_ODDS).sigmoid()
