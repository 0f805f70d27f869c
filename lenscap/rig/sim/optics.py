"""Light on the simulated sensor, on a grid of its own that no solver shares."""

import math

import cv2
import numpy as np
from scipy import fft

from lenscap.errors import LenscapError
from lenscap.imaging.colour import from_picture
from lenscap.imaging.convolution import CroppedConvolution, to_image, to_planes
from lenscap.imaging.diffraction import BANDS_UM, fresnel_pattern
from lenscap.imaging.files import read_image
from lenscap.imaging.pictures import SCENE_PX, SCENE_SHAPE
from lenscap.imaging.psf import prepare_psf
from lenscap.imaging.view import warp_onto
from lenscap.rig.sim.settings import SimSettings

STEP = 3  # photosites per pixel of this grid; working grids bin by even numbers
_MAX_FINE_PX = 6000


class Optics:
    """Gives RGB planes of electrons per photosite per second. Pixel (H // 2, W // 2) is the sensor's centre."""

    def __init__(self, settings: SimSettings) -> None:
        self._settings = settings
        self.pitch_um = STEP * settings.pitch_um
        self.shape = (settings.shape[0] // STEP + 3, settings.shape[1] // STEP + 3)
        self.psf = self._measured_psf() if settings.psf else self._mask_psf()
        self._blur = CroppedConvolution(self.psf)

        offsets_mm = (np.arange(SCENE_PX) - (SCENE_PX - 1) / 2) * settings.scene_mm / SCENE_PX
        radius_mm = np.hypot(offsets_mm, offsets_mm[:, None])
        self.shading = (np.cos(np.arctan(radius_mm / settings.distance_mm)) ** settings.vignetting).astype(np.float32)

        self.colour = np.eye(3)
        white = self.screen(np.full((*SCENE_SHAPE, 3), 255, np.uint8), centred=True)
        self.colour = (
            np.array(settings.colour) * settings.white_e_per_s / white[1, self.shape[0] // 2, self.shape[1] // 2]
        )

    def scene_to_sensor_um(self, offset_mm: tuple[float, float]) -> np.ndarray:
        """3 × 3, from a scene pixel's (x, y, 1) to micrometres from the sensor's centre."""
        s = self._settings
        um_per_mm = 1000 * s.gap_mm / s.distance_mm
        cos, sin = math.cos(math.radians(s.turn_deg)), math.sin(math.radians(s.turn_deg))
        turn = np.array([[cos, -sin], [sin, cos]]) @ np.diag([-1 if s.mirrored else 1, 1])
        matrix = np.eye(3)
        matrix[:2, :2] = turn * um_per_mm * s.scene_mm / SCENE_PX
        matrix[:2, 2] = um_per_mm * np.array(offset_mm) - matrix[:2, :2] @ np.full(2, (SCENE_PX - 1) / 2)
        return matrix

    def screen(
        self, picture: np.ndarray | None, bump_mm: tuple[float, float] = (0, 0), centred: bool = False
    ) -> np.ndarray:
        s = self._settings
        rows, columns = self._blur.window[1:]
        centre = (columns.start + self.shape[1] // 2, rows.start + self.shape[0] // 2)
        to_grid = np.array([[1 / self.pitch_um, 0, centre[0]], [0, 1 / self.pitch_um, centre[1]], [0, 0, 1]])
        offset_mm = (0, 0) if centred else (s.offset_mm[0] + bump_mm[0], s.offset_mm[1] + bump_mm[1])
        homography = to_grid @ self.scene_to_sensor_um(offset_mm)
        # The backlight leaks over the whole screen, which is far wider than the scene.
        light = (
            np.zeros((3, *self.shape), np.float32)
            + (s.black * self.colour.sum(axis=1, dtype=np.float32))[:, None, None]
        )
        if picture is not None:
            scene = cv2.transform(from_picture(picture) * self.shading[..., None], self.colour * (1 - s.black))
            scale = abs(np.linalg.det(homography)) ** 0.5
            light += self._blur.forward(to_planes(warp_onto(scene, homography, self._blur.shape, scale)))
        return light

    def source(self) -> np.ndarray:
        s = self._settings
        spot = self.psf
        if s.source_mm:
            sigma_px = 1000 * s.source_mm / 4 * s.gap_mm / s.distance_mm / self.pitch_um  # of a disc
            spot = cv2.GaussianBlur(spot, (0, 0), sigma_px)
        return to_planes(spot * np.array(s.source_colour) * s.source_e_per_s / spot.max())

    def _measured_psf(self) -> np.ndarray:
        assert self._settings.psf is not None
        measured = prepare_psf(read_image(self._settings.psf), str(self._settings.psf))
        planes = [cv2.resize(plane, self.shape[::-1], interpolation=cv2.INTER_AREA) for plane in to_planes(measured)]
        psf = to_image(np.broadcast_to(planes, (3, *self.shape)))
        return psf / psf.sum(axis=(0, 1), dtype=np.float64).astype(np.float32)

    def _mask_psf(self) -> np.ndarray:
        s = self._settings
        # A source at a finite distance gives a plane wave's pattern, magnified and from a little farther back.
        magnification = 1 + s.gap_mm / s.distance_mm
        feature_um, gap_um = s.feature_um * magnification, 1000 * s.gap_mm * magnification
        cells = max(round(1000 * s.mask_mm / s.feature_um), 1)
        spread_um = 6 * BANDS_UM[0][1] * gap_um / feature_um
        size = fft.next_fast_len(math.ceil((cells * feature_um + 2 * spread_um) / self.pitch_um))
        fine = math.ceil(16 * self.pitch_um / feature_um)
        if size * fine > _MAX_FINE_PX:
            raise LenscapError(
                f"A mask of {s.mask_mm:g} mm with {s.feature_um:g} µm features is too fine to simulate. "
                "Raise `sim.feature_um`, or give a measured `sim.psf`."
            )
        position_um = ((np.arange(size * fine) + 0.5) / fine - 0.5 - size // 2) * self.pitch_um
        cell = np.clip(np.floor(position_um / feature_um + cells / 2).astype(int) + 1, 0, cells + 1)
        mask = np.pad(np.random.default_rng([s.seed, 0]).random((cells, cells)) < 0.5, 1)
        if not mask.any():
            raise LenscapError("This simulated mask has no opening. Raise `sim.mask_mm` or lower `sim.feature_um`.")
        pattern = fresnel_pattern(mask[np.ix_(cell, cell)].astype(np.float32), self.pitch_um / fine, gap_um)
        pattern = cv2.resize(pattern, (size, size), interpolation=cv2.INTER_AREA)
        shift = np.array([[1, 0, self.shape[1] // 2 - size // 2], [0, 1, self.shape[0] // 2 - size // 2]], np.float32)
        psf = cv2.warpAffine(pattern, shift, self.shape[::-1])
        return psf / psf.sum(axis=(0, 1), dtype=np.float64).astype(np.float32)
