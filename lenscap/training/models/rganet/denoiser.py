"""The learnt half of the OFE."""

import torch
from torch import Tensor, nn

from lenscap.training.models.rganet.layers import resize

_WIDTHS = (32, 48, 64)


def _stack(inputs: int, outputs: int, count: int, stride: int = 1) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(True)]
    for _ in range(count - 1):
        layers += [nn.Conv2d(outputs, outputs, 3, padding=1), nn.ReLU(True)]
    for layer in layers[::2]:
        nn.init.kaiming_normal_(layer.weight)  # type: ignore[arg-type]
    return nn.Sequential(*layers)


class Denoiser(nn.Module):
    """A small U-Net that corrects its first input. A backbone that grew up on photographs takes noise for texture."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.down = nn.ModuleList(
            [_stack(3 * inputs, fine, 2, 2), _stack(fine, middle, 2, 2), _stack(middle, coarse, 3, 2)]
        )
        self.up = nn.ModuleList([_stack(coarse + middle, middle, 1), _stack(middle + fine, fine, 1)])
        self.correct = nn.Conv2d(fine, 3, 3, padding=1)
        nn.init.zeros_(self.correct.weight)

    def forward(self, image: Tensor) -> Tensor:
        levels = [image]
        for stack in self.down:
            levels.append(stack(levels[-1]))
        features = levels.pop()
        for stack in self.up:
            finer = levels.pop()
            features = stack(torch.cat([resize(features, finer.shape[-1]), finer], dim=1))
        return image[:, :3] + resize(self.correct(features), image.shape[-1])
