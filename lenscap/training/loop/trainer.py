"""The training loop of every model: on a CPU, a GPU, or several processes through Accelerate."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lenscap.errors import LenscapError
from lenscap.inference.networks.model_file import ModelCard
from lenscap.reports.sheet import encode_png, mark_simulated
from lenscap.storage.atomic import write_bytes
from lenscap.training.data.example import Example
from lenscap.training.data.sources import Source
from lenscap.training.loop.checkpoint import load_checkpoint, save_checkpoint
from lenscap.training.loop.export import write_model
from lenscap.training.loop.feed import BatchFeed
from lenscap.training.loop.fine_tuning import StartingModel, make_learner
from lenscap.training.loop.recipe import Recipe
from lenscap.training.loop.validation import Validation
from lenscap.training.loop.workers import usual_workers

_CHECKPOINT_STEPS = 500
_CHECKPOINT_S = 300
_GPU_STEPS = 6  # count as one of those, being so much quicker
_GPU_WAIT_STEPS = 50  # between looks at the gradient and the clock, each of which waits for the GPU
_FIRST_EXAMPLES = 100  # in the pool before the first step, unless the run is too short to need them


@dataclass(frozen=True)
class Run:
    """It ends at `steps` or after `minutes`, whichever comes first. With neither, it has the recipe's length."""

    out: Path
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    start: StartingModel | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    workers: int | None = None  # processes that simulate examples; by default none, or with a GPU the spare cores
    learn_psf: bool = True  # where one PSF describes the camera
    examples: Sequence[Example] = ()  # from `make_examples`, to learn from in place of new ones

    def beside(self, suffix: str) -> Path:
        return self.out.with_name(f"{self.out.name}.{suffix}")


def seed_weights(seed: int) -> None:
    """Before a recipe is made."""
    torch.manual_seed(seed)


