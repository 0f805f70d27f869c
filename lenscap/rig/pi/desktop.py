"""Finding the way to this machine's own monitor: from a desktop, a bare console or an SSH login."""

from collections.abc import Mapping
from pathlib import Path

X11_SOCKETS = Path("/tmp/.X11-unix")
CONNECTORS = Path("/sys/class/drm")


def video_environment(driver: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that point SDL at the monitor. Left alone, it would settle for a driver that shows nothing."""
    if driver == "auto":
        driver = environ.get("SDL_VIDEODRIVER") or "auto"
    found = {}
    # `ssh -X` names a display on the user's own computer, which the camera does not face.
    if environ.get("DISPLAY", "").startswith((":", "unix:")):
        found["DISPLAY"] = environ["DISPLAY"]
    if environ.get("WAYLAND_DISPLAY"):
        found["WAYLAND_DISPLAY"] = environ["WAYLAND_DISPLAY"]
    if not found:  # a login from elsewhere does not inherit the desktop's variables
        runtime = environ.get("XDG_RUNTIME_DIR")
        if runtime and (sockets := sorted(Path(runtime).glob("wayland-[0-9]"))):
            found["WAYLAND_DISPLAY"] = sockets[0].name
        if (X11_SOCKETS / "X0").exists():
            found["DISPLAY"] = ":0"
    if driver == "auto":
        driver = "wayland" if "WAYLAND_DISPLAY" in found else "x11" if "DISPLAY" in found else "kmsdrm"
    return {"DISPLAY": "", **found, "SDL_VIDEODRIVER": driver}


def all_outputs_unplugged() -> bool:
    """A desktop with no monitor still runs, on an imaginary one."""
    statuses = [path.read_text().strip() for path in CONNECTORS.glob("card*/status") if "Writeback" not in str(path)]
    return set(statuses) == {"disconnected"}
