"""The whole calibration, step by step, kept after each so that it can be resumed."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from lenscap.calibration import file as stored
from lenscap.calibration.dark import measure_dark
from lenscap.calibration.latency import measure_latency
from lenscap.calibration.psf import measure_psf
from lenscap.calibration.record import Calibration, Dark, Screen, check_same_rig
from lenscap.calibration.screen import measure_screen
from lenscap.errors import LenscapError
from lenscap.rig.protocols import Rig, Setup
from lenscap.storage.atomic import replacing
from lenscap.storage.header import write_header
from lenscap.storage.reading import open_file

_SETUPS = {"dark": Setup.CAPPED, "psf": Setup.SOURCE, "screen": Setup.SCREEN, "latency": Setup.SCREEN}
STEPS = tuple(_SETUPS)
_DRAFT_KIND = "calibration draft"


@dataclass
class Draft:
    """The steps that are done, each under its name."""

    dark: Dark | None = None
    psf: np.ndarray | None = None
    screen: Screen | None = None
    latency: float | None = None

    def missing(self) -> list[str]:
        return [step for step in STEPS if getattr(self, step) is None]

    def measure(self, step: str, rig: Rig) -> None:
        if step == "dark":
            self.dark = measure_dark(rig)
        elif step == "psf":
            assert self.dark is not None
            # The source never stands twice in one place, and the alignment is relative to it.
            self.psf, self.screen = measure_psf(rig, self.dark), None
        elif step == "screen":
            assert self.dark is not None and self.psf is not None
            self.screen = measure_screen(rig, self.dark, self.psf)
        else:
            assert self.dark is not None and self.screen is not None
            self.latency = measure_latency(rig, self.dark, self.screen)


def draft_path(out: Path) -> Path:
    return out.with_name(out.name + ".draft")


def calibrate(rig: Rig, out: Path, only: str | None = None, say: Callable[[str], None] = lambda _: None) -> list[str]:
    """Measure the steps that are missing, or `only` one, and return those still missing.

    `out` is replaced only once all are done. Until then they are kept in a draft beside it.
    """
    if only is not None and only not in STEPS:
        raise LenscapError(f"There is no step `{only}`. Choose from {', '.join(STEPS)}.")
    out = out.resolve() if out.is_symlink() else out
    draft = _starting_point(rig, out, keep_existing=only is not None)
    steps = [only] if only else draft.missing()
    if needed := [step for step in draft.missing() if only and STEPS.index(step) < STEPS.index(only)]:
        raise LenscapError(
            f"The {only} step needs the {needed[0]} step first. Run `lenscap calibrate-psf` without --only."
        )
    if not only and len(steps) < len(STEPS):
        say(f"Resuming from {draft_path(out)}. If the camera or mask has moved since, delete it and start again.")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out.parent).close()  # a folder that cannot be written fails before the bench work
    setup = None
    for step in steps:
        say(f"Step {STEPS.index(step) + 1} of {len(STEPS)}: {step}")
        if setup is not _SETUPS[step]:
            rig.prepare(setup := _SETUPS[step])
        draft.measure(step, rig)
        _save_draft(draft_path(out), draft, rig)
    if draft.dark and draft.psf is not None and draft.screen and draft.latency is not None:
        stored.save_calibration(
            out, Calibration(rig.sensor, rig.simulated, draft.dark, draft.psf, draft.screen, draft.latency)
        )
        draft_path(out).unlink()
    return draft.missing()


def _starting_point(rig: Rig, out: Path, keep_existing: bool) -> Draft:
    if out.exists():
        try:
            with open_file(out, "calibration") as file:
                simulated = file.attrs.get("simulated", False)
        except LenscapError as error:
            raise LenscapError(
                f"{out} exists and is no calibration that this version can replace. Choose another --out."
            ) from error
        if rig.simulated and not simulated:
            raise LenscapError(
                f"{out} is a real camera's calibration, and this rig is simulated. "
                "Choose the rig with --rig, or another --out."
            )
    if draft_path(out).exists():
        try:
            return _load_draft(draft_path(out), _DRAFT_KIND, rig)
        except LenscapError as error:
            raise LenscapError(f"{error} To start afresh, first move or delete {draft_path(out)}.") from error
    return _load_draft(out, "calibration", rig) if keep_existing and out.exists() else Draft()


def _load_draft(path: Path, kind: str, rig: Rig) -> Draft:
    with open_file(path, kind) as file:
        try:
            check_same_rig(*stored.read_sensor(file), rig)
            return Draft(
                stored.read_dark(file),
                file["psf"][()] if "psf" in file else None,
                stored.read_screen(file) if "screen" in file else None,
                float(file.attrs["settle_s"]) if "settle_s" in file.attrs else None,
            )
        except (KeyError, OSError, ValueError) as error:
            raise LenscapError(f"{path} is damaged ({error}). Run `lenscap calibrate-psf` without --only.") from error


def _save_draft(path: Path, draft: Draft, rig: Rig) -> None:
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        write_header(file, _DRAFT_KIND)
        stored.write_sensor(file, rig.sensor, rig.simulated)
        if draft.dark:
            stored.write_dark(file, draft.dark)
        if draft.psf is not None:
            file["psf"] = draft.psf
        if draft.screen:
            stored.write_screen(file, draft.screen)
        if draft.latency is not None:
            file.attrs["settle_s"] = draft.latency
