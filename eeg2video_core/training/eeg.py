"""The eeg stage: train the encoder and the three paths."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from eeg2video_core.config import Architecture, Signal
from eeg2video_core.models.decoder import Decoder
from eeg2video_core.models.encoder import Encoder
from eeg2video_core.models.prediction import Prediction
from eeg2video_core.models.shortcut import Shortcut
from eeg2video_core.models.stem import Stem
from eeg2video_core.progress import track
from eeg2video_core.studies.study import spread
from eeg2video_core.training.calibration import calibrate, slip_odds
from eeg2video_core.training.decoder_loss import DecoderLoss, Examples, path_loss
from eeg2video_core.training.loop import Run, fit
from eeg2video_core.training.shortcut import solve_shortcut
from eeg2video_core.training.stem_start import align_stem, source_response, start_stem
from eeg2video_core.training.syllabus import Syllabus

if TYPE_CHECKING:
    from peft import LoraModel

BATCH = 32
CLIPS_SEEN = 350  # times the square root of the number of clips: small studies need more passes
RATE, WEIGHT_DECAY = 1e-3, 0.1
FINAL_SHARE = 0.3  # of the steps again, once the validation clips have joined
LORA_RANK = 16


def count_steps(clips: int, effort: float) -> int:
    return math.ceil(effort * CLIPS_SEEN * math.sqrt(clips) / BATCH)


def _optimiser(decoder: Decoder) -> torch.optim.Optimizer:
    """Rates fall with a layer's width, so that both presets learn at one pace. Spatial filters learn tenfold."""
    narrow = 64 / decoder.encoder.position.shape[1]
    factors = {"filters": 10, ".layers.": 0.3 * narrow, "embed": narrow**0.5, "project": narrow**0.5, "": 1}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in decoder.named_parameters():
        if weight.requires_grad:
            rate = RATE * next(factor for part, factor in factors.items() if part in name)
            decay = WEIGHT_DECAY * (weight.ndim > 1 and "filters" not in name)
            groups.setdefault((rate, decay), []).append(weight)
    options = [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
    return torch.optim.AdamW(options, fused=True)


def _predict(decoder: Decoder, people: Sequence[Examples]) -> list[Prediction]:
    return [decoder.predict(examples.eeg(), person) for person, examples in enumerate(people)]


def _validation_loss(decoder: Decoder, people: Sequence[Examples]) -> float:
    decoder.eval()
    return float(
        sum(path_loss(decoder, *pair) for pair in zip(_predict(decoder, people), people, strict=True)) / len(people)
    )


@dataclass(frozen=True)
class Start:
    """A trained model to adapt. `response` is None if its paths do not fit the new study, which then gets new ones."""

    decoder: Decoder
    response: Tensor | None


@dataclass(frozen=True)
class Teacher:
    signal: Signal
    architecture: Architecture
    syllabus: Syllabus
    run: Run
    effort: float = 1.0
    start: Start | None = None

    def _untrained(self, people: Sequence[Examples]) -> Decoder:
        torch.manual_seed(self.run.seed)
        encoder, start = Encoder(self.signal, self.architecture, len(people)), self.start
        reference, response = (start.decoder.encoder.stem(0), start.response) if start else (None, None)
        for person, examples in enumerate(people):
            stem, sample = encoder.stem(person), examples.sample(self.signal)
            if isinstance(reference, Stem) and response is not None:
                align_stem(stem, reference, response, *sample)
            else:
                start_stem(stem, *sample)
                reference, response = stem, source_response(stem, *sample)
        if start is None:
            return Decoder(encoder, *self.syllabus.paths(self.architecture.width))
        decoder = deepcopy(start.decoder).requires_grad_(False)
        decoder.encoder.stems = encoder.stems
        decoder.uncalibrate()
        if start.response is None:
            decoder.semantic, decoder.structural, decoder.motion = self.syllabus.paths(self.architecture.width)
        return decoder

    def _fit(
        self, name: str, decoder: Decoder, people: Sequence[Examples], share: float, validation: Sequence[Examples] = ()
    ) -> None:
        objective = DecoderLoss(decoder, people, BATCH).to(self.run.device)
        watched = [
            examples.take(torch.as_tensor(spread(len(examples), max(16, 100 // len(people)))))
            for examples in validation
        ]
        guessing = _guessing_loss(decoder, watched) if watched else None

        def validate() -> dict[str, float]:
            return {} if guessing is None else {"validation": _validation_loss(decoder, watched), "baseline": guessing}

        steps = count_steps(sum(map(len, people)), self.effort * share)
        fit(name, objective, [_optimiser(decoder)], steps, self.run, validate)

    def _shortcuts(self, people: Sequence[Examples]) -> list[Shortcut]:
        torch.manual_seed(self.run.seed)
        return [solve_shortcut(self.signal, each, len(self.syllabus.classes)) for each in track(people, "shortcut")]

    def teach(
        self, train: Sequence[Examples], validation: Sequence[Examples], final: Sequence[Examples]
    ) -> tuple[Decoder, Tensor, dict[str, float]]:
        """Fit, calibrate on the validation clips, then go on with those too.

        From `start`, only the stems, any new paths and a LoRA on the old layers are trained. Also returns the sources'
        response, and the shortcut's share in each path.
        """
        decoder = self._untrained(train)
        adapted = _with_lora(decoder) if self.start else None
        trained = [weight for weight in decoder.parameters() if weight.requires_grad]
        self._fit("encoder, first fit", decoder, train, 1, validation)
        said = []
        for shortcut, clips in zip(first := self._shortcuts(train), validation, strict=True):
            shortcut.slip_odds = slip_odds(shortcut, clips)
            said.append(shortcut.read(clips.eeg()))
        joined = {name: torch.cat([each[name] for each in said]) for name in said[0]}
        calibration = calibrate(Prediction.joined(_predict(decoder, validation)), joined, validation)

        for weight in trained:
            weight.requires_grad_(True)
        self._fit("encoder, final fit", decoder, final, FINAL_SHARE)
        if adapted:
            adapted.merge_and_unload()
        decoder.load_state_dict(calibration.decoder, strict=False)
        for shortcut, earlier in zip(self._shortcuts(final), first, strict=True):
            shortcut.load_state_dict(calibration.shortcut | {"slip_odds": earlier.slip_odds}, strict=False)
            decoder.shortcuts.append(shortcut.to(self.run.device))
        stem = deepcopy(decoder.encoder.stem(0)).cpu()
        return decoder, source_response(stem, *final[0].sample(self.signal)), calibration.shares


def _guessing_loss(decoder: Decoder, people: Sequence[Examples]) -> float:
    """The loss of predicting the mean: even odds, the mean caption and the mean clip."""
    losses = []
    for examples in people:
        example = decoder.eval().predict(examples.take(torch.arange(1)).eeg())
        blank = Prediction(
            *(None if each is None else torch.zeros(len(examples), each.shape[1]) for each in vars(example).values())
        )
        losses.append(float(path_loss(decoder, blank, examples)))
    return sum(losses) / len(losses)


def _with_lora(decoder: Decoder) -> "LoraModel":
    from peft import LoraConfig, LoraModel

    trainable = [weight for weight in decoder.parameters() if weight.requires_grad]
    frozen = [
        name
        for name, layer in decoder.named_modules()
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad
    ]
    adapted = LoraModel(decoder, LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK, target_modules=frozen), "person")
    for weight in trainable:
        weight.requires_grad_(True)
    return adapted
