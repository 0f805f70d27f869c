"""Rebuild the shipped reconstruction weights.

    python scripts/train_shipped.py PHOTOS WORK_FOLDER

`unet` grows from `unet-light`, and each diffusion from its `unet`. An interrupted run goes on where it stopped.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import torch

from lenscap.inference.networks.model_file import SHIPPED
from lenscap.training.loop.export import load_parameters, write_model
from lenscap.training.loop.fine_tuning import StartingModel
from lenscap.training.models.unet import UNet, UNetRecipe

RUNS = {
    "first": "unet --light --steps 12000 --batch 8",
    "unet-light": "unet --from first.onnx --steps 3000 --batch 8",
    "diffusion-light": "diffusion --from unet-light.onnx",
    "unet": "unet --from widened.onnx --steps 16500 --learning-rate 0.001",
    "diffusion": "diffusion --from unet.onnx --steps 12000 --learning-rate 0.002 --lpips-weight 1.5",
    "pnp": "denoiser --steps 5000",
}


def widen(light: Path, out: Path) -> None:
    """A full-sized `unet` that computes what this light one does. Its further channels have no say yet."""
    torch.manual_seed(0)
    load_parameters(small := UNet(), light)
    recipe, known = UNetRecipe(), small.state_dict()
    for name, tensor in recipe.network.state_dict().items():
        # Where the light network has one block, this has two in a row.
        old = known.get(name, known.get(name.replace(".0.first", ".first").replace(".0.second", ".second")))
        if old is not None:
            tensor[: len(old)] = 0
            tensor[tuple(map(slice, old.shape))] = old
        elif name.endswith(("second.bias", "field.weight")):
            tensor.zero_()
    start = StartingModel.open(light)
    learnt = {"training": {"started_from": start.facts}, "scenes": start.model.card.scenes}
    write_model(recipe.graph(), recipe.card.model_copy(update=learnt), None, out)


if __name__ == "__main__":
    photos, work = (Path(name).resolve() for name in sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    for name, options in RUNS.items():
        if name == "unet":
            widen(work / "unet-light.onnx", work / "widened.onnx")
        if not (work / f"{name}.onnx").exists():
            command = [sys.executable, "-m", "lenscap", "train", *options.split(), str(photos), f"--out={name}.onnx"]
            subprocess.run(command, cwd=work, check=True)
    for name in RUNS.keys() - {"first"}:
        shutil.copy(work / f"{name}.onnx", SHIPPED)
