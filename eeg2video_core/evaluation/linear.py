"""The linear models that every score is held against: shrinkage LDA and ridge regression on the waveform."""

import numpy as np
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.linear_model import Ridge, RidgeCV

RATES = (25.0, 50.0, 120.0)  # the waveform is averaged down to one of these, chosen on validation data
MOST_FEATURES = 4000


def features(x: np.ndarray, sfreq: float, rate: float) -> np.ndarray:
    """Epochs (n, channels, n_times), averaged in bins and flattened."""
    step = max(1, round(sfreq / rate), -(-x[0].size // MOST_FEATURES))
    return x[..., : x.shape[-1] // step * step].reshape(*x.shape[:2], -1, step).mean(-1).reshape(len(x), -1)


def lda_scores(train: np.ndarray, labels: np.ndarray, test: np.ndarray, n_classes: int) -> np.ndarray:
    """Discriminants (test clips, classes) with equal priors, and a pooled covariance under Ledoit–Wolf shrinkage."""
    present = np.unique(labels)
    means = np.stack([train[labels == label].mean(0) for label in present])
    residuals = train - means[np.searchsorted(present, labels)]
    scale = residuals.std(0).clip(min=1e-9)
    residuals, means, test = residuals / scale, means / scale, test / scale
    n, shrinkage = len(train), float(np.clip(ledoit_wolf_shrinkage(residuals, assume_centered=True), 1e-4, 1 - 1e-4))
    # Σ⁻¹m ∝ m − Rᵀ(RRᵀ + λ)⁻¹Rm is a ridge fit's residual, and Ridge solves it in the smaller of the two spaces.
    ridge = Ridge(n * shrinkage / (1 - shrinkage), fit_intercept=False).fit(residuals, residuals @ means.T)
    weights = means - ridge.coef_.reshape(means.shape)
    scores = np.full((len(test), n_classes), -np.inf)
    scores[:, present] = (test @ weights.T - 0.5 * (weights * means).sum(1)) / shrinkage
    return scores


def lda_probabilities(x: np.ndarray, labels: np.ndarray, test: np.ndarray, n_classes: int, sfreq: float) -> np.ndarray:
    """Fit on epochs `x`, at the rate that does best on their last fifth."""
    cut = len(x) * 4 // 5

    def accuracy(rate: float) -> float:
        flat = features(x, sfreq, rate)
        return float((lda_scores(flat[:cut], labels[:cut], flat[cut:], n_classes).argmax(1) == labels[cut:]).mean())

    rate = max(RATES, key=accuracy)
    return softmax(lda_scores(features(x, sfreq, rate), labels, features(test, sfreq, rate), n_classes), axis=1)


def ridge_predictions(x: np.ndarray, targets: np.ndarray, test: np.ndarray, sfreq: float) -> np.ndarray:
    """The rate and the penalty are those with the least leave-one-out error."""
    fits = {rate: RidgeCV(np.logspace(0, 6, 13)).fit(features(x, sfreq, rate), targets) for rate in RATES}
    rate = max(fits, key=lambda rate: fits[rate].best_score_)
    return fits[rate].predict(features(test, sfreq, rate)).reshape(len(test), -1)
