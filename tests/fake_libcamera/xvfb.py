"""An X server of the test's own, whose pixels can be read."""

import os
import random
import shutil
import struct
import subprocess

import numpy as np

from tests.support import missing


class Xvfb:
    def __init__(self, folder, size=(640, 480)):
        if not shutil.which("Xvfb"):
            missing("Xvfb")
        for _ in range(10):
            self.display = f":{random.SystemRandom().randrange(200, 5000)}"
            reader, writer = os.pipe()
            options = ["-screen", "0", f"{size[0]}x{size[1]}x24", "-fbdir", folder, "-nolisten", "tcp", "-noreset"]
            # The root window is a grey weave, so that a screen without our window is not black.
            command = ["Xvfb", self.display, *map(str, options), "-retro", "-displayfd", str(writer)]
            self._process = subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL)
            os.close(writer)
            with os.fdopen(reader) as ready:
                if ready.readline():
                    break
            self._process.wait()  # the number was taken
        else:
            raise RuntimeError("Xvfb does not start")
        file = np.memmap(folder / "Xvfb_screen0", np.uint8, "r")  # in XWD format
        header = struct.unpack(">20I", file[:80])
        self._pixels = np.asarray(file[header[0] + 12 * header[19] :]).reshape(size[1], -1, 4)[:, : size[0], 2::-1]

    def pixels(self, rows=slice(None), columns=slice(None)):
        """H × W × 3 uint8 RGB."""
        return self._pixels[rows, columns].copy()

    def close(self):
        self._process.terminate()
        self._process.wait()
