"""The one training loop: progress, a log of the loss, and a saved state from which any stage resumes."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn
from torch.optim import Optimizer

from eeg2video_core.errors import InputError
from eeg2video_core.progress import track
from eeg2video_core.training.state import TrainingState

SAVE_EVERY_SECONDS = 15
SAVE_SHARE = 0.03  # of the time, at most: a large model saves less often
LOG_POINTS = 25


@dataclass(frozen=True)
class Run:
    """What the stages of one training run share. `folder` holds their states; without it nothing is saved."""

    seed: int = 0
    folder: Path | None = None
    accumulate: int = 1  # batches to a step
    ema: float = 0.0  # the decay of an average of the weights, which then replaces them

    @property
    def device(self) -> torch.device:
        return Accelerator().device

    def log(self, **record: object) -> None:
        if self.folder and Accelerator().is_main_process:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / "log.jsonl").open("a", encoding="utf-8") as log:
                log.write(json.dumps(record) + "\n")


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero over the last 60%, which averages the weights as an EMA would."""
    return min((step + 1) / min(100, 1 + 0.1 * steps), 1.0, (steps - step) / (0.6 * steps))


def fit(
    name: str,
    objective: nn.Module,
    optimisers: Sequence[Optimizer],
    steps: int,
    run: Run,
    validate: Callable[[], dict[str, float]] | None = None,
) -> None:
    """Minimise `objective()`, which draws its own batch from torch's random numbers.

    Each step is seeded by its number, so a resumed run ends exactly where an unbroken one would.
    """
    accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])
    model = accelerator.prepare(objective)
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    trained = {key: weight for key, weight in objective.named_parameters() if weight.requires_grad}
    averages = {key: weight.detach().clone() for key, weight in trained.items()} if run.ema else {}
    state = TrainingState(objective, optimisers, averages)
    path = run.folder / f"{name}.safetensors" if run.folder else None
    first = state.restore(path) if path and path.exists() else 0
    save_at, losses = time.monotonic() + SAVE_EVERY_SECONDS, []
    for step in track(range(first, steps), name, done=first):
        torch.manual_seed(int(np.random.SeedSequence([run.seed, step, accelerator.process_index]).generate_state(1)[0]))
        for group, rate in groups:
            group["lr"] = rate * rate_factor(step, steps)
        for _ in range(run.accumulate):
            loss = model.train()()
            accelerator.backward(loss / run.accumulate)
            losses.append(loss.item())
        if not accelerator.clip_grad_norm_(trained.values(), 1.0).isfinite():
            raise InputError(f"Training the {name} broke down at step {step + 1}: the loss is no longer a number.")
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        for key, average in averages.items():
            average.lerp_(trained[key].detach(), 1 - min(run.ema, (1 + step) / (10 + step)))
        last = step + 1 == steps
        if last or (step + 1) % -(-steps // LOG_POINTS) == 0:
            objective.eval()
            scores = validate() if validate else {}
            run.log(stage=name, step=step + 1, steps=steps, time=time.time(), loss=float(np.mean(losses)), **scores)
            losses = []
        if path and accelerator.is_main_process and (last or time.monotonic() > save_at):
            began = time.monotonic()
            state.save(path, step + 1)
            save_at = began + max(SAVE_EVERY_SECONDS, (time.monotonic() - began) / SAVE_SHARE)
    objective.load_state_dict(averages, strict=False)
    objective.requires_grad_(False).eval()
