"""Muon for hidden weight matrices, AdamW for the rest. On a CPU's budget Muon's fewer steps decide the quality."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from eeg2video_core.models.device import fast_dtype


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 with five Newton–Schulz steps (Jordan et al., 2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    x = x.to(fast_dtype(x.device)).contiguous()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Muon scaled to AdamW's step size, so both share a rate. torch's own refuses convolution kernels."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 0.05)
                direction = weight.grad.lerp(momentum, 0.95).movedim(1, -1)  # channels-last kernels flatten for free
                update = orthogonalise(direction.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(
                    update.reshape(direction.shape).movedim(-1, 1), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5
                )


def muon_and_adamw(model: nn.Module, rate: float, weight_decay: float = 0.01) -> list[torch.optim.Optimizer]:
    """Optimisers that between them cover the trainable weights of `model`."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    hidden = [weight for weight in trained if weight.ndim > 1 and min(weight.shape[:2]) >= 16]
    rest = [weight for weight in trained if not any(weight is other for other in hidden)]
    optimisers: list[torch.optim.Optimizer] = [Muon(hidden, rate, weight_decay)] if hidden else []
    if rest:
        optimisers.append(torch.optim.AdamW(rest, rate, betas=(0.9, 0.99), weight_decay=0, fused=True))
    return optimisers
