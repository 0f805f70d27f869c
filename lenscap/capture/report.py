"""One HTML page on a capture, with no script and nothing to fetch. Its size and cost do not grow with the run."""

import base64
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lenscap.capture.chart import RowAxis, Series, chart, round_ticks
from lenscap.capture.faults import cause
from lenscap.capture.file import Capture
from lenscap.capture.reference import Pose
from lenscap.errors import LenscapError
from lenscap.imaging.colour import to_picture, viewing_white
from lenscap.imaging.files import encode_picture
from lenscap.imaging.sheet import mark_simulated
from lenscap.imaging.wiener import Wiener
from lenscap.storage.atomic import write_bytes

SHEET_FRAMES = 12
MAX_TABLE_ROWS = 100
_TILE_PX = 160
_DIM_DN = 2  # a smaller prediction would make a large percentage of noise
_SIGNATURE = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="lenscap">\n'
_HEAD = """<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: dark; --faint: #9aa3b2; --line: #313743; }
* { margin: 0; min-width: 0; }
body { max-width: 1100px; margin: auto; padding: 20px; background: #0f1115; color: #e8eaee;
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere; }
h1 { font-size: 22px; }
h2 { margin: 28px 0 6px; font-size: 17px; }
p { margin: 6px 0; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin-top: 12px; }
dt, th, small, .note { color: var(--faint); }
.good { color: #57d38c; } .warning { color: #ffc83c; } .frames { color: #6cb6ff; } .checks { color: #ffc83c; }
.predicted { color: #e8eaee; } .retaken { color: #ff7088; }
figure, table { box-sizing: border-box; margin-top: 10px; padding: 10px; border-radius: 8px; background: #181b21; }
figure:has(svg) { overflow-x: auto; }
svg { display: block; min-width: 720px; margin-top: 6px; font-size: 11px; }
text { fill: var(--faint); }
path { fill: none; stroke: currentColor; }
path.grid { stroke: var(--line); } path.series { stroke-linecap: round; } path.retaken { opacity: .3; }
.key { margin-left: 16px; white-space: nowrap; } .key::before { content: "● "; }
#sheet { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); column-gap: 10px; }
img { display: block; width: 100%; margin-bottom: 6px; }
small { display: block; }
table { width: 100%; border-spacing: 0; text-align: left; }
td, th { padding: 3px 14px 3px 0; vertical-align: top; } td { border-top: 1px solid var(--line); }
td:nth-child(-n+2), th { overflow-wrap: normal; }
</style>
"""


def write_report(capture: Capture, path: Path) -> None:
    """The capture may be unfinished, empty or damaged. Only an earlier report is ever replaced."""
    if path.exists() and not _is_report(path):
        raise LenscapError(f"{path} exists and is not a lenscap report, so no report was written. Move or rename it.")
    title = escape(capture.path.name + " (simulated)" * capture.simulated)
    sections = (_summary(capture), _levels(capture), _sheet(capture), _retakes(capture))
    page = f"{_SIGNATURE}{_HEAD}<title>{title}</title>\n<h1>{title}</h1>\n" + "\n".join(sections) + "\n</html>\n"
    write_bytes(path, page.encode(errors="backslashreplace"))


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE.encode()


