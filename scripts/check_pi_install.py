"""Run the Pi's install commands, word for word from docs/hardware.md, and take a frame with what they install.

It needs the package index, and Debian 12 with python3-numpy, python3-venv and xvfb: Raspberry Pi OS's base, on another
processor. Run it with a Python that has the `test` extra, after scripts/fetch_picamera2.py.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.fake_libcamera.pi import FakePi  # noqa: E402

SYSTEM_PATH = "/usr/bin:/bin"
# apt's picamera2 imports simplejpeg, which is compiled against numpy 1, as this release's wheel is.
SIMPLEJPEG = "simplejpeg==1.6.6"
RELEASES = {"Bookworm": ("3.11", "1.24.2", 36), "Trixie": ("3.13", "2.2.4", 41)}  # Python, numpy, glibc's minor version


def install_commands() -> str:
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "hardware.md").read_text(), re.S)
    (block,) = (block for block in blocks if "--system-site-packages" in block)
    return block


def check(home: Path) -> None:
    (home / "lenscap").mkdir()
    shutil.copytree(ROOT / "lenscap", home / "lenscap" / "lenscap")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, home / "lenscap")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LENSCAP_", "PYTHON"))}
    environment |= {"HOME": str(home), "PATH": SYSTEM_PATH}
    programs = home / "lenscap" / ".venv" / "bin"

    def run(*command: str | Path, check: bool = True, **variables: str) -> subprocess.CompletedProcess:
        options = {"cwd": home, "env": environment | variables, "text": True, "timeout": 900}
        result = subprocess.run(command, capture_output=True, **options)
        if check and result.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
        return result

    run("bash", "-euc", install_commands())
    where = "import numpy; print(numpy.__version__, numpy.__file__)"
    apts, ours = (run(python, "-c", where).stdout.strip() for python in ("python3", programs / "python"))
    if ours != apts:
        sys.exit(f"The venv has numpy {ours}, in front of apt's {apts}.")
    print(f"The venv uses apt's numpy {ours}.")

    run(programs / "pip", "install", "--no-deps", "--only-binary", ":all:", SIMPLEJPEG)
    with FakePi() as pi:

        def camera() -> dict:
            doctor = run(programs / "lenscap", "doctor", "--rig", "pi", "--json", check=False, **pi.environment)
            return next(check for check in json.loads(doctor.stdout)["checks"] if check["name"] == "camera")

        if (found := camera())["status"] != "ok":
            sys.exit(f"The camera does not open: {found}")
        print(f"Through picamera2, over the fake libcamera: {found['found']}")

        # Without the pin the same check must fail, or it shows nothing.
        run(programs / "pip", "install", "--no-deps", "--upgrade", "numpy")
        if "pins numpy" not in str(found := camera()):
            sys.exit(f"The newest numpy should have broken picamera2, with a message that says so: {found}")
        print("With the newest numpy in its place, picamera2 breaks, and lenscap names the fix.")

    for release, (python, numpy, glibc) in RELEASES.items():
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc + 1))]
        target = [
            "--python-version",
            python,
            "--target",
            home / "unused",
            *(f"--platform={tag}_aarch64" for tag in tags),
        ]
        run(
            programs / "pip",
            "install",
            "--dry-run",
            "--only-binary",
            ":all:",
            *target,
            home / "lenscap",
            f"numpy=={numpy}",
        )
        print(f"Every dependency has an aarch64 wheel for {release}: Python {python} with numpy {numpy}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
