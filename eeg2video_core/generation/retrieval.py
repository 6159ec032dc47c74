"""The closest training clip: of some candidates, the one that looks and moves most like what was decoded."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.display import brief
from eeg2video_core.io.flow import flow_speed, optical_flow
from eeg2video_core.io.shrinking import cell_means, shrunk

GRID = 8  # layouts are compared as this many cells a side
MOTION_WEIGHT = 1.0  # of the motion's distance, beside the layout's


@dataclass(frozen=True, repr=False)
class TrainingClip:
    name: str
    frames: np.ndarray  # (6, H, W, 3), uint8
    velocity: Tensor  # its mean flow right and down, in frame sizes from one frame to the next

    def __repr__(self) -> str:
        return brief(self)


def thumbnails(small: Tensor) -> Tensor:
    """Of clips as `shrunk` gives them: the mean colours of each frame's cells, with a row for each clip."""
    return cell_means(small, GRID).flatten(1)


def movement(flow: Tensor) -> Tensor:
    """Of flow fields (..., 2, h, w): the mean flow right and down, then its mean length."""
    return torch.cat([flow.mean((-2, -1)), flow_speed(flow)[..., None]], dim=-1)


@dataclass(frozen=True)
class Candidates:
    """What training clips are compared by."""

    thumbnails: Tensor  # (clips, values)
    movements: Tensor  # (clips, 3)

    @classmethod
    def of(cls, clips: np.ndarray) -> "Candidates":
        small = shrunk(clips)
        return cls(thumbnails(small), movement(optical_flow(small).mean(1)))

    def closest(self, layout: np.ndarray | None, mean_layout: np.ndarray, flow: Tensor | None, fast: float) -> int:
        """`layout` is c_vis as frames, and `fast` the usual speed of a fast clip. What is None does not count.

        EEG gives a layout with too little contrast, so layouts are compared by their cosine about the mean.
        """
        distance = torch.zeros(len(self.thumbnails))
        if layout is not None:
            centre, decoded = thumbnails(shrunk(np.stack([mean_layout, layout])))
            distance -= F.cosine_similarity(self.thumbnails - centre, (decoded - centre)[None])
        if flow is not None:
            distance += MOTION_WEIGHT * ((self.movements - movement(flow)) / fast).square().sum(1)
        return int(distance.argmin())
