"""Where the page's answers are computed.

Each stage is cached by all that decides it, so a switch redoes only what lies downstream.
"""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from eeg2video_app.clip_set import ClipSet
from eeg2video_app.library import Library, Source, StoredCheckpoint
from eeg2video_app.loading import load_pipeline
from eeg2video_app.lru import LRUCache
from eeg2video_app.policy import Policy
from eeg2video_app.state import PageState
from eeg2video_app.visitors import Visitor
from eeg2video_core.config import Lesion, Settings, Timing
from eeg2video_core.datasets.simulation.simulator import Simulator
from eeg2video_core.datasets.sources import BUNDLED, bundled_study, open_studies
from eeg2video_core.datasets.study import Study
from eeg2video_core.device import ON_ZERO_GPU
from eeg2video_core.figures.data import Model
from eeg2video_core.pipeline import Pipeline
from eeg2video_core.results import Decoding

if ON_ZERO_GPU:  # its function must be declared before the page starts
    from eeg2video_app.zero_gpu import borrowing_if_large


class ResultCache:
    """A `ClipSet` is itself the key of all that is computed from it."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._pipelines: LRUCache[Pipeline] = LRUCache(6)
        self._studies: LRUCache[list[Study]] = LRUCache(8)
        self._clip_sets: LRUCache[ClipSet] = LRUCache(16)
        self._decodings: LRUCache[Decoding] = LRUCache(48)
        self._models: LRUCache[Model] = LRUCache(64)
        self.epochs: LRUCache[np.ndarray] = LRUCache(4)  # whole test blocks
        self.drawings: LRUCache[str] = LRUCache(128)  # as HTML
        self.small_results: LRUCache[Any] = LRUCache(96)

    def visitor(self, state: PageState) -> Visitor:
        return Visitor.of(state.token, self.policy)

    def library(self, state: PageState) -> Library:
        return Library(self.visitor(state))

    def forget_deleted(self) -> None:
        """What has gone from the disk goes from memory too. Every key holds the paths that it came from."""

        def is_gone(key: Hashable) -> bool:
            if isinstance(key, ClipSet):
                return is_gone(key.source.place)
            return not key.exists() if isinstance(key, Path) else isinstance(key, tuple) and any(map(is_gone, key))

        for cache in vars(self).values():
            if isinstance(cache, LRUCache):
                cache.forget(is_gone)

    def pipeline(self, place: Path | str) -> Pipeline:
        def load() -> Pipeline:
            pipeline = load_pipeline(place, self.policy.public)
            return borrowing_if_large(pipeline) if ON_ZERO_GPU else pipeline

        return self._pipelines.get(place, load)

    def _with_bundled_clips(self, place: Path | str, study: str) -> Pipeline:
        """A checkpoint of a bundled study has its training clips, whatever EEG it is given."""
        return self._pipelines.get(
            (place, study), lambda: self.pipeline(place).with_training_clips(bundled_study(study))
        )

    @staticmethod
    def _study_key(state: PageState, source: Source) -> Hashable:
        return source.place, source.reading, state.noise if source.key == "simulated" else None

    def studies(self, state: PageState, source: Source, timing: Timing) -> list[Study]:
        """Every person in the source, with all their groups."""

        def read() -> list[Study]:
            if source.is_bundled:
                return [
                    Simulator(noise=state.noise).study() if source.key == "simulated" else bundled_study(source.key)
                ]
            with self.visitor(state).confined():
                return open_studies(source.place, source.reading, timing)

        return self._studies.get((self._study_key(state, source), None if source.is_bundled else timing), read)

    def has_its_timing(self, state: PageState, source: Source, checkpoint: StoredCheckpoint) -> bool:
        """Whether the study's clips are as long as the checkpoint's."""
        timing = checkpoint.info.timing
        seconds = self.studies(state, source, timing)[0].trials["duration"].median()
        return bool(np.isclose(seconds, timing.clip_seconds, rtol=0.1))

    def open_clips(self, state: PageState, source: Source, checkpoint: StoredCheckpoint) -> ClipSet:
        person = "" if source.is_bundled else state.person

        def make() -> ClipSet:
            pipeline = self.pipeline(checkpoint.place)
            studies = self.studies(state, source, pipeline.info.timing)
            study = next((each for each in studies if each.name == person), studies[0])
            if checkpoint.study in BUNDLED:
                pipeline = self._with_bundled_clips(checkpoint.place, checkpoint.study)
            is_own_example = source.is_bundled and checkpoint.study == source.key
            with self.visitor(state).confined():
                return ClipSet.of(source, study, pipeline.with_training_clips(study), is_own_example, state.every_clip)

        return self._clip_sets.get((self._study_key(state, source), person, checkpoint.place, state.every_clip), make)

    def clip_set(self, state: PageState) -> ClipSet:
        library = self.library(state)
        return self.open_clips(state, library.source(state.source), library.checkpoint(state.checkpoint))

    def decoding(self, clips: ClipSet, row: int | None, settings: Settings, lesion: Lesion) -> Decoding:
        def decode() -> Decoding:
            if row is None:
                shape = len(clips.signal.ch_names), clips.signal.n_times
                epoch = np.random.default_rng(0).normal(size=shape) * clips.preprocessor.scale[:, None]
            else:
                epoch = clips.epochs[row]
            return clips.pipeline.decode(epoch, clips.person, lesion, settings)

        return self._decodings.get((clips, row, lesion, settings.for_decoding()), decode)

    def run(self, clips: ClipSet, row: int | None, settings: Settings, lesion: Lesion | None = None) -> Model:
        """The model on one clip's EEG; for no row, on white noise of the same size."""
        lesion = lesion or Lesion()

        def generate() -> Model:
            decoding = self.decoding(clips, row, settings, lesion)
            return Model(clips.pipeline, decoding, clips.pipeline.generate(decoding.conditioning, settings))

        return self._models.get((clips, row, lesion, settings), generate)
