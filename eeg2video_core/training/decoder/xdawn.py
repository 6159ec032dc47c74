"""Fit a stem in closed form: xDAWN spatial filters (Rivet et al. 2009) in the STFT domain, and Wiener gains."""

import torch
from torch import Tensor

from eeg2video_core.config import Signal
from eeg2video_core.decoding.stem import MAP_FEATURES, Stem
from eeg2video_core.eeg.stft import GRID

SHRINKAGE = 0.002  # of the spatial covariance
GAIN_FLOOR = 0.002
TIME_FLOOR = 0.05  # of the power that is left to a stretch of time without signal
OWN_SHARE = 0.25  # of an epoch's own covariance in its whitening, up to 8 channels; more are harder to estimate
MAX_POWER = 4.0  # times the usual power
CHUNK = 64


def _orthonormal(design: Tensor) -> Tensor:
    """The centred columns' span, with at most one column for every two clips."""
    centred = (design - design.mean(0)).double()
    energies, axes = (each.flip(-1) for each in torch.linalg.eigh(centred.T @ centred))
    count = min(int((energies > 1e-8 * energies[0]).sum()), max(1, len(design) // 2))
    return (centred @ axes[:, :count] / energies[:count].sqrt()).float()


def _covariances(spectra: Tensor) -> Tensor:
    """Spectra (n, channels, time, 2, freqs) to sums of products between channels, (freqs, channels, channels)."""
    parts = (chunk.permute(4, 1, 0, 2, 3).flatten(2) for chunk in spectra.split(CHUNK))
    return torch.stack([part @ part.mT for part in parts]).sum(0).double()


def _total_and_explained(spectra: Tensor, design: Tensor) -> tuple[Tensor, Tensor]:
    """The covariance at each frequency, and the part of it that the orthonormal design (n, p) explains."""
    count = spectra[:, 0, ..., 0].numel()
    total = _covariances(spectra) - len(spectra) * _covariances(spectra.mean(0, keepdim=True))
    fitted = (design.T @ spectra.flatten(1)).view(-1, *spectra.shape[1:])
    return total / count, _covariances(fitted) / count


def _snr(explained: Tensor, total: Tensor, design: Tensor) -> Tensor:
    """The signal-to-noise ratio, less what so many columns of a design would explain by chance."""
    share = explained / total.clamp(min=1e-12)
    chance = design.shape[1] / len(design)
    return ((share - chance) / (1 - share).clamp(min=0.02)).clamp(min=0)


def _wiener_gain(snr: Tensor, design: Tensor) -> Tensor:
    """The signal's amplitude, less where the ratio is no more than so few clips could show by chance."""
    doubt = 0.5 * max(1, design.shape[1]) / len(design)
    gain = snr / (snr + doubt).sqrt()
    return gain / gain.max().clamp(min=1e-8) + GAIN_FLOOR


def _power_along(filters: Tensor, covariances: Tensor) -> Tensor:
    """(sources, freqs)."""
    return torch.einsum("kc,fcd,kd->kf", filters, covariances, filters)


def _xdawn(total: Tensor, explained: Tensor, design: Tensor) -> tuple[Tensor, Tensor]:
    """A whitening matrix, and the rotation after it that sorts the sources by their explained share of variance.

    Frequencies are weighted by their signal-to-noise ratio. That depends on the filters, so both are refined in turn.
    """
    weights = 1 / total.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-8)
    for _ in range(3):
        variances, axes = torch.linalg.eigh(torch.einsum("f,fcd->cd", weights, total))
        whitening = axes / (variances.clamp(min=0) + SHRINKAGE * variances.mean() + 1e-12).sqrt() @ axes.T
        signal = whitening @ torch.einsum("f,fcd->cd", weights, explained) @ whitening
        rotation = torch.linalg.eigh(signal).eigenvectors.T.flip(0)
        best = rotation[: max(2, len(rotation) // 8)] @ whitening
        power = _power_along(best, total).mean(0).clamp(min=1e-8)
        snr = _snr(_power_along(best, explained).mean(0), power, design)
        weights = (snr / snr.max().clamp(min=1e-8) + 0.05) / power
    first_source = _power_along(rotation[:1] @ whitening, total).sum()
    return whitening / first_source.sqrt().clamp(min=1e-6), rotation


def _mix(matrix: Tensor, spectra: Tensor) -> Tensor:
    """Multiply the channels by a matrix, in place."""
    return spectra.copy_((matrix @ spectra.flatten(2)).view_as(spectra))


def _fit_epoch_whitening(stem: Stem, spectra: Tensor, design: Tensor) -> Tensor:
    """A first set of filters tells which frequencies matter.

    The spectra are whitened in place. Returns the matrix that did so for each epoch, (n, channels, channels).
    """
    total, explained = _total_and_explained(spectra, design)
    whitening, rotation = _xdawn(total, explained, design)
    power, signal = (_power_along(rotation[:1] @ whitening, each)[0] for each in (total, explained))
    emphasis = (_wiener_gain(_snr(signal, power, design), design) / (power + 1e-4).sqrt()).float()
    stem.whitening = whitening.float()
    chunks = [_mix(stem.whitening, chunk) for chunk in spectra.split(CHUNK)]
    usual = torch.cat([chunk.square().sum((2, 3)) @ emphasis.square() for chunk in chunks]).median(0).values.mean()
    stem.emphasis = emphasis / usual.clamp(min=1e-12).sqrt()
    stem.own_share.fill_(OWN_SHARE * min(1, 8 / len(whitening)))
    stem.max_power.fill_(MAX_POWER)
    matrices = [stem.epoch_whitening(chunk) for chunk in chunks]
    for own, chunk in zip(matrices, chunks, strict=True):
        _mix(own, chunk)
    return torch.cat(matrices) @ stem.whitening


def _decorrelation(covariances: Tensor) -> Tensor:
    """For each frequency, the triangular matrix that takes from a source what the weaker ones predict of it."""
    identity = torch.eye(covariances.shape[1])
    size = covariances.diagonal(dim1=1, dim2=2).mean(1)[:, None, None]
    rows = torch.linalg.cholesky(torch.linalg.inv(covariances + (0.01 * size + 1e-12) * identity)).mT
    return rows / rows.diagonal(dim1=1, dim2=2)[..., None]


def _fit_filters(stem: Stem, spectra: Tensor, design: Tensor) -> None:
    total, explained = _total_and_explained(spectra, design)
    whitening, rotation = _xdawn(total, explained, design)
    count = min(len(rotation), len(stem.filters))  # with few channels, the last rows of sources stay empty
    filters = rotation[:count] @ whitening
    stem.filters[:count] = filters
    stem.patterns[:count] = rotation[:count] @ torch.linalg.inv(whitening @ stem.whitening.double()).T
    stem.decorrelation[:, :count, :count] = _decorrelation(filters @ total @ filters.T)


def _time_gain(explained: Tensor, total: Tensor, design: Tensor) -> Tensor:
    """From energies (rows, time, features) to (time, 1). An evoked response may fill only a part of the epoch."""
    snr = _snr(explained.sum((0, 2)), total.sum((0, 2)), design)
    return (snr / snr.max().clamp(min=1e-8) + TIME_FLOOR).sqrt()[:, None]


def _fit_gains(stem: Stem, sources: Tensor, design: Tensor) -> Tensor:
    features = torch.cat([stem.features(chunk) for chunk in sources.split(CHUNK)])  # (n, rows, time, features)
    mean = features.mean(0)
    features -= mean
    fitted = (design.T @ features.flatten(1)).square().sum(0).view_as(mean)
    total = torch.linalg.vector_norm(features, dim=0).square() + 1e-6
    stem.mean = mean.mean(1, keepdim=True)
    stem.std = (total.mean(1, keepdim=True) / len(sources) + mean.var(1, correction=0, keepdim=True) + 1e-4).sqrt()
    stem.std[..., :MAP_FEATURES] = 1  # S stays in units of log power, which mean the same in every study

    def pooled(energy: Tensor) -> Tensor:
        """Over time, and over the real and imaginary parts: (rows, sources in a row, 3, freqs)."""
        planes = energy.sum(1)[:, MAP_FEATURES:].unflatten(1, (-1, 3, len(stem.emphasis)))
        phase = planes[:, :, :2].sum(2, keepdim=True)
        return torch.cat([phase, phase, planes[:, :, 2:]], dim=2)

    gain = _wiener_gain(_snr(pooled(fitted), pooled(total), design), design).view(GRID, 1, -1)
    factor = (gain / stem.std[..., MAP_FEATURES:]).square()
    time_gain = _time_gain(factor * fitted[..., MAP_FEATURES:], factor * total[..., MAP_FEATURES:], design)
    stem.gain[..., MAP_FEATURES:] = gain * time_gain
    return features.add_(mean - stem.mean).mul_(stem.gain / stem.std).flatten(1, 2)


@torch.no_grad()
def fit_stem(signal: Signal, x: Tensor, design: Tensor) -> tuple[Stem, Tensor]:
    """`x` is z-scored EEG (n, channels, n_times), and `design` (n, p) says what each clip showed.

    Also returns the patches of `x`.
    """
    stem, design = Stem(signal), _orthonormal(design)
    spectra = torch.cat([stem.stft(chunk) for chunk in x.split(CHUNK)])
    whitening = _fit_epoch_whitening(stem, spectra, design)
    _fit_filters(stem, spectra, design)
    del spectra
    return stem, _fit_gains(stem, stem.filters @ whitening @ x, design)
