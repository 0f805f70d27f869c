"""Source out: where the scene lies, and its colour, brightness and background."""

from dataclasses import replace

import cv2
import numpy as np

from lenscap.calibration.alignment import alignment_pattern, find_homography
from lenscap.calibration.exposure import auto_exposure, range_dn
from lenscap.calibration.record import Dark, Screen
from lenscap.errors import LenscapError
from lenscap.imaging.convolution import CroppedConvolution, to_image, to_planes
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.noise import estimate_variance
from lenscap.imaging.pictures import SCENE_PX, SCENE_SHAPE
from lenscap.imaging.view import ScreenView
from lenscap.imaging.wiener import Wiener
from lenscap.rig.frame import Shot
from lenscap.rig.protocols import Rig

PATIENT_S = 1.0  # the wait after a flip while the screen's latency is not known
_LONGEST_S = 3.0
_MIN_WHITE = 0.005  # of the range
_MAX_COLOUR_CONDITION = 30


def filled(colour: np.ndarray | tuple[int, int, int]) -> np.ndarray:
    """A picture from levels of 0 or 1."""
    return (np.broadcast_to(colour, (*SCENE_SHAPE, 3)) * 255).astype(np.uint8)


def measure_screen(rig: Rig, dark: Dark, psf: np.ndarray) -> Screen:
    """The bench must be set up for the screen."""
    sensor = rig.sensor
    settle_s = max(PATIENT_S, rig.settings.display.settle_s)
    trial = Shot(0.3, filled((1, 1, 1)), settle_s=settle_s)
    exposure_s = auto_exposure(rig, dark, trial, _LONGEST_S, "The white screen")

    def rates(*pictures: np.ndarray | None) -> list[np.ndarray]:
        frames = rig.acquire(Shot(exposure_s, picture, settle_s=settle_s) for picture in pictures)
        return [dark.signal(f.raw, sensor) / np.float32(f.metadata.exposure_s * f.metadata.gain) for f in frames]

    # All that a black screen sends is far too wide to keep any detail behind the mask, so smoothing removes only noise.
    background = cv2.GaussianBlur(np.mean(rates(None, None, None), axis=0), (0, 0), 3)
    whites = rates(filled((1, 1, 1)), filled((1, 1, 1)))
    white = np.mean(whites, axis=0) - background
    if np.percentile(white[..., 1], 95) * exposure_s < _MIN_WHITE * range_dn(sensor):
        raise LenscapError(
            "The camera sees no difference between a white screen and a black one. "
            "Check that the cap is off, that the point source is out of the way, and that the screen is on."
        )

    pattern = alignment_pattern()[..., None]
    shown, complement = rates(filled(pattern), filled(~pattern))
    wiener = Wiener(psf)
    greys = [
        wiener.solve(Measurement(image, estimate_variance(image))).mean(axis=2) for image in (white, shown - complement)
    ]
    view = ScreenView(find_homography(*greys), np.ones(SCENE_SHAPE, np.float32), np.eye(3))

    model = _ForwardModel(psf)
    view = replace(view, shading=_fit_shading(model, view, white))
    primaries = [rate - background for rate in rates(*(filled(primary) for primary in np.eye(3)))]
    view = replace(view, colour=_fit_colour(model.predict(view, np.ones(SCENE_SHAPE)), primaries, white))
    return Screen(view, background, _dn_per_e(whites[0] * exposure_s, whites[1] * exposure_s, dark))


class _ForwardModel:
    """Fits are made to the measurement, where the noise is white, and not to a reconstruction, which is biased."""

    def __init__(self, psf: np.ndarray) -> None:
        self._operator = CroppedConvolution(psf)

    def predict(self, view: ScreenView, grey: np.ndarray) -> np.ndarray:
        rows, columns = self._operator.window[1:]
        to_padded = np.array([[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]])
        padded = replace(view, homography=to_padded @ view.homography)
        scene = padded.place(np.dstack([grey.astype(np.float32)] * 3), self._operator.shape)
        return to_image(self._operator.forward(to_planes(scene)))


def _fit_shading(model: _ForwardModel, view: ScreenView, white: np.ndarray) -> np.ndarray:
    x, y = np.meshgrid(*[np.linspace(-1, 1, SCENE_PX)] * 2)
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y, (x * x + y * y) ** 2])
    design = np.array([model.predict(view, term)[..., 1].ravel() for term in terms], np.float64)
    weights = np.linalg.solve(design @ design.T, design @ white[..., 1].ravel())
    shading = np.tensordot(weights / weights[0], terms, 1)
    # Where next to no light arrives, dividing by the true shading would show only noise.
    return np.maximum(shading, 0.1).astype(np.float32)


def _fit_colour(unit: np.ndarray, primaries: list[np.ndarray], white: np.ndarray) -> np.ndarray:
    """`unit` is the measurement that a scene of ones would give, were the colour matrix the identity."""

    def level(measured: np.ndarray) -> np.ndarray:
        overlap, power = (np.einsum("ijc,ijc->c", unit, other, dtype=np.float64) for other in (measured, unit))
        return overlap / power

    colour = np.array([level(primary) for primary in primaries]).T
    if np.linalg.cond(colour) > _MAX_COLOUR_CONDITION:
        raise LenscapError(
            "The camera cannot tell the screen's red, green and blue apart. "
            "Check that the screen shows colour, with no night mode or filter, and that the sensor is a colour one."
        )
    return colour * (level(white) / colour.sum(axis=1))[:, None]  # a real screen's white is not quite their sum


def _dn_per_e(one: np.ndarray, other: np.ndarray, dark: Dark) -> float:
    """From two like frames in DN: their shot noise has a variance of DN per electron times their level."""
    one, other = one[..., 1].astype(np.float64), other[..., 1].astype(np.float64)
    photosites = dark.binning**2 / 2
    difference = one - other * (one.sum() / other.sum())  # a drift of the backlight is not noise
    return max(float((np.var(difference) / 2 * photosites - dark.read_noise_dn**2) / np.mean(one)), 1e-3)
