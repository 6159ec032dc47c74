"""The losses of the three paths, which are trained together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.models.decoder import Decoder, Prediction

INJECT = 0.5  # how often the true class's text stands in for the predicted one
CONTRAST = 10.0  # one over the contrastive temperature
NOISE = 0.7
MIXUP = 0.0
SMOOTH = 0.1
W_LAYOUT = 3.0
W_MOTION = 0.3
W_TEXT = 0.3


@dataclass(frozen=True)
class Examples:
    """One person's clips. A target that the study lacks is None."""

    eeg: Callable[[Tensor], Tensor]  # rows to z-scored epochs; they lie on disk, so memory does not grow with people
    count: int
    label: Tensor | None
    caption: Tensor | None
    layout: Tensor | None  # coefficients in the structural path's basis
    fast: Tensor | None

    def design(self) -> Tensor:
        """All targets side by side, (count, p)."""
        columns = [F.one_hot(each).float() for each in (self.label, self.fast) if each is not None]
        if self.layout is not None:
            columns.append(self.layout[:, :16] / self.layout[:, :16].std(0).clamp(min=1e-6))
        return torch.cat(columns, dim=1)


def path_losses(decoder: Decoder, predicted: Prediction, truth: Examples, rows: Tensor) -> dict[str, Tensor]:
    losses = {}
    if decoder.semantic and truth.label is not None and truth.caption is not None and predicted.text is not None:
        assert predicted.class_logits is not None
        label, caption = (each[rows].to(predicted.text.device) for each in (truth.label, truth.caption))
        losses["class"] = F.cross_entropy(predicted.class_logits, label, label_smoothing=SMOOTH, ignore_index=-1)
        similarity = decoder.semantic.similarity(predicted.text)
        cosine = -F.nll_loss(similarity, caption, ignore_index=-1)
        losses["text"] = W_TEXT * (1 - cosine + F.cross_entropy(CONTRAST * similarity, caption, ignore_index=-1))
    if decoder.structural and truth.layout is not None and predicted.layout is not None:
        error = predicted.layout - truth.layout[rows].to(predicted.layout.device)
        losses["layout"] = W_LAYOUT * error.square().sum(1).mean() / decoder.structural.basis.scales.square().sum()
    if truth.fast is not None and predicted.motion_logits is not None:
        fast = truth.fast.to(predicted.motion_logits.device)
        balance = 1 / torch.bincount(fast, minlength=2).clamp(min=1)
        losses["motion"] = W_MOTION * F.cross_entropy(predicted.motion_logits, fast[rows], balance, label_smoothing=SMOOTH)
    return {name: loss.nan_to_num() for name, loss in losses.items()}


def add_background(x: Tensor, others: Tensor) -> Tensor:
    """Add other epochs, shifted in time and reversed: endless noise with the right spectrum and scalp map."""
    shifted = others.roll(int(torch.randint(x.shape[-1], ())), dims=-1).flip(-1)
    return x + NOISE * torch.randn(len(x), 1, 1) * shifted


class DecoderLoss(nn.Module):
    def __init__(self, decoder: Decoder, people: Sequence[Examples], batch: int) -> None:
        super().__init__()
        self.decoder, self.people, self.batch = decoder, people, batch

    def forward(self) -> Tensor:
        person = int(torch.randint(len(self.people), ()))
        examples, device = self.people[person], self.decoder.encoder.position.device
        rows, others = torch.randint(examples.count, (2, self.batch))
        x = add_background(examples.eeg(rows), examples.eeg(others))
        injected = None
        if self.decoder.semantic and examples.label is not None:
            truth = F.one_hot(examples.label[rows], len(self.decoder.semantic.classes))
            injected = (truth * (torch.rand(self.batch, 1) < INJECT)).float().to(device)
        predicted = self.decoder.paths(self.decoder.encoder(x.to(device), person), injected)
        return torch.stack(list(path_losses(self.decoder, predicted, examples, rows).values())).sum()
