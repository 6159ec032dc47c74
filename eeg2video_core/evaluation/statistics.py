"""Intervals and tests. Neighbouring clips of one trial are not independent, so both work on whole trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

RESAMPLES = 2000
LEVEL = 0.05
CONTROLS = {"shuffled": "shuffled EEG", "baseline": "guessing without EEG", "linear": "a linear model"}
Reduce = Callable[[np.ndarray], np.ndarray]  # from mean statistics (..., k) to the score (...)


def first(means: np.ndarray) -> np.ndarray:
    return means[..., 0]


def correlation(means: np.ndarray) -> np.ndarray:
    """From the means of x·y, x² and y², both centred. A constant side gives 0."""
    return means[..., 0] / np.sqrt(means[..., 1] * means[..., 2]).clip(min=1e-9)


def balanced(means: np.ndarray) -> np.ndarray:
    """From each class's hits, then each class's count: the mean recall over the classes that occur."""
    hits, counts = np.split(means, 2, axis=-1)
    return (hits / counts.clip(min=1e-12)).sum(-1) / (counts > 0).sum(-1)


@dataclass(frozen=True)
class Tally:
    """One metric's statistics for each clip, (clips, k), and the same for each of its controls."""

    own: np.ndarray
    controls: dict[str, np.ndarray]
    trials: np.ndarray
    reduce: Reduce = first
    higher_is_better: bool = True

    @classmethod
    def pooled(cls, parts: Sequence["Tally"]) -> "Tally":
        """Several people or folds as one sample."""
        shared = [name for name in parts[0].controls if all(name in part.controls for part in parts)]
        controls = {name: np.concatenate([part.controls[name] for part in parts]) for name in shared}
        trials = np.concatenate([part.trials * len(parts) + number for number, part in enumerate(parts)])
        own = np.concatenate([part.own for part in parts])
        return cls(own, controls, trials, parts[0].reduce, parts[0].higher_is_better)

    def _by_trial(self, statistics: np.ndarray) -> np.ndarray:
        trials = np.unique(self.trials, return_inverse=True)[1]
        sums = np.zeros((trials.max() + 1, statistics.shape[1]))
        np.add.at(sums, trials, statistics)
        return sums

    def interval(self) -> list[float]:
        """A percentile bootstrap over trials."""
        sums, sizes = self._by_trial(self.own), self._by_trial(np.ones((len(self.own), 1)))
        draws = np.random.default_rng(0).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), RESAMPLES)
        return np.quantile(self.reduce(draws @ sums / (draws @ sizes)), [LEVEL / 2, 1 - LEVEL / 2]).tolist()

    def p_value(self, control: str) -> float:
        """One-sided. If ours is no better, swapping a trial's result with the control's changes nothing."""
        own, other = (self._by_trial(each) / len(self.own) for each in (self.own, self.controls[control]))
        swaps = np.random.default_rng(0).integers(2, size=(RESAMPLES + 1, len(own)))
        swaps[0] = 0
        moved = swaps @ (other - own)
        lead = (self.reduce(own.sum(0) + moved) - self.reduce(other.sum(0) - moved)) * (
            1 if self.higher_is_better else -1
        )
        return float((lead >= lead[0] - 1e-12).mean())

    def score(self) -> dict[str, Any]:
        p_values = {name: self.p_value(name) for name in self.controls}
        return {
            "value": float(self.reduce(self.own.mean(0))),
            **{name: float(self.reduce(statistics.mean(0))) for name, statistics in self.controls.items()},
            "ci95": self.interval(),
            "p": p_values,
            "verdict": _verdict(p_values),
            "n_clips": len(self.own),
            "n_trials": len(np.unique(self.trials)),
        }


def _verdict(p_values: dict[str, float]) -> str:
    beaten = " and ".join(CONTROLS[name] for name, p in p_values.items() if p < LEVEL)
    unbeaten = " or ".join(CONTROLS[name] for name, p in p_values.items() if p >= LEVEL)
    if beaten and unbeaten:
        return f"Better than {beaten}, but not than {unbeaten}."
    return f"Better than {beaten}." if beaten else f"Not better than {unbeaten}."


def shuffles(count: int, repeats: int) -> list[np.ndarray]:
    """Pairings of outputs with the wrong truths, which is what shuffling the EEG among the clips gives."""
    rng = np.random.default_rng(0)
    return [rng.permutation(count) for _ in range(repeats)]
