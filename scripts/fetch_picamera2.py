"""Put each picamera2 release that the tests run on into build/picamera2, unless it is there already."""

import subprocess
import sys
import tempfile
from pathlib import Path

VERSIONS = ("0.3.31", "0.3.38")
FOLDER = Path(__file__).resolve().parent.parent / "build" / "picamera2"

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for version in VERSIONS:
        if not (FOLDER / version).exists():
            with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
                # Its other dependencies serve previews, video and picture files, and the tests stand in for them.
                packages = [f"picamera2=={version}", "videodev2"]
                target = Path(scratch, version)
                pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(target)]
                subprocess.run([*pip, *packages], check=True)
                target.rename(FOLDER / version)
