"""Score the methods on the reference rig at 0.5 s, through the commands.

    python scripts/bench_quality.py PHOTOS WORK_FOLDER

The same frames are then scored with the simulator's true values, which shows what calibration costs. Last come rigs
with crosstalk and other screen curves. A second run reuses the frames in WORK_FOLDER.
"""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from lenscap.calibration.record import Background, Calibration, Dark, PhotonTransfer
from lenscap.capture.file import open_capture
from lenscap.imaging.bayer import bin_mosaic
from lenscap.imaging.convolution import to_planes
from lenscap.imaging.psf import normalise_psf
from lenscap.imaging.view import ScreenView
from lenscap.inference.evaluation import evaluate
from lenscap.rig.settings import RigSettings
from lenscap.rig.sim.devices import Simulator

GAMMAS = (1.8, 2.2, 2.4)


def true_calibration(measured: Calibration) -> Calibration:
    binning = measured.dark.binning
    simulator = Simulator(RigSettings(kind="sim"))
    sim, optics = simulator.settings.sim, simulator.bench.optics
    psf = normalise_psf(bin_mosaic(simulator.silicon.sample(to_planes(optics.psf)), sim.bayer, binning))
    per_um = 1 / (binning * sim.pitch_um)
    to_grid = np.array([[per_um, 0, psf.shape[1] // 2], [0, per_um, psf.shape[0] // 2], [0, 0, 1]])
    colour = optics.colour * (1 - sim.black) * sim.dn_per_e
    view = ScreenView(to_grid @ optics.scene_to_sensor_um(sim.offset_mm), optics.shading, colour)
    unlit_e_per_s = sim.black * optics.colour.sum(axis=1) + sim.room_e_per_s + sim.dark_e_per_s
    rate = np.full_like(psf, unlit_e_per_s * sim.dn_per_e)
    screen = replace(
        measured.screen,
        view=view,
        background=Background(rate, np.ones(1), rate[None, :1, :1]),
        crosstalk=np.eye(3)[None, None],
        response=np.stack([optics.response] * 3, axis=1),
    )
    read_noise_dn = ((sim.read_noise_e * sim.dn_per_e) ** 2 + 1 / 12) ** 0.5
    dark = Dark(binning, np.full(3, sim.black_level, np.float32), read_noise_dn, simulator.silicon.hot_pixels, 0)
    transfer = PhotonTransfer(sim.dn_per_e, np.empty((0, 2)))
    return replace(measured, dark=dark, psf=psf, transfer=transfer, measured_screen=screen)


def scores(photos: Path, work: Path, sim: str, *models: str) -> list[dict]:
    def lenscap(*arguments: str | Path) -> bytes:
        return subprocess.check_output([sys.executable, "-m", "lenscap", *arguments], cwd=work)

    work.mkdir(parents=True, exist_ok=True)
    (work / "rig.toml").write_text(f'kind = "sim"\n[sim]\n{sim}\n')
    if not (work / "calibration.h5").exists():
        lenscap("calibrate-psf", "--rig", "rig.toml")
    lenscap("collect", "--rig", "rig.toml", "--dataset", photos.resolve(), "--exposure", "0.5", "--out", "photos.h5")
    return json.loads(lenscap("evaluate", "photos.h5", "--json", *(f"--model={model}" for model in models)))["scores"]


def show(rig: str, found: list[dict]) -> None:
    for score in found:
        figures = "{frames} simulated frames, {electrons:.0f} electrons: {psnr:.2f} dB, SSIM {ssim:.3f}".format(**score)
        print(f"{rig}, {score['model']}, {figures}", flush=True)


if __name__ == "__main__":
    photos, work = map(Path, sys.argv[1:])
    show("Reference rig", scores(photos, work / "reference", "", "wiener", "admm", "unet"))
    with open_capture(work / "reference" / "photos.h5") as capture:
        capture.calibration = true_calibration(capture.calibration)
        show("True values", [asdict(score) for score in evaluate(capture, ["wiener", "unet"])[0]])
    for gamma in GAMMAS:
        sim = f"crosstalk = 0.35\ngamma = {gamma}"
        show(f"Crosstalk and gamma {gamma}", scores(photos, work / f"gamma-{gamma}", sim, "wiener"))
