"""The shortcut round the Transformer: stems and linear read-outs, all solved in closed form.

On a few hundred noisy clips a network cannot beat it. Validation data decide how far each of the two is trusted.
"""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.eeg.stft import STFT
from eeg2video_core.models.prediction import Prediction
from eeg2video_core.models.stem import Stem

SHARPNESSES = (0.5, 1.0, 2.0)  # how boldly a known stimulus is recognised; validation mixes these too
STEADYING = 0.3  # the share of an epoch's own covariance in its whitening, up to 8 channels; more are harder to judge
SLIPS = torch.arange(-4, 5) / 120  # seconds by which a logged onset may be wrong: up to two frames of a screen
NEGLIGIBLE = -20.0  # log odds


class SteadyStem(Stem):
    """A stem that also turns down whatever is unusually loud in this epoch, and cancels background rhythm by rhythm."""

    loudness: Tensor  # (channels, channels): whitens the EEG before its loudness is judged
    emphasis: Tensor  # (freqs,): how much each frequency counts in that
    cancel: Tensor  # (freqs, filters, filters)

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self.stft = STFT(signal.n_times, signal.sfreq, taper=1)
        self.register_buffer("loudness", self.whiten.clone())
        self.register_buffer("emphasis", torch.zeros_like(self.stft.freqs))
        self.register_buffer("cancel", torch.eye(len(self.filters)).repeat(len(self.emphasis), 1, 1))

    def covariances(self, x: Tensor) -> Tensor:
        """Of each whitened epoch, (n, channels, channels). A usual one is near the identity."""
        spectra = (self.stft(self.loudness @ x) * self.emphasis).flatten(2)
        return spectra @ spectra.mT

    def steadied(self, x: Tensor) -> Tensor:
        share = STEADYING * min(1, 8 / x.shape[1])
        mixed = share * self.covariances(x) + (1 - share) * torch.eye(x.shape[1], device=x.device)
        return torch.linalg.solve(mixed, self.loudness.expand_as(mixed)) @ x

    def spectrum(self, sources: Tensor) -> Tensor:
        return torch.einsum("fkl,nltpf->nktpf", self.cancel, self.stft(sources))


class Reader(nn.Module):
    """A stem, the features that are kept of it, and read-outs of the given sizes."""

    kept: Tensor

    def __init__(self, stem: SteadyStem, n_features: int, outputs: dict[str, int]) -> None:
        super().__init__()
        self.stem = stem
        self.read_outs = nn.ModuleDict({name: nn.Linear(n_features, size) for name, size in outputs.items()})
        self.register_buffer("kept", torch.zeros(n_features, dtype=torch.long))

    def forward(self, x: Tensor, shifts: Sequence[int] = (0,)) -> dict[str, Tensor]:
        """Each read-out's answer with the epochs shifted by so many samples, (n, outputs, shifts)."""
        steadied = self.stem.steadied(x)
        features = torch.stack([self.stem(steadied.roll(by, -1))[0].flatten(1)[:, self.kept] for by in shifts], dim=1)
        return {name: layer(features).mT for name, layer in self.read_outs.items()}


class Shortcut(nn.Module):
    """The reader `label` tells `classes`. The reader `video` tells `motion`, `layout` and known `stimuli`.

    They are apart because the response to light is so much stronger that it would take every filter.
    """

    slip_odds: Tensor  # the log odds of each slip, against none
    layouts: Tensor  # the mean c_vis of each stimulus that training showed repeatedly, (stimuli, rank)
    class_trust: Tensor
    motion_trust: Tensor
    layout_trust: Tensor  # for each guess of the layout

    def __init__(self, signal: Signal, readers: dict[str, Reader], layouts: Tensor) -> None:
        super().__init__()
        self.readers = nn.ModuleDict(readers)
        self.slips: list[int] = (SLIPS * signal.sfreq).round().long().tolist()  # in samples
        self.register_buffer("slip_odds", NEGLIGIBLE * (SLIPS != 0))
        self.register_buffer("layouts", layouts)
        self.register_buffer("class_trust", torch.ones(()))
        self.register_buffer("motion_trust", torch.ones(()))
        self.register_buffer("layout_trust", torch.eye(1 + len(SHARPNESSES))[0])

    def read(self, x: Tensor) -> dict[str, Tensor]:
        """Each read-out's answer. That of `layout` is several guesses, (n, rank, guesses)."""
        said = {}
        if "video" in self.readers:
            said = {name: answer[..., 0] for name, answer in self.readers["video"](x).items()}
        if "label" in self.readers:
            possible = self.slip_odds > NEGLIGIBLE
            slipped = self.readers["label"](x, list(compress(self.slips, possible.tolist())))["classes"]
            said["classes"] = (slipped + self.slip_odds[possible]).logsumexp(-1)
        if "layout" in said:
            evidence = said.pop("stimuli", said["layout"][:, :0])
            recognised = [(evidence * each).softmax(-1) @ self.layouts for each in SHARPNESSES]
            said["layout"] = torch.stack([said["layout"], *recognised], dim=-1)
        return said

    def forward(self, x: Tensor) -> Prediction:
        """What it adds to each path."""
        said = self.read(x)
        return Prediction(
            class_logits=said["classes"] * self.class_trust if "classes" in said else None,
            layout=said["layout"] @ self.layout_trust if "layout" in said else None,
            motion_logits=said["motion"] * self.motion_trust if "motion" in said else None,
        )
