"""The decoder: one Transformer encoder, and three paths for each person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.config import N_FRAMES
from eeg2video_core.decoding.basis import Basis
from eeg2video_core.decoding.encoder import Encoder
from eeg2video_core.decoding.evidence import TOKENS_H, ReadOut
from eeg2video_core.decoding.paths import Path, PathOutput, attend
from eeg2video_core.int8 import allow_int8
from eeg2video_core.parallel import in_parallel

MAX_BATCH, MAX_BATCH_CLASSES = 16, 20_000  # epochs at once, and epochs × classes
EPOCHS_FOR_A_WORKER = 8
MIN_RELIABILITY = 0.4  # anchoring weaker components raises pixel_r a little, but makes objects translucent


@dataclass(frozen=True)
class Prediction:
    """What the three paths say of a batch of epochs. A path that is off gives None."""

    class_logits: Tensor | None = None  # (n, classes)
    text: Tensor | None = None  # c_text's coefficients, (n, rank)
    layout: Tensor | None = None  # c_vis's coefficients, (n, rank)
    motion_logits: Tensor | None = None  # (n, 2)
    flow: Tensor | None = None  # the coefficients of the optical flow, (n, rank)
    class_layout: Tensor | None = None  # the part of `layout` that the decoded class gave, (n, rank)

    @classmethod
    def joined(cls, parts: Sequence["Prediction"]) -> "Prediction":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if column[0] is None else torch.cat(column).cpu() for column in columns))

    def take(self, rows: Tensor | slice) -> "Prediction":
        return Prediction(*(None if value is None else value[rows] for value in vars(self).values()))


class TextSpace(nn.Module):
    """Where c_text lives. Embeddings are handled as coefficients in `basis`, which centres them."""

    captions: Tensor  # each training caption's coefficients
    classes: Tensor  # their mean for each class

    def __init__(self, basis: Basis, captions: Tensor, classes: Tensor) -> None:
        super().__init__()
        self.basis = basis
        self.register_buffer("captions", captions)
        self.register_buffer("classes", classes)

    def committed(self, coefficients: Tensor, probabilities: Tensor) -> Tensor:
        """c_text with the likeliest class in place of the weighted mean, from which a generator would draw a hybrid."""
        return coefficients - probabilities @ self.classes + self.classes[probabilities.argmax(-1)]

    def similarity(self, coefficients: Tensor) -> Tensor:
        """The centred cosine with each training caption, (n, captions)."""
        return F.normalize(coefficients, dim=-1) @ F.normalize(self.captions, dim=-1).T


class LayoutSpace(nn.Module):
    """Where c_vis lives: the principal components of the training clips' latents."""

    reliability: Tensor  # the share of each component's variance that was explained on validation clips

    def __init__(self, basis: Basis) -> None:
        super().__init__()
        self.basis = basis
        self.register_buffer("reliability", torch.ones_like(basis.scales))

    @property
    def explained(self) -> float:
        """The share of the whole layout's variance that was explained on validation clips."""
        variances = self.basis.scales.square()
        return float(self.reliability @ variances / variances.sum())

    def reliable_part(self, layout: Tensor) -> Tensor:
        """A layout (6, 4, h, w) with only the components that the EEG tells very well, which are broad colours."""
        coefficients = self.basis.project(layout[None].to(self.reliability))
        return self.basis.expand(coefficients * self.reliability**3)[0].to(layout)

    def anchored(self, latents: Tensor, layout: Tensor) -> Tensor:
        """Latents (6, 4, h, w) with the layout's values in the components that the EEG tells well.

        These are mostly broad colours, which a generator would shift towards those that suit the caption.
        """
        reliable = self.basis.components[self.reliability >= MIN_RELIABILITY].to(latents)
        difference = reliable @ (layout - latents).flatten()
        return latents + (difference @ reliable).view(latents.shape)

    @property
    def persistence(self) -> float:
        """The correlation between one frame's layout and the next one's in the training clips, or 0 if it is less."""
        frames = (self.basis.scales[:, None] * self.basis.components).unflatten(1, (N_FRAMES, -1))
        return max(0.0, float(F.cosine_similarity(frames[:, :-1].flatten(), frames[:, 1:].flatten(), dim=0)))


