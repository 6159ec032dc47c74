"""Scores for how generated clips move, from optical flow."""

import numpy as np
import torch
from torch import Tensor

from eeg2video_core.evaluation.pixels import Comparison, products
from eeg2video_core.evaluation.statistics import CORRELATION, Metric, correlation
from eeg2video_core.io.flow import optical_flow
from eeg2video_core.io.shrinking import shrunk
from eeg2video_core.parallel import in_parallel

MIN_MOVEMENT = 0.0005  # the mean flow over the whole frame, in frame sizes from one frame to the next
MAX_ANGLE = np.pi / 4
_CLIPS_AT_ONCE = 16


def movement(clips: np.ndarray) -> np.ndarray:
    """For each clip: the mean length of its flow, then its mean flow right and down. (clips, 3)."""

    def measure(start: int) -> np.ndarray:
        flow = optical_flow(shrunk(clips[start : start + _CLIPS_AT_ONCE])).numpy()
        amount = np.linalg.norm(flow, axis=2).mean(axis=(1, 2, 3))
        return np.column_stack([amount, flow.mean(axis=(1, 3, 4))])

    return np.concatenate(list(in_parallel(measure, range(0, len(clips), _CLIPS_AT_ONCE))))


def _same_direction(generated: Tensor, true: Tensor) -> Tensor:
    return (generated @ true > np.cos(MAX_ANGLE) * generated.norm() * true.norm())[None].to(torch.float32)


def motion_metrics(comparison: Comparison) -> tuple[dict[str, Metric], dict[str, str]]:
    """The scores that the true clips allow, and why each of the others was skipped."""
    truth = movement(comparison.truth) if comparison.truth.shape[1] > 1 else np.zeros((1, 3))
    moving = np.flatnonzero(np.linalg.norm(truth[:, 1:], axis=1) > MIN_MOVEMENT)
    if len(moving) < 2:
        return {}, {
            "motion_direction": "Nothing travels across the true clips, so there is no optical flow to compare."
        }
    measured = comparison.mapped(movement, truth)
    amounts = measured.mapped(lambda rows: rows[:, None, :1] / MIN_MOVEMENT)
    directions = measured.take(moving).mapped(lambda rows: rows[:, 1:])
    return {
        "motion_amount_r": amounts.metric(products, correlation, repeats=10, centred=True, limits=CORRELATION),
        "motion_direction": directions.metric(_same_direction, repeats=10),
    }, {}
