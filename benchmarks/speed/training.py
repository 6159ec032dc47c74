"""How long each takes to reach EEGNet's final accuracy on the bundled flicker codes, from the same clean epochs."""

from dataclasses import replace

import numpy as np
import torch

from benchmarks.peers.folds import Fold, score
from benchmarks.speed.measure import Row, Timing, apart, timed
from eeg2video_core import Recipe
from eeg2video_core.config import PRESETS
from eeg2video_core.models.backbone import Backbone
from eeg2video_core.studies.sources import bundled_study
from eeg2video_core.training.cleaning import fit_person
from eeg2video_core.training.eeg import Teacher
from eeg2video_core.training.loop import Run
from eeg2video_core.training.syllabus import Syllabus

EEGNET = {"fine": True, "whiten": True, "high_pass": 4, "steps": 1000}  # as tuned in the peer benchmark
EFFORTS = (0.01, 0.03, 0.1, 0.3, Recipe().effort)


def _fold() -> Fold:
    return Fold("codes", bundled_study("flicker-codes"), "5")


def eegnet() -> Timing:
    from benchmarks.peers.methods import network

    fold = _fold()
    timing = timed(next, network("EEGNet", fold.task, EEGNET))
    return replace(timing, result=score(timing.result[1], fold.targets(fold.test)))


def ours(target: float) -> Timing:
    """The least effort that gets there, or else the default. Its result is the effort and the accuracy."""
    fold = _fold()
    final = replace(fold.parts.final, stimuli=None)  # classes alone, as for EEGNet
    syllabus = Syllabus.of([final], Backbone.load(), (128, 128))
    examples = syllabus.examples(final, fold.signal, fit_person(final, fold.signal).preprocessor)
    train, validation = (
        examples.take(torch.as_tensor(rows)) for rows in (fold.parts.training_rows, fold.parts.validation_rows)
    )
    for effort in EFFORTS:
        teacher = Teacher(fold.signal, PRESETS["quick"], syllabus, Run(), effort)
        timing = timed(teacher.teach, [train], [validation], [examples])
        chosen = np.array(syllabus.classes)[
            timing.result[0].predict(torch.as_tensor(fold.task.test)).class_logits.argmax(1)
        ]
        if (accuracy := score(np.searchsorted(fold.classes, chosen), fold.targets(fold.test))) >= target - 1e-9:
            break
    return replace(timing, result=(effort, accuracy))


def rows() -> list[Row]:
    baseline = apart(eegnet)
    timing = apart(ours, baseline.result)
    effort, accuracy = timing.result
    remark = f"EEGNet {baseline.result:.2f}; ours {accuracy:.2f} at effort {effort:g}"
    return [Row("Training to EEGNet's final accuracy", baseline, timing, remark)]
