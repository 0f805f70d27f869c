"""Finding the scene on the working grid: its turn, mirror, scale and keystone."""

import cv2
import numpy as np

from lenscap.errors import LenscapError
from lenscap.imaging.pictures import SCENE_PX, SCENE_SHAPE

_CELLS = 16
_MIN_MATCH = 0.6
_CORNERS = (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * SCENE_PX - 0.5).astype(np.float32)
_NOT_FOUND = (
    "The screen's pattern cannot be found in the reconstruction{}. Check that the whole scene is in the camera's view, "
    "and that neither camera nor mask has moved since the PSF was taken (`--only psf` takes it again)."
)


def alignment_pattern() -> np.ndarray:
    """384 × 384 booleans: random blocks, half of them set, that match no turned or mirrored copy of themselves."""
    cells = np.random.default_rng(7).permutation(_CELLS**2).reshape(_CELLS, _CELLS) % 2 == 0
    return np.kron(cells, np.ones((SCENE_PX // _CELLS,) * 2, bool))


def find_homography(white: np.ndarray, signed: np.ndarray) -> np.ndarray:
    """3 × 3, from the scene's (x, y, 1) to the grid's.

    `white` is the grey reconstruction of a white scene, and `signed` that of the pattern less its complement. The
    difference has no mean and no background, which would pull the fit towards the brighter side.
    """
    template = np.where(alignment_pattern(), 1, -1).astype(np.float32)
    outline = _outline(white)
    candidates = [
        cv2.getPerspectiveTransform(_CORNERS, np.roll(corners, turn, axis=0))
        for corners in (outline, outline[::-1])
        for turn in range(4)
    ]
    homography = max(candidates, key=lambda candidate: float(np.vdot(_upright(signed, candidate), template)))
    match = 0.0
    for blur_px in (6, 2):  # from coarse to fine, each as a small correction of the upright picture
        images = [cv2.GaussianBlur(image, (0, 0), blur_px) for image in (template, _upright(signed, homography))]
        inside = np.pad(np.ones((SCENE_PX - 6 * blur_px,) * 2, np.uint8), 3 * blur_px)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-6)
        try:
            match, correction = cv2.findTransformECC(
                images[0], images[1], np.eye(3, dtype=np.float32), cv2.MOTION_HOMOGRAPHY, stop, inside, 1
            )
        except cv2.error as error:
            raise LenscapError(_NOT_FOUND.format("")) from error
        homography = homography @ correction
    if match < _MIN_MATCH:
        raise LenscapError(_NOT_FOUND.format(f" (it matches by {match:.2f}, and {_MIN_MATCH} is needed)"))
    return homography / homography[2, 2]


def _outline(white: np.ndarray) -> np.ndarray:
    """The four corners of the bright square, in order around it."""
    smooth = cv2.GaussianBlur(white, (0, 0), max(white.shape) / 300)
    level = np.median(smooth[smooth > 0.5 * smooth.max()]) if smooth.max() > 0 else np.inf
    contours, _ = cv2.findContours((smooth > level / 2).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise LenscapError(_NOT_FOUND.format(""))
    return cv2.boxPoints(cv2.minAreaRect(max(contours, key=cv2.contourArea)))


def _upright(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.warpPerspective(image, homography, SCENE_SHAPE, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
