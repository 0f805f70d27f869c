import hashlib
import shutil
import tomllib
from pathlib import Path

import pytest

from lenscap.inference.networks.model_file import SHIPPED, open_model
from lenscap.inference.networks.terms import terms_of
from tests.inference.cards import relabelled


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.onnx")), ids=lambda path: path.stem)
def test_each_shipped_file_has_terms_under_any_name_and_the_package_declares_them(path, tmp_path):
    found = terms_of(open_model(shutil.copy(path, tmp_path / "copy.onnx")))
    assert ("research only" in found["terms"]) == path.stem.startswith("rganet") == (found["license"] != "MIT")
    declared = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]["license"]
    assert set(found["license"].split(" AND ")) <= set(declared.split(" AND "))


def test_a_model_that_grew_from_a_shipped_one_carries_its_terms(tmp_path):
    first = {"sha256": hashlib.sha256((SHIPPED / "rganet.onnx").read_bytes()).hexdigest()}
    for training, restricted in (({}, False), ({"started_from": {"sha256": "0", "started_from": first}}, True)):
        found = terms_of(open_model(Path(relabelled(tmp_path / "mine.onnx", training=training))))
        assert found["license"] == "not stated"
        assert ("research only" in found["terms"]) == restricted
