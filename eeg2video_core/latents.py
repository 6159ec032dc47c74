"""A study's true clips as latents."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from eeg2video_core.cache import cached
from eeg2video_core.config import N_FRAMES
from eeg2video_core.models.backbone import Backbone
from eeg2video_core.progress import track
from eeg2video_core.studies.splits import groups_of, in_groups
from eeg2video_core.studies.study import Study
from eeg2video_core.video import Size

_WORTH_CACHING = 100  # frames


def latents_of(study: Study, backbone: Backbone, size: Size) -> tuple[Tensor, Tensor]:
    """The distinct frames' latents (frames, 4, h, w), and each clip's six indices into them.

    One group is in memory at a time.
    """

    def encode(frames: np.ndarray) -> np.ndarray:
        return backbone.autoencoder.encode(frames).half().numpy()

    parts: list[np.ndarray] = []
    index = np.zeros((len(study), N_FRAMES), dtype=np.int64)
    for group in track(groups_of(study), "encoding frames"):
        clips = in_groups(study, [group]).clips(size)
        index[study.trials["group"] == group] = clips.index + sum(map(len, parts))
        keep = backbone.fingerprint and len(clips.frames) > _WORTH_CACHING
        parts.append(
            cached(partial(encode, clips.frames), backbone.fingerprint, size, clips.frames)
            if keep
            else encode(clips.frames)
        )
    return torch.as_tensor(np.concatenate(parts)), torch.as_tensor(index)
