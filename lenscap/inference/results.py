"""The folder that `infer files` writes."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from lenscap.capture.datasets.sources import make_output_folder
from lenscap.errors import LenscapError
from lenscap.imaging.colour import to_picture
from lenscap.imaging.sheet import encode_png
from lenscap.storage.atomic import write_bytes

INDEX = "results.jsonl"


class ResultFolder:
    """Keeps an index of what each result came from. A file is replaced only by a result from the same source."""

    def __init__(self, folder: Path, suffix: str, sources: dict[str, Path]) -> None:
        if folder.exists() and not folder.is_dir():
            raise LenscapError(f"--out must be a folder, and {folder} is a file.")
        self._folder, self._suffix = folder, suffix
        self._index = self._read_index()
        self._sources = {stem: str(source.resolve()) for stem, source in sources.items()}
        self._changed = False
        for stem, source in self._sources.items():
            if (path := self.path(stem)).exists():
                earlier = self._index.get(path.name, {})
                if earlier.get("bytes") != path.stat().st_size:
                    raise LenscapError(f"{path} exists and is not an earlier result. Choose another --out.")
                if earlier.get("source") != source:
                    raise LenscapError(f"{path} is the result of {earlier.get('source')}. Choose another --out.")

    def path(self, stem: str) -> Path:
        return self._folder / (stem + self._suffix)

    def write(self, stem: str, image: np.ndarray, white: float, simulated: bool, **origin: Any) -> None:
        if self._suffix == ".png":
            content = encode_png(to_picture(image / np.float32(white)), simulated)
        else:
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(image if image.shape[2] == 3 else image[..., 0], np.float32))
            content = buffer.getvalue()
        path = self.path(stem)
        if not self._folder.exists():
            make_output_folder(self._folder)
        write_bytes(path, content)
        row = {"file": path.name, "bytes": len(content), "source": self._sources[stem], **origin}
        self._index[path.name] = row | {"simulated": simulated}
        with (self._folder / INDEX).open("a") as index:  # at once, so that a run that is killed can be repeated
            print(json.dumps(self._index[path.name]), file=index)
        self._changed = True

    def close(self) -> None:
        """Drop the rows of results that were replaced."""
        if self._changed:
            write_bytes(self._folder / INDEX, "".join(json.dumps(row) + "\n" for row in self._index.values()).encode())

    def _read_index(self) -> dict[str, dict[str, Any]]:
        path = self._folder / INDEX
        if not path.exists():
            return {}
        try:
            return {row["file"]: row for row in map(json.loads, path.read_bytes().splitlines())}
        except (ValueError, KeyError, TypeError) as error:
            raise LenscapError(f"{path} exists and is not lenscap's index of results. Choose another --out.") from error
