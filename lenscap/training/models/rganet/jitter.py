"""Changes to examples after the camera. They cost little, so an example that is drawn again looks new."""

import torch
from torch import Tensor
from torch.nn import functional

_MOVED = 0.5  # the share; the rest keep the scene's edges where inference has them


def jitter(wiener: Tensor, truth: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Mirror, zoom, stretch, turn and shift all alike, and change the first two's colour and brightness."""
    count = len(wiener)

    def spread(*shape: int) -> Tensor:
        return 2 * torch.rand(count, *shape, device=wiener.device) - 1

    moved = torch.rand(count, 1, 1, device=wiener.device) < _MOVED
    change = 0.12 * spread(2, 3) + (0.15 * spread(1, 1) - 0.05) * torch.eye(2, 3, device=wiener.device)
    affine = torch.eye(2, 3, device=wiener.device) + moved * change
    affine[:, 0] *= torch.where(spread(1) < 0, -1.0, 1.0)
    grid = functional.affine_grid(affine, list(mask.shape), align_corners=False)
    planes = torch.cat([wiener, truth, mask], dim=1)
    planes = functional.grid_sample(planes, grid, padding_mode="reflection", align_corners=False)
    *pictures, mask = planes.split(3, dim=1)

    saturation, gain = 0.95 + 0.3 * spread(1, 1, 1), (0.35 * spread(1, 1, 1) + 0.15 * spread(3, 1, 1)).exp()
    *inputs, truth = (gain * torch.lerp(each.mean(dim=1, keepdim=True), each, saturation) for each in pictures)
    wiener, truth = (each.contiguous(memory_format=torch.channels_last) for each in (torch.cat(inputs, dim=1), truth))
    return wiener, truth, mask
