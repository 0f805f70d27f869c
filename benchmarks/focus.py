"""What focusing gains for a scene that is nearer than the calibration's, on the rough simulator.

python -m benchmarks.focus [--distance-mm 300] [--mask-mm 1]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from lenscap.calibration.file import load_calibration
from lenscap.calibration.procedure import calibrate
from lenscap.calibration.record import Calibration
from lenscap.capture.datasets.samples import load_sample
from lenscap.inference.evaluation.scores import compare
from lenscap.inference.focus import Focus, load_focused
from lenscap.inference.methods import load_method
from lenscap.rig.frame import Shot
from lenscap.rig.settings import RigSettings
from lenscap.rig.sim.devices import Simulator

SCENES = ("coffee", "astronaut", "chelsea", "rocket")
METHODS = ("wiener", "admm", "diffusion-light")
EXPOSURE_S = 0.5


def bench_at(distance_mm: float, mask_mm: float) -> tuple[Simulator, Calibration]:
    """The scene shrinks as it comes nearer, so that it fills the same part of the field and can be scored."""
    share = distance_mm / 300
    sim = {"optics": "rough", "noise_seed": 1, "mask_mm": mask_mm, "distance_mm": distance_mm}
    sim |= {"scene_mm": 103 * share, "offset_mm": (1.9 * share, -1.2 * share)}
    simulator = Simulator(RigSettings.model_validate({"kind": "sim", "sim": sim}))
    with tempfile.TemporaryDirectory() as folder:
        calibrate(simulator.rig(), path := Path(folder, "calibration.h5"))
        return simulator, load_calibration(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--distance-mm", type=float, default=300, help="of the calibration; the scene is at half")
    parser.add_argument("--mask-mm", type=float, default=1)
    given = parser.parse_args()
    far, (simulator, near) = (
        bench_at(given.distance_mm, given.mask_mm)[1],
        bench_at(given.distance_mm / 2, given.mask_mm),
    )
    pictures = [load_sample(name) for name in SCENES]
    frames = list(simulator.rig().acquire([Shot(EXPOSURE_S, picture) for picture in pictures]))
    cases: dict[str, tuple[Calibration, Focus | None]] = {
        "no focus": (far, None),
        "--focus auto": (far, "auto"),
        "calibrated there": (near, None),
    }
    for name in METHODS:
        for label, (calibration, focus) in cases.items():
            method = load_focused(partial(load_method, name), calibration.operator, focus)
            outcomes = [method.outcome(calibration.measure(frame)) for frame in frames]
            truths = map(calibration.screen.emitted, pictures)
            psnr_db = np.mean([compare(one.image, truth)[0] for one, truth in zip(outcomes, truths, strict=True)])
            print(f"{name:10} {label:17} {psnr_db:.2f} dB", *(one.focus for one in outcomes if one.focus), flush=True)


if __name__ == "__main__":
    main()
