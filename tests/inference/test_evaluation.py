import numpy as np
import pytest

from lenscap.capture.samples import load_sample
from lenscap.imaging.colour import from_picture
from lenscap.inference.evaluation import compare


def test_scores_are_in_srgb_with_a_peak_of_one():
    shown, result = (np.full((32, 32, 3), level, np.uint8) for level in (102, 153))
    psnr, ssim, mse = compare(from_picture(result), from_picture(shown))
    assert mse == pytest.approx(0.04, rel=1e-4)
    assert psnr == pytest.approx(13.979, abs=1e-3)
    assert ssim == pytest.approx(2 * 0.4 * 0.6 / (0.4**2 + 0.6**2), abs=1e-3)


def test_no_gain_is_fitted():
    image = from_picture(load_sample("coffee"))
    assert compare(image, image)[0] > 90
    assert compare(image / 2, image)[0] < 20
