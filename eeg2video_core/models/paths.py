"""Stage 3: the semantic (CLIP), structural (ViT) and motion paths, from h to c_text, c_vis and d."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.eeg.stft import GRID
from eeg2video_core.models.basis import Basis
from eeg2video_core.models.transformer import TransformerLayer

TOKENS = GRID * GRID
KEPT = 32  # numbers kept of each token. Read-outs keep tokens apart: averaging them would lose phase and place
HIDDEN = 128


def _read_out(inputs: int, outputs: int) -> nn.Sequential:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return nn.Sequential(nn.Flatten(), layer)


def _plus(own: Tensor, added: Tensor | None) -> Tensor:
    """A path's own answer, with what the shortcut adds."""
    return own if added is None else own + added


class SemanticPath(nn.Module):
    """c_text is the classes' embeddings weighted by their probabilities, plus what an MLP adds for this caption.

    Embeddings are handled as coefficients in `basis`, which centres them.
    """

    captions: Tensor  # each training caption's coefficients
    classes: Tensor  # their mean for each class
    sharpness: Tensor  # one over the calibrated temperature

    def __init__(self, width: int, basis: Basis, n_captions: int, n_classes: int) -> None:
        super().__init__()
        self.basis, rank = basis, len(basis.scales)
        self.register_buffer("captions", torch.zeros(n_captions, rank))
        self.register_buffer("classes", torch.zeros(n_classes, rank))
        self.register_buffer("sharpness", torch.ones(()))
        self.project = nn.Linear(width, KEPT)
        self.classify = _read_out(TOKENS * KEPT, n_classes)
        self.mlp = nn.Sequential(
            nn.Flatten(), nn.Linear(TOKENS * KEPT, HIDDEN // 2), nn.GELU(), _read_out(HIDDEN // 2, rank)
        )

    def forward(
        self, tokens: Tensor, added: Tensor | None = None, injected: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Class logits and c_text's coefficients.

        In training, `injected` rows that are not zero replace the probabilities.
        """
        kept = self.project(tokens)
        logits = _plus(self.classify(kept) * self.sharpness, added)
        weights = logits.softmax(-1)
        if injected is not None:
            weights = torch.where(injected.any(-1, keepdim=True), injected, weights.detach())
        return logits, weights @ self.classes + self.mlp(kept) * self.basis.scales

    def committed(self, coefficients: Tensor, probabilities: Tensor) -> Tensor:
        """c_text with the likeliest class in place of the weighted mean, from which a generator would draw a hybrid."""
        return coefficients - probabilities @ self.classes + self.classes[probabilities.argmax(-1)]

    def similarity(self, coefficients: Tensor) -> Tensor:
        """The centred cosine with each training caption, (n, captions)."""
        return F.normalize(coefficients, dim=-1) @ F.normalize(self.captions, dim=-1).T


class StructuralPath(nn.Module):
    """A small Transformer head predicts the clip's latents, as coefficients in `basis`."""

    trust: Tensor  # the weight of its own answer, beside the shortcut's
    shrink: Tensor  # calibration: each coefficient's slope on validation data
    reliability: Tensor  # the share of each coefficient's variance that was explained there

    def __init__(self, width: int, basis: Basis) -> None:
        super().__init__()
        self.basis = basis
        self.register_buffer("trust", torch.ones(()))
        self.register_buffer("shrink", torch.ones_like(basis.scales))
        self.register_buffer("reliability", torch.ones_like(basis.scales))
        self.project = nn.Linear(width, KEPT)
        self.layer = TransformerLayer(KEPT, heads=2, feed_forward=2 * KEPT)
        self.predict = _read_out(TOKENS * KEPT, len(basis.scales))
        self.mlp = nn.Sequential(
            nn.Flatten(), nn.Linear(TOKENS * KEPT, HIDDEN), nn.GELU(), _read_out(HIDDEN, len(basis.scales))
        )

    def forward(self, tokens: Tensor, added: Tensor | None = None, attention: list[Tensor] | None = None) -> Tensor:
        kept = self.layer(self.project(tokens), attention)
        return _plus((self.predict(kept) + self.mlp(kept)) * self.basis.scales * self.trust, added) * self.shrink


class MotionPath(nn.Module):
    """Slow or fast, from h pooled with a learned weight for each token."""

    sharpness: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("sharpness", torch.ones(()))
        self.project = nn.Linear(width, 8)
        self.classify = _read_out(TOKENS * 8, 2)

    def forward(self, tokens: Tensor, added: Tensor | None = None) -> Tensor:
        return _plus(self.classify(self.project(tokens)) * self.sharpness, added)
