"""Open one EEG file, whatever its format."""

from dataclasses import replace
from pathlib import Path

from eeg2video_core.config import Reading
from eeg2video_core.eeg.readers import arrays, lab, logs
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, reading
from eeg2video_core.files import checked_file

_READERS = (
    dict.fromkeys(arrays.SUFFIXES, arrays.read)
    | dict.fromkeys(lab.SUFFIXES, lab.read)
    | dict.fromkeys(logs.SUFFIXES, logs.read)
)
SUFFIXES = tuple(_READERS)
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_recording(path: Path, options: Reading | None = None) -> Recording:
    """Only the header and a few seconds are read here; a text log is read whole."""
    suffix, name = checked_file(path).suffix.lower(), path.name
    if suffix in _PICKLES:
        raise InputError(f"{name} is a pickle, which could run code, so it is never read. Save it with numpy.save.")
    if suffix not in _READERS:
        raise InputError(f"{name} is not a known kind of EEG file. These are read: {' '.join(SUFFIXES)}.")
    with reading(name, f"a {suffix} recording"):
        recording = _READERS[suffix](path, options or Reading())
    return replace(recording, read=reading(name, f"a {suffix} recording")(recording.read))
