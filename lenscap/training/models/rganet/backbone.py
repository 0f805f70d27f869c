"""Spatial information encoding: a pretrained backbone from timm, as a pyramid of feature maps."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from lenscap.errors import LenscapError
from lenscap.training.models.rganet.layers import conv, resize

STRIDES = (4, 8, 16, 32)
_TOKEN_PX = 8


class _Patches(nn.Conv2d):
    """A convolution whose stride is its kernel, as a matrix product, whose gradient into the image is cheap."""

    def forward(self, image: Tensor) -> Tensor:
        patches = functional.pixel_unshuffle(image, self.kernel_size[0]).permute(0, 2, 3, 1)
        return functional.linear(patches, self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


class SIE(nn.Module):
    """A normalised image, whose side is a multiple of 32, into four maps of `width` channels at `STRIDES`.

    A plain vision transformer has no pyramid. It gets a token for each 8 pixels, and all maps draw on its later half.
    """

    def __init__(self, name: str, width: int, input_px: int = 128) -> None:
        super().__init__()
        self._name, self._plain = name, timm.models.is_model_in_modules(name, ["vision_transformer"])
        self._options: dict[str, Any] = {"features_only": True}
        if self._plain:
            self._options = {}
            self._patch_px = self._create(depth=1).patch_embed.patch_size[0]
            side = input_px // _TOKEN_PX * self._patch_px
            self._options = {"img_size": side, "dynamic_img_size": True, "num_classes": 0}
        self.backbone = self._create(drop_path_rate=0.1)
        if self._plain:
            patches = self.backbone.patch_embed
            patches.proj = _Patches(3, self.backbone.embed_dim, self._patch_px, bias=patches.proj.bias is not None)
            self.heads = nn.ModuleList([conv(len(STRIDES) * self.backbone.embed_dim, len(STRIDES) * width, 1)])
        elif tuple(self.backbone.feature_info.reduction()[-4:]) == STRIDES:
            self.heads = nn.ModuleList(conv(each, width, 1) for each in self.backbone.feature_info.channels()[-4:])
        else:
            raise self._unfit()

    def fetch_pretrained(self) -> None:
        try:
            self.backbone.load_state_dict(self._create(pretrained=True).state_dict())
        except OSError as error:
            raise LenscapError(
                f"The weights of timm/{self._name} could not be fetched from Hugging Face ({type(error).__name__}). "
                "Check the connection, or start from random weights with --no-pretrained."
            ) from error

    def hold_first_half(self) -> None:
        """Of a plain transformer, so that no gradient has to pass through it. Nor are blocks skipped at random."""
        if self._plain:
            self.backbone.requires_grad_(False)
            for part in (self.backbone.blocks[len(self.backbone.blocks) // 2 :], self.backbone.norm):
                part.requires_grad_(True)
            for block in self.backbone.blocks:
                block.drop_path1 = block.drop_path2 = nn.Identity()

    def stages(self, image: Tensor) -> list[Tensor]:
        """The backbone's own four maps. The last knows most of what things are."""
        if not self._plain:
            return list(self.backbone(image))[-4:]
        tokens, depth = image.shape[-1] // _TOKEN_PX, len(self.backbone.blocks)
        for attention in (module for module in self.backbone.modules() if hasattr(module, "fused_attn")):
            attention.fused_attn = image.is_cuda  # for so few tokens, a CPU is quicker without
        image = image if self.backbone.pos_embed.requires_grad else image.detach()
        enlarged = functional.interpolate(image, tokens * self._patch_px, mode="bilinear")
        taken = [depth * sixths // 6 - 1 for sixths in (3, 4, 5, 6)]
        blocks = self.backbone.forward_intermediates(
            enlarged, indices=taken, norm=True, output_fmt="NLC", intermediates_only=True
        )
        return [each.unflatten(1, (tokens, tokens)).permute(0, 3, 1, 2) for each in blocks]

    def pyramid(self, stages: list[Tensor]) -> list[Tensor]:
        if not self._plain:
            return [head(stage) for head, stage in zip(self.heads, stages, strict=True)]
        joined = torch.cat([each.permute(0, 2, 3, 1) for each in stages], dim=3).permute(0, 3, 1, 2)
        levels, side = self.heads[0](joined).chunk(len(STRIDES), dim=1), joined.shape[-1] * _TOKEN_PX
        packed = (level.contiguous(memory_format=torch.channels_last) for level in levels)
        return [resize(level, side // stride) for level, stride in zip(packed, STRIDES, strict=True)]

    def forward(self, image: Tensor) -> list[Tensor]:
        return self.pyramid(self.stages(image))

    def _create(self, **options: Any) -> Any:
        try:
            return timm.create_model(self._name, **self._options, **options)
        except (RuntimeError, TypeError) as error:
            raise self._unfit(f" ({error})") from error

    def _unfit(self, cause: str = "") -> LenscapError:
        return LenscapError(
            f"`{self._name}` cannot be the backbone{cause}. Give timm's name of a plain vision transformer, or of a "
            "network with four stages, such as convnext_atto.d2_in1k."
        )
