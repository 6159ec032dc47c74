"""The one training loop: progress, a log of the loss, and a saved state from which any stage resumes."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from eeg2video_core.progress import track
from eeg2video_core.storage import save_tensors

SAVE_EVERY_SECONDS = 60
LOG_POINTS = 50


@dataclass(frozen=True)
class Run:
    """What the stages of one training run share. `folder` holds their states; without it nothing is saved."""

    seed: int = 0
    folder: Path | None = None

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
    accelerator = Accelerator()
    model = accelerator.prepare(objective)
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    state = run.folder / f"{name}.safetensors" if run.folder else None
    first = _restore(state, objective, optimisers) if state and state.exists() else 0
    saved_at, losses = time.monotonic(), []
    for step in track(range(first, steps), name, done=first):
        torch.manual_seed(int(np.random.SeedSequence([run.seed, step, accelerator.process_index]).generate_state(1)[0]))
        for group, rate in groups:
            group["lr"] = rate * rate_factor(step, steps)
        loss = model.train()()
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        last = step + 1 == steps
        if last or len(losses) >= steps / LOG_POINTS:
            objective.eval()
            scores = validate() if validate else {}
            run.log(stage=name, step=step + 1, steps=steps, time=time.time(), loss=float(np.mean(losses)), **scores)
            losses = []
        if state and accelerator.is_main_process and (last or time.monotonic() - saved_at > SAVE_EVERY_SECONDS):
            _save(state, step + 1, objective, optimisers)
            saved_at = time.monotonic()
    objective.eval()


def _save(path: Path, step: int, objective: nn.Module, optimisers: Sequence[Optimizer]) -> None:
    frozen = {name for name, weight in objective.named_parameters() if not weight.requires_grad}
    tensors = {f"model/{name}": value for name, value in objective.state_dict().items() if name not in frozen}
    for number, optimiser in enumerate(optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in moments.items()}
    save_tensors({"step": torch.tensor(step), **tensors}, path)


def _restore(path: Path, objective: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    tensors = load_file(path)

    def under(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    objective.load_state_dict(objective.state_dict() | under("model/"))
    for number, optimiser in enumerate(optimisers):
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        for index, weight in enumerate(weights):
            # Fused optimisers need each moment laid out in memory as its weight is.
            optimiser.state[weight] = {
                name: torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
                for name, value in under(f"{number}/{index}/").items()
            }
    return int(tensors["step"])
