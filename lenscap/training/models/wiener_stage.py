"""The Wiener stage in PyTorch, with a PSF and strengths that learn. RGANet's paper calls it the OFE."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from lenscap.images.planes import to_image, to_planes
from lenscap.inference.networks.model_file import LearntPsf
from lenscap.inference.solvers.completion import SolvedInversion
from lenscap.inference.solvers.inversion import FourierInversion
from lenscap.physics.deconvolution.wiener import Wiener, wiener_filter
from lenscap.physics.operators.views import ScreenView, View
from lenscap.physics.psf import normalise_psf
from lenscap.training import differentiable
from lenscap.training.data.example import Example, TrainingPair


class WienerStage(nn.Module):
    """`Wiener.invert` and the view, with gradients. The edge fill and λ's fit keep the calibrated PSF, as in inference.

    Both parameters are logarithms of factors, so the PSF stays positive and within its pattern.
    """

    def __init__(self, wiener: Wiener, strengths: Sequence[float], psf: np.ndarray | None = None) -> None:
        """`psf` is one that was learnt before, to go on from."""
        super().__init__()
        self.wiener = wiener
        self.start = nn.Buffer(torch.from_numpy(to_planes(wiener.psf if psf is None else psf)), persistent=False)
        self.log_psf_gain = nn.Parameter(torch.zeros_like(self.start))
        self.log_strengths = nn.Parameter(torch.tensor(strengths).log())

    def parameter_groups(self) -> list[dict]:
        # Adam moves every pixel of the PSF at about its rate, with or without cause, so that one is slow.
        return [
            {"params": [self.log_psf_gain], "lr": 2e-4, "weight_decay": 0.0},
            {"params": [self.log_strengths], "lr": 2e-3, "weight_decay": 0.0},
        ]

    def psf(self) -> Tensor:
        planes = self.start * self.log_psf_gain.exp()
        return planes / planes.sum(dim=(1, 2), keepdim=True)

    def learnt(self) -> tuple[LearntPsf, tuple[float, ...]]:
        psf = normalise_psf(to_image(self.psf().detach().cpu().numpy()))
        return LearntPsf(psf, self.wiener.psf), tuple(self.log_strengths.exp().tolist())

    def forward(self, pairs: Sequence[TrainingPair]) -> list[Example]:
        (rows, columns), (height, width) = self.wiener.convolution.shape, self.start.shape[1:]
        padded = functional.pad(self.psf(), (0, columns - width, 0, rows - height))
        transfer = torch.fft.rfft2(padded.roll((-(height // 2), -(width // 2)), (1, 2)))
        power = transfer.real.square() + transfer.imag.square()
        return [self._example(pair, transfer, power) for pair in pairs]

    def _example(self, pair: TrainingPair, transfer: Tensor, power: Tensor) -> Example:
        assert isinstance(pair.inversion, FourierInversion)
        wiener, analysis, view = self.wiener, pair.inversion.analysis, pair.inversion.operator.view
        fallback, floor = np.zeros_like(analysis.filled.spectrum), np.zeros_like(analysis.prior)
        fallback[wiener.low], floor[wiener.low] = analysis.filled.fallback, wiener.weak_transfer
        spectrum, extra, prior = map(self._tensor, (analysis.filled.spectrum, fallback, analysis.prior))
        priors = self.log_strengths.exp()[:, None, None, None] * prior
        totals = power + self._tensor(floor) + priors
        if analysis.expected is not None:
            extra = extra + priors * self._tensor(analysis.expected)
        solved = torch.fft.irfft2(wiener_filter(spectrum, transfer, totals) + extra / totals, wiener.convolution.shape)
        scenes = self._extract(solved[wiener.convolution.window], view)
        if isinstance(pair.inversion, SolvedInversion):
            scenes = torch.cat([self._tensor(to_planes(pair.inversion.scene))[None], scenes[1:]])
        white = view.white(to_image(scenes[0].detach().cpu().numpy()))
        return pair.with_input(scenes.expand(-1, 3, -1, -1).flatten(0, 1) / white, white)

    def _extract(self, solved: Tensor, view: View) -> Tensor:
        if not isinstance(view, ScreenView):  # it only moves pixels, so its transpose undoes it
            return differentiable(view.operator((*solved.shape[2:], solved.shape[1]))).adjoint(solved)
        if view.blur_px:
            solved = gaussian_blur(solved, round(8 * view.blur_px + 1) | 1, view.blur_px)  # OpenCV's kernel size
        grid = self._tensor(view.grid / (np.array(solved.shape[:1:-1], np.float32) - 1) * 2 - 1)
        upright = functional.grid_sample(solved, grid.expand(len(solved), -1, -1, -1), "bicubic", align_corners=True)
        return differentiable(view.correction)(upright)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.start.device)
