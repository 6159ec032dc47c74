"""The linear models that every score is held against: shrinkage LDA and ridge regression, on the best features."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, signal
from scipy.special import softmax

from eeg2video_core.evaluation.statistics import sums_by
from eeg2video_core.parallel import in_parallel

RATES = (25.0, 50.0, 120.0)  # the waveform is averaged down to one of these
HIGHEST_HZ = 50.0
MAX_FEATURES = 4000
PENALTIES = np.logspace(0, 6, 13)
MAX_VALIDATION_VALUES = 20_000_000  # clips × classes, while the features are chosen
_EPOCHS_AT_ONCE = 16
Features = Callable[[np.ndarray], np.ndarray]  # from epochs to a row for each


def _binned(x: np.ndarray, step: int) -> np.ndarray:
    step = min(step, x.shape[-1])
    bins = x[..., : x.shape[-1] // step * step].reshape(-1, step)
    return (bins @ np.full(step, 1 / step, dtype=np.float32)).reshape(len(x), -1)


def _step(x: np.ndarray, wanted: float = 1) -> int:
    return max(1, round(wanted), -(-x[0].size // MAX_FEATURES))


def waveform(x: np.ndarray, sfreq: float, rate: float) -> np.ndarray:
    """Epochs (n, channels, n_times), averaged in bins and flattened."""
    return _binned(x, _step(x, sfreq / rate))


def log_power(x: np.ndarray, sfreq: float) -> np.ndarray:
    """By Welch's method, in bins of 1 Hz where the epoch is long enough.

    As a matrix product it is four times as fast as SciPy's function.
    """
    length = min(round(sfreq), x.shape[-1])
    window = signal.get_window("hann", length)
    spectra = np.fft.rfft((np.eye(length) - 1 / length) * window) / np.sqrt(sfreq * (window @ window) / 2)
    kernel = spectra[:, np.fft.rfftfreq(length, 1 / sfreq) <= HIGHEST_HZ].astype(np.complex64, order="C")
    parts = []
    for start in range(0, len(x), _EPOCHS_AT_ONCE):
        segments = sliding_window_view(x[start : start + _EPOCHS_AT_ONCE], length, -1)[..., :: length - length // 2, :]
        squares = np.square(segments.reshape(-1, length) @ kernel.view(np.float32)).reshape(*segments.shape[:3], -1)
        parts.append(np.log((squares[..., ::2] + squares[..., 1::2]).mean(2) + 1e-9))
    return _binned(np.concatenate(parts), _step(parts[0]))


def log_covariance(x: np.ndarray) -> np.ndarray:
    """The upper triangle of the matrix logarithm of each epoch's covariance between channels."""
    x = x[:, :: -(-x.shape[1] // int(np.sqrt(2 * MAX_FEATURES)))]
    variances, axes = np.linalg.eigh(x @ x.transpose(0, 2, 1) / x.shape[-1])
    variances = variances.clip(min=0) + 1e-3 * variances.mean(1, keepdims=True) + 1e-9
    logarithm = axes * np.log(variances)[:, None] @ axes.transpose(0, 2, 1)
    return logarithm[:, *np.triu_indices(x.shape[1])]


def _smaller_gram(x: np.ndarray) -> np.ndarray:
    """XᵀX or XXᵀ, which have the same eigenvalues apart from zeros."""
    return (x.T @ x if len(x) >= x.shape[1] else x @ x.T).astype(float)


def _ledoit_wolf(residuals: np.ndarray, gram: np.ndarray) -> float:
    """The shrinkage of Ledoit and Wolf (2004), which needs only a Gram matrix."""
    n, p = residuals.shape
    norms = np.square(residuals, dtype=float).sum(1)
    squared_covariance = np.square(gram).sum() / n**2
    sampling_error = (np.square(norms).mean() - squared_covariance) / n
    dispersion = squared_covariance - norms.mean() ** 2 / p
    return float(np.clip(sampling_error / dispersion if dispersion > 0 else 1, 1e-4, 1 - 1e-4))


def lda_scores(train: np.ndarray, labels: np.ndarray, test: np.ndarray, n_classes: int) -> np.ndarray:
    """Discriminants (test clips, classes) with equal priors, and a pooled covariance under Ledoit–Wolf shrinkage."""
    present, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = (sums_by(labels, train) / counts[:, None]).astype(train.dtype)
    # Where every clip has a class of its own, only the total covariance can be known.
    residuals = train - (means[which] if counts.max() > 1 else train.mean(0))
    scale = residuals.std(0).clip(min=1e-9)
    residuals, means, test = residuals / scale, means / scale, test / scale
    gram = _smaller_gram(residuals)
    shrinkage = _ledoit_wolf(residuals, gram)
    penalty = len(train) * shrinkage / (1 - shrinkage)
    factor = linalg.cho_factor(gram + penalty * np.eye(len(gram)))
    if len(gram) == train.shape[1]:
        weights = penalty * linalg.cho_solve(factor, means.T).T
    else:  # the same, by Woodbury's identity
        weights = means - linalg.cho_solve(factor, residuals @ means.T).T.astype(train.dtype) @ residuals
    weights = weights.astype(train.dtype)
    scores = np.full((len(test), n_classes), -np.inf, dtype=train.dtype)
    scores[:, present] = (test @ weights.T - 0.5 * (weights * means).sum(1)) / shrinkage
    return scores


class Ridge:
    """Ridge regression from one set of features to any targets. The features are decomposed once."""

    def __init__(self, x: np.ndarray) -> None:
        self.mean = x.mean(0)
        self.x = x - self.mean
        variances, axes = np.linalg.eigh(_smaller_gram(self.x))
        kept = variances > 1e-6 * variances.max()
        self.variances, axes = variances[kept], axes[:, kept].astype(x.dtype)
        self.left = axes if len(x) < x.shape[1] else self.x @ axes / np.sqrt(self.variances).astype(x.dtype)

    def best_penalty(self, targets: np.ndarray) -> tuple[float, float]:
        """The least leave-one-out error, and the penalty that gives it."""
        centred = targets - targets.mean(0)
        projected, squares = self.left.T @ centred, np.square(self.left)
        errors = []
        for penalty in PENALTIES:
            kept = (self.variances / (self.variances + penalty)).astype(self.left.dtype)
            leverage = squares @ kept + 1 / len(centred)
            residuals = centred - self.left @ (kept[:, None] * projected)
            errors.append((float(np.square(residuals / (1 - leverage[:, None]).clip(min=1e-6)).mean()), penalty))
        return min(errors)

    def predict(self, targets: np.ndarray, penalty: float, test: np.ndarray) -> np.ndarray:
        dual = self.left @ (self.left.T @ (targets - targets.mean(0)) / (self.variances + penalty)[:, None])
        return (test - self.mean) @ (self.x.T @ dual) + targets.mean(0)


class LinearControl:
    """Fits on the epochs `train` and answers for `test`, with the features that do best without the test clips."""

    def __init__(self, train: np.ndarray, test: np.ndarray, sfreq: float) -> None:
        steps = sorted({_step(train, sfreq / rate) for rate in RATES}, reverse=True)
        kinds: list[Features] = [partial(_binned, step=step) for step in steps]
        kinds += [partial(log_power, sfreq=sfreq), log_covariance]
        self.test, self.features = test, dict(zip(kinds, in_parallel(lambda kind: kind(train), kinds), strict=True))

    @cached_property
    def _ridges(self) -> list[Ridge]:
        return list(in_parallel(Ridge, list(self.features.values())))

    def probabilities(self, labels: np.ndarray, n_classes: int) -> np.ndarray:
        """By LDA, with the features whose balanced accuracy is best on the last fifth. A label of −1 is left out."""
        known = np.flatnonzero(labels >= 0)
        fit, validation = np.split(known, [len(known) * 4 // 5])
        if not np.isin(labels[validation], labels[fit]).any():  # the clips are sorted by class
            fit, validation = np.delete(known, np.s_[4::5]), known[4::5]
        fit = fit[-max(2, MAX_VALIDATION_VALUES // n_classes) :]
        weights = 1 / np.bincount(labels[validation])[labels[validation]]

        def recall(x: np.ndarray) -> float:
            return weights @ (lda_scores(x[fit], labels[fit], x[validation], n_classes).argmax(1) == labels[validation])

        kind = list(self.features)[np.argmax(list(in_parallel(recall, list(self.features.values()))))]
        return softmax(lda_scores(self.features[kind][known], labels[known], kind(self.test), n_classes), axis=1)

    def predictions(self, targets: np.ndarray) -> np.ndarray:
        """By ridge regression, with the features and the penalty that have the least leave-one-out error."""
        fits = list(in_parallel(lambda ridge: ridge.best_penalty(targets), self._ridges))
        best = fits.index(min(fits))
        test = list(self.features)[best](self.test)
        return self._ridges[best].predict(targets, fits[best][1], test).astype(np.float32)
