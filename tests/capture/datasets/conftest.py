import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """Datasets are looked for in the working folder and the environment."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LENSCAP_DATA", raising=False)
