"""Finding the scene on the working grid: its turn, mirror, scale and keystone."""

from dataclasses import dataclass

import cv2
import numpy as np

from lenscap.imaging.pictures import SCENE_PX, SCENE_SHAPE

BLOCKS = 16  # to a side of the pattern
CORNERS = (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * SCENE_PX - 0.5).astype(np.float32)
_MIN_MATCH = 0.6


@dataclass(frozen=True, eq=False)
class Alignment:
    homography: np.ndarray  # 3 × 3, from the scene's (x, y, 1) to the grid's
    match: float  # the pattern's correlation with its reconstruction
    contrast: np.ndarray  # 384 × 384, how strongly the pattern came through about each place
    seen: np.ndarray  # 384 × 384 uint8, its reconstruction, upright and about mid grey


def alignment_pattern() -> np.ndarray:
    """384 × 384 booleans: random blocks, half of them set, that match no turned or mirrored copy of themselves."""
    cells = np.random.default_rng(7).permutation(BLOCKS**2).reshape(BLOCKS, BLOCKS) % 2 == 0
    return np.kron(cells, np.ones((SCENE_PX // BLOCKS,) * 2, bool))


def align(signed: np.ndarray) -> Alignment | None:
    """From the grey reconstruction of the pattern less its complement, or None if the pattern is not in it.

    The difference has no mean and no background, which would pull the fit towards the brighter side.
    """
    template = np.where(alignment_pattern(), 1, -1).astype(np.float32)
    candidates = [
        cv2.getPerspectiveTransform(CORNERS, np.roll(corners, turn, axis=0))
        for outline in _outlines(signed)
        for corners in (outline, outline[::-1])
        for turn in range(4)
    ]
    if not candidates:
        return None
    homography = max(candidates, key=lambda candidate: _likeness(signed, candidate, template))
    match = 0.0
    # From coarse to fine, each as a small correction of the upright picture. The coarse ones need fewer pixels.
    for blur_px, step in ((12, 4), (5, 2), (2, 1)):
        side, rim = SCENE_PX // step, 3 * blur_px // step
        expected, upright = (
            cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
            for image in (template, _upright(signed, homography))
        )
        # Vignetting would draw every edge towards the middle.
        upright /= np.maximum(cv2.GaussianBlur(np.abs(upright), (0, 0), side / BLOCKS), 1e-30)
        images = [cv2.GaussianBlur(image, (0, 0), blur_px / step) for image in (expected, upright)]
        inside = np.pad(np.ones((side - 2 * rim,) * 2, np.uint8), rim)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-5)
        try:
            match, correction = cv2.findTransformECC(
                images[0], images[1], np.eye(3, dtype=np.float32), cv2.MOTION_HOMOGRAPHY, stop, inside, 1
            )
        except cv2.error:  # how it says that it found no match
            return None
        to_scene = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]])
        homography = homography @ to_scene @ correction @ np.linalg.inv(to_scene)
    if not match >= _MIN_MATCH:
        return None
    upright = _upright(signed, homography)
    seen = np.clip(128 + 120 * upright / np.percentile(np.abs(upright), 99), 0, 255).astype(np.uint8)
    return Alignment(homography / homography[2, 2], float(match), _contrast(upright, template), seen)


def _contrast(upright: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Against the template at the camera's own sharpness, or fine parts of the pattern would seem to be missing."""
    blurred = (cv2.GaussianBlur(template, (0, 0), blur_px) for blur_px in (2, 5, 9, 14))
    expected = max(blurred, key=lambda image: float(np.vdot(image, upright) / np.linalg.norm(image)))
    window = (2 * SCENE_PX // BLOCKS,) * 2
    return cv2.blur(upright * expected, window) / cv2.blur(expected**2, window)


def _outlines(signed: np.ndarray) -> list[np.ndarray]:
    """Guesses at the four corners of the patterned square, each in order around it."""
    side = max(signed.shape)
    strength = cv2.GaussianBlur(np.abs(cv2.GaussianBlur(signed, (0, 0), side / 400)), (0, 0), side / 120)
    outlines = []
    for share in (0.25, 0.35, 0.5, 0.65):
        patterned = (strength > share * strength.max()).astype(np.uint8)
        contours, _ = cv2.findContours(patterned, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if contours:
            outlines.append(cv2.boxPoints(cv2.minAreaRect(max(contours, key=cv2.contourArea))))
    return outlines


def _likeness(signed: np.ndarray, homography: np.ndarray, template: np.ndarray) -> float:
    """At every fourth pixel."""
    few = template[::4, ::4]
    sampled = cv2.warpPerspective(signed, homography * [4, 4, 1], few.shape, flags=cv2.WARP_INVERSE_MAP)
    return float(np.vdot(sampled, few))


def _upright(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return cv2.warpPerspective(image, homography, SCENE_SHAPE, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
