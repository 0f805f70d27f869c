"""What a run is to capture. A plan can be printed, timed, stored and resumed with no hardware."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from lenscap.capture.real_scenes import Orientation


class Step(NamedTuple):
    """One frame of a plan."""

    scene: int
    exposure_s: float


class Plan(BaseModel):
    """Every scene at every exposure. With no dataset, a scene is one moment of what is in front of the camera."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    dataset: str | None
    fingerprint: str = ""  # of the dataset's content
    scenes: int = Field(ge=1)
    exposures_s: tuple[PositiveFloat, ...] = Field(min_length=1)
    gain: float = Field(1.0, ge=1)
    orientation: Orientation | None = None  # with no dataset, for viewing the results

    @property
    def frames(self) -> int:
        return self.scenes * len(self.exposures_s)

    def steps(self) -> Iterator[Step]:
        """Scene by scene, so that the screen settles once for all of a scene's exposures."""
        return (Step(scene, exposure_s) for scene in range(self.scenes) for exposure_s in self.exposures_s)

    def difference(self, wanted: "Plan") -> str | None:
        """What this plan has that `wanted` does not. A dataset that was only moved or renamed is the same."""
        if (self.dataset is None) != (wanted.dataset is None):
            return f"--frames {self.scenes}" if self.dataset is None else f"a dataset ({self.dataset})"
        if self.exposures_s != wanted.exposures_s:
            return f"other exposures ({', '.join(f'{exposure_s:g}' for exposure_s in self.exposures_s)} s)"
        if self.gain != wanted.gain:
            return f"another gain ({self.gain:g})"
        if self.dataset is None and (self.scenes, self.orientation) != (wanted.scenes, wanted.orientation):
            return f"--frames {self.scenes} {self.orientation}"
        if self.scenes != wanted.scenes:
            return f"another number of scenes ({self.scenes} of {self.dataset}, not {wanted.scenes})"
        if self.fingerprint != wanted.fingerprint:
            return f"another dataset (the pictures of {self.dataset} as they were then)"
        return None
