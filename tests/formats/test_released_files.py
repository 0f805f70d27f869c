"""Files as a release wrote them. Never make one again: add another for each new format version."""

import json
import lzma
from pathlib import Path

import h5py
import numpy as np
import pytest

from lenscap import PsfCamera, evaluate, open_pairs, reconstruct
from lenscap.calibration.file import load_calibration
from lenscap.capture.opening import open_recording
from lenscap.physics.operators.views import Crop
from lenscap.storage.mask_file import load_mask
from tests.optics import SCENE, dotted_psf, measured, psnr_db, scene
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
    (score,) = json.loads(lenscap("evaluate", "capture.h5", "--model", model, "--json", cwd=folder).stdout)["scores"]
    assert score["psnr"] > 12


@pytest.mark.parametrize(("version", "solver"), [(1, "wiener"), (2, "wiener"), (3, "admm")])
def test_a_model_gets_the_first_input_of_its_own_version(folder, version, solver):
    """Each `unet` is a tiny network that has learnt nothing, so it passes that on."""
    with open_pairs(folder / "capture.h5") as pairs:
        methods = (Path(__file__).parent / f"unet-{version}.onnx", "wiener", "admm")
        network, wiener, admm = (reconstruct(pairs[0].measurement, pairs.operator, each) for each in methods)
    errors = {name: np.std(network - image) for name, image in {"wiener": wiener, "admm": admm}.items()}
    assert min(errors, key=errors.get) == solver


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((Path(__file__).parent / f"{name}.xz").read_bytes()))
    return folder / name


@pytest.mark.parametrize(("kind", "psnr_db"), [("convolution-2", 27.39), ("separable-2", 28.80)])
def test_an_imported_capture_and_its_learnt_camera_score_as_they_did(kind, psnr_db, tmp_path):
    """Two pairs of a made-up camera, and a fit to sixteen others."""
    capture, camera = (unpacked(f"{name}-{kind}.h5", tmp_path) for name in ("imported", "camera"))
    with open_pairs(capture, calibration=camera) as pairs:
        scores = evaluate(pairs, ["learnt", "wiener"])
    assert scores["learnt"]["psnr"] == pytest.approx(psnr_db, abs=0.02)
    assert scores["wiener"]["psnr"] > psnr_db - 3


def test_a_calibration_keeps_its_variation_over_the_field(tmp_path):
    calibration = load_calibration(unpacked("calibration-2.h5", tmp_path))
    scene = np.ones(calibration.operator.scene_shape, np.float32)
    light, one_psf = calibration.operator.forward(scene), PsfCamera(calibration.psf, calibration.view).forward(scene)
    assert 0.001 < np.linalg.norm(light - one_psf) / np.linalg.norm(light) < 0.3


def test_a_programmable_masks_set_is_one_measurement(tmp_path):
    """One moment of a real scene, through two patterns."""
    path = unpacked("sets-2.h5", tmp_path)
    assert [each.pattern for each in load_calibration(path).each] == [0, 1]
    with open_recording(path) as sets:
        assert (sets.rows(), len(sets.operator.cameras)) == ([0], 2)
        assert sets.measure(0).image.mean() == pytest.approx(101.7, rel=0.02)


def test_a_mask_keeps_its_cells_and_its_process():
    film, relief = (load_mask(Path(__file__).parent / f"mask-{kind}-1.npz") for kind in ("film", "relief"))
    assert (film.name, film.opening.shape, film.pitch_um, film.throughput) == (
        "mura",
        (5, 5),
        40,
        pytest.approx(0.422452),
    )
    assert (relief.gap_mm, relief.process.index, relief.height_um.mean()) == (5, 1.52, pytest.approx(3.130274))


def test_a_baseline_still_knows_its_camera(tmp_path):
    """A tiny FlatNet that has learnt nothing, so it passes its Wiener filter's picture on."""
    unpacked("baseline-1.onnx", tmp_path)
    camera = PsfCamera(dotted_psf(), Crop(28, 43, 64, 64))
    image = reconstruct(measured(scene(), camera.psf), camera, tmp_path / "baseline-1.onnx")
    assert psnr_db(image, scene()[SCENE]) > 17
