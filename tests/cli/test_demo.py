import re
import subprocess
import sys

from PIL import Image

from tests.support import lenscap


def test_the_demo_runs_on_the_reference_rig_whatever_rig_is_set(tmp_path):
    (tmp_path / "rig.toml").write_text('kind = "pi"')
    result = lenscap("demo", cwd=tmp_path, timeout=900)
    assert result.returncode == 0, result.stderr
    assert "simulated" in result.stderr
    scores_db = {
        name: float(db) for name, db in re.findall(r"(wiener|unet)\W+0\.5\W+4\W+\d+\W+([\d.]+)", result.stdout)
    }
    assert 18 < scores_db["wiener"] < 22  # far above, the simulator would have become too kind
    assert scores_db["unet"] > scores_db["wiener"] + 1
    assert Image.open(tmp_path / "lenscap-demo/psf.png").size == (820, 616)
    assert Image.open(tmp_path / "lenscap-demo/sheet.png").width > 1000


def test_the_demo_leaves_a_users_files_alone(bench):
    before = (bench / "calibration.h5").read_bytes()
    result = lenscap("demo", "--out", ".", cwd=bench)
    assert result.returncode == 1 and "not from an earlier demo" in result.stderr
    assert (bench / "calibration.h5").read_bytes() == before


def test_training_without_torch_says_how_to_get_it(tmp_path):
    program = "import sys; sys.modules['torch'] = None; from lenscap.cli.main import main; main()"
    command = [sys.executable, "-c", program, "train", "unet", "samples", "--out", "model.onnx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'pip install ".[train]"' in result.stderr
