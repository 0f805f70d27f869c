"""What `--out` and the reports beside it do with names as people type them."""

import pytest

from lenscap.cli.outputs import out_file, report_beside
from lenscap.errors import LenscapError
from tests.support import lenscap


def test_files_with_other_names_have_other_reports(tmp_path):
    reports = []
    for name in ("exp0.3", "exp0.5", "exp0.5s.h5", "a.H5", "a.hdf5", "a.html"):
        report_beside(tmp_path / name, reports.append)
    expected = ["exp0.3.html", "exp0.5.html", "exp0.5s.html", "a.html", "a.hdf5.html", "a.html.html"]
    assert [path.name for path in reports] == expected


@pytest.mark.parametrize("typed", ["", "results/", "."])
def test_a_folder_is_not_taken_for_a_file(typed):
    with pytest.raises(LenscapError, match=r"such as .*calibration.h5"):
        out_file(typed, "calibration.h5")


def test_a_tilde_is_home_and_output_in_any_encoding_is_printed(bench):
    home = {"HOME": str(bench), "PYTHONIOENCODING": "ascii"}  # as when Windows sends it to a file
    result = lenscap("calibrate-psf", "--only", "dark", "--out=~/calibration.h5", cwd=bench, env=home)
    assert result.returncode == 0 and "Calibration passed" in result.stdout
    assert not (bench / "~").exists()
