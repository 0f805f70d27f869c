"""Files as a release wrote them. Never make one again: add another for each new format version."""

import json
import lzma
from pathlib import Path

import h5py
import pytest

from tests.support import lenscap


@pytest.fixture(params=sorted(Path(__file__).parent.glob("capture-*.h5.xz")), ids=lambda path: path.stem)
def folder(request, tmp_path):
    """One sample scene on the small simulated rig."""
    (tmp_path / "capture.h5").write_bytes(lzma.decompress(request.param.read_bytes()))
    return tmp_path


def test_a_capture_is_whole_and_reconstructs(folder):
    assert json.loads(lenscap("inspect", "capture.h5", "--verify", "--json", cwd=folder).stdout)["damaged_rows"] == []
    (score,) = json.loads(lenscap("evaluate", "capture.h5", "--model", "wiener", "--json", cwd=folder).stdout)["scores"]
    assert score["frames"] == 1
    assert score["psnr"] > 13.5


def test_its_calibration_opens_as_a_file_of_its_own(folder):
    with h5py.File(folder / "capture.h5") as capture, h5py.File(folder / "calibration.h5", "w") as file:
        file.attrs.update(capture["calibration"].attrs)
        for name, part in capture["calibration"].items():
            capture.copy(part, file, name)
    facts = json.loads(lenscap("inspect", "calibration.h5", "--json", cwd=folder).stdout)
    assert facts["dn_per_e"] == pytest.approx(0.23, rel=0.05)
    assert facts["turn_deg"] == pytest.approx(181.3, abs=0.3)


@pytest.mark.parametrize("model", sorted(Path(__file__).parent.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_model_still_runs(folder, model):
    """Each is a tiny network that has learnt nothing, so it passes Wiener's picture on."""
    (score,) = json.loads(lenscap("evaluate", "capture.h5", "--model", model, "--json", cwd=folder).stdout)["scores"]
    assert score["psnr"] > 12
