"""`lenscap calibrate-psf`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lenscap.cli.common import DEFAULT_CALIBRATION, RigOption, opened_rig, stderr, stdout
from lenscap.errors import LenscapError

if TYPE_CHECKING:
    from lenscap.calibration.record import Calibration


def calibrate_psf(
    out: Annotated[Path, typer.Option(help="The calibration file to write.")] = DEFAULT_CALIBRATION,
    only: Annotated[str | None, typer.Option(metavar="STEP", help="Just one: dark, psf, screen or latency.")] = None,
    aim: Annotated[bool, typer.Option("--aim", help="Only watch the point source, to centre it.")] = False,
    no_display: Annotated[bool, typer.Option("--no-display", help="For real scenes, with no monitor.")] = False,
    from_psf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the PSF from this picture. It implies --no-display.")
    ] = None,
    binning: Annotated[
        int | None, typer.Option(metavar="N", help="Photosites to a side of the working grid's pixel.")
    ] = None,
    rig: RigOption = None,
) -> None:
    """Measure the darks, the PSF, the screen and its latency. An interrupted run resumes."""
    from lenscap.calibration.file import load_calibration
    from lenscap.calibration.procedure import Choices, calibrate
    from lenscap.calibration.summary import verdict
    from lenscap.cli.aim import watch_source

    if aim and (only or from_psf):
        raise LenscapError("--aim measures nothing, so leave out --only and --from-psf.")
    with opened_rig(rig, display=not (no_display or from_psf)) as opened:
        if aim:
            watch_source(opened)
            return
        display = not no_display and opened.settings.display.driver != "none"
        missing = calibrate(opened, out, only and only.lower(), stderr.print, Choices(display, from_psf, binning))
    if missing:
        stdout.print(f"Still to measure: {', '.join(missing)}. To finish {out}, run the same command without --only.")
    else:
        calibration = load_calibration(out)
        stdout.print(f"{verdict(calibration)}\nWrote {out}.")
        _report(calibration, out)


def _report(calibration: "Calibration", out: Path) -> None:
    """The calibration is what was asked for, so a report that cannot be written fails nothing."""
    from lenscap.calibration.report import write_report

    path = out.with_suffix(".html")
    try:
        write_report(calibration, out.name, path)
    except LenscapError as error:
        stderr.print(str(error))
    except OSError as error:
        stderr.print(f"The report {path} cannot be written ({error.strerror or error}).")
    else:
        stdout.print(f"The report is {path}.")
