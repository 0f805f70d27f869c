"""`lenscap calibrate-psf`."""

from pathlib import Path
from typing import Annotated

import typer

from lenscap.cli.common import DEFAULT_CALIBRATION, RigOption, opened_rig, stderr, stdout


def calibrate_psf(
    out: Annotated[Path, typer.Option(help="The calibration file to write.")] = DEFAULT_CALIBRATION,
    only: Annotated[str | None, typer.Option(metavar="STEP", help="Just one: dark, psf, screen or latency.")] = None,
    rig: RigOption = None,
) -> None:
    """Measure the darks, the PSF, the screen and its latency. An interrupted run resumes."""
    from lenscap.calibration.file import load_calibration
    from lenscap.calibration.procedure import calibrate
    from lenscap.calibration.summary import verdict

    with opened_rig(rig) as opened:
        missing = calibrate(opened, out, only and only.lower(), say=stderr.print)
    if missing:
        stdout.print(f"Still to measure: {', '.join(missing)}. To finish {out}, run the same command without --only.")
    else:
        stdout.print(f"{verdict(load_calibration(out))}\nWrote {out}.")
