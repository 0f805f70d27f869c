"""Choosing and opening a rig."""

import os
from pathlib import Path

from lenscap.errors import LenscapError
from lenscap.rig.protocols import Prompt, Rig
from lenscap.rig.settings import RigSettings, read_settings
from lenscap.rig.sim.devices import Simulator

_BOARD_MODEL = Path("/proc/device-tree/model")


def choose_rig(name: str | None) -> RigSettings:
    """The rig that `--rig` names, else `LENSCAP_RIG`, else `./rig.toml`, else the one that this machine suggests."""
    name = name or os.environ.get("LENSCAP_RIG")
    if not name:
        if Path("rig.toml").exists():
            return read_settings(Path("rig.toml"))
        name = "pi" if _BOARD_MODEL.exists() and b"Raspberry Pi" in _BOARD_MODEL.read_bytes() else "sim"
    if name.lower() in ("sim", "pi"):
        return RigSettings.model_validate({"kind": name.lower()})
    if not Path(name).exists():
        raise LenscapError(f"There is no rig `{name}`. Give `sim`, `pi` or the path of a rig file.")
    return read_settings(Path(name))


def open_rig(settings: RigSettings, prompt: Prompt, watched: bool = False) -> Rig:
    """Open the devices. A simulated rig never prompts, and runs in real time only if it is `watched`."""
    if settings.kind == "sim":
        return Simulator(settings, real_time=watched).rig()
    raise LenscapError("This version has no driver for the Pi's camera. Use `--rig sim`.")