def _clock(unix_s: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(unix_s).astimezone().strftime(pattern)


def _summary(capture: Capture) -> str:
    plan, rows = capture.plan, capture.rows
    if capture.complete:
        state = f'<p id="state" class="good">Complete: all {plan.frames} frames are stored and checked.</p>'
    else:
        state = (
            f'<p id="state" class="warning">Unfinished: {len(rows)} of {plan.frames} frames are stored, and '
            f"{(rows >= capture.checked_rows).sum()} of them await a check. Run the same command to resume.</p>"
        )
    checks = [check for check in capture.checks if check.pattern == "reference"]
    facts = {
        "Scenes": f"{plan.scenes} of {plan.dataset}",
        "Exposures": f"{', '.join(f'{exposure_s:g}' for exposure_s in plan.exposures_s)} s at gain {plan.gain:g}",
        "Camera": capture.sensor.mode + ", simulated" * capture.simulated,
        "Checks": f"{len(checks)}, of which {sum(bool(check.fault) for check in checks)} failed",
        "Retaken frames": str(len(capture.retakes)),
        "Clipped frames": str(np.count_nonzero(capture.clipped[rows])),
    }
    if len(rows):
        first_s, last_s = capture.unix_s[rows[[0, -1]]]
        facts["Taken"] = f"{_clock(first_s)} to {_clock(last_s)} {_clock(last_s, '%Z')}"
    return f"{state}<dl>{''.join(f'<dt>{name}</dt><dd>{escape(fact)}</dd>' for name, fact in facts.items())}</dl>"


def _retakes(capture: Capture) -> str:
    # Rows in an unbroken run have the same distance from their place in the list.
    runs = groupby(enumerate(capture.retakes), lambda item: (item[1].row - item[0], item[1].fault))
    retaken = []
    for _, run in runs:
        retakes = [retake for _, retake in run]
        first, last = retakes[0], retakes[-1]
        rows = " to ".join(map(str, sorted({first.row, last.row})))
        scenes = " to ".join(dict.fromkeys(capture.scene_names[end.scene_index] for end in (first, last)))
        retaken.append((_clock(capture.unix_s[first.row]), rows, scenes, first.cause))
    failed = [
        (_clock(check.unix_s), str(check.after_rows), cause(check.fault))
        for check in capture.checks
        if check.fault and check.pattern == "reference"
    ]
    return (
        "<h2>Retakes</h2>"
        + (_table("retakes", ("Taken", "Rows", "Scenes", "Not trusted because"), retaken) or "<p>None.</p>")
        + _table("checks", ("Failed check", "Before row", "Cause"), failed)
    )


def _table(name: str, headings: Iterable[str], rows: Sequence[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    if not rows:
        return ""
    body = "".join(line("td", row) for row in rows[:MAX_TABLE_ROWS])
    more = f'<p class="note">And {len(rows) - MAX_TABLE_ROWS} more.</p>' if len(rows) > MAX_TABLE_ROWS else ""
    return f'<table id="{name}">{line("th", headings)}{body}</table>{more}'


def _levels(capture: Capture) -> str:
    rows, count = capture.rows, len(capture.valid)
    if not len(rows):
        return ""
    ticks = [round(tick) for tick in round_ticks(0, max(count - 1, 5)) if tick < count]
    times = [(row, _clock(capture.unix_s[row], "%H:%M") if capture.unix_s[row] else "") for row in ticks]
    axis = RowAxis(count, times, np.array([retake.row for retake in capture.retakes], int))
    blacks, references = (
        [check for check in capture.checks if check.pattern == pattern and not check.fault]
        for pattern in ("black", "reference")
    )

    def at_checks(label: str, style: str, values: Iterable[float]) -> Series:
        return Series(label, style, np.array([check.after_rows for check in references], int), np.array(list(values)))

    def excess(level_dn: np.ndarray | float, expected_dn: np.ndarray | float) -> np.ndarray:
        return 100 * (level_dn - expected_dn) / np.maximum(expected_dn, _DIM_DN)

    level = [Series("frames", "frames", rows, capture.level_dn[rows])]
    surprise = [
        Series("frames", "frames", rows, excess(capture.level_dn[rows], capture.expected_dn[rows])),
        at_checks("reference pattern", "checks", (float(excess(c.level_dn, c.expected_dn)) for c in references)),
    ]
    background = [
        at_checks("at calibration", "predicted", (check.expected_dn for check in blacks)),
        at_checks("black screen", "checks", (check.level_dn for check in blacks)),
    ]
    motion = [at_checks("reference pattern", "checks", (Pose(*c.pose).distance_px(Pose()) for c in references))]
    return (
        '<h2>Levels over time</h2><p class="note">Valid frames and passed checks, by row and time of day.</p>'
        + chart("Mean level above black, DN", axis, level, (0, 1))
        + chart("Level above its prediction, %", axis, surprise, (-5, 5))
        + chart("Background, DN", axis, background, (0, 1))
        + chart("Movement since calibration, scene pixels", axis, motion, (0, 1))
    )


def _sheet(capture: Capture) -> str:
    if not len(capture.rows):
        return ""
    rows = capture.rows[np.unique(np.linspace(0, len(capture.rows) - 1, SHEET_FRAMES).round().astype(int))]
    wiener = capture.calibration.wiener
    return (
        f'<h2>Contact sheet</h2><p class="note">{len(rows)} of {len(capture.rows)} frames, from first to last: '
        "the scene as shown, the measurement, and its Wiener reconstruction.</p>"
        f'<div id="sheet">{"".join(_figure(capture, row, wiener) for row in rows.tolist())}</div>'
    )


def _figure(capture: Capture, row: int, wiener: Wiener) -> str:
    index, exposure_s = capture.step(row)
    try:
        jpeg = base64.b64encode(encode_picture(_triptych(capture, row, wiener), ".jpg")).decode()
        picture = f'<img alt="Scene, measurement and reconstruction" src="data:image/jpeg;base64,{jpeg}">'
    except LenscapError:
        picture = '<p class="retaken">Damaged. Run the same command with --verify to take it again.</p>'
    name = escape(capture.scene_names[index])
    return f"<figure>{picture}<figcaption>{name}<small>row {row}, {exposure_s:g} s</small></figcaption></figure>"


def _triptych(capture: Capture, row: int, wiener: Wiener) -> np.ndarray:
    def tile(picture: np.ndarray) -> np.ndarray:
        return np.asarray(ImageOps.pad(Image.fromarray(picture), (_TILE_PX, _TILE_PX), Image.Resampling.LANCZOS))

    measurement = capture.calibration.measure(capture.frame(row))
    solved = capture.calibration.screen.view.extract(wiener.solve(measurement))
    taken = [tile(to_picture(image)) for image in (measurement.image / viewing_white(measurement.image), solved)]
    shown = tile(capture.scene(capture.step(row).scene).image)
    return np.hstack([shown, *(map(mark_simulated, taken) if capture.simulated else taken)])
