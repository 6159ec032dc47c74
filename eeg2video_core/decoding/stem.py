"""The EEGNet-inspired stem: spatial filters and the STFT, cut into 8 × 8 patches."""

import math
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.eeg.stft import GRID, MAP_FREQS, STFT, Taper
from eeg2video_core.errors import InputError

N_TOKENS = GRID * GRID
MAP_FEATURES = len(MAP_FREQS) * GRID  # the part of a patch that is its piece of the map S
EPOCHS_AT_ONCE = 32  # more would not stay in the processor's cache


def _power(spectrum: Tensor) -> Tensor:
    real, imaginary = spectrum.unbind(-2)
    return real.square() + imaginary.square()


def _log(power: Tensor) -> Tensor:
    return (power + 1e-4).log()


class Stem(nn.Module):
    """One person's spatial filters for one path.

    A patch covers one row of sources and an eighth of the time. It holds its 8 × 8 piece of the map S, and then the
    real part, imaginary part and log power of each source at every frequency, since evoked responses need the phase.
    All values are fitted in closed form, by `training.decoder.xdawn`.
    """

    whitening: Tensor  # (channels, channels): whitens a usual epoch
    emphasis: Tensor  # (freqs,): how much each frequency counts in an epoch's own covariance
    own_share: Tensor  # the share of that covariance in the epoch's whitening
    max_power: Tensor  # stretches of time that are louder than this count less in that covariance
    filters: Tensor  # (sources, channels)
    patterns: Tensor  # (sources, channels): how each source shows on the scalp (Haufe et al. 2014)
    decorrelation: Tensor  # (freqs, sources, sources): takes from a source the noise that the weaker ones predict
    mean: Tensor  # (rows, 1, features), as is the next
    std: Tensor
    gain: Tensor  # (rows, time, features): grows with a feature's signal-to-noise ratio

    def __init__(self, signal: Signal, taper: int = Taper.FLAT_TOP) -> None:
        super().__init__()
        n_channels = len(signal.ch_names)
        n_sources = GRID * min(4, math.ceil(n_channels / 16))
        self.stft = STFT(signal.n_times, signal.sfreq, taper=taper)
        self.map_stft = STFT(signal.n_times, signal.sfreq, GRID * GRID, MAP_FREQS)
        n_freqs = len(self.stft.freqs)
        self.n_features = MAP_FEATURES + n_sources // GRID * 3 * n_freqs
        buffers = {
            "taper": torch.tensor(int(taper)),
            "whitening": torch.eye(n_channels),
            "emphasis": torch.zeros(n_freqs),
            "own_share": torch.zeros(()),
            "max_power": torch.ones(()),
            "filters": torch.zeros(n_sources, n_channels),
            "patterns": torch.zeros(n_sources, n_channels),
            "decorrelation": torch.eye(n_sources).repeat(n_freqs, 1, 1),
            "mean": torch.zeros(GRID, 1, self.n_features),
            "std": torch.ones(GRID, 1, self.n_features),
            "gain": torch.ones(GRID, GRID, self.n_features),
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def epoch_whitening(self, spectra: Tensor) -> Tensor:
        """A matrix for each epoch, which also turns down whatever is unusually loud throughout that epoch.

        `spectra` is the STFT of the whitened channels. A brief artefact is left to the attention weights.
        """
        spectra = (spectra * self.emphasis).flatten(3)  # (n, channels, time, features)
        power = GRID * spectra.square().sum(3, keepdim=True).mean(1, keepdim=True)
        spectra = (spectra * (self.max_power / power).clamp(max=1)).flatten(2)
        identity = torch.eye(spectra.shape[1], device=spectra.device)
        return torch.linalg.inv(self.own_share * spectra @ spectra.mT + (1 - self.own_share) * identity)

    def sources(self, x: Tensor) -> Tensor:
        """z-scored EEG (n, channels, n_times) to (n, sources, n_times)."""
        whitened = self.whitening @ x
        return self.filters @ self.epoch_whitening(self.stft(whitened)) @ whitened

    def features(self, sources: Tensor) -> Tensor:
        """(n, rows, time, features), before they are standardised."""
        map_power = _power(self.map_stft(sources)).unflatten(1, (GRID, -1)).mean(2)  # (n, rows, 64 moments, 8 freqs)
        map_pieces = _log(map_power).unflatten(2, (GRID, GRID)).mT.flatten(3)
        spectrum = torch.einsum("fkl,nltpf->nktpf", self.decorrelation, self.stft(sources))
        planes = torch.cat([spectrum, _log(_power(spectrum)).unsqueeze(-2)], dim=-2)  # (n, sources, time, 3, freqs)
        planes = planes.unflatten(1, (GRID, -1)).transpose(2, 3).flatten(3)
        return torch.cat([map_pieces, planes], dim=-1)

    def forward(self, x: Tensor, shifts: Sequence[int] = (0,)) -> Tensor:
        """Patches (n, shifts, 64, features), with the epoch moved in time by each number of samples in `shifts`."""
        sources = self.sources(x)
        shifted = torch.stack([sources.roll(shift, -1) for shift in shifts], dim=1).flatten(0, 1)
        features = torch.cat([self.features(part) for part in shifted.split(EPOCHS_AT_ONCE)])
        features = features.unflatten(0, (len(x), len(shifts)))
        return ((features - self.mean) * (self.gain / self.std)).flatten(2, 3)

    def spectrogram(self, patches: Tensor) -> Tensor:
        """The centred map S, (n, 64, 64): 8 frequencies for each row of sources, by 64 moments."""
        pieces = (patches.unflatten(1, (GRID, GRID)) / self.gain)[..., :MAP_FEATURES]
        return pieces.unflatten(-1, (len(MAP_FREQS), GRID)).transpose(2, 3).flatten(3).flatten(1, 2)

    def row_patterns(self) -> Tensor:
        """Each row's share of power at each electrode, (8, channels). A row's sources count as their gains do."""
        strength = self.gain[..., MAP_FEATURES:].square().mean(1).reshape(len(self.patterns), -1).sum(1, keepdim=True)
        patterns = nn.functional.normalize(self.patterns, dim=1).square() * strength
        return nn.functional.normalize(patterns.unflatten(0, (GRID, -1)).sum(1), p=1, dim=1)


class NetworkStem(nn.Module):
    """A researcher's own network in the stem's place. Its outputs for an epoch are dealt out to the 64 tokens."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        if not isinstance(network, nn.Module):
            raise InputError(f"The encoder must be an instance of torch's nn.Module, and is {network!r}.")
        self.network = deepcopy(network)  # the one that was given stays as it is

    def features(self, x: Tensor) -> Tensor:
        """(n, features). The network may have squeezed away the axis of a single epoch."""
        return self.network(x).reshape(len(x), -1)

    def forward(self, x: Tensor, shifts: Sequence[int] = (0,)) -> Tensor:
        features = torch.stack([self.features(x.roll(shift, -1)) for shift in shifts], dim=1)
        return nn.functional.pad(features, (0, -features.shape[-1] % N_TOKENS)).unflatten(-1, (N_TOKENS, -1))
