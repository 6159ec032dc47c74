"""Stage 3: a path, from an epoch to class logits, an embedding, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn

from eeg2video_core.decoding.convolution import ConvolutionalReadOut
from eeg2video_core.decoding.encoder import Encoder
from eeg2video_core.decoding.evidence import TOKENS_H, ReadOut, for_prototypes, weighted_sum
from eeg2video_core.decoding.stem import N_TOKENS, Stem

PATHS = ("semantic", "structural", "motion")
TEMPERATURES = (2.0, 1.0, 0.5)  # at which known classes are recognised; calibration mixes the three
NEVER = -1e4  # the logit of a class that had no training clip


@dataclass(frozen=True)
class Attended:
    """One path's patches, and what the Transformer made of them, if it ran."""

    patches: Tensor
    weights: Tensor | None
    tokens: Tensor | None
    self_attention: list[Tensor]


@dataclass(frozen=True)
class PathOutput:
    """All that one path computes for a batch of epochs. Each answer is the sum of weight × evidence."""

    patches: Tensor  # (n, 64, features)
    tokens: Tensor | None  # h, (n, 64, width)
    self_attention: list[Tensor]  # (n, heads, 64, 64) for each layer
    weights: Tensor  # (n, 64)
    class_evidence: Tensor | None  # (n, 64, classes)
    embedding_evidence: Tensor | None  # (n, 64, rank)
    logits: Tensor | None
    embedding: Tensor | None


class Path(nn.Module):
    """One person's stem and read-outs for one path.

    | Path       | Classes                     | Embedding                         |
    | semantic   | the concepts                | c_text                            |
    | structural | stimuli that training shows | c_vis                             |
    | motion     | slow and fast               | optical flow, if anything travels |

    The embedding has two parts: regression on the EEG, and the mean embeddings of the classes, each by its probability.
    """

    classifiers: Sequence[ReadOut]
    regressors: Sequence[ReadOut]
    convolutions: Sequence[ConvolutionalReadOut]
    known: Tensor  # (classes,): whether each had a training clip
    prototypes: Tensor  # (classes, rank): each class's mean embedding
    recognition: Tensor  # the weight of the prototypes at each of the TEMPERATURES
    class_layouts: Tensor | None  # (concepts, rank): what each concept adds to c_vis, if that is regressed given it
    slope: Tensor  # (rank,): shrinks each component of the embedding as far as validation showed it to be noise

    def __init__(
        self,
        stems: Sequence[nn.Module],
        classifiers: Sequence[ReadOut],
        regressors: Sequence[ReadOut],
        prototypes: Tensor,
        class_layouts: Tensor | None = None,
        convolutions: Sequence[ConvolutionalReadOut] = (),
    ) -> None:
        super().__init__()
        self.stems = nn.ModuleList(stems)  # the Transformer reads the first
        self.add_module("classifiers", nn.ModuleList(classifiers))
        self.add_module("regressors", nn.ModuleList(regressors))
        self.add_module("convolutions", nn.ModuleList(convolutions))
        self.register_buffer("known", torch.ones(len(prototypes), dtype=torch.bool))
        self.register_buffer("prototypes", prototypes)
        self.register_buffer("class_layouts", class_layouts)
        self.register_buffer("recognition", torch.tensor([0.0, 1.0, 0.0]))
        self.register_buffer("slope", torch.ones(prototypes.shape[1]))

    def forward(
        self, x: Tensor, encoder: Encoder | None = None, even: bool = False, mask: Tensor | None = None
    ) -> PathOutput:
        """`x` is z-scored EEG. With `even` or no encoder every weight is 1. `mask` (n, 64) silences the tokens at 0."""
        return self.answer(x, attend([self], x, encoder)[0], even, mask)

    def answer(
        self, x: Tensor, attended: Attended, even: bool = False, mask: Tensor | None = None, for_maps: bool = True
    ) -> PathOutput:
        """Without `for_maps`, only the answers may be used, and not each token's part in them."""
        weights, tokens = attended.weights, attended.tokens
        if weights is None or even:
            weights = x.new_ones(len(x), N_TOKENS)
        if mask is not None:
            weights = weights * mask

        @cache
        def patches(stem: int, *shifts: int) -> Tensor:
            return attended.patches[:, None] if (stem, *shifts) == (0, 0) else self.stems[stem](x, shifts)

        def evidence(read_out: ReadOut) -> Tensor:
            if tokens is not None and read_out.source == TOKENS_H:
                return read_out(tokens[:, None], weights)
            return read_out(patches(int(read_out.source), *read_out.shifts.tolist()), weights)

        class_evidence = embedding_evidence = logits = embedding = None
        embedding_terms = [evidence(each) for each in self.regressors]
        embedding_terms += [each(cast(Stem, self.stems[0]).sources(x), weights, for_maps) for each in self.convolutions]
        if self.classifiers:
            class_evidence = torch.stack([evidence(each) for each in self.classifiers]).sum(0)
            logits = weighted_sum(class_evidence, weights).masked_fill(~self.known, NEVER)
            mixture = torch.stack([(logits / each).softmax(-1) for each in TEMPERATURES], dim=-1) @ self.recognition
            embedding_terms.append(for_prototypes(class_evidence, mixture, self.prototypes, weights))
        if len(self.slope):
            embedding_evidence = torch.stack(embedding_terms).sum(0) * self.slope
            embedding = weighted_sum(embedding_evidence, weights)
        read = attended.patches, tokens, attended.self_attention
        return PathOutput(*read, weights, class_evidence, embedding_evidence, logits, embedding)


def attend(paths: Sequence[Path], x: Tensor, encoder: Encoder | None) -> list[Attended]:
    """The Transformer reads all paths' patches as one batch, so that its weights are fetched from memory only once."""
    patches = [path.stems[0](x, (0,))[:, 0] for path in paths]
    if encoder is None:
        return [Attended(each, None, None, []) for each in patches]
    weights, tokens, layers = encoder(torch.cat([each[..., : encoder.embed.in_features] for each in patches]))
    parts = (each.split(len(x)) for each in (weights, tokens, *layers))
    by_path = zip(patches, *parts, strict=True)
    return [Attended(own, weights, tokens, layers) for own, weights, tokens, *layers in by_path]
