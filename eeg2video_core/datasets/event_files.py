"""Events that lie in a file of their own: BIDS's events.tsv, or MNE's -eve.fif."""

import re
from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np
import pandas as pd

from eeg2video_core.datasets.trials import LeftOut
from eeg2video_core.eeg.readers.bids import find_sidecar, is_in_tree, sidecar_name
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import reading
from eeg2video_core.io.files import checked_file, is_present
from eeg2video_core.io.tables import lines_of, numbers, read_table

_ENDINGS = ("-eve.fif", "_eve.fif", "-eve.fif.gz", "-eve.txt", "_events.csv")
_MNE_EVENTS = re.compile(r".*[-_]eve\.(fif|fif\.gz|txt)", re.IGNORECASE)


def is_mne_events(path: Path) -> bool:
    return bool(_MNE_EVENTS.fullmatch(path.name))


def events_file_for(recording: Path, given: Sequence[Path]) -> Path | None:
    """BIDS's sidecar, or MNE's: X_raw-eve.fif or X-eve.fif for X_raw.fif. It may also lie in another folder."""
    if sidecar := find_sidecar(recording, "events"):
        return sidecar
    stem = recording.name.removesuffix(".gz").rpartition(".")[0]
    stems = (stem, re.sub(r"[-_](raw|eeg)$", "", stem))
    names = [each + ending for each in stems for ending in _ENDINGS]
    beside = [path for path in map(recording.with_name, names) if is_present(path)]
    elsewhere = [path for path in given if path.name in (*names, sidecar_name(recording, "events"))]
    return next(iter(beside or elsewhere * (len(elsewhere) == 1 and not is_in_tree(recording))), None)


def read_events_file(path: Path, recording: Recording, left_out: LeftOut) -> pd.DataFrame:
    """`onset`, `duration` (NaN if unknown) and `where`, and the file's other columns as text."""
    if is_mne_events(path):
        with reading(path.name, "MNE's events"):
            samples, _, codes = mne.read_events(checked_file(path), verbose="error").T
        places = [f"{path.name}, event {number + 1}" for number in range(len(codes))]
        onsets = (samples - recording.first_sample) / recording.sfreq
        return pd.DataFrame({"onset": onsets, "duration": np.nan, "value": codes.astype(str), "where": places})
    table = read_table(path, {"onset"})
    left_out.count("commented out with #", table.attrs["comments"])
    where = lines_of(table, path.name)
    events = table.assign(
        onset=numbers(table, "onset", where, default=np.nan),
        duration=numbers(table, "duration", where, default=np.nan),
        where=where,
    )
    return left_out.drop(events, events["onset"].isna(), "no onset")
