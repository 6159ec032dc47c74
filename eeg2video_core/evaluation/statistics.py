"""Intervals and tests. The clips of one trial are not independent, so both work on whole trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from eeg2video_core.evaluation.verdicts import LEVEL, MIN_TRIALS, TOO_FEW, verdict

RESAMPLES = 2000
AGREEMENT = 1e-4  # units agree if their variance is below this share of the most that the score's limits allow
Reduce = Callable[[np.ndarray], np.ndarray]  # from mean statistics (..., k) to the score (...)
SHARE, CORRELATION = (0.0, 1.0), (-1.0, 1.0)  # the limits of two kinds of score


def first(means: np.ndarray) -> np.ndarray:
    return means[..., 0]


def correlation(means: np.ndarray) -> np.ndarray:
    """From the means of x·y, x² and y², both centred. A constant side gives 0."""
    return means[..., 0] / np.sqrt((means[..., 1] * means[..., 2]).clip(min=0)).clip(min=1e-9)


def weighted(means: np.ndarray) -> np.ndarray:
    """From the means of weight × value and of the weight."""
    return means[..., 0] / means[..., 1].clip(min=1e-12)


def sums_by(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of the rows of `values` for each distinct key, in the keys' order."""
    which, rows = np.unique(keys, return_inverse=True)[1], np.arange(len(keys))
    return csr_array((np.ones(len(keys)), (which, rows))) @ values


def wilson_interval(share: float, count: float, quantile: float) -> np.ndarray:
    """For a share of `count` independent trials."""
    pull = quantile**2 / count
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)


@dataclass(frozen=True)
class Metric:
    """One metric's statistics for each clip, (clips, k), and the same for each of its controls."""

    own: np.ndarray
    controls: dict[str, np.ndarray]
    trials: np.ndarray
    reduce: Reduce = first
    higher_is_better: bool = True
    limits: tuple[float, float] = SHARE  # the least and the most that the score can be
    people: np.ndarray | None = None  # for each clip, once several parts are pooled
    withheld: str | None = None  # why there is to be no verdict

    @classmethod
    def pooled(cls, parts: Sequence["Metric"], people: Sequence[str]) -> "Metric":
        """Several people or folds as one sample. `people` names the person of each part."""
        shared = [name for name in parts[0].controls if all(name in part.controls for part in parts)]
        reasons = [part.withheld for part in parts if part.withheld]
        return replace(
            parts[0],
            own=np.concatenate([part.own for part in parts]),
            controls={name: np.concatenate([part.controls[name] for part in parts]) for name in shared},
            trials=np.concatenate([part.trials * len(parts) + number for number, part in enumerate(parts)]),
            people=np.repeat(people, [len(part.own) for part in parts]),
            withheld=reasons[0] if reasons else None,
        )

    @property
    def value(self) -> float:
        return float(self.reduce(self.own.mean(0)))

    def _interval_over(self, units: np.ndarray) -> np.ndarray:
        """Wilson's interval for the effective number of trials, which the jackknife gives (Korn and Graubard 1998).

        Far from the score's limits this is Student's interval. Where all units agree, each counts as one trial.
        """
        sums, sizes = sums_by(units, self.own), sums_by(units, np.ones((len(units), 1)))
        (low, high), count = self.limits, len(sums)
        if count < 2:
            return np.array(self.limits)
        without_each = self.reduce((sums.sum(0) - sums) / (len(units) - sizes))
        variance = (count - 1) * without_each.var() / (high - low) ** 2
        share = float(np.clip((self.value - low) / (high - low), 0, 1))
        spread = share * (1 - share)
        agree = spread < 1e-12 or variance * count < AGREEMENT * spread
        effective = count if agree else spread / variance
        return low + (high - low) * wilson_interval(share, effective, stdtrit(count - 1, 1 - LEVEL / 2))

    def interval(self) -> list[float]:
        """Over trials. With several people it also covers the interval over people, so that it holds for others."""
        intervals = [self._interval_over(self.trials)]
        if self.people is not None and len(set(self.people)) > 1:
            intervals.append(self._interval_over(self.people))
        ends = np.append(intervals, self.value).clip(*self.limits)
        return [min(float(ends.min()), self.value), max(float(ends.max()), self.value)]

    def p_value(self, control: str) -> float:
        """One-sided. If ours is no better, swapping a trial's result with the control's changes nothing."""
        own, other = (sums_by(self.trials, each) / len(self.own) for each in (self.own, self.controls[control]))
        swaps = np.random.default_rng(0).integers(2, size=(RESAMPLES + 1, len(own)), dtype=np.uint8)
        swaps[0] = 0
        moved = swaps @ (other - own)
        lead = self.reduce(own.sum(0) + moved) - self.reduce(other.sum(0) - moved)
        lead *= 1 if self.higher_is_better else -1
        return float((lead >= lead[0] - 1e-6).mean())

    def score(self) -> dict[str, Any]:
        n_trials = len(np.unique(self.trials))
        withheld = self.withheld or (TOO_FEW.format(n_trials) if n_trials < MIN_TRIALS else None)
        p_values = {name: self.p_value(name) for name in self.controls}
        return {
            "value": self.value,
            **{name: float(self.reduce(statistics.mean(0))) for name, statistics in self.controls.items()},
            "ci95": self.interval(),
            "p": p_values,
            "verdict": withheld or verdict(p_values),
            "n_clips": len(self.own),
            "n_trials": n_trials,
        }


def shuffles(classes: np.ndarray, repeats: int) -> list[np.ndarray]:
    """Pairings of outputs with the truths of other clips of their class, which is what shuffling the EEG gives."""
    rng = np.random.default_rng(0)
    place = np.argsort(np.argsort(classes, kind="stable"))
    return [np.lexsort((rng.random(len(classes)), classes))[place] for _ in range(repeats)]
