"""How the default form learns. Its estimate, its denoiser and its finisher each have a loss of their own."""

import torch
from torch import Tensor
from torch.nn import functional

from lenscap.inference.networks.haar import LOW
from lenscap.inference.networks.model_file import ModelCard
from lenscap.training.choices import Size
from lenscap.training.data.example import Batch
from lenscap.training.data.sources import Source
from lenscap.training.loop.precision import mixed_precision
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.diffusion.light_recipe import LightRecipe
from lenscap.training.models.diffusion.losses import ssim
from lenscap.training.models.diffusion.recipe import EstimatingRecipe
from lenscap.training.models.diffusion.wide import WideDiffusion
from lenscap.training.models.reconstruction import ABSOLUTE, estimate_error, pixel_error
from lenscap.training.models.srgb import encode, psnr_db
from lenscap.training.models.unet import SIZE_MULTIPLE


class WideRecipe(EstimatingRecipe):
    network: WideDiffusion
    lpips_weight = 1.0
    batch_size, crop_px = 8, 128
    gpu_batch_size, gpu_crop_px = 64, 224
    learning_rate, fine_tuning_rate = 2e-3, 1e-3
    max_gradient = 1.0

    def __init__(self, lpips_weight: float | None = None) -> None:
        super().__init__(WideDiffusion(), {"size": Size.COMPACT.value, "wide": True}, lpips_weight)
        self._asked_lpips_weight = lpips_weight
        self.card = self.card.model_copy(update={"corrects_admm": True, "takes_field": True})

    def adopt(self, card: ModelCard) -> Recipe:
        is_light = not card.design.get("wide") and card.architecture in ("unet", "diffusion")
        return LightRecipe(self._asked_lpips_weight) if is_light else self

    def suit(self, source: Source, start: ModelCard) -> None:
        """A `unet` that has learnt from this very data has little to gain. Holding it makes the steps quicker."""
        if start.architecture == "unet" and start.corrects_admm and source.facts.items() <= start.training.items():
            self._unet.requires_grad_(False)

    def loss(self, batch: Batch) -> Tensor:
        network, haar, truth = self.network, self.network.finisher.haar, encode(batch.truth)
        low = haar(truth)[:, :LOW]
        few = -(-len(truth) // 4)  # of the batch are finished, since LPIPS costs more than all the rest
        steps = (3, 4, 6, 10)[int(torch.randint(4, ()))]  # so that users may ask for others
        with mixed_precision(truth):
            estimate, features = network.conditioner.unet.encoded(batch.wiener)
        bands = haar(estimate.detach())  # no other loss reaches the estimate, so it stays the picture of least error
        with mixed_precision(truth):
            condition = network.conditioner.condition(bands, features.detach(), batch.level)
            loss = 0.1 * self._forward_loss(low, condition)
            # With a gradient, the pictures' losses would teach the denoiser to ignore its noise.
            with torch.no_grad():
                latent = network.sample(torch.randn_like(low[:few]), condition[:few], steps)
            bands = network.finisher.bands(latent, condition[:few])
        loss += estimate_error(estimate, batch) + 0.03 * network.error_loss(low, condition)
        result, truth = haar.inverse(bands), truth[:few]
        # For the same reason, the finisher is not blamed for the sample's own error.
        unsampled = result - functional.interpolate(network.finisher.sampled(latent, condition[:few]), scale_factor=4)
        loss += pixel_error(unsampled, truth, ABSOLUTE) + 0.05 * (1 - ssim(unsampled, truth))
        return loss + self._perceptual_loss(result, truth)

    def assess(self, batch: Batch) -> tuple[dict[str, float], dict[str, Tensor]]:
        scores, pictures = super().assess(batch)
        height, width = batch.truth.shape[2:]
        estimate = self.network.conditioner.unet.encoded(batch.padded(SIZE_MULTIPLE).wiener)[0][0, :, :height, :width]
        scores["estimate_db"] = psnr_db(estimate, pictures["scene"])
        for name, picture in {"estimate": estimate, "diffusion": pictures["diffusion"]}.items() if self._lpips else ():
            distance = self._perceptual_loss(picture[None].clamp(0, 1), pictures["scene"][None].clamp(0, 1))
            scores[f"{name}_lpips"] = float(distance) / self.lpips_weight
        return scores, pictures | {"estimate": estimate}
