"""The `unet` network: a U-Net that cleans up Wiener results, as in FlatNet (Khan et al., 2020)."""

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from lenscap.inference.networks.model_file import ModelCard
from lenscap.training.data.example import Batch
from lenscap.training.loop.export import any_size, trace
from lenscap.training.loop.half_precision import halve_initialisers, round_to_half
from lenscap.training.loop.precision import mixed_precision
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.reconstruction import PLAIN_CAMERAS, ReconstructionRecipe, estimate_error, pixel_error
from lenscap.training.models.srgb import asinh_curve, decode, encode
from lenscap.training.models.trunk import Trunk

# The usual filter, and a weaker one that still holds the detail which the usual one smooths away with the noise.
WIENER_STRENGTHS = (1.0, 0.15)
WIDTHS = (48, 64, 96, 128)
FOLD = 4
SIZE_MULTIPLE = 8 * FOLD


class UNet(Trunk):
    """Two linear first results with white at 1, and any field plane, as N × C × H × W, into linear RGB.

    Pixels are folded 4 × 4 into channels first, so that the convolutions run on a sixteenth of the area.
    """

    def __init__(self, widths: tuple[int, ...] = WIDTHS, depth: int = 1, takes_field: bool = False) -> None:
        super().__init__(widths, depth)
        self.head = nn.Conv2d(3 * len(WIENER_STRENGTHS) * FOLD**2, widths[0], 1)
        self.field = nn.Conv2d(1, widths[0], 1, bias=False) if takes_field else None
        self.tail = nn.Conv2d(widths[0], 3 * FOLD**2, 3, padding=1)
        nn.init.zeros_(self.tail.weight)

    def features(self, curved: Tensor, bias: Tensor | float = 0) -> Tensor:
        """At a quarter of the sides. `bias` is added to the first ones."""
        return self.mix(self.head(functional.pixel_unshuffle(2 * curved - 0.8, FOLD)) + bias)

    def encoded(self, wiener: Tensor, bias: Tensor | float = 0) -> tuple[Tensor, Tensor]:
        """The result in sRGB, and the features that it came from."""
        if self.field:
            wiener, bias = wiener[:, :-1], bias + self.field(wiener[:, -1:, ::FOLD, ::FOLD])
        features = self.features(curved := asinh_curve(wiener), bias)
        return curved[:, :3] + functional.pixel_shuffle(self.tail(features), FOLD).float(), features

    def forward(self, wiener: Tensor) -> Tensor:
        return decode(self.encoded(wiener)[0].clamp(min=0))


def wide_unet() -> UNet:
    return UNet((64, 96, 128, 192), depth=2, takes_field=True)


class UNetRecipe(ReconstructionRecipe):
    network: UNet
    batch_size, fresh_per_step, pool_size = 12, 1, 1500
    fine_tuning_rate = 6e-4
    gpu_batch_size, gpu_crop_px = 48, 224

    def __init__(self, light: bool = False) -> None:
        wide = not light
        self.network = wide_unet() if wide else UNet()
        self.cameras = self.cameras if wide else PLAIN_CAMERAS
        self.card = ModelCard(
            wiener_strengths=WIENER_STRENGTHS,
            corrects_admm=wide,
            takes_field=wide,
            size_multiple=SIZE_MULTIPLE,
            design={"wide": True} if wide else {},
        )

    def adopt(self, card: ModelCard) -> Recipe:
        return UNetRecipe(light=True) if card.architecture == "unet" and not card.design else self

    def default_steps(self, examples: int) -> int:
        return 10_000

    def loss(self, batch: Batch) -> Tensor:
        with mixed_precision(batch.wiener):
            result, _ = self.network.encoded(batch.wiener)
        return estimate_error(result, batch) if self.card.takes_field else pixel_error(result, encode(batch.truth))

    def reconstruct(self, batch: Batch) -> Tensor:
        return self.network(batch.wiener)

    def graph(self) -> onnx.ModelProto:
        wiener = torch.zeros(1, 3 * len(WIENER_STRENGTHS) + self.card.takes_field, 3 * SIZE_MULTIPLE, 4 * SIZE_MULTIPLE)
        round_to_half(self.network)
        return halve_initialisers(trace(self.network, {"wiener": wiener}, "image", (any_size(SIZE_MULTIPLE),)))
