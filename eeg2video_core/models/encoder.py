"""Stage 2: the Transformer encoder, from an epoch to h."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from eeg2video_core.config import Architecture, Signal
from eeg2video_core.eeg.stft import GRID
from eeg2video_core.models.device import mixed_precision
from eeg2video_core.models.stem import Stem
from eeg2video_core.models.transformer import TransformerLayer


@dataclass(frozen=True)
class Encoding:
    tokens: Tensor  # h, (n, 64, width): 8 rows of spatial filters × 8 stretches of time
    spectrogram: Tensor  # S, (n, 64, 64)


class Encoder(nn.Module):
    """Each person has a stem of their own. The Transformer is shared."""

    def __init__(self, signal: Signal, size: Architecture, n_people: int = 1) -> None:
        super().__init__()
        self.stems = nn.ModuleList(stems := [Stem(signal) for _ in range(n_people)])
        self.embed = nn.Linear(stems[0].n_features, size.width)
        self.position = nn.Parameter(0.1 * torch.randn(GRID * GRID, size.width))
        self.layers = nn.ModuleList(
            TransformerLayer(size.width, size.heads, size.feed_forward) for _ in range(size.layers)
        )

    def stem(self, person: int) -> Stem:
        return cast(Stem, self.stems[person])

    def forward(self, x: Tensor, person: int = 0, attention: list[Tensor] | None = None) -> Encoding:
        patches, spectrogram = self.stem(person)(x)
        with mixed_precision(x.device, self.training):
            tokens = self.embed(patches).float() + self.position
            for layer in self.layers:
                tokens = layer(tokens, attention)
        return Encoding(tokens, spectrogram)
