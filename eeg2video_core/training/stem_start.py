"""A closed-form start for the stem: filters and gains that bring out what the targets explain."""

import torch
from torch import Tensor

from eeg2video_core.models.stem import Stem

SHRINKAGE = 0.002
GAIN_FLOOR = 0.002
ALIGNED = 4  # rows of filters that are matched between people; the later ones carry little


def _explained(features: Tensor, design: Tensor, over: tuple[int, ...]) -> Tensor:
    """The signal-to-noise ratio of features (n, ...) for an orthonormal design (n, p), pooled `over` some axes."""
    centred = features - features.mean(0)
    fitted = (design.T @ centred.flatten(1)).square().sum(0).view(centred.shape[1:]).sum(over, keepdim=True)
    share = fitted / centred.square().sum(0).sum(over, keepdim=True).clamp(min=1e-12)
    chance = design.shape[1] / len(design)
    return ((share - chance) / (1 - share).clamp(min=0.02)).clamp(min=0)


def _covariance(spectra: Tensor, weights: Tensor) -> Tensor:
    flat = (spectra * weights.sqrt()).transpose(0, 1).flatten(1)
    return (flat @ flat.T).double() / flat.shape[1]


def _orthonormal(targets: Tensor) -> Tensor:
    design, strength, _ = torch.linalg.svd(targets - targets.mean(0), full_matrices=False)
    return design[:, strength > 1e-4 * strength[0]][:, : max(1, len(targets) // 2)]


def start_stem(stem: Stem, x: Tensor, targets: Tensor) -> None:
    """x is z-scored EEG, (n, channels, n_times), and `targets` is (n, p)."""
    start_filters(stem, x, targets)
    start_gains(stem, x, targets)


@torch.no_grad()
def start_filters(stem: Stem, x: Tensor, targets: Tensor) -> None:
    """They solve the generalised eigenproblem of explained against total covariance.

    Frequencies are weighted by their own signal-to-noise ratio, which in turn depends on the filters, so the two are
    refined together.
    """
    design, spectra = _orthonormal(targets), stem.stft(x)
    spectra -= spectra.mean(0)  # (n, channels, time, 2, freqs)
    explained = (design.T @ spectra.flatten(1)).view(-1, *spectra.shape[1:])
    weights = 1 / spectra.square().mean((0, 1, 2, 3)).clamp(min=1e-8)
    for _ in range(3):
        spread, axes = torch.linalg.eigh(_covariance(spectra, weights))
        whiten = axes / (spread.clamp(min=0) + SHRINKAGE * spread.mean()).sqrt() @ axes.T
        filters = torch.linalg.eigh(whiten @ _covariance(explained, weights) @ whiten)[1].T.flip(0).float()
        best = stem.stft(filters[: max(2, len(filters) // 8)] @ whiten.float() @ x)
        ratio = _explained(best, design, (0, 1, 2)).flatten()
        weights = (ratio / ratio.max().clamp(min=1e-8) + 0.05) / best.square().mean((0, 1, 2, 3)).clamp(min=1e-8)

    count = min(len(filters), len(stem.filters))
    stem.whiten.copy_(whiten / (filters[:1] @ whiten.float() @ x).std().clamp(min=1e-6))
    stem.filters[:count] = filters[:count]


@torch.no_grad()
def start_gains(stem: Stem, x: Tensor, targets: Tensor) -> None:
    """Each source's gain at a frequency grows with its signal-to-noise ratio there.

    It is Wiener's: the signal's amplitude, less where the ratio is no more than so few clips would show by chance.
    """
    design, sources = _orthonormal(targets), stem.sources(x)
    planes = stem.planes(sources)
    phase, power = _explained(planes[..., :2, :], design, (1, 2)), _explained(planes[..., 2:, :], design, (1,))
    ratios = torch.cat([phase, phase, power], dim=-2)
    map_ratios = _explained(stem.spectrogram(sources), design, (1,)) / 8  # its eight columns a patch say the same
    doubt = 0.5 * max(1, design.shape[1]) / len(design)
    gains = [each / (each + doubt).sqrt() for each in (ratios, map_ratios)]
    gain, map_gain = (each / gains[0].max().clamp(min=1e-8) + GAIN_FLOOR for each in gains)
    size = (gain.square().sum() / 8 / stem.n_features).sqrt() * 2
    stem.gain.copy_(gain / size)
    stem.map_gain.copy_(map_gain / size)
    stem.measure(x)


def _ridge(inputs: Tensor, outputs: Tensor, penalty: float) -> Tensor:
    """Weights (inputs, outputs). The penalty is relative to the inputs' mean energy."""
    gram = (inputs.T @ inputs).double()
    gram += penalty * gram.diagonal().mean().clamp(min=1e-12) * torch.eye(len(gram))
    return torch.linalg.solve(gram, (inputs.T @ outputs).double()).float()


def _with_intercept(design: Tensor) -> Tensor:
    return torch.cat([design, torch.ones(len(design), 1)], dim=1)


@torch.no_grad()
def source_response(stem: Stem, x: Tensor, design: Tensor) -> Tensor:
    """How the stem's leading sources answer each target, (p + 1, sources, n_times)."""
    sources = stem.sources(x)[:, : ALIGNED * stem.per_row]
    return _ridge(_with_intercept(design), sources.flatten(1), 1e-3).unflatten(1, sources.shape[1:])


@torch.no_grad()
def align_stem(stem: Stem, reference: Stem, response: Tensor, x: Tensor, design: Tensor) -> None:
    """Give a new person the filters under which their sources look most like the reference person's.

    Every sample of every clip is evidence here, so a few clips do what would take the paths' losses hundreds.
    """
    start_stem(stem, x, design)
    expected = torch.einsum("np,pst->nst", _with_intercept(design), response)
    emphasis = reference.gain[: expected.shape[1], :, :2] / reference.typical_size()[: expected.shape[1], :, :2]
    whitened = stem.stft(stem.whiten @ x)
    for row, (target, weight) in enumerate(zip(stem.stft(expected).unbind(1), emphasis, strict=True)):
        inputs = (whitened * weight).movedim(1, -1).flatten(0, -2)
        filters = _ridge(inputs, (target * weight).reshape(-1, 1), 0.02)[:, 0]
        stem.filters[row] = filters / filters.norm().clamp(min=1e-9)
    stem.gain.copy_(reference.gain)
    stem.map_gain.copy_(reference.map_gain)
    stem.measure(x)
