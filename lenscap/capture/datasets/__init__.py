"""Scenes from the built-in samples, or from a folder or ZIP as it was downloaded."""

from lenscap.capture.datasets.dataset import Dataset, Scene
from lenscap.capture.datasets.opening import open_dataset

__all__ = ["Dataset", "Scene", "open_dataset"]
