"""What the paths and the generator learn from: each clip's latents, caption and motion class."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from eeg2video_core.models.basis import Basis

LAYOUT_RANK = 64


@dataclass(frozen=True)
class ClipTargets:
    """Clips often share frames and captions, so each is stored once and clips hold indices."""

    latents: Tensor  # (distinct frames, 4, h, w)
    frames: Tensor  # (clips, 6), into latents
    texts: Tensor  # (distinct captions, tokens, dim)
    captions: Tensor  # (clips, ways to say it), into texts
    motion: Tensor  # (clips,)

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, clips: Tensor) -> "ClipTargets":
        return replace(self, frames=self.frames[clips], captions=self.captions[clips], motion=self.motion[clips])

    def layout_basis(self, most: int = 2400) -> Basis:
        spread = torch.linspace(0, len(self) - 1, min(most, len(self))).long()
        return Basis.fit(self.latents[self.frames[spread]].float(), LAYOUT_RANK)
