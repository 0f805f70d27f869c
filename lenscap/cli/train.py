"""`lenscap train`."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from lenscap.cli.common import progress_bar, stderr, stdout
from lenscap.errors import LenscapError


def unet(
    dataset: Annotated[str, typer.Argument(help="A folder or ZIP of photographs, or a dataset's name.")],
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    steps: Annotated[int, typer.Option(min=1, help="Batches of eight examples.")] = 12_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Train the one-pass network over random PSFs and noise levels. An interrupted run resumes."""
    from lenscap.capture.datasets import open_dataset

    if out.suffix.lower() != ".onnx":
        raise LenscapError(f"--out must end in .onnx, and {out} does not.")
    if out.exists():
        raise LenscapError(f"{out} exists. Move it away, or choose another --out.")
    try:
        from lenscap.training.loop import train_unet
    except ModuleNotFoundError as error:
        raise LenscapError(
            f'Training needs {error.name}. In lenscap\'s folder, run `pip install ".[train]"`.'
        ) from error

    with closing(open_dataset(dataset)) as scenes, progress_bar() as progress:
        _check_writable(out)
        task = progress.add_task("Training", total=steps)
        train_unet(scenes, out, steps, seed, lambda step: progress.update(task, completed=step), stderr.print)
    stdout.print(f"Wrote {out}.")


def _check_writable(out: Path) -> None:
    """Now, and not at the first checkpoint, minutes later."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise LenscapError(
            f"Nothing can be written in {out.parent} ({error.strerror}). Choose another --out."
        ) from error
