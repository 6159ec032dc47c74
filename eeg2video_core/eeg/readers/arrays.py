"""Bare arrays in .npy, .npz and .mat files. The shape is all there is to go by."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import io as matlab

from eeg2video_core.config import Reading
from eeg2video_core.eeg.channels import NEUROSCAN_64, SEED_DV
from eeg2video_core.eeg.recording import Recording, in_volts, with_eeg_channels
from eeg2video_core.errors import InputError
from eeg2video_core.files import check_size

SUFFIXES = (".npy", ".npz", ".mat")
SIMULATED_MARK = b"Simulated by EEG2Video"  # after the data of a .npy, where NumPy does not look
ASSUMED_SFREQ = 200.0
LONGEST_EPOCH = 10.0  # seconds; a longer array is a continuous recording
MOST_CHANNELS = 512
CAPS = {62: ("SEED-DV's channels", SEED_DV), 64: ("the Neuroscan cap with M1 and M2", NEUROSCAN_64)}
_WINDOWS = {(7, 62, 100), (3, 62, 200)}
_RATE_KEYS, _NAME_KEYS = ("sfreq", "fs", "srate", "sampling_rate"), ("ch_names", "channels")


def _header_bytes(file: IO[bytes], name: str) -> int:
    """How many bytes of data a .npy header announces."""
    if file.read(1) == b"\x80":
        raise InputError(f"{name} is a pickle, which could run code, so it is never read. Save it with numpy.save.")
    file.seek(0)
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled objects, which are never read. Save a plain array of numbers.")
    return math.prod(shape) * dtype.itemsize


def check_mat_size(path: Path) -> None:
    if matlab.matlab.matfile_version(path)[0] < 2:
        sizes = [math.prod(shape) * (4 if kind == "single" else 8) for _, shape, kind in matlab.whosmat(path)]
    else:
        import h5py

        sizes = []
        with h5py.File(path) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_size(sum(sizes), f"{path.name}, unpacked,")


def _variables(path: Path) -> dict[str, np.ndarray]:
    """Sizes are checked from the headers before anything is allocated. A .npy is mapped, never loaded."""
    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                check_size(n_bytes := _header_bytes(file, path.name), path.name)
                if path.stat().st_size < file.tell() + n_bytes:
                    raise InputError(f"{path.name} is cut short: it should hold {n_bytes:,} bytes. Copy it again.")
            return {"": np.load(path, mmap_mode="r")}
        case ".npz":
            with zipfile.ZipFile(path) as archive:
                n_bytes = sum(_header_bytes(archive.open(member), path.name) for member in archive.namelist())
            check_size(n_bytes, f"{path.name}, unpacked,")
            with np.load(path) as arrays:
                return dict(arrays)
    from pymatreader import read_mat

    check_mat_size(path)
    variables = read_mat(path)
    for struct in [value for value in variables.values() if isinstance(value, dict)]:
        variables |= struct
    plain = {key: value for key, value in variables.items() if not key.startswith("__")}
    return {key: np.asarray(value, dtype=object if isinstance(value, list) else None) for key, value in plain.items()}


def _the_eeg(variables: dict[str, np.ndarray], name: str) -> str:
    sizes = {key: array.size for key, array in variables.items() if array.ndim >= 2 and array.dtype.kind in "fiu"}
    if not any(sizes.values()):
        raise InputError(f"{name} holds no array of real numbers with a shape like (channels, samples).")
    largest, *others = sorted(sizes, key=lambda key: -sizes[key])
    if others and sizes[others[0]] > 0.1 * sizes[largest]:
        raise InputError(f"{name} holds several large arrays ({largest}, {others[0]}). Save the EEG in a file alone.")
    return largest


def _refuse_features(shape: tuple[int, ...], name: str) -> None:
    rows, columns = shape[-2:]
    if (columns == 5 and rows in CAPS) or (rows, columns) == (5, 62) or (columns == 62 * 5 and rows not in CAPS):
        raise InputError(
            f"{name} holds 5 values a channel, which looks like DE or PSD features. Decoding needs the waveform: "
            "give the file from the EEG folder, or clips of shape (62, 400)."
        )


def _rejoin(windows: np.ndarray) -> np.ndarray:
    """Half-overlapping windows (n, channels, samples) back to (channels, samples)."""
    half = windows.shape[-1] // 2
    return np.concatenate([*windows[..., :half], windows[-1, :, half:]], axis=-1)


def from_array(array: np.ndarray, name: str, options: Reading, mapped: Path | None = None) -> Recording:
    """Read an array's shape as (..., channels, samples). `mapped` is its file, if it is a memory map."""
    if array.ndim < 2 or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(f"{name} is not an array of real numbers with a shape like (channels, samples).")
    _refuse_features(array.shape, name)
    notes = [f"Found an array of shape {array.shape}, {array.dtype.name}."]
    rows, columns = array.shape[-2:]
    expected = {len(options.channels)} if options.channels else CAPS
    turned = rows not in expected and (columns in expected or rows > columns)
    matlab_order = array.ndim == 3 and array.shape[0] in expected and rows not in expected and columns not in expected
    matlab_order &= rows > columns or columns > MOST_CHANNELS

    stored: Any = array.dtype, "r", getattr(array, "offset", 0), array.shape, "F" if np.isfortran(array) else "C"

    def view() -> np.ndarray:
        """A new map each time, so that pages once read do not stay in memory."""
        data = np.memmap(mapped, *stored).view(np.ndarray) if mapped else array
        return data.transpose(2, 0, 1) if matlab_order else data.swapaxes(-1, -2) if turned else data

    if matlab_order or turned:
        notes.append(f"Read it as {'(channels, samples, epochs)' if matlab_order else 'samples by channels'}.")
    *lead, n_channels, n_times = view().shape
    if n_channels > MOST_CHANNELS:
        raise InputError(f"{name} has shape {array.shape}, and neither of its last two axes can be channels.")
    windowed = view().shape[-3:] in _WINDOWS
    if windowed:
        first = view()[(0,) * (len(lead) - 1)]
        windowed = np.array_equal(first[:-1, :, n_times // 2 :], first[1:, :, : n_times // 2], equal_nan=True)
    if windowed:
        notes.append(f"Joined each clip's {lead[-1]} half-overlapping windows.")
        lead, n_times = lead[:-1], n_times // 2 * (lead[-1] + 1)

    def read(segment: int, start: int, stop: int) -> np.ndarray:
        data = view()[np.unravel_index(segment, lead)] if lead else view()
        return np.array((_rejoin(data) if windowed else data)[:, start:stop], dtype=np.float64)

    sfreq = options.sfreq or ASSUMED_SFREQ
    if options.sfreq is None:
        notes.append(f"Assumed a rate of {sfreq:g} Hz (--sfreq).")
    cap, names = CAPS.get(n_channels, ("", tuple(map(str, range(1, n_channels + 1)))))
    if options.channels is None:
        notes.append(
            f"Assumed that the rows are {cap} (--channels)." if cap else "The channels have no names (--channels)."
        )
    recording = Recording(name, sfreq, names, math.prod(lead), n_times, read, named=bool(cap), shape=tuple(lead))
    epoched = n_times <= LONGEST_EPOCH * sfreq or (recording.n_segments > 1 and n_times <= 3 * LONGEST_EPOCH * sfreq)
    return in_volts(with_eeg_channels(replace(recording, epoched=epoched).noting(*notes), options.channels), options)


def read(path: Path, options: Reading) -> Recording:
    variables = _variables(path)
    eeg = variables[_the_eeg(variables, path.name)]
    told = {key.lower(): value for key, value in variables.items()}
    rate = next((float(told[key].item()) for key in _RATE_KEYS if key in told and told[key].size == 1), None)
    names = next(
        (tuple(map(str, told[key].ravel())) for key in _NAME_KEYS if key in told and told[key].dtype.kind in "UO"), None
    )
    options = Reading(**options.model_dump() | {"sfreq": options.sfreq or rate, "channels": options.channels or names})
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(SIMULATED_MARK)))
        simulated = file.read() == SIMULATED_MARK
    return replace(
        from_array(eeg, path.name, options, path if isinstance(eeg, np.memmap) else None), simulated=simulated
    )
