from importlib.util import find_spec

import pytest

from tests.support import missing


class _WithoutTorch(pytest.File):
    """Stands for a module that could not be imported, as one named skip."""

    def collect(self):
        missing("torch")


def pytest_pycollect_makemodule(module_path, parent):
    return None if find_spec("torch") else _WithoutTorch.from_parent(parent, path=module_path)
