"""EEG that a checkpoint has never seen, what it decodes of it, and the other clips for the controls."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from eeg2video_core.checkpoint.card import simulated_note
from eeg2video_core.checkpoint.checks import FOREIGN, check_epochs
from eeg2video_core.checkpoint.info import CheckpointInfo
from eeg2video_core.datasets.labels import class_names
from eeg2video_core.datasets.splits import apart_from
from eeg2video_core.datasets.stimuli import sketches
from eeg2video_core.datasets.study import Epochs, Study, spread
from eeg2video_core.eeg.disturbances import disturbed
from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.design import confound, independent_trials
from eeg2video_core.evaluation.linear import LinearControl
from eeg2video_core.evaluation.pixel_ridge import PixelRidge
from eeg2video_core.evaluation.plan import Plan, held_out_rows
from eeg2video_core.evaluation.report import Part
from eeg2video_core.evaluation.seen import Seen, trained_on
from eeg2video_core.generation.conditioning import Conditioning
from eeg2video_core.io.video import PICTURES, Size
from eeg2video_core.parallel import in_parallel, tracked_in_parallel
from eeg2video_core.pipeline import Pipeline

MAX_LINEAR_CLIPS = 10_000
MIN_CONTROL_CLIPS = 10
CLIPS_AT_ONCE = 50


def already_seen(pipeline: Pipeline, study: Study) -> np.ndarray:
    """Whether each clip's EEG was trained on."""
    return trained_on(pipeline.checkpoint, study)


def check_clip_length(info: CheckpointInfo, study: Study) -> None:
    """Six frames over another length of video are another clip. A picture is the same at any length."""
    files = study.trials["stim_file"].unique() if study.has("stim_file") else [""]
    if not study.stimuli or all(Path(name).suffix.lower() in PICTURES for name in files):
        return
    seconds = float(study.trials["duration"].median())
    if "structural" not in info.paths_off and not np.isclose(seconds, info.clip_seconds, rtol=0.1):
        raise InputError(
            f"The checkpoint draws clips of {info.clip_seconds:g} s, and the clips of {study.name} last {seconds:g} s, "
            f"so they cannot be compared. Give a study with clips of {info.clip_seconds:g} s, or train on this one."
        )


def _read(epochs: Epochs, clean: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
    x = np.empty((len(epochs), len(epochs.signal.ch_names), epochs.signal.n_times), dtype=np.float32)

    def read(start: int) -> None:
        rows = slice(start, start + CLIPS_AT_ONCE)
        x[rows] = clean(epochs[rows])

    list(tracked_in_parallel(read, range(0, len(x), CLIPS_AT_ONCE), "reading epochs"))
    return x


def _sketches(study: Study, size: Size) -> np.ndarray:
    parts = [study.take(slice(start, start + CLIPS_AT_ONCE)) for start in range(0, len(study), CLIPS_AT_ONCE)]
    return np.concatenate(list(in_parallel(partial(sketches, size=size), parts, not study.has("stim_path"))))


class HeldOut:
    """One person's test clips, with the study's other clips at hand to fit the controls on."""

    def __init__(self, pipeline: Pipeline, study: Study, plan: Plan) -> None:
        self.pipeline, self.info, self.plan = pipeline.with_training_clips(study), pipeline.info, plan
        signal = self.info.signal
        rows, held_out = held_out_rows(pipeline.checkpoint, study, plan)
        self.test = study.take(rows)
        epochs = self.test.cut(signal)
        epochs.spans  # noqa: B018  (a study with other channels is refused as such, before its clips are looked at)
        check_clip_length(self.info, study)
        if (seen := already_seen(pipeline, self.test)).any():
            raise InputError(
                f"The checkpoint was trained on {seen.sum():,} of the {len(seen):,} clips in {held_out} of "
                f"{study.name} (the first: {self.test.trials['where'][seen.argmax()]}), so they are no test. Give "
                "clips that it has not seen."
            )
        others = study.take(apart_from(study, self.test, signal))
        self.others = others.take(spread(len(others), MAX_LINEAR_CLIPS)) if len(others) >= MIN_CONTROL_CLIPS else None
        data, settings, named = _read(epochs), plan.settings, self.info.person_named(study.name)
        self.person, foreign, warnings = check_epochs(pipeline.checkpoint, epochs, named, data)
        self.preprocess = pipeline.checkpoint.people[self.person].preprocessor
        for row, epoch in enumerate(data):
            epoch[:] = disturbed(epoch, settings.disturbance, signal, self.preprocess.scale, settings.seed + row)
        self.x, self.trials = self.preprocess(data), independent_trials(self.test, signal)
        self.prediction = pipeline.decoder.predict(torch.as_tensor(self.x), self.person, settings.even_attention)

        self.sketches = _sketches(self.test, self.info.frame_size) if study.stimuli else None
        self.seen = Seen.of(pipeline.checkpoint, study, self.test, self.sketches)
        self.confound = confound(others, self.test)
        notes = [f"Tested on {held_out} of {study.name}: {len(self.test):,} clips.", self.seen.sentence, *warnings]
        notes += (
            [FOREIGN] * foreign
            + [simulated_note(self.info)] * study.simulated
            + ([self.confound] if self.confound else [])
        )
        notes += ["Attention was made even."] * settings.even_attention
        notes += [f"A {settings.disturbance} was added to every test epoch."] * (settings.disturbance != "none")
        self.part = Part(study.name, person=study.name, notes=notes, seen=self.seen)

    @cached_property
    def linear(self) -> LinearControl | None:
        if not self.others or not self.plan.linear:
            return None
        return LinearControl(_read(self.others.cut(self.info.signal), self.preprocess), self.x, self.info.signal.sfreq)

    @cached_property
    def shared_classes(self) -> np.ndarray | None:
        """Each test clip's class as a number, if any class has more than one clip."""
        names = class_names(self.test)
        return None if names is None or len(set(names)) == len(names) else pd.factorize(names)[0]

    @cached_property
    def pixel_ridge(self) -> PixelRidge | None:
        return PixelRidge.fit(self.linear, self.others, self.info.frame_size) if self.linear and self.others else None

    def free_linear(self) -> None:
        """The linear control's features take some hundred MB, and the clips need only what `pixel_ridge` keeps."""
        if self.pixel_ridge:
            del self.linear

    def conditioning(self, row: int) -> Conditioning:
        return self.pipeline.condition(self.prediction.take(slice(row, row + 1)))
