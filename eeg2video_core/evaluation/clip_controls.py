"""Controls that are made of training clips alone."""

import numpy as np
import pandas as pd

from eeg2video_core.datasets.labels import class_names
from eeg2video_core.datasets.stimuli import matches, sketch
from eeg2video_core.datasets.study import Study, spread
from eeg2video_core.io.video import Size
from eeg2video_core.parallel import in_parallel

MEAN_CLIPS = 200  # how many are read for the mean clip
CLASS_MEAN_CLIPS, MIN_CLIPS_OF_CLASS = 600, 3  # and for all the classes' means together


def mean_clip(clips: np.ndarray) -> np.ndarray:
    return clips.mean(axis=0, keepdims=True).round().astype(np.uint8)


def sample_clips(training: Study, size: Size) -> np.ndarray:
    return training.take(spread(len(training), MEAN_CLIPS)).clips(size)[:]


def class_means(training: Study, size: Size, classes: np.ndarray, overall: np.ndarray) -> np.ndarray | None:
    """The mean training clip for each of `classes`, or `overall` for one that has no clip. None if none has."""
    if (names := class_names(training)) is None:
        return None
    distinct, which = np.unique(classes, return_inverse=True)
    members = pd.Series(names).groupby(names).indices
    count = max(MIN_CLIPS_OF_CLASS, CLASS_MEAN_CLIPS // len(distinct))
    chosen = {name: members[name][spread(len(members[name]), count)] for name in distinct if name in members}
    if not chosen:
        return None
    means = [mean_clip(training.take(chosen[name]).clips(size)[:]) if name in chosen else overall for name in distinct]
    return np.concatenate(means)[which]


def lookalike_notes(truth: np.ndarray, training: np.ndarray) -> list[str]:
    """Short stretches of different videos may be the same, as six frames of a flashing cell are."""
    ours, theirs = (np.stack(list(in_parallel(sketch, list(clips)))) for clips in (truth, training))
    if not (count := sum(len(rows) > 0 for rows in matches(ours, theirs))):
        return []
    return [f"As six frames alone, at least {count:,} of the {len(truth):,} scored clips also occur outside the test."]
