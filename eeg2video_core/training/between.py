"""Further training clips, cut between those of a study. Where clips follow one another, any frame can start one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eeg2video_core.config import N_FRAMES, Signal
from eeg2video_core.datasets.study import Study, spread

MAX_CLIPS = 48_000


def clips_between(study: Study, signal: Signal) -> Study | None:
    """For each clip that its video's next clip follows at once: the five that start one to five frames later.

    Their EEG and frames lie within those of the two clips, so they reach nothing that is held out. The column `offset`
    counts those frames, and `parent` is the row of the first of the two.
    """
    if not (study.has("stim_file") and study.has("stim_onset")):
        return None
    trials = study.trials.assign(parent=np.arange(len(study))).sort_values(["trial", "onset"])
    following = trials.groupby("trial")["stim_onset"].shift(-1)
    continued = (following - trials["stim_onset"] - trials["duration"]).abs() < 1e-3
    parents = trials[continued & (trials["duration"] <= signal.window[1] - signal.window[0] + 1e-6)]
    if parents.empty:
        return None
    offsets = range(1, N_FRAMES)
    parents = parents.iloc[spread(len(parents), MAX_CLIPS // len(offsets))]
    clips = pd.concat([parents.assign(offset=offset) for offset in offsets], ignore_index=True)
    late = clips["offset"] * clips["duration"] / N_FRAMES
    return replace(study, trials=clips.assign(onset=clips["onset"] + late, stim_onset=clips["stim_onset"] + late))
