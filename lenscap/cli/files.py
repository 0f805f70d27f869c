"""`lenscap infer files`."""

import math
import re
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lenscap.capture.words import counted
from lenscap.cli.common import (
    MODEL_HELP,
    BayerOption,
    SizeOption,
    is_hdf5,
    progress_bar,
    raw_format,
    stderr,
    stdout,
    warn_of_clipping,
)
from lenscap.errors import LenscapError

if TYPE_CHECKING:
    from lenscap.imaging.view import Crop


class Format(StrEnum):
    PNG = "png"
    NPY = "npy"


def files(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="A capture file, image files or a folder.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    psf: Annotated[Path | None, typer.Option(help="A picture of a point source. Image files need one.")] = None,
    roi: Annotated[
        str | None, typer.Option(metavar="TOP,LEFT,HEIGHT,WIDTH", help="The part of the grid that holds the scene.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"{MODEL_HELP} By default unet for a capture file, and admm for image files.")
    ] = None,
    file_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="sRGB to look at, or linear floats.")
    ] = Format.PNG,
    black_level: Annotated[
        float | None, typer.Option(help="Subtract this from each frame, in place of a raw file's own.")
    ] = None,
    size: SizeOption = None,
    bayer: BayerOption = None,
) -> None:
    """Reconstruct stored measurements."""
    from lenscap.capture.file import open_capture
    from lenscap.inference.batch import reconstruct_capture, reconstruct_images
    from lenscap.inference.loose import LooseFiles, list_images
    from lenscap.inference.catalogue import DEFAULT_METHOD, UNCALIBRATED_METHOD

    for path in inputs:
        if not path.exists():
            raise LenscapError(f"There is no file or folder {path}. Check the path.")
    if black_level is not None and not math.isfinite(black_level):
        raise LenscapError(f"--black-level {black_level} is no level. Give it in the files' own units, such as 64.")
    progress = progress_bar()
    track = partial(progress.track, description="Reconstructing")
    if any(map(is_hdf5, inputs)):
        if len(inputs) > 1:
            raise LenscapError("A capture file's results are named by row. Give it alone, with its own --out.")
        options = {"--psf": psf, "--roi": roi, "--black-level": black_level, "--size": size, "--bayer": bayer}
        if given := [name for name, value in options.items() if value is not None]:
            raise LenscapError(f"A capture file carries its own calibration. Leave out {' and '.join(given)}.")
        with open_capture(inputs[0]) as capture, progress:
            if capture.simulated:
                stderr.print("This capture is simulated.", style="yellow")
            warn_of_clipping(capture)
            count = reconstruct_capture(capture, model or DEFAULT_METHOD, out, f".{file_format}", track)
    else:
        if psf is None:
            raise LenscapError(
                "Image files need --psf FILE: a picture of a point source, from the same camera. "
                "For a capture, name its .h5 file."
            )
        if is_hdf5(psf):
            raise LenscapError(
                f"--psf takes a picture of a point source, and {psf} is an HDF5 file. "
                "For a calibration's PSF, save its /psf array as NPY."
            )
        loose = LooseFiles(psf, raw_format(size, bayer), black_level)
        paths, crop = list_images(inputs, psf, stderr.print), _parse_roi(roi) if roi else None
        with progress:
            count = reconstruct_images(paths, loose, crop, model or UNCALIBRATED_METHOD, out, f".{file_format}", track)
    stdout.print(f"Wrote {counted(count, f'{file_format.upper()} file')} to {out}.")


def _parse_roi(text: str) -> "Crop":
    from lenscap.imaging.view import Crop

    parts = re.split(r"\s*[,;]\s*|\s+", text.strip())
    if len(parts) != 4 or not all(part.isdecimal() for part in parts) or 0 in map(int, parts[2:]):
        raise LenscapError(f"--roi `{text}` is not TOP,LEFT,HEIGHT,WIDTH in whole pixels, such as 96,96,128,128.")
    return Crop(*map(int, parts))
