"""`lenscap evaluate`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from lenscap.cli.common import MODEL_HELP, JsonOption, print_json, progress_bar, stdout, warn_of_clipping
from lenscap.errors import LenscapError

_SHEET_TITLE = "lenscap contact sheet"


def evaluate(
    file: Annotated[Path, typer.Argument(help="A capture file.")],
    model: Annotated[
        list[str] | None, typer.Option(help=f"{MODEL_HELP} Repeat it. By default wiener and unet.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(help="The contact sheet's PNG file. By default beside FILE.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score models against the scenes that were shown, and draw a contact sheet."""
    from lenscap.capture.file import open_capture
    from lenscap.imaging.sheet import encode_png
    from lenscap.inference import evaluation
    from lenscap.storage.atomic import write_bytes

    sheet = sheet or file.parent / f"{file.stem}-sheet.png"
    if sheet.suffix.lower() != ".png":
        raise LenscapError(f"--sheet must end in .png, and {sheet} does not.")
    if sheet.exists() and _SHEET_TITLE.encode() not in sheet.read_bytes():
        raise LenscapError(f"{sheet} exists and is not an earlier contact sheet. Name another with --sheet.")
    with open_capture(file) as capture, progress_bar() as progress:
        if not capture.from_screen:
            raise LenscapError(
                f"{file} holds a real scene, so there is no picture to score against. "
                "To look at its reconstructions, run `lenscap infer files`."
            )
        warn_of_clipping(capture)
        track = partial(progress.track, description="Scoring")
        scores, picture = evaluation.evaluate(capture, model or ["wiener", "unet"], track)
    if as_json:
        print_json({"simulated": capture.simulated, "sheet": str(sheet), "scores": [asdict(score) for score in scores]})
    else:
        figures = (
            Column(name, justify="right")
            for name in ("exposure (s)", "frames", "electrons", "PSNR (dB)", "SSIM", "MSE")
        )
        table = Table(Column("model", overflow="fold"), *figures, title="Simulated" if capture.simulated else None)
        for s in scores:
            table.add_row(
                s.model,
                f"{s.exposure_s:g}",
                str(s.frames),
                f"{s.electrons:.0f}",
                f"{s.psnr:.2f}",
                f"{s.ssim:.3f}",
                f"{s.mse:.4f}",
            )
        stdout.print(table)
    # Last, so that a read-only folder costs no scores.
    write_bytes(sheet, encode_png(picture, capture.simulated, _SHEET_TITLE))
    if not as_json:
        stdout.print(f"Wrote {sheet}.")
