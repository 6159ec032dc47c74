"""Stage 5: DDIM sampling with classifier-free guidance."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

import torch
from diffusers import DDIMScheduler
from torch import Tensor

from eeg2video_core.models.device import mixed_precision
from eeg2video_core.models.temporal_unet import Conditions, TemporalUNet


@dataclass
class Trace:
    """What the sampler went through, for the figures."""

    timesteps: list[int] = field(default_factory=list)
    guesses: list[Tensor] = field(default_factory=list)  # each step's estimate of the clean latents
    attention: list[Tensor] = field(default_factory=list)  # each temporal layer's (frames, frames), at the first step


def schedule_from(schedule: DDIMScheduler, steps: int, start: float = 1.0) -> DDIMScheduler:
    """A scheduler of its own for one run, without the steps above the share `start` of the noise.

    One always remains.
    """
    scheduler = copy(schedule)
    scheduler.set_timesteps(steps)
    kept = int((scheduler.timesteps < start * len(scheduler.alphas_cumprod)).sum())
    scheduler.timesteps = scheduler.timesteps[-max(kept, 1) :]
    return scheduler


@torch.inference_mode()
def denoise(
    unet: TemporalUNet,
    scheduler: DDIMScheduler,
    start: Tensor,
    given: Conditions,
    guidance: float,
    temporal: bool = True,
    guided_above: float = 0.0,
    fresh_noise: Callable[[], Tensor] | None = None,
    fast: bool = True,
) -> tuple[Tensor, Trace]:
    """From z_t (clips, frames, 4, h, w) at the scheduler's first timestep to clean latents.

    Guidance doubles a step's cost. It is applied while the noise is above the share `guided_above`, where a clip's
    content is decided. With `fresh_noise`, each step renews part of the noise (η = 1), which washes out the errors of
    earlier steps. `fast` computes in bfloat16 where the processor has it.
    """
    device, trace = unet.null_text.device, Trace()
    z, given = start.to(device), given.to(device)
    both = given.doubled(unet.null_text)
    with mixed_precision(device, fast):
        for t in scheduler.timesteps.tolist():
            guided = guidance != 1 and t >= guided_above * len(scheduler.alphas_cumprod)
            batch, conditions = (torch.cat([z, z]), both) if guided else (z, given)
            attention = None if trace.timesteps else trace.attention
            predicted = unet(batch, torch.full((len(batch),), t, device=device), conditions, temporal, attention)
            if guided:
                told, blind = predicted.chunk(2)
                predicted = blind + guidance * (told - blind)
            renewal = {"eta": 1.0, "variance_noise": fresh_noise().to(device)} if fresh_noise else {}
            z, guess = scheduler.step(predicted, t, z, return_dict=False, **renewal)
            trace.timesteps.append(t)
            trace.guesses.append(guess.cpu())
    return z.cpu(), trace
