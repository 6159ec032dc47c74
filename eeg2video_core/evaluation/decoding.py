"""Scores for what the paths say: concepts, their groups, motion, and how far the probabilities can be trusted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eeg2video_core.evaluation.statistics import Reduce, Tally, balanced, first, shuffles
from eeg2video_core.studies.protocol import CONCEPT_GROUPS, GROUP_OF

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (scores for each class, true classes) to (clips, k)
CALIBRATION_BINS = 10


def _top(k: int) -> Statistic:
    return lambda scores, truth: (np.argsort(-scores, axis=1, kind="stable")[:, :k] == truth[:, None]).any(
        1, keepdims=True
    )


def _recalls(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    present = truth[:, None] == np.arange(scores.shape[1])
    return np.concatenate([present & (scores.argmax(1) == truth)[:, None], present], axis=1)


def _tally(
    statistic: Statistic,
    scores: np.ndarray,
    truth: np.ndarray,
    controls: dict[str, np.ndarray],
    trials: np.ndarray,
    reduce: Reduce = first,
) -> Tally:
    shuffled = sum(statistic(scores[order], truth).astype(float) for order in shuffles(len(truth), 200)) / 200
    others = {
        name: statistic(np.broadcast_to(each, scores.shape), truth).astype(float) for name, each in controls.items()
    }
    return Tally(statistic(scores, truth).astype(float), {"shuffled": np.asarray(shuffled), **others}, trials, reduce)


def class_tallies(
    probabilities: np.ndarray,
    truth: np.ndarray,
    classes: Sequence[str],
    controls: dict[str, np.ndarray],
    trials: np.ndarray,
) -> dict[str, Tally]:
    """`controls` are other probabilities for the same clips. A true class of −1, never trained on, is a miss."""
    tallies = {
        f"top{k}": _tally(_top(k), probabilities, truth, controls, trials) for k in (1, 5) if k < max(len(classes), 2)
    }
    tallies["balanced"] = _tally(_recalls, probabilities, truth, controls, trials, balanced)
    if all(name in GROUP_OF for name in classes) and len(classes) == len(GROUP_OF):
        member = np.array([[GROUP_OF[name] == group for group in CONCEPT_GROUPS] for name in classes])
        grouped = {name: each @ member for name, each in controls.items()}
        tallies["group9"] = _tally(
            _top(1), probabilities @ member, np.where(truth < 0, -1, member.argmax(1)[truth]), grouped, trials
        )
    return tallies


def motion_tally(
    probabilities: np.ndarray, fast: np.ndarray, controls: dict[str, np.ndarray], trials: np.ndarray
) -> Tally:
    return _tally(_recalls, probabilities, fast, controls, trials, balanced)


def calibration(confidence: np.ndarray, correct: np.ndarray) -> dict[str, Any]:
    """In each tenth of confidence, how often the first choice was right; and the mean gap, weighted by clips."""
    place = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    bins = [
        {
            "confidence": float(confidence[chosen].mean()),
            "accuracy": float(correct[chosen].mean()),
            "n_clips": int(chosen.sum()),
        }
        for chosen in (place == each for each in np.unique(place))
    ]
    error = sum(abs(each["confidence"] - each["accuracy"]) * each["n_clips"] for each in bins) / len(confidence)
    return {"bins": bins, "expected_error": error}
