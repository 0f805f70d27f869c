"""How far a diffusion model's seeds differ, and whether its spread shows where it is wrong.

    python -m benchmarks.sampler CAPTURE [--model M] [--samples 8] [--frames 50]

The correlation is Spearman's, between a picture's spread and the error of its mean, in blocks of 8 × 8 pixels.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy import stats

from lenscap.capture.file.reading import open_capture
from lenscap.capture.file.recording import RigRecording
from lenscap.images.colour import to_picture
from lenscap.inference.methods import load_method
from lenscap.inference.networks.model_file import ModelOptions

_BLOCK_PX = 8


def _blocks(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=1 / _BLOCK_PX, fy=1 / _BLOCK_PX, interpolation=cv2.INTER_AREA).ravel()


def _squared_levels(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return _blocks(np.square(np.float32(to_picture(one)) - to_picture(other)).mean(axis=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--model", default="diffusion")
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--frames", type=int, default=50, help="only the first so many")
    arguments, figures = parser.parse_args(), []
    with open_capture(arguments.capture) as capture:
        recording, options = RigRecording(capture), ({"seed": 0}, {"seed": 1}, {"samples": arguments.samples})
        one, other, many = (
            load_method(arguments.model, capture.calibration.operator, ModelOptions(**each)) for each in options
        )
        for row in recording.choose_rows("all", [])[: arguments.frames]:
            frame = recording.measure(row)
            mean, apart = many.outcome(frame), _squared_levels(one(frame), other(frame))
            error = _squared_levels(mean.image, recording.truth(row))
            correlation = stats.spearmanr(_blocks(mean.spread), error).statistic
            figures.append([apart.mean() ** 0.5, np.quantile(apart, 0.9) ** 0.5, correlation])
    print(
        "{} frames: two seeds differ by {:.1f} levels of 255, and by over {:.1f} in a tenth of the picture. "
        "The spread's correlation with the error is {:.2f}.".format(len(figures), *np.mean(figures, axis=0))
    )


if __name__ == "__main__":
    main()
