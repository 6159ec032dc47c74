"""The encoder, the three paths and each person's shortcut as one network: all that reads EEG."""

import torch
from torch import Tensor, nn

from eeg2video_core.models.encoder import Encoder, Encoding
from eeg2video_core.models.paths import MotionPath, SemanticPath, StructuralPath
from eeg2video_core.models.prediction import Prediction


class Decoder(nn.Module):
    """A path is None where the study gave it no target. There are no `shortcuts` while the rest is being trained."""

    def __init__(
        self,
        encoder: Encoder,
        semantic: SemanticPath | None,
        structural: StructuralPath | None,
        motion: MotionPath | None,
    ) -> None:
        super().__init__()
        self.encoder, self.semantic, self.structural, self.motion = encoder, semantic, structural, motion
        self.shortcuts = nn.ModuleList()

    def forward(
        self, x: Tensor, person: int = 0, injected: Tensor | None = None, attention: list[Tensor] | None = None
    ) -> tuple[Encoding, Prediction]:
        """`attention` collects the encoder's for each layer, then the structural path's."""
        encoding = self.encoder(x, person, attention)
        tokens, added = encoding.tokens, self.shortcuts[person](x) if self.shortcuts else Prediction()
        class_logits, text = self.semantic(tokens, added.class_logits, injected) if self.semantic else (None, None)
        layout = self.structural(tokens, added.layout, attention) if self.structural else None
        motion_logits = self.motion(tokens, added.motion_logits) if self.motion else None
        return encoding, Prediction(class_logits, text, layout, motion_logits)

    def uncalibrate(self) -> None:
        self.shortcuts = nn.ModuleList()
        for name, buffer in self.named_buffers():
            if name.endswith(("sharpness", "shrink", "trust")):
                buffer.fill_(1)

    @torch.no_grad()
    def predict(self, x: Tensor, person: int = 0) -> Prediction:
        device = self.encoder.position.device
        return Prediction.joined([self(batch.to(device).float(), person)[1] for batch in x.split(64)])
