"""Design masks for the reference rig, take each through the whole chain, and hold `mask score` against the result.

    python -m benchmarks.masks PHOTOS WORK_FOLDER [--models diffusion-light unet admm]

The chain is `calibrate-psf`, `collect` at 0.5 s and `evaluate`, with only `[sim] mask` changed. The first model
scores every mask, and is the one that is predicted. The others score only the design and the reference. A second run
reuses the masks and frames in WORK_FOLDER, which takes 5 MB for each frame.
"""

import argparse
import json
import os
import time
from pathlib import Path

from benchmarks.quality import collected, lenscap
from lenscap.physics.masks.design import design_mask
from lenscap.physics.masks.names import Family
from lenscap.physics.masks.process import PROCESSES
from lenscap.rig.layout import layout_of
from lenscap.rig.select import choose_rig
from lenscap.storage.mask_file import load_mask, save_mask

DESIGNS = ("design", "film-design")
KNOWN = ("film-best-known", *(family.value for family in Family))
GAP_ERRORS = (0.05, -0.05)


def make_masks(work: Path) -> None:
    if not (work / "design.npz").exists():
        start_s, before = time.perf_counter(), os.times()
        lenscap(work, "mask", "design", "--rig", "sim", "--out", "design.npz")
        cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"mask design took {time.perf_counter() - start_s:.0f} s, and {cpu_s:.0f} s of CPU.", flush=True)
    if not (work / "film-design.npz").exists():
        film = design_mask(layout_of(choose_rig("sim")), PROCESSES["film"])
        save_mask(film.best_known, work / "film-best-known.npz")
        save_mask(film.mask, work / "film-design.npz")
    for family in Family:
        if not (work / f"{family}.npz").exists():
            lenscap(work, "mask", "make", family.value, "--rig", "sim", "--out", f"{family}.npz")


def captures(work: Path, photos: Path) -> dict[str, Path]:
    rigs = {"reference": ""} | {name: f'mask = "../{name}.npz"' for name in (*DESIGNS, *KNOWN)}
    rigs |= {f"design-gap{error:+.0%}": f"{rigs['design']}\ngap_error = {error}" for error in GAP_ERRORS}
    return {name: collected(work / name, photos, "0.5", sim) for name, sim in rigs.items()}


def chain_psnr(capture: Path, models: list[str]) -> list[float]:
    options = ("--json", "--no-lpips", *(f"--model={model}" for model in models))
    scores = json.loads(lenscap(capture.parent, "evaluate", capture.name, *options))["scores"]
    return [next(score["psnr"] for score in scores if score["model"] == model) for model in models]


def predictions(work: Path, photos: Path, model: str) -> dict[str, dict]:
    files = (f"{name}.npz" for name in (*DESIGNS, *KNOWN))
    options = ("--rig=sim", f"--dataset={photos}", "--limit=1000", f"--model={model}", "--json")
    document = json.loads(lenscap(work, "mask", "score", *files, *options))
    print(f"A lens is predicted to score {document['lens']['psnr']:.2f} dB.")
    return {Path(score["name"]).stem: score for score in document["scores"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", nargs="+", default=["diffusion-light", "unet", "admm"])
    parser.add_argument("--collect-only", action="store_true", help="stop once the frames are taken")
    arguments = parser.parse_args()
    work, photos, models = arguments.work, arguments.photos.resolve(), arguments.models
    work.mkdir(parents=True, exist_ok=True)
    make_masks(work)
    taken = captures(work, photos)
    if arguments.collect_only:
        return

    predicted, psnr = predictions(work, photos, models[0]), {}
    for name, capture in taken.items():
        psnr[name] = chain_psnr(capture, models if name.startswith(("design", "reference")) else models[:1])
        line = ", ".join(f"{model} {value:.2f} dB" for model, value in zip(models, psnr[name], strict=False))
        if score := predicted.get(name):
            line += "; predicted {psnr:.2f} dB, passes {throughput:.0%}, resolves {resolved:.0f}".format(**score)
        print(f"{name}, simulated: {line}", flush=True)

    best = {name: max(values) for name, values in psnr.items()}
    gains = {name: value - best["reference"] for name, value in best.items()}
    off = min(gain for name, gain in gains.items() if name.startswith("design-gap"))
    print(f"The design gains {gains['design']:.2f} dB, or {off:.2f} dB with the gap off.")
    rival = max((name for name in KNOWN if not load_mask(work / f"{name}.npz").process.is_relief), key=best.__getitem__)
    print(f"The design for film gains {best['film-design'] - best[rival]:.2f} dB over {rival}.")
    misses = sorted(score["psnr"] - psnr[name][0] for name, score in predicted.items())
    print(f"Over {len(misses)} masks, the prediction is off by {misses[0]:+.2f} to {misses[-1]:+.2f} dB.")


if __name__ == "__main__":
    main()
