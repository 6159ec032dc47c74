"""The clips on offer: one person's EEG as one checkpoint sees it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from eeg2video_app.library import Source
from eeg2video_core.checkpoint.checks import readable_sample
from eeg2video_core.config import N_FRAMES, Signal
from eeg2video_core.datasets.folders import media_in
from eeg2video_core.datasets.labels import class_names
from eeg2video_core.datasets.seed_dv import Extras, with_block_videos
from eeg2video_core.datasets.splits import natural
from eeg2video_core.datasets.study import Epochs, Study
from eeg2video_core.eeg.preprocessing import Preprocessor
from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.held_out import already_seen
from eeg2video_core.evaluation.plan import held_out_clips
from eeg2video_core.io.video import SAFE_FPS, Size, read_clip
from eeg2video_core.pipeline import Pipeline

MAX_ICA_EPOCHS = 60


def _in_its_own_channels(study: Study) -> Epochs:
    seconds = {key: recording.n_times / recording.sfreq for key, recording in study.recordings.items()}
    room = (study.trials["recording"].map(seconds) - study.trials["onset"].fillna(0)).min()
    start, stop = study.signal().window
    return study.cut(study.signal((max(start, 0) if stop > 0 else start, min(stop, room))))


@dataclass(frozen=True, eq=False)
class ClipSet:
    """If the checkpoint cannot read this EEG at all, `misfit` says why, and the epochs keep their own channels."""

    source: Source
    whole: Study  # with the clips that are not on offer
    pipeline: Pipeline
    epochs: Epochs
    person: int = 0
    foreign: bool = False
    warnings: tuple[str, ...] = ()  # about faults of the signal, or a person who had to be guessed
    misfit: str | None = None
    is_its_study: bool = False  # the checkpoint was trained on some of `whole`

    @classmethod
    def of(cls, source: Source, study: Study, pipeline: Pipeline, is_own_example: bool, every_clip: bool) -> "ClipSet":
        """Of a study that the checkpoint was trained on, only the clips that it held out are offered.

        With `is_own_example`, it is known to be the checkpoint's person, however the simulated noise is set.
        """
        signal = pipeline.info.signal
        try:
            study.cut(signal).spans  # noqa: B018  (it fails if the channels or the window do not fit)
        except InputError as error:
            return cls(source, study, pipeline, _in_its_own_channels(study), foreign=True, misfit=str(error))
        is_its_study = is_own_example or bool(already_seen(pipeline, study).any())
        offered = study
        if (is_its_study or source.is_bundled) and not every_clip:
            offered = with_block_videos(held_out_clips(pipeline.checkpoint, study))
        clips = cls(source, study, pipeline, offered.cut(signal), is_its_study=is_its_study)
        if is_own_example:
            return clips
        person, foreign, warnings = pipeline.check_epochs(clips.epochs, study.name)
        return replace(clips, person=person, foreign=foreign, warnings=tuple(warnings))

    @property
    def study(self) -> Study:
        return self.epochs.study

    @property
    def signal(self) -> Signal:
        return self.epochs.signal

    @property
    def preprocessor(self) -> Preprocessor:
        return self.pipeline.checkpoint.people[self.person].preprocessor

    @cached_property
    def on_its_own(self) -> tuple[Epochs, Preprocessor]:
        """For foreign EEG: its own channels, and an ICA that is fitted to it."""
        epochs = _in_its_own_channels(self.study)
        sample = readable_sample(epochs, MAX_ICA_EPOCHS)
        return epochs, Preprocessor.fit(sample, list(sample), epochs.signal)

    def check_first_epoch(self) -> None:
        self.epochs[0]

    def row(self, clip_number: int) -> int:
        return min(clip_number, len(self.study)) - 1

    @cached_property
    def labels(self) -> np.ndarray | None:
        return class_names(self.study)

    @cached_property
    def seen(self) -> np.ndarray:
        """Whether each clip's EEG was trained on."""
        return already_seen(self.pipeline, self.study) if self.is_its_study else np.zeros(len(self.study), dtype=bool)

    @property
    def flickers(self) -> bool:
        """Such clips are never played. Their frames are laid side by side instead."""
        too_fast = N_FRAMES / min(self.study.trials["duration"].min(), self.pipeline.info.clip_seconds) > 2 * SAFE_FPS
        return bool(too_fast) or self.source.key.startswith("flicker")

    def true_clip_folder(self, row: int) -> Path:
        """Where, within an upload, the true clip that a visitor gave for this one epoch lies."""
        epoch = self.study.name, *map(str, self.study.trials.loc[row, ["recording", "segment", "onset"]])
        return Path("true clips", hashlib.sha256(repr(epoch).encode()).hexdigest()[:16])

    @cached_property
    def loose_media(self) -> list[Path]:
        """Pictures and videos that came with the EEG, but that nothing in it names."""
        place = self.source.place
        if not self.source.upload or self.whole.stimuli or not isinstance(place, Path):
            return []
        return sorted((each for each in media_in(place) if not Extras.owns(each)), key=lambda each: natural(str(each)))

    def true_clip_file(self, row: int) -> Path | None:
        """Loose media are the true clips, in the order of their names, if there is one for each epoch."""
        given = (self.source.upload.folder / self.true_clip_folder(row)).glob("*") if self.source.upload else []
        one_each = len(self.loose_media) == len(self.whole) == len(self.study)
        return next(iter(given), self.loose_media[row] if one_each else None)

    def truth(self, row: int, size: Size) -> np.ndarray | None:
        if file := self.true_clip_file(row):
            return read_clip(file, N_FRAMES, size)
        clip = with_block_videos(self.study.take([row]))
        return clip.clips(size)[0] if clip.stimuli else None

    def neighbours(self, row: int, seconds: float) -> list[int]:
        """The clips of the same trial that fill `seconds`, this one among them."""
        trials = self.study.trials
        same = trials.index[trials["trial"] == trials["trial"][row]].tolist()
        count = max(1, round(seconds / trials["duration"][row]))
        first = max(0, min(same.index(row) // count * count, len(same) - count))
        return same[first : first + count]