class Training:
    """Resumes from a checkpoint beside the run's output, if there is one."""

    def __init__(self, recipe: Recipe, source: Source, run: Run, say: Callable[[str], None] = lambda _: None) -> None:
        if recipe.card.task == "segment" and not source.has_masks:
            raise LenscapError("This model learns from masks, and these scenes have none. Give a dataset with masks.")
        self._recipe, self._source, self._run, self._say = recipe, source, run, say
        self._steps = run.steps or (math.inf if run.minutes else recipe.default_steps(len(source.training)))
        self._facts = source.facts | recipe.settings() | {"seed": run.seed}
        self._facts |= {"started_from": run.start.facts} if run.start else {}
        form = recipe.card.model_dump(include={"architecture", "design", "corrects_admm"}, mode="json")
        self._identity = self._facts | form
        self._identity |= {"steps": run.steps, "minutes": run.minutes}
        self.step, self._spent_s = 0, 0.0
        self._best: dict[str, Any] = {}  # the score, step and weights, for a recipe that is judged

        unused = DistributedDataParallelKwargs(find_unused_parameters=True)  # the PSF rests in steps with nothing fresh
        self._accelerator = Accelerator(cpu=not torch.cuda.is_available(), kwargs_handlers=[unused])
        self._on_gpu = torch.backends.cudnn.benchmark = self._accelerator.device.type == "cuda"
        self._batch_size = run.batch_size or (self._on_gpu and recipe.gpu_batch_size) or recipe.batch_size
        learns_psf = run.learn_psf and not run.examples
        self._learner = make_learner(recipe, source, run.start, learns_psf).to(self._accelerator.device)
        self._learner.network.to(memory_format=torch.channels_last)
        self._optimiser = recipe.optimiser(
            run.learning_rate or (recipe.fine_tuning_rate if run.start else recipe.learning_rate)
        )
        for group in self._learner.stage.parameter_groups() if self._learner.stage else []:
            self._optimiser.add_param_group(group)
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        self._together = self._accelerator.prepare_model(self._learner)  # which gives all processes the same weights
        self._averaged = deepcopy(self._learner).eval()
        # Not through AveragedModel, which waits for the GPU in every step.
        self._blended = [
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self._averaged, self._learner)
        ]
        self._validate = Validation(self._averaged, source, run.seed)
        if run.beside("checkpoint").exists():
            self._resume()

    @property
    def progress(self) -> float:
        return min(max(self.step / self._steps, self._spent_s / (60 * (self._run.minutes or math.inf))), 1)

    def run(self, on_step: Callable[["Training"], None] = lambda _: None) -> ModelCard | None:
        """Train and export. Only the first process writes, and gets the card."""
        self.learn(on_step)
        self._save()
        return self._export() if self._accelerator.is_main_process else None

    def learn(self, on_step: Callable[["Training"], None] = lambda _: None) -> torch.nn.Module:
        """Train, and give the averaged network, on its device."""
        accelerator = self._accelerator
        began_s = time.monotonic() - self._spent_s
        rng = np.random.default_rng([self._run.seed, self.step, accelerator.process_index])
        torch.manual_seed(int(rng.integers(2**63)))
        batch_size = math.ceil(self._batch_size / accelerator.num_processes)
        short = min(self._steps - self.step, 10 * (self._run.minutes or math.inf))
        first = math.ceil(min(short, _FIRST_EXAMPLES, len(self._source.training) * 4))
        workers = usual_workers(self._on_gpu) if self._run.workers is None else self._run.workers
        with closing(
            BatchFeed(self._learner, self._source, batch_size, rng, first, workers, self._run.examples)
        ) as feed:
            if self._recipe.judged_by and not self._best and accelerator.is_main_process:
                self._report()  # so that what is written is never worse than what the run started from
            self._take_steps(feed, began_s, on_step)
        return self._averaged.network

    def _take_steps(self, feed: BatchFeed, began_s: float, on_step: Callable[["Training"], None]) -> None:
        accelerator, saved_s = self._accelerator, self._spent_s
        checkpoint_steps = _CHECKPOINT_STEPS * (_GPU_STEPS if self._on_gpu else 1)
        while self.progress < 1:
            gradient = self._take_step(feed)
            if not self._on_gpu or self.step % _GPU_WAIT_STEPS == 0 or self.progress == 1:
                if not gradient.isfinite():  # it is the mean over all processes, so all of them stop
                    raise self._diverged()
                # Each process has a clock of its own, and all must stop at the same step.
                now_s = torch.tensor(time.monotonic() - began_s, device=accelerator.device)
                self._spent_s = accelerator.reduce(now_s, "mean").item()
            if self.progress < 1 and (self.step % checkpoint_steps == 0 or self._spent_s > saved_s + _CHECKPOINT_S):
                saved_s = self._spent_s
                self._save()
                if accelerator.is_main_process:
                    self._report()
            on_step(self)

    def _take_step(self, feed: BatchFeed) -> torch.Tensor:
        """Gives the gradient's norm."""
        self.step += 1
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * self._recipe.rate_factor(self.step, self.progress)
        self._optimiser.zero_grad()
        self._accelerator.backward(self._together(partial(feed.batch, self.progress)))
        gradient = torch.nn.utils.clip_grad_norm_(self._learner.parameters(), self._recipe.max_gradient)
        self._optimiser.step()
        self._blend()
        return gradient

    @torch.no_grad()
    def _blend(self) -> None:
        # Warmed up to span a tenth of the steps so far, or a short run would never leave its first weights.
        get_ema_multi_avg_fn(min(self._recipe.ema_rate, self.step / (self.step + 10)))(*self._blended, None)

    def _diverged(self) -> LenscapError:
        checkpoint = self._run.beside("checkpoint")
        kept = f"The last good checkpoint, {checkpoint}, is kept. " * checkpoint.exists()
        return LenscapError(
            f"Training diverged at step {self.step}. {kept}Run it again with --learning-rate {self._rates[0] / 3:.1g}."
        )

    def _save(self) -> None:
        weights = self._learner.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged()
        if self._accelerator.is_main_process:
            state = {
                "weights": weights,
                "average": self._averaged.state_dict(),
                "optimiser": self._optimiser.state_dict(),
            }
            place = {"step": self.step, "spent_s": self._spent_s, "best": self._best}
            save_checkpoint(self._run.beside("checkpoint"), self._identity, state | place)

    def _resume(self) -> None:
        state = load_checkpoint(self._run.beside("checkpoint"), self._identity)
        self._learner.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._averaged.load_state_dict(state["average"])
        self.step, self._spent_s, self._best = state["step"], state["spent_s"], state.get("best", {})
        self._say(f"Going on from step {self.step}.")

    def _report(self) -> dict[str, float]:
        scores, sheet = self._validate()
        if not all(map(math.isfinite, scores.values())):
            raise self._diverged()
        simulated = bool(self._facts["simulated"])
        write_bytes(
            self._run.beside("samples.png"), encode_png(mark_simulated(sheet) if simulated else sheet, simulated)
        )
        self._say(f"Step {self.step}, on held-out scenes: {', '.join(f'{k} {v:g}' for k, v in scores.items())}.")
        if (judge := self._recipe.judged_by) and (not self._best or scores[judge] >= self._best["scores"][judge]):
            self._best = {"scores": scores, "step": self.step, "weights": deepcopy(self._averaged.state_dict())}
        return scores

    def _export(self) -> ModelCard:
        learner, source, start = self._averaged, self._source, self._run.start
        spent: dict[str, Any] = {
            "steps": self.step,
            "minutes": round(self._spent_s / 60, 1),
            "scenes": len(source.scenes),
        }
        spent |= {"batch": self._batch_size, "learning_rate": self._rates[0]}
        spent["device"] = self._accelerator.device.type
        spent["validation"] = self._report()
        if self._best and self._best["step"] < self.step:
            self._say(f"The weights of step {self._best['step']} scored best, and are the ones written.")
            learner.load_state_dict(self._best["weights"])
            spent |= {"validation": self._best["scores"], "best_step": self._best["step"]}
        learnt: dict[str, Any] = {
            "training": self._facts | spent,
            "scenes": source.scenes | (start.model.card.scenes if start else frozenset()),
            "target": source.target,
        }
        learnt |= learner.recipe.fitted(source)
        psf = None
        if learner.stage:
            psf, learnt["wiener_strengths"] = learner.stage.learnt()
        card = self._recipe.card_for(source.operator).model_copy(update=learnt)
        learner.network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        write_model(learner.recipe.graph(), card, psf, self._run.out)
        self._run.beside("checkpoint").unlink()
        return card
