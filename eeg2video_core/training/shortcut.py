"""Solve one person's shortcut."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.config import Signal
from eeg2video_core.models.shortcut import Reader, Shortcut, SteadyStem
from eeg2video_core.training.decoder_loss import Examples
from eeg2video_core.training.stem_start import start_filters, start_gains, start_stem

FEATURES = 1000
SHRINKAGE = 6.0  # times an example's energy over the number of examples
PENALTIES = torch.logspace(-2, 3, 11)  # of ridge regression, relative to an example's energy
FEWEST_REPEATS, MOST_STIMULI = 3, 2000
CHUNK = 256
Solver = Callable[[Tensor], tuple[Tensor, Tensor]]  # from features to a read-out's weights and biases


def _cancelling(spectra: Tensor) -> Tensor:
    """For each frequency, the matrix that takes from a source what the weaker ones predict of it."""
    flat = (spectra - spectra.mean(0)).permute(4, 1, 0, 2, 3).flatten(2)
    covariance, eye = (flat @ flat.mT).double() / flat.shape[-1], torch.eye(flat.shape[1])
    size = (covariance * eye).sum((1, 2), keepdim=True) / len(eye)
    rows = torch.linalg.cholesky(torch.linalg.inv(covariance + (0.01 * size + 1e-12) * eye)).mT
    return (rows / rows.diagonal(dim1=1, dim2=2)[..., None]).float()


def _steady_stem(signal: Signal, x: Tensor, design: Tensor) -> SteadyStem:
    """A first start tells which frequencies matter. The second is on epochs steadied at those."""
    stem = SteadyStem(signal)
    start_stem(stem, x, design)
    stem.loudness.copy_(stem.whiten)
    stem.emphasis.copy_((stem.gain / stem.typical_size())[0, 0, 0])
    usual = stem.covariances(x).diagonal(dim1=1, dim2=2).median(0).values.mean()
    stem.emphasis /= usual.clamp(min=1e-12).sqrt()
    x, count = stem.steadied(x), min(x.shape[1], len(stem.filters))
    start_filters(stem, x, design)
    stem.cancel[:, :count, :count] = _cancelling(stem.stft(stem.sources(x)[:, :count]))
    start_gains(stem, x, design)
    return stem.eval()


def _means(values: Tensor, kinds: Tensor, count: int) -> Tensor:
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, kinds, values)
    return sums / torch.bincount(kinds, minlength=count).clamp(min=1)[:, None]


def templates(x: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Weights and biases of each kind's log-likelihood, but for a term in x's own energy.

    This is shrinkage LDA, with each kind's mean freed of its own noise: along every direction, the means shrink by the
    share of their spread that so few examples would cause by chance.
    """
    x = x - (centre := x.mean(0))
    means, repeats = _means(x, kinds, count), torch.bincount(kinds, minlength=count)
    residuals, eye = x - means[kinds], torch.eye(x.shape[1])
    within = residuals.T @ residuals / max(1, len(x) - int((repeats > 0).sum()))
    shrunk = within + (SHRINKAGE * x.square().sum(1).mean() / len(x) + 1e-9) * eye
    whiten = torch.linalg.solve_triangular(torch.linalg.cholesky(shrunk), eye, upper=False)
    weights, strengths, directions = torch.linalg.svd(means @ whiten.T, full_matrices=False)
    directions = directions @ whiten
    chance = (directions @ within * directions).sum(1) * (1 / repeats[repeats > 0]).sum()
    cleaned = weights * strengths * (1 - chance / strengths.square().clamp(min=1e-12)).clamp(min=0.02)
    shared, own = centre @ whiten.T @ whiten, cleaned @ directions  # what all kinds share tells when the clip began
    return shared + own, -0.5 * cleaned.square().sum(1) - (shared + own) @ centre


def ridge(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and biases. Each output has the penalty with its least leave-one-out error."""
    x = x - (centre := x.mean(0))
    mean, wide = y.mean(0), len(x) < x.shape[1]
    energy, axes = torch.linalg.eigh(x @ x.T if wide else x.T @ x)
    kept = energy > 1e-6 * energy[-1]
    energy, axes = energy[kept], axes[:, kept] if wide else x @ axes[:, kept] / energy[kept].sqrt()
    along, penalties = axes.T @ (y - mean), PENALTIES[:, None] * energy.sum() / len(x)
    shares = energy / (energy + penalties)  # (penalties, axes)
    leverage = (1 / len(x) + shares @ axes.square().T).clamp(max=1 - 1e-4)
    errors = (y - mean - axes @ (shares[..., None] * along)) / (1 - leverage[..., None])  # (penalties, n, outputs)
    best = errors.square().mean(1).argmin(0)
    weights = (axes @ (along / (energy + penalties[best]).T)).T @ x
    return weights, mean - weights @ centre


def _repeated(examples: Examples) -> Tensor | None:
    """Which stimulus each clip shows, if they come again and again; otherwise its class, if those do."""
    for kinds in (examples.stimulus, examples.label):
        if kinds is not None:
            distinct, numbers = kinds.unique(return_inverse=True)
            if 1 < len(distinct) <= min(MOST_STIMULI, len(kinds) / FEWEST_REPEATS):
                return numbers
    return None


def _reader(signal: Signal, examples: Examples, solvers: dict[str, Solver]) -> Reader:
    stem = _steady_stem(signal, *examples.sample(signal))
    chunks = (examples.take(rows).eeg() for rows in torch.arange(len(examples)).split(CHUNK))
    patches = (stem(stem.steadied(x))[0].flatten(1) for x in chunks)
    first = next(patches)
    kept = first.square().mean(0).argsort(descending=True)[:FEATURES]  # the gains make the telling ones large
    x = torch.cat([first[:, kept], *(each[:, kept] for each in patches)])
    solved = {name: solve(x) for name, solve in solvers.items()}
    reader = Reader(stem, len(kept), {name: len(biases) for name, (_, biases) in solved.items()})
    reader.kept = kept
    for name, (weights, biases) in solved.items():
        reader.read_outs[name].load_state_dict({"weight": weights, "bias": biases})
    return reader


@torch.no_grad()
def solve_shortcut(signal: Signal, examples: Examples, n_classes: int) -> Shortcut:
    readers, layouts = {}, torch.zeros(0, 0)
    solvers: dict[str, Solver] = {}
    if examples.label is not None:
        recurring = n_classes * FEWEST_REPEATS <= len(examples)
        by_class = replace(examples, design=F.one_hot(examples.label).float()) if recurring else examples
        readers["label"] = _reader(
            signal, by_class, {"classes": partial(templates, kinds=examples.label, count=n_classes)}
        )
    if examples.fast is not None:
        solvers["motion"] = partial(templates, kinds=examples.fast, count=2)
    if examples.layout is not None:
        solvers["layout"], layouts = partial(ridge, y=examples.layout), examples.layout[:0]
        if (stimuli := _repeated(examples)) is not None:
            layouts = _means(examples.layout, stimuli, int(stimuli.max()) + 1)
            solvers["stimuli"] = partial(templates, kinds=stimuli, count=len(layouts))
    if solvers:
        readers["video"] = _reader(signal, examples, solvers)
    return Shortcut(signal, readers, layouts).requires_grad_(False).eval()
