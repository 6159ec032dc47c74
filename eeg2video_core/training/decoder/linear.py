"""Read-outs that are solved in closed form: shrinkage LDA for classes, and ridge regression for embeddings."""

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from eeg2video_core.decoding.evidence import ReadOut
from eeg2video_core.decoding.stem import N_TOKENS

SHRINKAGE = 4.0  # of the covariance: times a clip's energy, over the number of clips
PENALTIES = np.logspace(-2, 3, 11)  # of ridge regression, relative to a clip's energy
CLASS_SIZE = 1.5  # of a class's indicator among the inputs of ridge regression, relative to a clip's features


def class_means(values: Tensor, classes: Tensor, n_classes: int) -> Tensor:
    sums = values.new_zeros(n_classes, values.shape[1]).index_add_(0, classes, values)
    return sums / torch.bincount(classes, minlength=n_classes).clamp(min=1)[:, None]


def by_token(values: Tensor, tokens: Tensor) -> Tensor:
    """Values (features, outputs) summed over the features of each token, (64, outputs)."""
    return values.new_zeros(N_TOKENS, values.shape[1]).index_add_(0, tokens, values)


def fit_lda(x: Tensor, classes: Tensor, n_classes: int, kept: Tensor, tokens: Tensor) -> ReadOut:
    """Linear discriminant analysis with equal priors, on features `x` (n, kept) that lie in `tokens`.

    Along each direction, the class means shrink by the share of their spread that so few clips would cause by chance.
    A token's evidence for a class with mean m and weights w is w · (x − m/2), over that token's features.
    """
    counts = torch.bincount(classes, minlength=n_classes)
    means = class_means(x, classes, n_classes)
    residuals = x - means[classes]
    centre = means[counts > 0].mean(0)
    means = (means - centre) * (counts > 0)[:, None]

    identity = torch.eye(x.shape[1])
    within = residuals.T @ residuals / max(1, len(x) - int((counts > 0).sum()))
    energy = (x - centre).square().sum(1).mean()
    root = torch.linalg.cholesky(within + (SHRINKAGE * energy / len(x) + 1e-9) * identity)
    whitening = torch.linalg.solve_triangular(root, identity, upper=False)

    scores, strengths, directions = torch.linalg.svd(means @ whitening.T, full_matrices=False)
    filters = directions @ whitening
    by_chance = (filters @ within * filters).sum(1) * (1 / counts[counts > 0]).sum()
    scores = scores * strengths * (1 - by_chance / strengths.square().clamp(min=1e-12)).clamp(min=0.02)
    weight, shrunk_means = scores @ filters, scores @ directions @ root.T

    common = centre @ whitening.T @ whitening  # the response to every class, which tells when the clip began
    bias = -weight * (centre + shrunk_means / 2) - common * centre
    return ReadOut(kept, (weight + common).T.contiguous(), by_token(bias.T, tokens))


def fit_ridge(
    x: Tensor, embeddings: Tensor, kept: Tensor, tokens: Tensor, one_hot: Tensor | None = None
) -> tuple[ReadOut, Tensor]:
    """Each output has the penalty with its least leave-one-out error.

    The classes in `one_hot` (n, classes) are further inputs, with next to no penalty. Also returns what each adds.
    """
    energy = float(x.var(0, correction=0).sum().clamp(min=1e-12))
    one_hot, size = x[:, :0] if one_hot is None else one_hot, CLASS_SIZE * energy**0.5
    inputs = torch.cat([x, size * one_hot], dim=1)
    ridge = RidgeCV(PENALTIES * energy, gcv_mode="svd", alpha_per_target=True)  # twice as fast as the default
    ridge.fit(inputs.numpy(), embeddings.numpy())
    coefficients = torch.as_tensor(ridge.coef_).float().reshape(-1, inputs.shape[1]).T
    weight, of_classes = coefficients[: len(kept)].contiguous(), size * coefficients[len(kept) :]
    bias = embeddings.mean(0) / N_TOKENS - by_token(weight * x.mean(0)[:, None], tokens)
    return ReadOut(kept, weight, bias), of_classes - one_hot.mean(0) @ of_classes
