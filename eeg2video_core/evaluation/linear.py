"""The linear models that every score is held against: shrinkage LDA and ridge regression on the waveform."""

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.linear_model import Ridge

RATES = (25.0, 50.0, 120.0)  # the waveform is averaged down to one of these, chosen on validation data
MOST_FEATURES = 8000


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
