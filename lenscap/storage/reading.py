"""Opening lenscap's HDF5 files to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from lenscap.errors import LenscapError
from lenscap.storage.header import read_kind


@contextmanager
def open_file(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """Open a file that is of one of these kinds, or of any if none is given."""
    if not path.is_file():
        raise LenscapError(f"There is no file {path}. Check the path.")
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise LenscapError(f"{path} is not an HDF5 file, or is cut short ({error}). Copy it again.") from error
    with file:
        kind = read_kind(file, path)
        if kinds and kind not in kinds:
            raise LenscapError(f"{path} is a {kind} file. Give a {kinds[0]} file.")
        yield file
