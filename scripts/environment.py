"""The virtual environment that `demo` and `test` share. It needs nothing but Python."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "venv"  # not .venv, whose numpy on a Pi must stay the system's
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*arguments, cwd=None):
    """Run the environment's Python, and stop if it fails."""
    if status := subprocess.call([PYTHON, *arguments], cwd=cwd):
        sys.exit(status)


def prepare(name, *requirements):
    """Install these, unless that was done since the project's dependencies last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036, since this is what tells an older one
        sys.exit(f"lenscap needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    stamp = FOLDER / f"{name}.installed"
    wanted = (ROOT / "pyproject.toml").read_bytes() + repr((ROOT, requirements)).encode()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {FOLDER}. This is needed only once.", file=sys.stderr)
    venv.create(FOLDER, symlinks=os.name != "nt", with_pip=True)
    run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements, cwd=ROOT)
    stamp.write_bytes(wanted)
