"""What the three paths say of a batch of epochs."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Prediction:
    """A path that is off gives None."""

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
