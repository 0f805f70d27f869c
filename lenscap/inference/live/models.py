"""The models that the page may choose among."""

import threading

import numpy as np

from lenscap.calibration.record import Calibration
from lenscap.errors import LenscapError
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import View
from lenscap.inference.methods import METHODS, Method, load_method


class Models:
    """Any thread may `choose`; one thread reconstructs. A choice takes over only once it has given a picture."""

    def __init__(self, first: str, calibration: Calibration) -> None:
        if first.lower() in METHODS:
            first = first.lower()
        self.names = tuple(dict.fromkeys((*METHODS, first)))
        self.running = self.wanted = first
        self.problem = ""  # why the last choice did not take over
        self._wiener, self._view = calibration.wiener, calibration.view
        self._reconstruct = self._load(first)
        self._choosing = threading.Lock()

    def choose(self, name: str) -> None:
        # Never a path of the page's own: that would let it open any file on this machine.
        if name not in self.names:
            raise LenscapError(
                f"There is no model `{name}` here. Choose {', '.join(self.names)}, or start again with --model."
            )
        with self._choosing:
            self.wanted, self.problem = name, ""

    def reconstruct(self, measurement: Measurement, view: View) -> np.ndarray:
        """The linear scene, by the model that `running` names afterwards."""
        if view is not self._view:
            self._view = view
            self._reconstruct = self._load(self.running)
        name = self.wanted
        if name != self.running:
            try:
                candidate = self._load(name)
                scene = candidate(measurement)
            except Exception as error:  # a model's runtime has error types of its own
                with self._choosing:
                    self.problem = f"{name} failed, so {self.running} goes on. {error}"
                    if self.wanted == name:
                        self.wanted = self.running
            else:
                self.running, self._reconstruct = name, candidate
                return scene
        return self._reconstruct(measurement)

    def _load(self, name: str) -> Method:
        return load_method(name, self._wiener, self._view)
