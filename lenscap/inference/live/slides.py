"""What the rig's screen shows during the live view."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lenscap.capture.datasets import Dataset

SLIDE_S = 8.0


@dataclass(frozen=True, eq=False)
class Slide:
    index: int
    name: str
    picture: np.ndarray  # 384 × 384 × 3 uint8 sRGB


class SlideShow:
    """A dataset's pictures, round and round. With no dataset the screen stays black.

    Any thread may `step` and set `held`. Only the one that drives the rig asks for the `current` slide.
    """

    def __init__(self, dataset: Dataset | None, clock: Callable[[], float] = time.monotonic) -> None:
        self.count = len(dataset) if dataset else 0
        self.held = False
        self._dataset, self._clock = dataset, clock
        self._index = 0
        self._slide: Slide | None = None
        self._since_s = clock()
        self.current()  # a first picture that cannot be read is refused now

    def step(self, by: int) -> None:
        if self.count:
            self._index = (self._index + by) % self.count
            self._since_s = self._clock()

    def current(self) -> Slide | None:
        if self._dataset is None:
            return None
        if self.held:
            self._since_s = self._clock()
        elif self._clock() - self._since_s >= SLIDE_S:
            self.step(1)
        index = self._index
        if self._slide is None or self._slide.index != index:
            scene = self._dataset.load(index)
            self._slide = Slide(index, scene.name, scene.image)
        return self._slide
