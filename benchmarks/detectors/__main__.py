"""RGANet against its paper's baselines, and without each of its parts, at an equal budget and over several seeds.

    python -m benchmarks.detectors PSF TOP,LEFT,HEIGHT,WIDTH WORK_FOLDER --train FOLDER... --test FOLDER...

It writes results.json and tables.md after each training, and a second run goes on from those.
"""

import argparse
import json
import re
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.detectors.entrants import in_order
from benchmarks.detectors.examples import Photographs, Scenes, cameras, write_examples, write_truths
from benchmarks.detectors.tables import tables
from benchmarks.detectors.trial import TRAINING, TRUTHS, trial
from benchmarks.side_by_side import Results, run_all
from lenscap.capture.datasets import Dataset, open_dataset
from lenscap.cli.common import parse_roi
from lenscap.physics.operators.views import check_roi
from lenscap.physics.psf_photograph import PsfPhotograph
from lenscap.training.choices import Size
from lenscap.training.data.mixture import Mixture
from lenscap.training.models.rganet.parts import DESIGNS, Design, Part

_DESIGN = DESIGNS[Size.COMPACT]
_MAY_CHANGE = (
    "work",
    "out",
    "seeds",
    "all_parts",
    "only",
    "processes",
)  # between a run and the one that goes on from it


def parse(given: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("psf")
    parser.add_argument("roi", help="where scenes lie on the PSF's grid")
    parser.add_argument("work", type=Path)
    parser.add_argument("--train", nargs="+", required=True)
    parser.add_argument("--test", nargs="+", required=True)
    parser.add_argument("--out", type=Path, help="for the results, in place of the work folder")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--backbone", default=_DESIGN.backbone, help="timm's name")
    parser.add_argument("--side", type=int, default=_DESIGN.input_px, help="of the square that the networks see")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--all-parts", action="store_true", help="ablate more of RGANet than FCE and RA")
    parser.add_argument("--only", default="", metavar="REGEX", help='runs by their names, as in "no RA, mask, seed 0"')
    parser.add_argument("--examples", type=int, default=4096, help="frames to learn from")
    parser.add_argument("--scenes", type=int, help="only this many of each dataset, for a quick try")
    parser.add_argument("--processes", type=int, default=7)
    arguments = parser.parse_args(given)
    arguments.out = arguments.out or arguments.work
    settings = {name: value for name, value in vars(arguments).items() if name not in _MAY_CHANGE}
    for folder in (arguments.work, arguments.out):
        folder.mkdir(parents=True, exist_ok=True)
        if (kept := folder / "settings.json").exists() and json.loads(kept.read_text()) != settings:
            parser.error(f"{folder} holds a run with other settings. Choose another folder.")
        kept.write_text(json.dumps(settings))
    return arguments


def prepare(arguments: argparse.Namespace, design: Design, source: Mixture, tested: dict[str, Scenes]) -> None:
    psf = PsfPhotograph.read(Path(arguments.psf)).psf()
    roi = check_roi(parse_roi(arguments.roi), psf.shape)
    items = np.resize(np.random.default_rng(0).permutation(source.training), arguments.examples).tolist()
    write_truths(arguments.work / TRUTHS, tested)
    for name, entrant in {each.examples: each for each, _ in reversed(in_order(1, arguments.all_parts))}.items():
        if not (path := arguments.work / f"{name}.pt").exists():
            camera, recipe = cameras(psf, roi)[entrant.camera], entrant.recipe(design)
            sets = {title: Photographs(scenes, camera, recipe) for title, scenes in tested.items()}
            sets[TRAINING] = Photographs((source.dataset, items), camera, recipe, recipe.augment)
            write_examples(path, sets, arguments.processes)


def main(given: list[str] | None = None) -> None:
    arguments, began_s = parse(given), time.monotonic()
    # RGANet has every part of its paper, and the baselines' first stage.
    design = replace(_DESIGN, backbone=arguments.backbone, input_px=arguments.side, without=frozenset({Part.ADMM}))
    with ExitStack() as stack:

        def opened(name: str) -> Dataset:
            dataset = stack.enter_context(closing(open_dataset(name)))
            return replace(dataset, entries=dataset.entries[: arguments.scenes])

        source = Mixture({name: opened(name) for name in arguments.train})
        datasets = {"/".join(Path(name).parts[-2:]): opened(name) for name in arguments.test}
        tested: dict[str, Scenes] = {name: (each, range(len(each))) for name, each in datasets.items()}
        tested["held out"] = source.dataset, sorted(set(source.held_out))
        prepare(arguments, design, source, tested)
        print(f"The examples took {time.monotonic() - began_s:.0f} s.", file=sys.stderr, flush=True)

        def write_tables(results: Results) -> None:
            (arguments.out / "tables.md").write_text(tables(results, list(tested), arguments.seeds))

        shared = design, source, arguments.work, arguments.steps, arguments.batch
        jobs = {
            each.run_name(seed): partial(trial, each, seed, *shared)
            for each, seed in in_order(arguments.seeds, arguments.all_parts)
            if re.search(arguments.only, each.run_name(seed))
        }
        results = run_all(jobs, arguments.out / "results.json", arguments.processes, write_tables)
    print(tables(results, list(tested), arguments.seeds))
    if failed := [name for name in jobs if name not in results]:
        sys.exit(f"These failed: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