class FlowSpace(nn.Module):
    """Where the motion path's flow lives: the principal components of the training clips' optical flow."""

    def __init__(self, basis: Basis) -> None:
        super().__init__()
        self.basis = basis


class Decoder(nn.Module):
    """A path for which the study gave no target is absent. With a researcher's own network there is no encoder."""

    def __init__(
        self,
        encoder: Encoder | None,
        people: Sequence[Mapping[str, Path]],
        semantic: TextSpace | None = None,
        structural: LayoutSpace | None = None,
        motion: FlowSpace | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.semantic, self.structural, self.motion = encoder, semantic, structural, motion
        self.people = nn.ModuleList(nn.ModuleDict(paths) for paths in people)

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def paths(self, person: int = 0) -> dict[str, Path]:
        return cast(dict[str, Path], dict(self.people[person].named_children()))

    @property
    def _reads_tokens(self) -> bool:
        """A read-out of format 1 may read the Transformer's tokens. Any other uses only its weights."""
        return any(isinstance(each, ReadOut) and each.source == TOKENS_H for each in self.modules())

    def prepare_to_serve(self) -> None:
        """Let a wide Transformer compute in int8, where only its weights are used."""
        if self.encoder and not self._reads_tokens:
            allow_int8(self.encoder.layers)

    def forward(self, x: Tensor, person: int = 0, even: bool = False, for_maps: bool = True) -> dict[str, PathOutput]:
        """`x` is z-scored EEG (n, channels, n_times). With `even`, every token has the weight 1."""
        paths, needs_encoder = self.paths(person), not even or for_maps or self._reads_tokens
        attended = attend(list(paths.values()), x, self.encoder if needs_encoder else None)
        return {
            name: path.answer(x, each, even, for_maps=for_maps)
            for (name, path), each in zip(paths.items(), attended, strict=True)
        }

    def prediction(self, outputs: Mapping[str, PathOutput], person: int = 0) -> Prediction:
        """The paths' answers. Where c_vis was regressed given the class, each class adds its part by probability."""
        logits = {name: output.logits for name, output in outputs.items()}
        embeddings = {name: output.embedding for name, output in outputs.items()}
        class_logits, layout, class_layout = logits.get("semantic"), embeddings.get("structural"), None
        class_layouts = None if layout is None else self.paths(person)["structural"].class_layouts
        if layout is not None and class_layouts is not None and class_logits is not None:
            class_layout = class_logits.softmax(-1) @ class_layouts
            layout = layout + class_layout
        text, flow = embeddings.get("semantic"), embeddings.get("motion")
        return Prediction(class_logits, text, layout, logits.get("motion"), flow, class_layout)

    def predict(self, x: Tensor, person: int = 0, even: bool = False) -> Prediction:
        """The answers alone, for any number of epochs."""

        def answer(part: Tensor) -> Prediction:
            return self.prediction(self(part.to(self.device).float(), person, even, for_maps=False), person)

        n_classes = max(len(path.known) for path in self.paths(person).values())
        parts = x.split(min(EPOCHS_FOR_A_WORKER, batch_size(n_classes)))
        # A researcher's own network may not be safe to run in two threads.
        wanted = self.device.type == "cpu" and self.encoder is not None
        return Prediction.joined(list(in_parallel(answer, parts, wanted)))


def batch_size(n_classes: int) -> int:
    """Evidence holds a number for each token and class, so many classes leave room for few epochs."""
    return max(1, min(MAX_BATCH, MAX_BATCH_CLASSES // max(1, n_classes)))
