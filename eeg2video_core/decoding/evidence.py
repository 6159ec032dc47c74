"""What each token says for each output. A path's answer is the sum over the tokens of weight × evidence.

Evidence has the shape (n, 64, outputs), and weights have the shape (n, 64). A step that is not linear is written as a
linear one whose coefficients depend on the epoch, so that the sum stays exact.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from eeg2video_core.decoding.encoder import TransformerLayer
from eeg2video_core.decoding.stem import N_TOKENS

TOKENS_H = -1  # the `source` of a read-out that reads the Transformer's tokens, and not a stem's patches


def weighted_sum(evidence: Tensor, weights: Tensor) -> Tensor:
    return torch.einsum("nt,n...to->n...o", weights, evidence)


def shared_equally(value: Tensor, weights: Tensor) -> Tensor:
    """Evidence, the same for every token, whose weighted sum is `value` (n, outputs)."""
    return (value / weights.sum(1, keepdim=True).clamp(min=1e-6))[:, None]


def over_onset_jitter(evidence: Tensor, log_prior: Tensor, weights: Tensor) -> Tensor:
    """Evidence (n, shifts, 64, classes) to evidence whose sum is the log-likelihood, marginalised over the shifts."""
    log_joint = weighted_sum(evidence, weights) + log_prior[:, None]
    posterior = log_joint.softmax(1)
    aligned = torch.einsum("nsc,nstc->ntc", posterior, evidence)
    return aligned + shared_equally(log_joint.logsumexp(1) - weighted_sum(aligned, weights), weights)


def for_prototypes(class_evidence: Tensor, mixture: Tensor, prototypes: Tensor, weights: Tensor) -> Tensor:
    """Evidence whose sum is `mixture @ prototypes`, where the mixture (n, classes) follows from `class_evidence`.

    A token's share is its share of the evidence that moved the mixture away from equal parts.
    """
    equal_parts = mixture.mean(1, keepdim=True).expand_as(mixture)
    support = class_evidence @ (mixture - equal_parts)[..., None]  # (n, 64, 1)
    share = support / weighted_sum(support, weights).clamp(min=1e-3)[:, None]
    moved = share * ((mixture - equal_parts) @ prototypes)[:, None]
    return moved + shared_equally(mixture @ prototypes - weighted_sum(moved, weights), weights)


class ReadOut(nn.Module):
    """Evidence from the most informative features of each token: linear, or in format 1 through a perceptron."""

    source: Tensor  # which of the path's stems it reads, or TOKENS_H
    kept: Tensor  # the features that it reads, as ascending indices into the flattened tokens
    weight: Tensor  # (kept, outputs or hidden units)
    bias: Tensor  # (64, the same)
    scale: Tensor  # (outputs,), from calibration
    shifts: Tensor  # the numbers of samples by which a logged onset may be wrong
    log_prior: Tensor  # of each shift

    def __init__(self, kept: Tensor, weight: Tensor, bias: Tensor, layers: Sequence[nn.Linear] = ()) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)  # each follows a GELU
        self.project: nn.Module = nn.Identity()  # narrows the tokens h before they are read
        self.attend: TransformerLayer | None = None  # lets the narrowed tokens attend to each other
        buffers = {
            "source": torch.tensor(0),
            "kept": kept,
            "weight": weight,
            "bias": bias,
            "scale": torch.ones(layers[-1].out_features if layers else weight.shape[1]),
            "shifts": torch.zeros(1, dtype=torch.long),
            "log_prior": torch.zeros(1),
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """`tokens` is (n, shifts, 64, features)."""
        tokens = self.project(tokens)
        if self.attend:
            tokens = self.attend(tokens[:, 0])[0][:, None]
        counts = torch.bincount(self.kept // tokens.shape[-1], minlength=N_TOKENS).tolist()
        features = tokens.flatten(2)[..., self.kept].split(counts, dim=-1)
        products = [own @ weight for own, weight in zip(features, self.weight.split(counts), strict=True)]
        evidence = torch.stack(products, dim=2) + self.bias
        evidence = over_onset_jitter(evidence, self.log_prior, weights) if len(self.shifts) > 1 else evidence[:, 0]
        for layer in cast(Sequence[nn.Linear], self.layers):
            gate = torch.special.ndtr(weighted_sum(evidence, weights))  # GELU(a) = a · Φ(a)
            evidence = (evidence * gate[:, None]) @ layer.weight.T + layer.bias / N_TOKENS
        return evidence * self.scale
