"""The encoder and the three paths as one network: all that reads EEG."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from eeg2video_core.models.encoder import Encoder, Encoding
from eeg2video_core.models.paths import MotionPath, SemanticPath, StructuralPath


@dataclass(frozen=True)
class Prediction:
    """What the paths say of a batch of epochs. A path that is off gives None."""

    class_logits: Tensor | None = None  # (n, classes)
    text: Tensor | None = None  # c_text's coefficients, (n, rank)
    layout: Tensor | None = None  # c_vis's coefficients, (n, rank)
    motion_logits: Tensor | None = None  # (n, 2)

    @classmethod
    def joined(cls, parts: list["Prediction"]) -> "Prediction":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if column[0] is None else torch.cat(column).cpu() for column in columns))

    def to(self, device: torch.device) -> "Prediction":
        return Prediction(*(None if value is None else value.to(device) for value in vars(self).values()))

    def take(self, rows: Tensor | slice) -> "Prediction":
        return Prediction(*(None if value is None else value[rows] for value in vars(self).values()))


class Decoder(nn.Module):
    """A path is None where the study gave it no target."""

    def __init__(
        self,
        encoder: Encoder,
        semantic: SemanticPath | None,
        structural: StructuralPath | None,
        motion: MotionPath | None,
    ) -> None:
        super().__init__()
        self.encoder, self.semantic, self.structural, self.motion = encoder, semantic, structural, motion

    def paths(
        self, encoding: Encoding, injected: Tensor | None = None, attention: list[Tensor] | None = None
    ) -> Prediction:
        """`attention` collects the structural path's."""
        class_logits, text = self.semantic(encoding.tokens, injected) if self.semantic else (None, None)
        layout = self.structural(encoding.tokens, attention) if self.structural else None
        return Prediction(class_logits, text, layout, self.motion(encoding.tokens) if self.motion else None)

    def uncalibrate(self) -> None:
        for name, buffer in self.named_buffers():
            if name.endswith(("sharpness", "shrink")):
                buffer.fill_(1)

    @torch.no_grad()
    def predict(self, x: Tensor, person: int = 0) -> Prediction:
        device = self.encoder.position.device
        return Prediction.joined([self.paths(self.encoder(batch.to(device).float(), person)) for batch in x.split(64)])
