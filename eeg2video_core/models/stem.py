"""The encoder's EEGNet-inspired stem: one person's spatial filters, the STFT, and a gain for each frequency."""

import math

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.eeg.stft import GRID, MAP_FREQS, STFT

MOMENTUM = 0.03


def _power(spectrum: Tensor) -> Tensor:
    real, imaginary = spectrum.unbind(-2)
    return torch.addcmul(real * real, imaginary, imaginary)


class Stem(nn.Module):
    """It cuts an epoch into 8 × 8 patches: a row for each group of spatial filters, a column for each eighth of the
    time.
    """

    whiten: Tensor
    gain: Tensor
    map_gain: Tensor

    def __init__(self, signal: Signal) -> None:
        super().__init__()
        n_channels = len(signal.ch_names)
        self.per_row = min(4, math.ceil(n_channels / 16))
        n_filters = GRID * self.per_row
        self.stft = STFT(signal.n_times, signal.sfreq)
        self.map_stft = STFT(signal.n_times, signal.sfreq, GRID * GRID, MAP_FREQS)
        n_freqs = len(self.stft.freqs)
        self.register_buffer("whiten", torch.eye(n_channels))
        self.filters = nn.Parameter(torch.randn(n_filters, n_channels) / n_channels**0.5)
        self.norm = nn.BatchNorm1d(n_filters * 3 * n_freqs, affine=False, eps=1e-4)
        self.map_norm = nn.BatchNorm1d(GRID * len(MAP_FREQS), affine=False)
        self.register_buffer("gain", torch.ones(n_filters, 1, 3, n_freqs))
        self.register_buffer("map_gain", torch.ones(GRID * len(MAP_FREQS), 1))
        self.n_features = self.per_row * 3 * n_freqs + GRID * GRID

    def sources(self, x: Tensor) -> Tensor:
        return self.filters @ self.whiten @ x

    def spectrum(self, sources: Tensor) -> Tensor:
        return self.stft(sources)

    def planes(self, sources: Tensor) -> Tensor:
        """Real part, imaginary part and log power: (n, filters, 8, 3, freqs)."""
        spectrum = self.spectrum(sources)
        return torch.cat([spectrum, (_power(spectrum) + 1e-4).log().unsqueeze(-2)], dim=-2)

    def spectrogram(self, sources: Tensor) -> Tensor:
        """The map S, (n, 64, 64): 8 frequencies for each row of filters, by 64 moments."""
        power = _power(self.map_stft(sources)).unflatten(1, (GRID, -1)).mean(2)
        return (power + 1e-4).log().mT.flatten(1, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """z-scored EEG (n, channels, n_times) to patches (n, 64, features) and the standardised map S."""
        sources = self.sources(x)
        planes = self.planes(sources).transpose(1, 2)  # (n, time, filters, 3, freqs)
        planes = self.norm(planes.flatten(0, 1).flatten(1)).view(planes.shape).transpose(1, 2) * self.gain
        fine = planes.unflatten(1, (GRID, -1)).transpose(2, 3).flatten(3)  # (n, row, time, features)
        spectrogram = self.map_norm(self.spectrogram(sources.detach()))
        coarse = (spectrogram * self.map_gain).view(len(x), GRID, -1, GRID, GRID).transpose(2, 3).flatten(3)
        return torch.cat([coarse, fine], dim=-1).flatten(1, 2), spectrogram

    @torch.no_grad()
    def measure(self, x: Tensor) -> None:
        """Set the normalisation from these epochs at once, rather than over the first steps of training."""
        self.norm.momentum = self.map_norm.momentum = 1.0
        self.train()(x[:: 1 + len(x) // 256])
        self.norm.momentum = self.map_norm.momentum = MOMENTUM

    def typical_size(self) -> Tensor:
        """Each feature's standard deviation before it is normalised, in the shape of `gain`."""
        assert self.norm.running_var is not None
        return (self.norm.running_var + self.norm.eps).sqrt().view_as(self.gain)

    def scalp_patterns(self) -> Tensor:
        """How strongly each row's sources show at each electrode, (8, channels). Filters alone would mislead."""
        patterns = self.filters.detach() @ torch.linalg.inv(self.whiten).T
        weighted = patterns * self.gain.square().sum((1, 2, 3)).sqrt()[:, None]  # as the encoder weighs each source
        return weighted.unflatten(0, (GRID, -1)).square().mean(1).sqrt()
