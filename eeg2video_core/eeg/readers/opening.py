"""Open a file with MNE, after the checks that MNE does not make: that it is whole, and that its parts are there."""

import re
from pathlib import Path
from typing import TypeAlias

import mne
import numpy as np
import pandas as pd

from eeg2video_core.eeg.channels import named_as_eeg
from eeg2video_core.eeg.readers.marks import marker_names
from eeg2video_core.eeg.readers.variables import read_mat
from eeg2video_core.errors import InputError, NotEEGError, reading
from eeg2video_core.io.files import allowed, checked_file, is_present

Opened: TypeAlias = mne.io.BaseRaw | mne.BaseEpochs  # noqa: UP040  # isinstance refuses a `type` alias


def _start(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def _neuroscan(path: Path) -> mne.io.BaseRaw:
    """The header does not say whether samples have 16 or 32 bits, and the wrong choice opens without an error.

    Read as 16, a 32-bit file alternates between two sets of channels, so a sample is far from the very next one.
    """
    if _start(path, 4) in (b"RIFF", b"RF64"):
        raise InputError(f"{path.name} is ANT Neuro's .cnt, not Neuroscan's. Export it as BrainVision or EDF.")
    narrow = mne.io.read_raw_cnt(path, data_format="int16", recompute_n_samples=True)
    data = narrow.get_data(stop=min(narrow.n_times, 20_000))
    next_one, next_but_one = (np.abs(data[:, lag:] - data[:, :-lag]).mean(axis=1) for lag in (1, 2))
    if (next_one > 1.1 * next_but_one).mean() < 0.25:
        return narrow
    return mne.io.read_raw_cnt(path, data_format="int32", recompute_n_samples=True)


def _check_no_pauses(path: Path, header: bytes, offset: int, record_bytes: int) -> None:
    """MNE joins the records of an EDF+D, which would shift the events after a pause.

    Each record states its own time, `offset` bytes from its start.
    """
    last, times = int(header[236:244]) - 1, []
    with path.open("rb") as file:
        for record in (0, max(last, 0)):
            file.seek(int(header[184:192]) + record * record_bytes + offset)
            times.append(float(file.read(32).split(b"\x14")[0]))
    if times[1] - times[0] > max(last, 0) * float(header[244:252]) + 1e-3:
        raise InputError(f"{path.name} has pauses (EDF+D). Split it into continuous files, for example in EDFbrowser.")


def _edf(path: Path) -> mne.io.BaseRaw:
    """MNE shortens a truncated file to what is there, and brings all channels to the rate of the fastest."""
    if _start(path, 11) == b"SR_RESEARCH":
        raise NotEEGError(f"{path.name} is an EyeLink eye tracker's file, not the European Data Format.")
    with path.open("rb") as file:
        header = file.read(256)
        names = [file.read(16).decode("latin-1").strip() for _ in range(int(header[252:256]))]
        file.seek(256 + 216 * len(names))
        lengths = [int(file.read(8)) for _ in names]  # samples in each record
    record_bytes = sum(lengths) * (3 if path.suffix.lower() == ".bdf" else 2)
    if path.stat().st_size < (expected := int(header[184:192]) + int(header[236:244]) * record_bytes):
        raise InputError(f"{path.name} is cut short: {path.stat().st_size:,} of {expected:,} bytes. Copy it again.")
    if header[192:197] == b"EDF+D":
        _check_no_pauses(path, header, 2 * sum(lengths[: names.index("EDF Annotations")]), record_bytes)
    eeg = {length for length, is_eeg in zip(lengths, named_as_eeg(names), strict=True) if is_eeg} or set(lengths)
    needed = eeg | {lengths[names.index(name)] for name in marker_names(names)}
    others = [name for name, length in zip(names, lengths, strict=True) if length not in needed and "Annot" not in name]
    # Slower channels are resampled as they are read, which spoils the ends of each piece unless they are read whole.
    return mne.io.read_raw(path, exclude=others, preload=len(needed) > 1)


def _part(header: Path, named: str, suffix: str) -> Path:
    """Renaming a recording leaves the old names in its header, so a part with the header's own name also serves."""
    written = header.parent / named.strip().replace("$b", header.stem)
    for part in (allowed(written), header.with_suffix(written.suffix or suffix)):
        if is_present(part):
            return checked_file(part).absolute()
    raise InputError(f"{header.name} needs {written.name}, which is not beside it. Give all parts of the recording.")


def _brainvision(path: Path) -> mne.io.BaseRaw:
    text = path.read_text(encoding="utf-8", errors="replace")
    parts: dict[str, Path | bool] = {"marker_fname": False}
    for key, suffix in (("Data", ".eeg"), ("Marker", ".vmrk")):
        found = re.search(rf"(?im)^\s*{key}File\s*[=:][ \t]*(\S.*)$", text)
        if found or key == "Data":
            parts[f"{key.lower()}_fname"] = _part(path, found[1] if found else path.stem + suffix, suffix)
    return mne.io.read_raw_brainvision(path, overrides=parts)


def _eeglab(path: Path) -> Opened:
    content = read_mat(path)
    fields = content.get("EEG", content)
    if isinstance(fields.get("data"), str):
        data = _part(path, fields["data"], ".fdt")
        if data.stat().st_size < (expected := 4 * int(fields["nbchan"] * fields["pnts"] * fields["trials"])):
            raise InputError(f"{data.name} is cut short: {data.stat().st_size:,} of {expected:,} bytes. Copy it again.")
    if fields.get("trials", 1) <= 1:
        return mne.io.read_raw_eeglab(path)
    epochs, listed = mne.read_epochs_eeglab(path), fields.get("epoch")
    if isinstance(listed, dict) and {"eventtype", "eventlatency"} <= listed.keys():
        # MNE joins the names of all events in an epoch. Its class is the one at time 0.
        pairs = zip(listed["eventtype"], listed["eventlatency"], strict=True)
        kinds = [np.atleast_1d(names)[np.abs(latencies).argmin()] for names, latencies in pairs]
        epochs.metadata = pd.DataFrame({"value": kinds})
    return epochs


def _fif(path: Path) -> Opened:
    if other := re.search(r"[-_](ave|cov|ica|proj|fwd|inv|trans|src|bem|eve|annot)\.fif", path.name):
        raise NotEEGError(
            f"{path.name} is one of MNE's {other[0]} files, not a recording. Give the raw or epochs file."
        )
    try:
        return mne.io.read_raw_fif(path)
    except ValueError as error:
        if "Split raw file" in str(error):
            raise InputError(f"{path.name} is split into parts, and one is not beside it. Give them all.") from error
        if "No raw data" not in str(error):
            raise
    epochs = mne.read_epochs(path, preload=False)
    for part in epochs._raw:  # a split file names its next part, and MNE lists those only here
        allowed(Path(part.fid.name))
    return epochs


def open_with_mne(path: Path) -> Opened:
    suffix = path.suffix.lower()
    readers = {".cnt": _neuroscan, ".edf": _edf, ".bdf": _edf, ".vhdr": _brainvision, ".fif": _fif, ".gz": _fif}
    reader = _eeglab if suffix in (".set", ".mat") else readers.get(suffix, mne.io.read_raw)
    with reading(path.name, f"a {suffix} recording"):
        return reader(path)


def is_later_part(path: Path) -> bool:
    """MNE splits a large X.fif into X-1.fif and so on, or into split-01, split-02, and reads all through the first."""
    name = re.sub(r"(raw|eeg|epo|sss)-\d+\.fif$", r"\1.fif", path.name)
    first = path.with_name(re.sub(r"_split-\d+(_.*\.fif)$", r"_split-01\1", name))
    return first != path and is_present(first)
