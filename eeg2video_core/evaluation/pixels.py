"""Scores between generated and true clips that need no model. Clips are uint8 (frames, H, W, 3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eeg2video_core.evaluation.statistics import Reduce, Tally, correlation, first, shuffles

WINDOW = 7
BEST_PSNR = 100.0  # for a frame that is exactly right, whose PSNR is infinite
Pair = Callable[[Tensor, Tensor], Tensor]  # one generated and one true clip to their statistics, (k,)


@dataclass(frozen=True)
class Comparison:
    """Outputs (clips, ...) beside the truth, with the outputs of each control.

    A control of length 1 serves every clip.
    """

    outputs: np.ndarray
    truth: np.ndarray
    controls: dict[str, np.ndarray]
    trials: np.ndarray

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Comparison":
        controls = {name: change(each) for name, each in self.controls.items()}
        return Comparison(change(self.outputs), change(self.truth), controls, self.trials)

    def tally(
        self, pair: Pair, reduce: Reduce = first, higher_is_better: bool = True, repeats: int = 3, centred: bool = False
    ) -> Tally:
        """`centred` first subtracts each side's mean frame."""
        count = len(self.truth)

        def getter(clips: np.ndarray) -> Callable[[int], Tensor]:
            mean = torch.as_tensor(clips.mean(axis=(0, 1)), dtype=torch.float32) if centred else 0
            return lambda clip: torch.as_tensor(clips[clip % len(clips)]).float() - mean

        own, truth = getter(self.outputs), getter(self.truth)
        others = {name: getter(each) for name, each in self.controls.items()}
        orders = shuffles(count, max(repeats, min(50, repeats * 40 // count)))
        rows = []
        for clip in range(count):
            true = truth(clip)
            shuffled = torch.stack([pair(own(order[clip]), true) for order in orders]).mean(0)
            rows.append(
                torch.stack([pair(own(clip), true), shuffled, *(pair(get(clip), true) for get in others.values())])
            )
        statistics, *controls = torch.stack(rows, dim=1).double().numpy()
        return Tally(
            statistics, dict(zip(["shuffled", *others], controls, strict=True)), self.trials, reduce, higher_is_better
        )


def _window_means(x: Tensor) -> Tensor:
    """Over each 7 × 7 window that lies inside the frame."""
    for axis in (-3, -2):
        length = x.shape[axis] - WINDOW + 1
        total = x.narrow(axis, 0, length) + x.narrow(axis, 1, length)
        for offset in range(2, WINDOW):
            total += x.narrow(axis, offset, length)
        x = total
    return x / WINDOW**2


def ssim(generated: Tensor, true: Tensor) -> Tensor:
    """As scikit-image's, with a uniform window, RGB and a range of 255, averaged over frames."""
    a, b = generated - 128, true - 128  # variances then lose less to rounding
    mean_a, mean_b, squares, product = (_window_means(each) for each in (a, b, a * a + b * b, a * b))
    unbiased, c1, c2 = WINDOW**2 / (WINDOW**2 - 1), (0.01 * 255) ** 2, (0.03 * 255) ** 2
    structure = (2 * unbiased * (product - mean_a * mean_b) + c2) / (unbiased * (squares - mean_a**2 - mean_b**2) + c2)
    mean_a, mean_b = mean_a + 128, mean_b + 128
    return (structure * (2 * mean_a * mean_b + c1) / (mean_a**2 + mean_b**2 + c1)).mean()[None]


def psnr(generated: Tensor, true: Tensor) -> Tensor:
    error = (generated - true).square().flatten(1).mean(1)
    return (10 * torch.log10(255**2 / error)).clamp(max=BEST_PSNR).mean()[None]


def frame_error(generated: Tensor, true: Tensor) -> Tensor:
    """The squared error between generated and true frame differences, with pixels from 0 to 1."""
    return ((generated - true).diff(dim=0).square().mean() / 255**2)[None]


def products(generated: Tensor, true: Tensor) -> Tensor:
    a, b = generated.flatten(), true.flatten()
    return torch.stack([a @ b, a @ a, b @ b]) / len(a)


def pixel_correlation(comparison: Comparison) -> Tally:
    return comparison.tally(products, correlation, repeats=8, centred=True)


def pixel_tallies(comparison: Comparison) -> dict[str, Tally]:
    return {
        "pixel_r": pixel_correlation(comparison),
        "ssim": comparison.tally(ssim, repeats=2),
        "psnr": comparison.tally(psnr),
        "frame_error": comparison.tally(frame_error, higher_is_better=False),
    }
