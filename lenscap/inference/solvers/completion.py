"""The light that the sensor did not measure, from `admm`'s scene."""

from dataclasses import dataclass, field, replace
from typing import TypeGuard

import numpy as np

from lenscap.inference.solvers.admm import AdmmSolver
from lenscap.inference.solvers.inversion import FourierInversion, Inversion
from lenscap.inference.solvers.iterative import is_doubted
from lenscap.physics import fourier
from lenscap.physics.deconvolution.wiener import Analysis
from lenscap.physics.operators.views import Crop


@dataclass(frozen=True, eq=False)
class SolvedInversion(FourierInversion):
    scene: np.ndarray = field(kw_only=True)  # `admm`'s


def lacks_calibration(inversion: Inversion) -> TypeGuard[FourierInversion]:
    """Whether there is one PSF and no calibrated screen, as for image files."""
    return isinstance(inversion, FourierInversion) and is_doubted(inversion)


class Completion:
    def __init__(self, solver: AdmmSolver | None = None) -> None:
        self._solver = solver or AdmmSolver()

    def light(self, inversion: FourierInversion) -> np.ndarray:
        """What the solver's scene sends to the sensor and around it, as planes on the Wiener filter's whole grid."""
        problem = self._solver.on_grid(inversion)
        return problem.grid.light(problem, self._solver.solve(problem))

    def __call__(self, inversion: Inversion) -> Inversion:
        """A better start for a network, where there is no calibration.

        The edge fill guesses only the broad shape of the light beside the sensor. Where the sensor cuts through the
        pattern, the missing detail comes back as streaks, which a network takes for the scene's own. A calibrated view
        goes without, to keep the camera's pace.
        """
        if not (isinstance(inversion, FourierInversion) and isinstance(inversion.operator.view.unhalved, Crop)):
            return inversion
        return replace(inversion, analysis=_completed(inversion, self.light(inversion)))

    def solved(self, inversion: FourierInversion, expected: bool = False) -> SolvedInversion:
        """The same from the whole `admm` method, which allows for a wrong PSF, and with its result.

        If that is `expected`, the filter keeps it at the frequencies that the mask blocks, and corrects the others.
        A plain filter leaves holes there, which spread over the whole picture, too far for a network to fill them.
        """
        scene, problem, solution = self._solver.on_camera(inversion)
        analysis = _completed(inversion, problem.grid.light(problem, solution))
        if expected:
            analysis = replace(analysis, expected=problem.grid.spectra(problem, solution))
        return SolvedInversion(inversion.operator, inversion.measurement, analysis, scene=scene)


def _completed(inversion: FourierInversion, light: np.ndarray) -> Analysis:
    filled = inversion.analysis.filled
    light[inversion.operator.wiener.convolution.window] = filled.measured
    return replace(inversion.analysis, filled=filled._replace(spectrum=fourier.rfft2(light)))
