import numpy as np
import pytest
from PIL import Image

from lenscap.capture.datasets import open_dataset
from lenscap.capture.samples import SAMPLE_NAMES, load_sample
from lenscap.cli import train
from lenscap.errors import LenscapError
from lenscap.imaging.measurement import Measurement
from lenscap.imaging.view import Crop
from lenscap.imaging.wiener import Wiener
from lenscap.inference.methods import load_method
from lenscap.inference.model_file import ModelCard, open_model
from tests.optics import dotted_psf, measured, scene
from tests.support import ROOT, lenscap, missing

try:
    import onnx
    import torch
except ModuleNotFoundError:
    torch = None
else:
    from lenscap.training import loop
    from lenscap.training.export import export_model
    from lenscap.training.unet import SIZE_MULTIPLE, WIENER_STRENGTHS, UNet


@pytest.fixture(scope="module", autouse=True)
def _needs_torch():
    if torch is None:
        missing("torch")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    model = UNet()
    for parameter in model.parameters():  # some start at zero, which would hide whole branches
        parameter.data += 0.01 * torch.randn_like(parameter)
    path = tmp_path_factory.mktemp("model") / "random.onnx"
    export_model(model, ModelCard(wiener_strengths=WIENER_STRENGTHS, size_multiple=SIZE_MULTIPLE), path)
    return model, path


@pytest.mark.parametrize("shape", [(32, 32), (64, 160), (384, 384)])
def test_onnx_runtime_agrees_with_torch_at_any_size(exported, shape):
    model, path = exported
    planes = np.random.default_rng(0).normal(0.3, 0.3, (1, 6, *shape)).astype(np.float32)
    with torch.no_grad():
        expected = model(torch.from_numpy(planes)).numpy()
    assert np.allclose(open_model(path)[0].run(None, {"wiener": planes})[0], expected, atol=1e-3)


def test_a_model_file_holds_no_path_of_this_machine(exported):
    assert str(ROOT).encode() not in exported[1].read_bytes()


@pytest.mark.parametrize(
    ("metadata", "message"), [({}, "did not make"), ({"lenscap": '{"format_version": 2}'}, "Upgrade")]
)
def test_a_foreign_or_newer_model_is_refused(exported, tmp_path, metadata, message):
    proto = onnx.load(exported[1])
    onnx.helper.set_model_props(proto, metadata)
    onnx.save(proto, tmp_path / "other.onnx")
    with pytest.raises(LenscapError, match=message):
        open_model(tmp_path / "other.onnx")


def test_an_interrupted_run_resumes_and_learns(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 20)
    monkeypatch.setattr(loop, "_POOL", 80)
    out, dataset, steps = tmp_path / "model.onnx", open_dataset("samples"), []

    def interrupt(step):
        if step == 21:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop.train_unet(dataset, out, 40, on_step=interrupt)
    assert not out.exists()
    with pytest.raises(LenscapError, match="other data, steps or seed"):
        loop.train_unet(dataset, out, 50)

    validation = loop.train_unet(dataset, out, 40, on_step=steps.append).training["validation"]
    assert steps == list(range(21, 41))
    assert validation["unet_db"] > validation["wiener_db"]
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    psf = dotted_psf()
    image = load_method(str(out), Wiener(psf), Crop(0, 0, 121, 150))(Measurement.uncalibrated(measured(scene(), psf)))
    assert image.shape == (121, 150, 3)


def test_the_test_split_is_never_trained_on(tmp_path):
    for split, names in (("Train", SAMPLE_NAMES[:1]), ("Test", SAMPLE_NAMES[1:])):
        (tmp_path / "photos" / split).mkdir(parents=True)
        for name in names:
            Image.fromarray(load_sample(name)).save(tmp_path / "photos" / split / f"{name}.jpg")
    result = lenscap("train", "unet", "photos", "--out", "model.onnx", cwd=tmp_path)
    assert result.returncode == 1
    assert "outside the Test split, and photos has 1" in result.stderr


def test_another_programs_checkpoint_is_refused(tmp_path):
    torch.save({"epoch": 3}, tmp_path / "model.onnx.checkpoint")
    with pytest.raises(LenscapError, match="Delete it"):
        loop.train_unet(open_dataset("samples"), tmp_path / "model.onnx", 1)


def test_a_place_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LenscapError, match="Nothing can be written"):
        train.unet("samples", tmp_path / "file/model.onnx", steps=1)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"run": Trap()}, tmp_path / "model.onnx.checkpoint")
    with pytest.raises(LenscapError, match="not a checkpoint"):
        loop.train_unet(open_dataset("samples"), tmp_path / "model.onnx", 1)
    assert not (tmp_path / "sprung").exists()
