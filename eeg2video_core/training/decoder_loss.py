"""The losses of the three paths, which are trained together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.config import Signal
from eeg2video_core.models.decoder import Decoder
from eeg2video_core.models.prediction import Prediction
from eeg2video_core.studies.study import spread

INJECT = 0.5  # how often the true class's text stands in for the predicted one
CONTRAST = 10.0  # one over the contrastive temperature
NOISE = 0.6
SMOOTHING = 0.1
MOST_SAMPLED_CLIPS, MOST_SAMPLED_VALUES = 4000, 30_000_000
WEIGHTS = {"class": 1.0, "text": 0.3, "layout": 3.0, "motion": 0.3}


@dataclass(frozen=True)
class Examples:
    """One person's clips. A target that the study lacks is None."""

    source: Callable[[Tensor], Tensor]
    rows: Tensor  # where each clip's EEG lies in `source`
    design: Tensor  # all targets side by side, (clips, p)
    label: Tensor | None
    caption: Tensor | None
    layout: Tensor | None  # coefficients in the structural path's basis
    fast: Tensor | None
    stimulus: Tensor | None  # the same number for clips that show the same frames

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, clips: Tensor) -> "Examples":
        _, *columns = vars(self).values()
        return Examples(self.source, *(None if column is None else column[clips] for column in columns))  # type: ignore[arg-type]

    def eeg(self) -> Tensor:
        """z-scored, (clips, channels, n_times)."""
        return self.source(self.rows)

    def sample(self, signal: Signal) -> tuple[Tensor, Tensor]:
        """The EEG and design of as many clips as a closed-form start can hold in memory."""
        most = min(MOST_SAMPLED_CLIPS, MOST_SAMPLED_VALUES // (len(signal.ch_names) * signal.n_times))
        some = self.take(torch.as_tensor(spread(len(self), most)))
        return some.eeg(), some.design


def path_loss(decoder: Decoder, predicted: Prediction, truth: Examples) -> Tensor:
    device = decoder.encoder.position.device
    predicted, losses = predicted.to(device), {}
    if decoder.semantic and predicted.class_logits is not None and predicted.text is not None:
        assert truth.label is not None and truth.caption is not None
        label, caption = truth.label.to(device), truth.caption.to(device)
        if (label >= 0).any():
            losses["class"] = F.cross_entropy(predicted.class_logits, label, label_smoothing=SMOOTHING, ignore_index=-1)
        if (caption >= 0).any():
            similarity = decoder.semantic.similarity(predicted.text)
            cosine_loss = 1 + F.nll_loss(similarity, caption, ignore_index=-1)
            losses["text"] = cosine_loss + F.cross_entropy(CONTRAST * similarity, caption, ignore_index=-1)
    if decoder.structural and truth.layout is not None and predicted.layout is not None:
        error = predicted.layout - truth.layout.to(device)
        losses["layout"] = error.square().sum(1).mean() / decoder.structural.basis.scales.square().sum()
    if truth.fast is not None and predicted.motion_logits is not None:
        fast = truth.fast.to(device)
        balance = 1 / torch.bincount(fast, minlength=2).clamp(min=len(fast) / 20)
        losses["motion"] = F.cross_entropy(predicted.motion_logits, fast, balance, label_smoothing=SMOOTHING)
    return sum((WEIGHTS[name] * loss for name, loss in losses.items()), start=torch.zeros((), device=device))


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
        batch, others = (examples.take(clips) for clips in torch.randint(len(examples), (2, self.batch)))
        x = add_background(batch.eeg(), others.eeg())
        injected = None
        if self.decoder.semantic and batch.label is not None:
            truth = F.one_hot(batch.label, len(self.decoder.semantic.classes))
            injected = (truth * (torch.rand(self.batch, 1) < INJECT)).float().to(device)
        return path_loss(self.decoder, self.decoder(x.to(device), person, injected)[1], batch)
