"""Score the default calibration beside one PSF alone, and beside a calibration made with no point source.

    python -m benchmarks.variation PHOTOS WORK_FOLDER [--rigs reference rough wide] [--exposure 0.5]

All calibrations of a simulated rig are scored on the same frames. A second run reuses those in WORK_FOLDER.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from lenscap.calibration.file import load_calibration
from lenscap.calibration.procedure import Choices, calibrate
from lenscap.calibration.record import Calibration
from lenscap.images.pictures import fit_scene, read_picture
from lenscap.inference.evaluation.scores import compare
from lenscap.inference.methods import load_method
from lenscap.rig.frame import NS, Shot
from lenscap.rig.settings import RigSettings
from lenscap.rig.sim.devices import Simulator

MODELS = ("wiener", "admm", "diffusion-light")
RIGS = {
    "reference": {},
    "rough": {"optics": "rough"},
    # A field of 35° in place of 19°, and a mask three times as crooked.
    "wide": {"optics": "rough", "gap_mm": 2.5, "scene_mm": 190, "vignetting": 4, "feature_um": 30}
    | {"mask_thickness_um": 30, "mask_tilt_deg": (6, -3)},
}


def simulator(rig: str, noise_seed: int) -> Simulator:
    return Simulator(RigSettings.model_validate({"kind": "sim", "sim": RIGS[rig] | {"noise_seed": noise_seed}}))


def calibrated(rig: str, path: Path, **choices: bool) -> Calibration:
    if not path.exists():
        bench = simulator(rig, 1)
        start_ns = bench.clock.now_ns()
        calibrate(bench.rig(), path, choices=Choices(**choices))
        print(f"{path.name} took {(bench.clock.now_ns() - start_ns) / NS:.0f} s at the simulated bench.", flush=True)
    return load_calibration(path)


def calibrations(rig: str, work: Path) -> dict[str, Calibration]:
    found = {"default": (default := calibrated(rig, work / f"{rig}.h5"))}
    print(f"{rig}: {default.screen.held_back}", flush=True)
    if default.screen.variation:
        found["one PSF"] = replace(default, measured_screen=replace(default.screen, variation=None))
    if rig == "reference":
        found["no LED"] = calibrated(rig, work / f"{rig}-no-led.h5", from_screen=True)
    return found


def score(rig: str, work: Path, pictures: list[np.ndarray], exposure_s: float) -> None:
    found = calibrations(rig, work)
    methods = {(name, model): load_method(model, each.operator) for name, each in found.items() for model in MODELS}
    figures = defaultdict(list)
    frames = simulator(rig, 2).rig().acquire(Shot(exposure_s, picture) for picture in pictures)
    for picture, frame in zip(pictures, frames, strict=True):
        for (name, model), method in methods.items():
            measurement, start_s = found[name].measure(frame), time.process_time()
            image, cpu_s = method(measurement), time.process_time() - start_s
            figures[name, model].append((*compare(image, found[name].screen.emitted(picture))[:2], cpu_s))
    for (name, model), rows in figures.items():
        (psnr, ssim, _), cpu_s = np.mean(rows, axis=0), np.median(rows, axis=0)[2]
        print(
            f"{rig}, {name}, {model}, {len(rows)} simulated frames of {exposure_s:g} s: "
            f"{psnr:.2f} dB, SSIM {ssim:.3f}, {1000 * cpu_s:.0f} ms of CPU",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rigs", nargs="+", choices=RIGS, default=list(RIGS))
    parser.add_argument("--exposure", type=float, default=0.5)
    parser.add_argument("--count", type=int, help="score only the first so many photographs")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    pictures = [fit_scene(read_picture(path)) for path in sorted(arguments.photos.iterdir())[: arguments.count]]
    for rig in arguments.rigs:
        score(rig, arguments.work, pictures, arguments.exposure)


if __name__ == "__main__":
    main()
