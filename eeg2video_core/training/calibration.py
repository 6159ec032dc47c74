"""Weigh the network against the shortcut on validation clips, so that their sum means what it says."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.models.prediction import Prediction
from eeg2video_core.models.shortcut import SLIPS, Shortcut
from eeg2video_core.training.decoder_loss import Examples

SCALES = torch.logspace(-2, 0.7, 19)
WEIGHTS = torch.cartesian_prod(SCALES, SCALES)
# Four priors, from tolerant to none. Log odds fall with the root of a slip's size, so large slips stay possible.
SLIP_ODDS = -torch.tensor([2.0, 4.0, 8.0, 100.0])[:, None] * (SLIPS / SLIPS[SLIPS > 0].min()).abs().sqrt()


def _log_likelihoods(logits: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    """Of each row of `weights`, which mixes the logits (n, classes, sets).

    As in Platt's scaling, n clips cannot prove an error rate below about 1 / n.
    """
    options = {"label_smoothing": 1 / (len(labels) + 2), "ignore_index": -1, "reduction": "sum"}
    return -torch.stack([F.cross_entropy(logits @ each, labels, **options) for each in weights])  # type: ignore[arg-type]


def logit_weights(logits: Tensor, labels: Tensor) -> Tensor:
    """For two sets of logits (n, classes, 2): their weights' posterior mean, which few clips cannot push far."""
    return _log_likelihoods(logits, WEIGHTS, labels).softmax(0) @ WEIGHTS


def slip_odds(shortcut: Shortcut, validation: Examples) -> Tensor:
    """How far onsets are doubted. Where a shift turns one class into another, the clips rule all doubt out."""
    if validation.label is None:
        return shortcut.slip_odds
    slipped = shortcut.readers["label"](validation.eeg(), shortcut.slips)["classes"]
    logits = ((slipped + odds).logsumexp(-1, keepdim=True) for odds in SLIP_ODDS)
    evidence = torch.stack([_log_likelihoods(each, SCALES[:, None], validation.label).logsumexp(0) for each in logits])
    return (evidence.log_softmax(0)[:, None] + SLIP_ODDS).logsumexp(0)


@dataclass
class Calibration:
    decoder: dict[str, Tensor] = field(default_factory=dict)  # new values for its buffers
    shortcut: dict[str, Tensor] = field(default_factory=dict)  # the same for every shortcut
    shares: dict[str, float] = field(default_factory=dict)  # how much of each path's answer is the shortcut's

    def note_share(self, path: str, weighted: Tensor) -> None:
        """`weighted` is (n, outputs, sources), with the network first."""
        own, added = weighted[..., 0].std(), weighted[..., 1:].sum(-1).std()
        self.shares[path] = round(float(added / (own + added).clamp(min=1e-12)), 2)


def calibrate(network: Prediction, shortcut: dict[str, Tensor], validation: Sequence[Examples]) -> Calibration:
    """`network` and `shortcut` are the outputs for all of `validation`."""

    def truth(name: str) -> Tensor:
        return torch.cat([getattr(examples, name) for examples in validation])

    found = Calibration()
    for path, logits, read_out, trust, target in (
        ("semantic", network.class_logits, "classes", "class_trust", "label"),
        ("motion", network.motion_logits, "motion", "motion_trust", "fast"),
    ):
        if logits is not None:
            weights = logit_weights(both := torch.stack([logits, shortcut[read_out]], dim=-1), truth(target))
            found.decoder[f"{path}.sharpness"], found.shortcut[trust] = weights
            found.note_share(path, (both - both.mean(1, keepdim=True)) * weights)
    if network.layout is not None:
        guesses, true = torch.cat([network.layout[..., None], shortcut["layout"]], dim=-1), truth("layout")
        weights = torch.as_tensor(nnls(guesses.flatten(0, 1), true.flatten())[0]).float().clamp(min=0.01)
        found.decoder["structural.trust"], found.shortcut["layout_trust"] = weights[0], weights[1:]
        found.note_share("structural", guesses * weights)
        layout = guesses @ weights
        agreement, size = (layout * true).mean(0), layout.square().mean(0).clamp(min=1e-12)
        explained = agreement.clamp(min=0) ** 2 / size / true.square().mean(0).clamp(min=1e-12)
        found.decoder["structural.shrink"] = (agreement / size).clamp(0.1, 1.5)
        found.decoder["structural.reliability"] = explained.clamp(max=0.99)
    return found
