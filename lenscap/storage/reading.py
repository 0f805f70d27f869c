"""Opening lenscap's HDF5 files to read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from lenscap.errors import LenscapError
from lenscap.storage.header import read_kind
from lenscap.storage.journal import claim, journal_path


@contextmanager
def open_file(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """Open a file that is of one of these kinds, or of any if none is given.

    What a crash left half done is finished first. A file that is being written opens as it stands.
    """
    if not path.is_file():
        raise LenscapError(f"There is no file {path}. Check the path.")
    with _open(path, tries=5 if _repair_finds_writer(path) else 1) as file:
        try:
            kind = read_kind(file, path)
        except (OSError, KeyError, RuntimeError) as error:
            raise LenscapError(f"{path} is damaged ({error}). Copy it again.") from error
        if kinds and kind not in kinds:
            raise LenscapError(f"{path} is a {kind} file. Give a {kinds[0]} file.")
        yield file


def _repair_finds_writer(path: Path) -> bool:
    if not journal_path(path).exists():
        return False
    try:
        journal = claim(path, patience_s=0)
    except OSError as error:
        if journal_path(path).stat().st_size == 0:  # nothing to finish, as on a read-only disk after a kill
            return False
        raise LenscapError(
            f"{path} needs repair after a crash, and cannot be changed ({error.strerror}). "
            f"Copy it and {journal_path(path).name} to a folder that you can write."
        ) from error
    if journal:
        journal.release()
    return journal is None


def _open(path: Path, tries: int) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except BlockingIOError as error:
        raise LenscapError(f"Another program has {path} open for writing. Close it there first.") from error
    except PermissionError as error:
        raise LenscapError(f"{path} may not be read. Check its permissions.") from error
    except OSError as error:
        if tries == 1:
            raise LenscapError(f"{path} is not an HDF5 file, or is cut short ({error}). Copy it again.") from error
    time.sleep(0.05)  # it was caught in the middle of a commit
    return _open(path, tries - 1)
