"""The light form. The light `unet` makes an estimate, which a tiny diffusion corrects a little."""

import torch
from torch import Tensor, nn

from lenscap.inference.networks.haar import BANDS, LOW
from lenscap.inference.networks.model_file import Schedule
from lenscap.training.models.diffusion.high_bands import HighBands
from lenscap.training.models.diffusion.model import Finisher, LowLightDiffusion, diffuse, per_example
from lenscap.training.models.diffusion.wavelet import Haar
from lenscap.training.models.trunk import Residual
from lenscap.training.models.unet import WIDTHS, WIENER_STRENGTHS, UNet

_USUAL_ERROR = 0.06  # of the first estimate's low band, in sRGB
_GUIDE, _CONTEXT, _HIGH = 16, 64, 32  # channels


class _Conditioner(nn.Module):
    """The condition: the first estimate's bands, a guide for the denoiser, and features for the high bands."""

    def __init__(self) -> None:
        super().__init__()
        self.unet, self.haar = UNet(), Haar()
        self.per_level = nn.Parameter(torch.zeros(WIDTHS[0], 1, 1))
        self.guide = nn.Conv2d(WIDTHS[0], _GUIDE, 3, padding=1)

    def forward(self, wiener: Tensor, level: Tensor) -> Tensor:
        estimate, features = self.unet.encoded(wiener, per_example(level.clamp(-1.5, 1.5)) * self.per_level)
        return torch.cat([self.haar(estimate), self.guide(features), features], dim=1)


class _Denoiser(nn.Module):
    """It gives each place a mean and a variance, from which the best guess of the clean latent follows at any ᾱ.

    Where the first estimate is sure, as in a dark frame, the variance is near 0 and none of the noise comes through.
    """

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Conv2d(LOW, _GUIDE, 3, padding=1)
        self.time = nn.Conv2d(2, _GUIDE, 1)
        self.body = nn.Sequential(Residual(_GUIDE), nn.ReLU())
        self.tail = nn.Conv2d(_GUIDE, 2 * LOW, 3, padding=1)
        nn.init.zeros_(self.tail.weight)

    def forward(self, noisy: Tensor, condition: Tensor, share: Tensor) -> Tensor:
        signal, noise = per_example(share).sqrt(), per_example(1 - share)
        time = self.time(torch.cat([signal, noise.sqrt()], dim=1))
        features = self.head(signal * noisy) + condition[:, BANDS : BANDS + _GUIDE] + time
        mean, log_variance = self.tail(self.body(features)).chunk(2, dim=1)
        variance = (2 * log_variance).clamp(-12, 4).exp()
        return mean + signal * variance / (per_example(share) * variance + noise) * (noisy - signal * mean)


class _Finisher(Finisher):
    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(
            nn.Conv2d(2 * LOW + WIDTHS[0], _CONTEXT, 1),
            Residual(_CONTEXT),
            Residual(_CONTEXT),
            nn.Conv2d(_CONTEXT, 3 * _HIGH, 1),
        )
        self.high_bands = HighBands(_HIGH)

    def bands(self, latent: Tensor, condition: Tensor) -> Tensor:
        estimate, high, _, features = condition.split([LOW, BANDS - LOW, _GUIDE, WIDTHS[0]], dim=1)
        low = estimate + _USUAL_ERROR * latent
        context = self.context(torch.cat([4 * low - 2, 8 * latent, features], dim=1))
        return torch.cat([low, self.high_bands(high, context)], dim=1)


class LightDiffusion(LowLightDiffusion):
    """The latent is the first estimate's error, so sampling starts from that estimate."""

    schedule = Schedule(length=200, first_beta=5e-4, last_beta=0.05, steps=10, temperature=0.2)
    wiener_strengths = WIENER_STRENGTHS
    conditioner: _Conditioner

    def __init__(self) -> None:
        super().__init__()
        self.conditioner, self.denoiser, self.finisher = _Conditioner(), _Denoiser(), _Finisher()

    def latent(self, low: Tensor, condition: Tensor) -> Tensor:
        return (low - condition[:, :LOW].detach()) / _USUAL_ERROR

    def forward_loss(self, latent: Tensor, noise: Tensor, condition: Tensor, share: Tensor) -> Tensor:
        """The noise's error over ᾱ, which is the velocity's (Salimans and Ho, 2022), so that the first steps count."""
        error = self.denoiser(diffuse(latent, noise, share), condition, share) - latent
        return ((error.square() / per_example(1 - share)).mean(dim=(1, 2, 3)) + 1e-4).sqrt().mean()
