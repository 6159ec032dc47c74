"""Make the paths' outputs mean what they say, by what they did on validation clips."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.models.decoder import Prediction
from eeg2video_core.training.decoder_loss import Examples


def best_sharpness(logits: Tensor, labels: Tensor) -> Tensor:
    """One over the temperature. As in Platt's scaling, n clips cannot prove an error rate below about 1 / n."""
    if not (labels >= 0).any():
        return torch.ones(())
    grid, smoothing = torch.logspace(-2, 0.7, 55), 1 / (len(labels) + 2)
    losses = [F.cross_entropy(logits * each, labels, label_smoothing=smoothing, ignore_index=-1) for each in grid]
    return grid[torch.stack(losses).argmin()]


def calibration(predicted: Prediction, validation: Sequence[Examples]) -> dict[str, Tensor]:
    """New values for the decoder's calibration buffers. `predicted` is its output for all of `validation`."""

    def truth(name: str) -> Tensor:
        return torch.cat([getattr(examples, name) for examples in validation])

    state = {}
    if predicted.class_logits is not None:
        state["semantic.sharpness"] = best_sharpness(predicted.class_logits, truth("label"))
    if predicted.motion_logits is not None:
        state["motion.sharpness"] = best_sharpness(predicted.motion_logits, truth("fast"))
    if predicted.layout is not None:
        layout, true = predicted.layout, truth("layout")
        agreement, size = (layout * true).mean(0), layout.square().mean(0).clamp(min=1e-12)
        state["structural.shrink"] = (agreement / size).clamp(0.1, 1.5)
        state["structural.reliability"] = (
            agreement.clamp(min=0) ** 2 / size / true.square().mean(0).clamp(min=1e-12)
        ).clamp(max=0.99)
    return state
