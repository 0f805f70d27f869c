"""Training the `unet` network."""

import math
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lenscap.capture.datasets import Dataset
from lenscap.errors import LenscapError
from lenscap.inference.model_file import ModelCard
from lenscap.storage.atomic import replacing
from lenscap.training.examples import EXAMPLE_PX, examples
from lenscap.training.export import export_model
from lenscap.training.unet import SIZE_MULTIPLE, WIENER_STRENGTHS, UNet, encode

_BATCH = 8
_CROP_PX = 160
_LEARNING_RATE = 1e-3
# Making an example costs more than learning from it, so each stays in a pool and is drawn several times.
_POOL = 1000
_STEPS_PER_EXAMPLE = 2
_VALIDATION_EXAMPLES = 32
_CHECKPOINT_STEPS = 500


def train_unet(
    dataset: Dataset,
    out: Path,
    steps: int,
    seed: int = 0,
    on_step: Callable[[int], None] = lambda _: None,
    say: Callable[[str], None] = lambda _: None,
) -> ModelCard:
    """Train, resuming from a checkpoint beside `out` if there is one, and export."""
    run = {"dataset": Path(dataset.name).name, "fingerprint": dataset.check(), "steps": steps, "seed": seed}
    usable = [index for index, entry in enumerate(dataset.entries) if entry.split != "test"]
    if len(usable) < 2:
        raise LenscapError(
            f"Training needs two pictures or more outside the Test split, and {dataset.name} has {len(usable)}."
        )
    held_out = usable[:: min(len(usable), 25)]
    training = sorted(set(usable) - set(held_out))

    def load(index: int) -> np.ndarray:
        return dataset.load(index).image

    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    checkpoint = out.with_name(out.name + ".checkpoint")
    done = _resume(checkpoint, run, model, optimiser) if checkpoint.exists() else 0

    rng = np.random.default_rng([seed, done, 1])
    stream = examples(load, training, WIENER_STRENGTHS, rng)
    validation = list(
        islice(
            examples(load, held_out, WIENER_STRENGTHS, np.random.default_rng(seed)),
            min(_VALIDATION_EXAMPLES, 4 * len(held_out)),
        )
    )
    pool = deque(islice(stream, min(steps - done, _POOL // 10)), maxlen=_POOL)
    for step in range(done + 1, steps + 1):
        if step % _STEPS_PER_EXAMPLE == 0:
            pool.append(next(stream))
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * _schedule(step, steps)
        loss = _loss(model, _batch(pool, rng).to(device, memory_format=torch.channels_last))
        if not loss.isfinite():
            raise LenscapError(f"Training diverged at step {step}. Run it again to go on from the last checkpoint.")
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
        on_step(step)
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            with replacing(checkpoint) as scratch:
                torch.save(
                    {"run": run, "step": step, "model": model.state_dict(), "optimiser": optimiser.state_dict()},
                    scratch,
                )
            say(
                "Step {}: {unet_db:.2f} dB on held-out scenes, from Wiener's {wiener_db:.2f} dB.".format(
                    step, **_validate(model, validation)
                )
            )

    facts = run | {"scenes": len(training), "validation": _validate(model, validation)}
    card = ModelCard(wiener_strengths=WIENER_STRENGTHS, size_multiple=SIZE_MULTIPLE, training=facts)
    export_model(model, card, out)
    checkpoint.unlink()
    return card


def _resume(path: Path, run: dict, model: UNet, optimiser: torch.optim.Optimizer) -> int:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise LenscapError(
            f"{path} is not a checkpoint that can be read. Delete it, or choose another --out."
        ) from error
    if not isinstance(state, dict) or state.get("run") != run:
        raise LenscapError(
            f"{path} belongs to a run with other data, steps or seed. Delete it, or choose another --out."
        )
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])


def _schedule(step: int, steps: int) -> float:
    return min(step / min(200, steps / 10), 1) * (0.51 + 0.49 * math.cos(math.pi * step / steps))


def _batch(pool: Sequence[np.ndarray], rng: np.random.Generator) -> Tensor:
    crops = []
    for index in rng.integers(len(pool), size=_BATCH):
        # Drawn past the ends and clipped, so that the scene's edges are seen often enough.
        top, left = np.clip(rng.integers(-32, EXAMPLE_PX - _CROP_PX + 33, 2), 0, EXAMPLE_PX - _CROP_PX)
        crop = torch.from_numpy(pool[index][:, top : top + _CROP_PX, left : left + _CROP_PX])
        crops.append(crop.flip(2) if rng.random() < 0.5 else crop)
    return torch.stack(crops).float()


def _loss(model: UNet, batch: Tensor) -> Tensor:
    """Each example's root mean square error, which weighs clean and noisy ones more evenly than its square does."""
    fast_bfloat16 = batch.is_cuda or torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast(batch.device.type, torch.bfloat16, enabled=fast_bfloat16):
        result = model.encoded(batch[:, :-3])
    error = result - encode(batch[:, -3:])
    return (error.square().mean(dim=(1, 2, 3)) + 1e-6).sqrt().mean() + 0.5 * error.abs().mean()


@torch.no_grad()
def _validate(model: UNet, validation: list[np.ndarray]) -> dict[str, float]:
    def psnr_db(image: Tensor, truth: Tensor) -> float:
        return -10 * math.log10((encode(image.clamp(0, 1)) - encode(truth.clamp(0, 1))).square().mean().item() + 1e-12)

    device = next(model.parameters()).device
    batches = (torch.from_numpy(example)[None].float().to(device) for example in validation)
    scores = [[psnr_db(image, each[:, -3:]) for image in (each[:, :3], model(each[:, :-3]))] for each in batches]
    wiener_db, unet_db = np.mean(scores, axis=0).round(2).tolist()
    return {"wiener_db": wiener_db, "unet_db": unet_db}
