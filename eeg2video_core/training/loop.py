"""The one training loop: progress, a log of the loss, and a saved state from which any stage resumes."""

import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.optim import Optimizer

from eeg2video_core.device import best_device, replayed
from eeg2video_core.errors import InputError
from eeg2video_core.progress import track
from eeg2video_core.training.state import TrainingState

LOG = "log.jsonl"
SAVE_EVERY_SECONDS = 15
SAVE_SHARE = 0.03  # of the time, at most: a large model saves less often
LOG_POINTS = 25


def accelerator() -> Accelerator:
    """On CUDA or else the CPU. Left to itself, accelerate would take Apple's MPS, on which nothing here is tested."""
    on_cpu = best_device().type == "cpu" and "ACCELERATE_TORCH_DEVICE" not in os.environ
    return Accelerator(cpu=on_cpu, kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])


@dataclass(frozen=True)
class Run:
    """What the stages of one training run share. `folder` holds their states; without it nothing is saved."""

    seed: int = 0
    folder: Path | None = None
    accumulate: int = 1  # batches to a step
    ema: float = 0.0  # the decay of an average of the weights, which then replaces them

    @cached_property
    def device(self) -> torch.device:
        return accelerator().device

    @property
    def batch_scale(self) -> int:
        """Multiplies the batches of the compact autoencoder and generator, which would leave a GPU almost idle."""
        return 16 if self.device.type == "cuda" else 1

    def log(self, **record: object) -> None:
        if self.folder and accelerator().is_main_process:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                log.write(json.dumps(record) + "\n")


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero over the last 60%, which averages the weights as an EMA would."""
    return min((step + 1) / min(100, 1 + 0.1 * steps), 1.0, (steps - step) / (0.6 * steps))


@torch.enable_grad()
def fit(
    name: str,
    objective: nn.Module,
    optimisers: Sequence[Optimizer],
    steps: int,
    run: Run,
    validate: Callable[[], dict[str, float]] | None = None,
    replayable: bool = False,
) -> None:
    """Minimise `objective()`, which draws its own batch from torch's random numbers.

    Each step is seeded by its number, so a resumed run ends exactly where an unbroken one would. `replayable` says
    that the objective never leaves its device, so that on a GPU one CUDA graph can replace a step's many launches.
    """
    processes = accelerator()
    model = processes.prepare(objective)
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    trained = {key: weight for key, weight in objective.named_parameters() if weight.requires_grad}
    averages = {key: weight.detach().clone() for key, weight in trained.items()} if run.ema else {}
    state = TrainingState(objective, optimisers, averages)
    path = run.folder / f"{name}.safetensors" if run.folder else None
    first = state.restore(path) if path and path.exists() else 0

    def gradients() -> Tensor:
        """Returns the loss, or NaN if the gradient is not finite."""
        objective.zero_grad()
        total = torch.zeros((), device=run.device)
        for _ in range(run.accumulate):
            processes.backward(loss := model() / run.accumulate)
            total += loss.detach()
        return total + 0 * processes.clip_grad_norm_(trained.values(), 1.0)

    model.train()
    if replayable and run.device.type == "cuda" and processes.num_processes == 1 and first < steps:
        gradients = replayed(gradients)
    save_at, losses = time.monotonic() + SAVE_EVERY_SECONDS, []
    for step in track(range(first, steps), name, done=first):
        torch.manual_seed(int(np.random.SeedSequence([run.seed, step, processes.process_index]).generate_state(1)[0]))
        for group, rate in groups:
            group["lr"] = rate * rate_factor(step, steps)
        losses.append(gradients().clone())
        for optimiser in optimisers:
            optimiser.step()
        for key, average in averages.items():
            average.lerp_(trained[key].detach(), 1 - min(run.ema, (1 + step) / (10 + step)))
        last = step + 1 == steps
        logging, saving = last or (step + 1) % -(-steps // LOG_POINTS) == 0, last or time.monotonic() > save_at
        # Reading a loss makes the CPU wait for the GPU, so it is done only before something is written.
        if (logging or saving) and not np.isfinite(loss := torch.stack(losses).mean().item()):
            raise InputError(f"Training the {name} broke down by step {step + 1}: the loss is no longer a number.")
        if logging:
            objective.eval()
            run.log(
                stage=name, step=step + 1, steps=steps, time=time.time(), loss=loss, **validate() if validate else {}
            )
            model.train()
            losses = []
        if saving:
            began = time.monotonic()
            if path and processes.is_main_process:
                state.save(path, step + 1)
            save_at = began + max(SAVE_EVERY_SECONDS, (time.monotonic() - began) / SAVE_SHARE)
    objective.zero_grad()
    objective.load_state_dict(averages, strict=False)
    objective.requires_grad_(False).eval()
