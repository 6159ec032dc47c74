"""The linear control for clips: ridge regression from the EEG straight to the pixels, with no VAE and no generator."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.datasets.study import Study, spread
from eeg2video_core.decoding.basis import Basis
from eeg2video_core.evaluation.linear import LinearControl
from eeg2video_core.generation.autoencoder import to_frames
from eeg2video_core.io.shrinking import shrunk
from eeg2video_core.io.video import Size
from eeg2video_core.parallel import tracked_in_parallel

RANK, MAX_BASIS_CLIPS = 128, 1200
_CLIPS_AT_ONCE = 100


def _small_clips(study: Study, size: Size) -> Tensor:
    """(clips, 6, 3, 32, 32), in half precision. A regression predicts little that is finer."""

    def read(start: int) -> Tensor:
        clips = study.take(slice(start, start + _CLIPS_AT_ONCE)).clips(size)
        return (shrunk(clips.frames) / 127.5 - 1).half()[clips.index]

    return torch.cat(list(tracked_in_parallel(read, range(0, len(study), _CLIPS_AT_ONCE), "reading clips")))


def _project(small: Tensor, basis: Basis) -> np.ndarray:
    return torch.cat([basis.project(part.float()) for part in small.split(_CLIPS_AT_ONCE)]).numpy()


@dataclass(frozen=True)
class PixelRidge:
    size: Size
    basis: Basis  # the principal components of the training clips' pixels
    predictions: np.ndarray  # (test clips, rank)

    @classmethod
    def fit(cls, linear: LinearControl, training: Study, size: Size) -> "PixelRidge":
        small = _small_clips(training, size)
        basis = Basis.fit(small[spread(len(small), MAX_BASIS_CLIPS)].float(), RANK)
        return cls(size, basis, linear.predictions(_project(small, basis)))

    def coefficients(self, study: Study) -> np.ndarray:
        """Of true clips."""
        return _project(_small_clips(study, self.size), self.basis)

    def clips(self, rows: np.ndarray) -> np.ndarray:
        """For these test clips, uint8 (rows, 6, H, W, 3)."""
        small = self.basis.expand(torch.as_tensor(self.predictions[rows]))
        return np.stack([to_frames(F.interpolate(clip, self.size[::-1], mode="bilinear")) for clip in small])
