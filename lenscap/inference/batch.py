"""Reconstructing a capture file, or a set of image files, into a folder."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from lenscap.capture.file import Capture
from lenscap.errors import LenscapError
from lenscap.imaging.view import Crop
from lenscap.imaging.wiener import Wiener
from lenscap.inference.loose import LooseFiles
from lenscap.inference.methods import load_method
from lenscap.inference.results import ResultFolder

Track = Callable[[Sequence[Any]], Iterable[Any]]  # walks a sequence, showing progress


def reconstruct_capture(capture: Capture, model: str, out: Path, suffix: str, track: Track = iter) -> int:
    """Write one result for each valid row, named by its number, and return how many."""
    rows = capture.valid_rows()
    reconstruct = load_method(model, capture.calibration.wiener, capture.view)
    with closing(ResultFolder(out, suffix, {f"{row:05d}": capture.path for row in rows})) as folder:
        for row in track(rows):
            image = reconstruct(capture.measure(capture.frame(row)))
            folder.write(
                f"{row:05d}",
                image,
                white=capture.view.white(image),
                simulated=capture.simulated,
                model=model,
                scene=capture.scene_names[capture.scene_index[row]],
                exposure_s=float(capture.planned_exposure_s[row]),
            )
    return len(rows)


def reconstruct_images(
    paths: Sequence[Path], files: LooseFiles, roi: Crop | None, model: str, out: Path, suffix: str, track: Track = iter
) -> int:
    """Write one result for each file, under its stem, and return how many. All are checked before any is written."""
    view = files.view(roi)
    method = cache(lambda channels: load_method(model, Wiener(files.psf(channels)), view))
    by_stem: dict[str, Path] = {}
    for path in paths:
        # Many disks do not tell letter case apart.
        if (other := by_stem.setdefault(path.stem.casefold(), path)) != path:
            raise LenscapError(f"{other} and {path} would both become {path.stem}{suffix}. Give each its own --out.")
        method(files.read(path).shape[2])
    with closing(ResultFolder(out, suffix, {path.stem: path for path in paths})) as folder:
        for path in track(paths):
            measurement = files.measure(path)
            image = method(measurement.image.shape[2])(measurement)
            folder.write(path.stem, image, view.white(image), simulated=None, model=model)
    return len(paths)
