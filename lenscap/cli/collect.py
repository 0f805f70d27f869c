"""`lenscap collect`."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lenscap.cli.common import (
    DEFAULT_CALIBRATION,
    CalibrationOption,
    RigOption,
    opened_rig,
    progress_bar,
    stderr,
    stdout,
)
from lenscap.errors import LenscapError

if TYPE_CHECKING:
    from lenscap.capture.runner import Observer

_CAPTURING = "Capturing"
_LOG_EVERY_S = 30


def collect(
    dataset: Annotated[str, typer.Option(metavar="NAME|DIR|ZIP", help="samples, a name such as LOLv2, or a path.")],
    exposure: Annotated[str, typer.Option(metavar="E", help="Seconds: 0.5, 500ms, 0.3,0.5,0.7 or 0.3:0.7:0.1.")],
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Take only the first N scenes.")] = None,
    out: Annotated[Path | None, typer.Option(help="The capture file. Else named after dataset and exposure.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the plan, and print its time and size.")] = False,
    data_root: Annotated[Path | None, typer.Option(help="Where to look for a dataset given by name.")] = None,
    subset: Annotated[str | None, typer.Option(help="Such as synthetic, real or all.")] = None,
    split: Annotated[str | None, typer.Option(help="train, val or test. Else all.")] = None,
    show: Annotated[str | None, typer.Option(help="Which picture of a low-light pair: normal or low.")] = None,
    gain: Annotated[float, typer.Option(help="The sensor's analogue gain.")] = 1.0,
    allow_clipping: Annotated[bool, typer.Option("--allow-clipping", help="Keep frames that clip.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Retake stored frames that fail their checksum.")] = False,
    calibration: CalibrationOption = DEFAULT_CALIBRATION,
    rig: RigOption = None,
) -> None:
    """Show each scene and store the sensor's raw frames. The same command resumes an interrupted run."""
    from lenscap.calibration.file import load_calibration
    from lenscap.capture import collect as collecting
    from lenscap.capture.datasets import open_dataset
    from lenscap.capture.exposures import parse_exposures

    exposures_s = parse_exposures(exposure)
    if not 1 <= gain <= 256:
        raise LenscapError(f"--gain {gain:g} is no analogue gain. Give 1 or more, up to what the sensor offers.")
    options = collecting.Options(gain, allow_clipping, verify)
    with closing(open_dataset(dataset, data_root, subset, split, show)) as whole:
        for note in whole.notes:
            stderr.print(note)
        scenes = whole.head(limit)
        choices = (subset, split, show, f"first{limit}" if limit else None, f"gain{gain:g}" if gain != 1 else None)
        out = out or collecting.default_path(scenes.name, exposures_s, *choices)
        calibrated = load_calibration(calibration)
        if dry_run:
            with _observing() as observer:
                observer.say = stdout.print
                collecting.preview(calibrated, scenes, exposures_s, out, options, observer)
            return
        try:
            with opened_rig(rig) as opened, _observing() as observer:
                collecting.collect(opened, calibrated, scenes, exposures_s, out, options, observer)
        except KeyboardInterrupt:
            _interrupted(out)
    _conclude(out)


def _conclude(out: Path) -> None:
    from lenscap.capture.file import open_capture

    if not out.exists():
        _interrupted(out)
    with open_capture(out) as capture:
        if not capture.complete:
            _interrupted(out)
        simulated = " simulated" if capture.simulated else ""
        stdout.print(f"{out} holds all {len(capture.rows)}{simulated} frames, with {len(capture.retakes)} retakes.")
        if clipped := int((capture.clipped[capture.rows] > 0).sum()):
            stdout.print(f"{clipped} of them clipped.")


def _interrupted(out: Path) -> None:
    from lenscap.capture.file import open_capture

    state = "before the first frame"
    if out.exists():
        with open_capture(out) as capture:
            state = f"with {len(capture.rows)} of {capture.plan.frames} frames stored in {out}"
    _say(f"Interrupted {state}. Run the same command to resume.")
    raise typer.Exit(130)


def _say(message: str) -> None:
    with suppress(OSError):  # the terminal may have gone, which must not cost the last check
        stderr.print(message)


@contextmanager
def _observing() -> Iterator["Observer"]:
    """Shows progress. While frames are taken, the first signal ends the run after a check, and the second at once."""
    from lenscap.capture.runner import Observer

    bar = progress_bar()
    task = bar.add_task("", visible=False)
    current, logged_s = "", time.monotonic()

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal current, logged_s
        if stage != current:
            current = stage
            with suppress(OSError):
                bar.reset(task, total=total, completed=done, description=stage, visible=True)
        bar.update(task, completed=done)
        if not stderr.is_terminal and time.monotonic() - logged_s > _LOG_EVERY_S:
            logged_s = time.monotonic()
            _say(f"{stage}: {done} of {total}")

    observer = Observer(_say, progress)

    def on_signal(*_: object) -> None:
        if current != _CAPTURING or observer.stop.is_set():
            raise KeyboardInterrupt
        observer.stop.set()
        bar.update(task, description="Stopping after a last check; Ctrl-C again stops now")

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    before = {number: signal.signal(number, on_signal) for number in heeded}
    bar.start()
    try:
        yield observer
    finally:
        with suppress(OSError):
            bar.stop()
        for number, handler in before.items():
            signal.signal(number, handler)
