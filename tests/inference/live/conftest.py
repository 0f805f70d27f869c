import pytest

from tests.inference.live.running import live_view


@pytest.fixture
def view(calibration, tmp_path):
    with live_view(calibration, tmp_path) as running:
        yield running
