"""The shortcut round the Transformer: a stem and linear read-outs, all solved in closed form.

On a few hundred noisy clips a network cannot beat it. Validation data decide how far each of the two is trusted.
"""

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.models.prediction import Prediction
from eeg2video_core.models.stem import Stem

SHARPNESSES = (0.5, 1.0, 2.0)  # how boldly a known stimulus is recognised; validation mixes these too
STEADYING = (
    0.3  # the share of an epoch's own covariance in its whitening, up to 8 channels; more are harder to estimate
)


class SteadyStem(Stem):
    """A stem that also turns down whatever is unusually loud in this epoch, and cancels background rhythm by rhythm."""

    loudness: Tensor  # (channels, channels): whitens the EEG before its loudness is judged
    emphasis: Tensor  # (freqs,): how much each frequency counts in that
    cancel: Tensor  # (freqs, filters, filters)

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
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
        return torch.linalg.solve(mixed, self.loudness @ x)

    def spectrum(self, sources: Tensor) -> Tensor:
        return torch.einsum("fkl,nltpf->nktpf", self.cancel, self.stft(sources))


class Shortcut(nn.Module):
    """`outputs` gives the size of each read-out that there is: `classes`, `motion`, `layout` and `stimuli`."""

    kept: Tensor  # which of the patches' numbers are read
    layouts: Tensor  # the mean c_vis of each stimulus that training showed repeatedly, (stimuli, rank)
    class_trust: Tensor
    motion_trust: Tensor
    layout_trust: Tensor  # for each guess of the layout

    def __init__(self, stem: SteadyStem, n_features: int, outputs: dict[str, int]) -> None:
        super().__init__()
        self.stem = stem
        self.read_outs = nn.ModuleDict({name: nn.Linear(n_features, size) for name, size in outputs.items()})
        self.register_buffer("kept", torch.zeros(n_features, dtype=torch.long))
        self.register_buffer("layouts", torch.zeros(outputs.get("stimuli", 0), outputs.get("layout", 0)))
        self.register_buffer("class_trust", torch.ones(()))
        self.register_buffer("motion_trust", torch.ones(()))
        self.register_buffer("layout_trust", torch.eye(1 + len(SHARPNESSES))[0])

    def read(self, x: Tensor) -> dict[str, Tensor]:
        """Each read-out's answer. That of `layout` is several guesses, (n, rank, guesses)."""
        features = self.stem(self.stem.steadied(x))[0].flatten(1)[:, self.kept]
        said = {name: layer(features) for name, layer in self.read_outs.items()}
        if "layout" in said:
            evidence = said.pop("stimuli", features[:, :0])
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
