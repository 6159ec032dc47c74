"""Scores between generated and true clips that need no model. Clips are uint8 (frames, H, W, 3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from eeg2video_core.evaluation.statistics import CORRELATION, SHARE, Metric, Reduce, correlation, first, shuffles
from eeg2video_core.evaluation.verdicts import MIN_TRIALS
from eeg2video_core.parallel import in_parallel

WINDOW = 7
BEST_PSNR = 100.0  # for a frame that is exactly right, whose PSNR is infinite
MIN_PARALLEL_VALUES = 10_000  # of a clip; on fewer, threads only wait for each other
SSIM_VALUES = 300_000  # at once; more would not stay in the processor's cache
Pair = Callable[[Tensor, Tensor], Tensor]  # one generated and one true clip to their statistics, (k,)


@dataclass(frozen=True)
class Comparison:
    """Outputs (clips, ...) beside the truth, with the outputs of each control.

    A control of length 1 serves every clip. With `classes`, the outputs are also shuffled within each class, if
    enough clips share theirs.
    """

    outputs: np.ndarray
    truth: np.ndarray
    controls: dict[str, np.ndarray]
    trials: np.ndarray
    classes: np.ndarray | None = None

    def mapped(self, change: Callable[[np.ndarray], np.ndarray], truth: np.ndarray | None = None) -> "Comparison":
        """`truth` is the changed truth, if that is already known."""
        controls = {name: change(each) for name, each in self.controls.items()}
        truth = change(self.truth) if truth is None else truth
        return replace(self, outputs=change(self.outputs), truth=truth, controls=controls)

    def take(self, rows: np.ndarray | slice) -> "Comparison":
        controls = {name: each[rows] if len(each) > 1 else each for name, each in self.controls.items()}
        classes = None if self.classes is None else self.classes[rows]
        return Comparison(self.outputs[rows], self.truth[rows], controls, self.trials[rows], classes)

    def metric(
        self,
        pair: Pair,
        reduce: Reduce = first,
        higher_is_better: bool = True,
        repeats: int = 2,
        centred: bool = False,
        limits: tuple[float, float] = SHARE,
    ) -> Metric:
        """`centred` first subtracts each side's mean frame. Few clips are shuffled more than `repeats` times."""
        count = len(self.truth)

        def getter(clips: np.ndarray) -> Callable[[int], Tensor]:
            mean = clips.mean(axis=(0, 1), dtype=np.float32) if centred else 0
            return lambda clip: torch.as_tensor(np.subtract(clips[clip % len(clips)], mean, dtype=np.float32))

        own, truth = getter(self.outputs), getter(self.truth)
        others = {name: getter(each) for name, each in self.controls.items()}
        repeats = max(repeats, min(50, repeats * 40 // count))
        orders = {"shuffled": shuffles(np.zeros(count), repeats)}
        if self.classes is not None and (np.bincount(self.classes)[self.classes] > 1).sum() >= MIN_TRIALS:
            orders["within_class"] = shuffles(self.classes, repeats)

        def statistics_of(clip: int) -> Tensor:
            true = truth(clip)
            partners = [[order[clip] for order in each] for each in orders.values()]
            paired = {partner: pair(own(partner), true) for partner in {clip}.union(*partners)}
            shuffled = [torch.stack([paired[partner] for partner in each]).double().mean(0) for each in partners]
            return torch.stack([paired[clip], *shuffled, *(pair(get(clip), true) for get in others.values())])

        rows = list(in_parallel(statistics_of, range(count), wanted=self.truth[0].size > MIN_PARALLEL_VALUES))
        statistics, *controls = torch.stack(rows, dim=1).numpy()
        named = dict(zip([*orders, *others], controls, strict=True))
        return Metric(statistics, named, self.trials, reduce, higher_is_better, limits)


def _window_sums(x: Tensor) -> Tensor:
    """Over each 7 × 7 window that lies inside the frame. Along an axis, that is three pairs of pixels and one more."""
    for axis in (-3, -2):
        x = x.movedim(axis, 0)
        pairs = x[:-1] + x[1:]
        x = (pairs[:-5] + pairs[2:-3]).add_(pairs[4:-1]).add_(x[6:]).movedim(0, axis)
    return x


def _ssim_of_frames(a: Tensor, b: Tensor) -> Tensor:
    """SSIM is the product of a factor for the windows' means and one for their variances.

    Each has the form (S − D) / (S + D), where S comes from the sum a + b and D from the difference a − b.
    """
    n, c1, c2 = WINDOW**2, (0.01 * 255) ** 2, (0.03 * 255) ** 2
    total, difference = (a + b).sub_(256), a - b  # centred values lose less of their variance to rounding
    sums = [_window_sums(each) for each in (total, difference)]
    variance_s, variance_d = (
        _window_sums(each.square_()).addcmul_(summed, summed, value=-1 / n)
        for each, summed in zip((total, difference), sums, strict=True)
    )
    variance_s += 2 * (n - 1) * c2  # the sums are never divided by n, so the constants are scaled to them
    mean_s, mean_d = sums[0].add_(256 * n).square_().add_(2 * n**2 * c1), sums[1].square_()
    numerator = (variance_s - variance_d).mul_(mean_s - mean_d)
    return numerator.div_(variance_s.add_(variance_d).mul_(mean_s.add_(mean_d))).mean((1, 2, 3))


def ssim(generated: Tensor, true: Tensor) -> Tensor:
    """As scikit-image's, with a uniform window, RGB and a range of 255, averaged over frames."""
    count = max(1, SSIM_VALUES // true[0].numel())
    return torch.cat(list(map(_ssim_of_frames, generated.split(count), true.split(count)))).mean()[None]


def psnr(generated: Tensor, true: Tensor) -> Tensor:
    error = (generated - true).square().flatten(1).mean(1)
    return (10 * torch.log10(255**2 / error)).clamp(max=BEST_PSNR).mean()[None]


def frame_error(generated: Tensor, true: Tensor) -> Tensor:
    """The squared error between generated and true frame differences, with pixels from 0 to 1."""
    return ((generated - true).diff(dim=0).square().mean() / 255**2)[None]


def products(generated: Tensor, true: Tensor) -> Tensor:
    a, b = generated.flatten(), true.flatten()
    return torch.stack([a @ b, a @ a, b @ b]) / len(a)


def pixel_correlation(comparison: Comparison) -> Metric:
    return comparison.metric(products, correlation, repeats=4, centred=True, limits=CORRELATION)


def pixel_metrics(comparison: Comparison) -> dict[str, Metric]:
    return {
        "pixel_r": pixel_correlation(comparison),
        "ssim": comparison.metric(ssim, repeats=1, limits=CORRELATION),
        "psnr": comparison.metric(psnr, limits=(0, BEST_PSNR)),
        "frame_error": comparison.metric(frame_error, higher_is_better=False, limits=(0, 4)),
    }
