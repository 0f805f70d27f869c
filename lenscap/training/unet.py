"""The `unet` network: a small U-Net that cleans up Wiener results, as in FlatNet (Khan et al., 2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

# The usual filter, and a weaker one that still holds the detail which the usual one smooths away with the noise.
WIENER_STRENGTHS = (1.0, 0.15)
_FOLD = 4
SIZE_MULTIPLE = 8 * _FOLD


def encode(linear: Tensor) -> Tensor:
    """The sRGB curve, carried on above white."""
    return torch.where(linear > 0.0031308, 1.055 * linear.clamp(min=0.0031308) ** (1 / 2.4) - 0.055, 12.92 * linear)


def decode(encoded: Tensor) -> Tensor:
    return torch.where(encoded > 0.04045, ((encoded.clamp(min=0.04045) + 0.055) / 1.055) ** 2.4, encoded / 12.92)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(functional.relu(self.first(features)))


class UNet(nn.Module):
    """N × 6 × H × W linear Wiener results with white at 1, into N × 3 × H × W linear RGB.

    Pixels are folded 4 × 4 into channels first, so that the convolutions run on a sixteenth of the area.
    """

    def __init__(self, widths: tuple[int, ...] = (48, 64, 96, 128)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.head = nn.Conv2d(3 * len(WIENER_STRENGTHS) * _FOLD**2, widths[0], 1)
        self.encoders = nn.ModuleList(Residual(narrow) for narrow, _ in steps)
        self.downs = nn.ModuleList(nn.Conv2d(narrow, wide, 2, stride=2) for narrow, wide in steps)
        self.middle = Residual(widths[-1])
        self.ups = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in reversed(steps))
        self.decoders = nn.ModuleList(Residual(narrow) for narrow, _ in reversed(steps))
        self.tail = nn.Conv2d(widths[0], 3 * _FOLD**2, 3, padding=1)
        nn.init.zeros_(self.tail.weight)

    def encoded(self, wiener: Tensor) -> Tensor:
        """The result in sRGB, where the loss is taken."""
        # Like sRGB above the noise, but straight through zero: noise that was clipped there could not be averaged out.
        squeezed = torch.asinh(wiener * 8) / 2.8
        features = self.head(functional.pixel_unshuffle(2 * squeezed - 0.8, _FOLD))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(features))
            features = down(skips[-1])
        features = self.middle(features)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(functional.interpolate(up(features), scale_factor=2.0, mode="bilinear") + skips.pop())
        return squeezed[:, :3] + functional.pixel_shuffle(self.tail(features), _FOLD).float()

    def forward(self, wiener: Tensor) -> Tensor:
        return decode(self.encoded(wiener).clamp(min=0))
