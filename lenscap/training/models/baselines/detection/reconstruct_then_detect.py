"""The usual way, which RGANet's paper tries in its appendix: first make a picture, and then look for the object."""

from torch import Tensor

from lenscap.training.models.baselines.detection.base import MaskNetwork
from lenscap.training.models.reconstruction import pixel_error
from lenscap.training.models.rganet.losses import structure_loss
from lenscap.training.models.rganet.network import RGANet
from lenscap.training.models.rganet.parts import Design, Part
from lenscap.training.models.srgb import decode, encode
from lenscap.training.models.unet import WIENER_STRENGTHS, UNet


class Network(MaskNetwork):
    """`unet`, and then RGANet's own gazes, so that only the first stage differs from RGANet's.

    Both learn in every step: the first from the clean scene alone, and the second from the mask alone.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.reconstructor, self.detector = UNet(), RGANet(design.lacking(Part.DENOISER))

    def _picture(self, wiener: Tensor) -> Tensor:
        """In sRGB. The one Wiener result stands for each of those that `unet` takes."""
        return self.reconstructor.encoded(wiener.repeat(1, len(WIENER_STRENGTHS), 1, 1))[0]

    def _detect(self, picture: Tensor) -> list[Tensor]:
        return self.detector.logits(decode(picture.detach().clamp(min=0)))

    def logits(self, wiener: Tensor) -> list[Tensor]:
        return self._detect(self._picture(wiener))

    def loss(self, wiener: Tensor, truth: Tensor, mask: Tensor, progress: float) -> Tensor:
        picture = self._picture(wiener)
        return pixel_error(picture, encode(truth)) + structure_loss(self._detect(picture), mask)
