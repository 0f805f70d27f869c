"""Telling a Raspberry Pi from any other machine."""

from pathlib import Path

MODEL_FILE = Path("/proc/device-tree/model")


def board() -> str | None:
    """The model of Raspberry Pi that this is, if it is one."""
    model = MODEL_FILE.read_text(errors="replace").strip("\0\n") if MODEL_FILE.exists() else ""
    return model if "Raspberry Pi" in model else None
