"""What every solver is given."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Measurement:
    image: np.ndarray  # H × W × C, linear, with no light at 0
    variance: np.ndarray  # C, of one pixel's noise, averaged over the frame
