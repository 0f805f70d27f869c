"""An exposure as typed on the command line or the page."""

from lenscap.capture.exposures import parse_exposures
from lenscap.errors import LenscapError


def parse_exposure(text: str) -> float:
    """In seconds. It is spelt as for `collect`, but is no list or range."""
    exposure_s, *others = parse_exposures(text)
    if others:
        raise LenscapError(f"--exposure {text} names {1 + len(others)} exposures. Give one, such as 0.5 or 500ms.")
    return exposure_s
