"""What a calibration can find wrong with a bench."""

from enum import Enum

from lenscap.errors import LenscapError


class Finding(Enum):
    CAP_OFF = "the cap is off or leaks"
    CAP_ON = "the cap is still on"
    STRAY_LIGHT = "there is too much stray light"
    SOURCE_DARK = "the point source does not light"
    SOURCE_DIM = "the point source is too dim"
    SOURCE_CLIPS = "the point source clips"
    SOURCE_FLICKERS = "the point source flickers"
    SOURCE_LARGE = "the point source is too large"
    SOURCE_IN_PLACE = "the point source is still in place"
    SCREEN_DARK = "the screen shows nothing"
    SCREEN_DIM = "the screen is too dim"
    SCREEN_CLIPS = "the screen clips"
    SCREEN_FLICKERS = "the screen flickers"
    SCREEN_DRIFTS = "the screen's brightness drifts"
    SCREEN_SLOW = "the screen does not settle"
    BACKLIGHT = "the backlight follows the picture"
    LIMITED_RANGE = "the screen takes a limited range"
    NO_COLOUR = "the screen's colours look alike"
    OUTSIDE_FIELD = "the scene is outside the field of view"
    NOT_FOUND = "the scene cannot be found"


class BenchFault(LenscapError):
    """`detail` gives the evidence and the fix."""

    def __init__(self, finding: Finding, detail: str) -> None:
        super().__init__(f"Calibration failed: {finding.value}. {detail}")
        self.finding = finding
