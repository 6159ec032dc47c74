"""What the paths predict of a study's true clips: latents, optical flow, and embeddings of captions or pictures."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.config import N_FRAMES
from eeg2video_core.datasets.labels import captions, clip_names
from eeg2video_core.datasets.splits import groups_of, in_groups
from eeg2video_core.datasets.study import Study
from eeg2video_core.decoding.basis import Basis
from eeg2video_core.generation.backbone import Backbone
from eeg2video_core.generation.distilled_encoder import distilled_encoder_of
from eeg2video_core.io.cache import cached
from eeg2video_core.io.flow import optical_flow
from eeg2video_core.io.shrinking import shrunk
from eeg2video_core.io.video import Size
from eeg2video_core.parallel import tracked_in_parallel
from eeg2video_core.progress import track
from eeg2video_core.vision import DINO_SIZE, picture_embeddings

_WORTH_CACHING = 100  # frames
_CLIPS_AT_ONCE = 128
_FRAMES_AT_ONCE, _FRAMES_FOR_A_WORKER = 100, 24
FLOW_GRID = 16


def latents_of(study: Study, backbone: Backbone, size: Size) -> tuple[Tensor, Tensor]:
    """The distinct frames' latents (frames, 4, h, w), and each clip's six indices into them.

    One group is in memory at a time. On a CPU, the compact backbone's distilled encoder does the work.
    """
    autoencoder = backbone.autoencoder
    distilled = distilled_encoder_of(backbone.fingerprint) if autoencoder.vae.device.type == "cpu" else None
    step = _FRAMES_FOR_A_WORKER if distilled else _FRAMES_AT_ONCE
    encoding = backbone.fingerprint, distilled is not None, autoencoder.blurs, size

    def encode(frames: np.ndarray) -> np.ndarray:
        batches = [frames[start : start + step] for start in range(0, len(frames), step)]
        work = partial(autoencoder.encode, distilled=distilled)
        encoded = tracked_in_parallel(work, batches, "encoding frames", wanted=distilled is not None)
        return torch.cat(list(encoded)).half().numpy()

    parts: list[np.ndarray] = []
    index = np.zeros((len(study), N_FRAMES), dtype=np.int64)
    for group in track(groups_of(study), "encoding frames"):
        clips = in_groups(study, [group]).clips(size)
        index[study.trials["group"] == group] = clips.index + sum(map(len, parts))
        keep = backbone.fingerprint and len(clips.frames) > _WORTH_CACHING
        parts.append(cached(partial(encode, clips.frames), *encoding, clips.frames) if keep else encode(clips.frames))
    return torch.as_tensor(np.concatenate(parts)), torch.as_tensor(index)


def project_latents(latents: Tensor, frames: Tensor, basis: Basis) -> Tensor:
    """From what `latents_of` returns to each clip's coefficients in `basis`."""
    return torch.cat([basis.project(latents[each].to(basis.scales)).cpu() for each in frames.split(_CLIPS_AT_ONCE)])


def layout_coefficients(study: Study, backbone: Backbone, size: Size, basis: Basis) -> Tensor:
    return project_latents(*latents_of(study, backbone, size), basis)


def flows_of(study: Study, size: Size) -> Tensor:
    """Each clip's mean optical flow from one frame to the next, (clips, 2, 16, 16)."""

    def measure(start: int) -> Tensor:
        return optical_flow(shrunk(study.take(slice(start, start + _CLIPS_AT_ONCE)).clips(size)[:])).mean(1)

    flows = list(tracked_in_parallel(measure, range(0, len(study), _CLIPS_AT_ONCE), "measuring motion"))
    return F.adaptive_avg_pool2d(torch.cat(flows), FLOW_GRID)


def semantic_names(study: Study, target: str) -> np.ndarray | None:
    """What each clip's semantic target is called: its caption, or with the target "picture", its stimulus."""
    return clip_names(study) if target == "picture" else captions(study)


def semantic_embeddings(study: Study, backbone: Backbone, target: str) -> dict[str, Tensor]:
    """(tokens, dim) for each of `semantic_names`. A clip's picture is its middle frame."""
    names = semantic_names(study, target)
    assert names is not None
    distinct, rows = np.unique(names, return_index=True)
    if target == "picture":
        parts = (study.take(some.numpy()).clips(DINO_SIZE) for some in torch.as_tensor(rows).split(_CLIPS_AT_ONCE))
        found = [picture_embeddings(clips.frames[clips.index[:, N_FRAMES // 2]]) for clips in parts]
        embeddings = F.normalize(torch.as_tensor(np.concatenate(found)), dim=-1)[:, None]
    else:
        embeddings = backbone.text(distinct.tolist())
    return dict(zip(distinct.tolist(), embeddings, strict=True))


def semantic_coefficients(study: Study, backbone: Backbone, target: str, basis: Basis) -> Tensor:
    """Each clip's semantic target in `basis`."""
    embeddings, names = semantic_embeddings(study, backbone, target), semantic_names(study, target)
    assert names is not None
    coefficients = basis.project(torch.stack(list(embeddings.values())).to(basis.scales)).cpu()
    return coefficients[np.searchsorted(list(embeddings), names)]
