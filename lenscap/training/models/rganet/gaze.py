"""The region gaze module."""

import torch
from torch import Tensor, nn

from lenscap.training.models.rganet.backbone import SIE, STRIDES
from lenscap.training.models.rganet.frequency import FCE
from lenscap.training.models.rganet.fusion import SFFF
from lenscap.training.models.rganet.layers import conv, double_conv, resize
from lenscap.training.models.rganet.parts import Design, Part


class RGM(nn.Module):
    """An image into features and the object's logits, both at a quarter of its side, and the backbone's last stage."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        without = design.without
        self.sie = None if Part.SIE in without else SIE(design.backbone, design.width, design.input_px)
        self.fce = None if Part.FCE in without else FCE(design.width, design.radius, not design.first_release)
        both = self.sie is not None and self.fce is not None
        self.sfff = None if Part.SFFF in without else nn.ModuleList(SFFF(design, both) for _ in STRIDES)
        self.decoders = nn.ModuleList(double_conv(design.width, design.width) for _ in STRIDES)
        self.merge = nn.Sequential(
            conv(len(STRIDES) * design.width, design.width, design.joining_kernel), conv(design.width, design.width)
        )
        self.predict = nn.Conv2d(design.width, 1, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        sides = [image.shape[-1] // stride for stride in STRIDES]
        pyramids, meaning = [], None
        if self.sie is not None:
            stages = self.sie.stages(image)
            pyramids, meaning = [self.sie.pyramid(stages)], stages[-1]
        if self.fce is not None:
            frequency = self.fce(image)
            pyramids.append([resize(frequency, side) for side in sides])
        decoded: list[Tensor] = []
        for level in reversed(range(len(STRIDES))):
            cues = [pyramid[level] for pyramid in pyramids]
            fused = sum(cues[1:], cues[0]) if self.sfff is None else self.sfff[level](*cues)
            if decoded:
                fused = fused + resize(decoded[-1], sides[level])
            decoded.append(self.decoders[level](fused))
        features = self.merge(torch.cat([resize(each, sides[0]) for each in decoded], dim=1))
        return features, self.predict(features), meaning
