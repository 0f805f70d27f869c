"""Datasets of tiny pictures. Each is one flat grey, which tells afterwards what file it came from."""

import io
import zipfile
from contextlib import closing
from pathlib import Path

from PIL import Image

from lenscap.capture.datasets import open_dataset


def picture(grey, suffix=".png", size=(12, 8)):
    file = io.BytesIO()
    Image.new("L", size, grey).save(file, "JPEG" if suffix.lower() == ".jpg" else "PNG", quality=100)
    return file.getvalue()


def mask(grey):
    """Its corner, which the crop removes, keeps it from counting as binary."""
    image, file = Image.new("L", (24, 8), grey), io.BytesIO()
    image.putpixel((0, 0), 255)
    image.resize((36, 24), Image.Resampling.NEAREST).save(file, "PNG")
    return file.getvalue()


def pictures(*paths):
    """Contents for these paths. One that ends in a slash is an empty folder."""
    return {path: b"" if path.endswith("/") else picture(100, Path(path).suffix) for path in paths}


def write_folder(root, files):
    root = Path(root)
    root.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).mkdir() if path.endswith("/") else (root / path).write_bytes(content)
    return root


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path(path)


def opened(location, **options):
    """The dataset's names and notes, once it has passed its check."""
    with closing(open_dataset(str(location), **options)) as dataset:
        dataset.check()
        return dataset
