from pathlib import Path

import pytest

from lenscap.errors import LenscapError
from lenscap.rig import board
from lenscap.rig.select import choose_rig
from tests.support import lenscap


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LENSCAP_RIG", raising=False)
    monkeypatch.setattr(board, "MODEL_FILE", tmp_path / "model")


def test_each_rule_gives_way_to_the_one_before(monkeypatch):
    assert choose_rig(None).kind == "sim"
    Path("model").write_text("Pine64 RockPro64\0")
    assert choose_rig(None).kind == "sim"
    Path("model").write_text("Raspberry Pi 5 Model B Rev 1.0\0")
    assert choose_rig(None).kind == "pi"
    Path("rig.toml").write_text('kind = "ssh"\nhost = "from-file"')
    assert choose_rig(None).host == "from-file"
    monkeypatch.setenv("LENSCAP_RIG", "ssh://pi@from-variable:22")
    assert choose_rig(None).host == "pi@from-variable:22"
    assert choose_rig("SIM").kind == "sim"


def test_a_rig_file_as_windows_saves_it(tmp_path, monkeypatch):
    Path("my rig.toml").write_bytes(b'\xef\xbb\xbfkind = "SSH"\r\nhost = "ssh://pi@cam"\r\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    assert choose_rig("~/my rig.toml").kind == "ssh"


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is empty"), ("simulator", "no rig"), ("pi@cam", "ssh://user@host"), ("ssh:/cam", "address"), (".", "read")],
)
def test_names_that_are_no_rig(name, message):
    with pytest.raises(LenscapError, match=message):
        choose_rig(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "`kind`"),
        ("kind = pi", "not valid"),
        ('kind = "usb"', "`kind`"),
        ('kind = "ssh"', "together"),
        ('kind = "sim"\nhost = "cam"', "together"),
        ('kind = "ssh"\nhost = "-V"', "not an address"),
        ('kind = "ssh"\nhost = "cam"\n[display]\nsettle_s = 1', r"`\[display\]` would have no effect"),
        ('kind = "pi"\n[display]\nsettle = 1', "Did you mean `settle_s`"),
        ('kind = "pi"\n[display]\nsettle_s = -1', "`display.settle_s`"),
    ],
)
def test_a_bad_rig_file_is_an_error_and_never_the_simulator(text, message):
    Path("rig.toml").write_text(text)
    with pytest.raises(LenscapError, match=message):
        choose_rig(None)


def test_a_broken_link_to_a_rig_file():
    Path("rig.toml").symlink_to("moved.toml")
    with pytest.raises(LenscapError, match="cannot be read"):
        choose_rig(None)


def test_a_pi_rig_that_cannot_open_does_not_fall_back(tmp_path):
    Path("rig.toml").write_text('kind = "pi"\n[camera]\nnumber = 99')
    result = lenscap("calibrate-psf", cwd=tmp_path)
    assert result.returncode == 1 and "camera" in result.stderr
    assert "simulated" not in result.stderr and not Path("calibration.h5").exists()
