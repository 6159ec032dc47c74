"""Write a simulated study of a user's own videos or pictures, as a table of trials."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.config import N_FRAMES
from eeg2video_core.datasets.folders import media_in
from eeg2video_core.datasets.protocol import CLIP_SAMPLES, N_BLOCKS, SFREQ
from eeg2video_core.datasets.simulation import brain, head
from eeg2video_core.datasets.simulation.pans import CLIP_SECONDS, clips_of
from eeg2video_core.datasets.simulation.scenes import SIZE
from eeg2video_core.datasets.simulation.simulator import Simulator
from eeg2video_core.datasets.splits import natural
from eeg2video_core.eeg.channels import SEED_DV
from eeg2video_core.eeg.readers.arrays import SIMULATED_MARK
from eeg2video_core.errors import InputError, listing
from eeg2video_core.io.tables import write_table
from eeg2video_core.io.video import resized, write_mp4
from eeg2video_core.progress import note, track

MIN_FILES_OF_CLASS = 3  # one each for training, validation and the test
MAX_FILES = 5000
PAUSE, MARGIN = 100, 1200  # samples between two clips, and at each end of a block


def stimuli_by_class(folder: Path) -> dict[Path, list[Path]]:
    """For each class's folder, its videos and pictures in the order of their names."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --stimuli a folder that holds a folder for each class.")
    files = sorted(media_in(folder), key=lambda path: natural(path.as_posix()))
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} holds {len(files):,} videos and pictures. The limit is {MAX_FILES:,}: give fewer.")
    classes: dict[Path, list[Path]] = {}
    for path in files:
        if path.parent != folder:
            classes.setdefault(folder / path.relative_to(folder).parts[0], []).append(path)
    if len(classes) < 2:
        raise InputError(
            f"{folder} has videos or pictures in {len(classes)} folder(s), and at least two classes are needed. Put "
            "each class's files in a folder of its own, such as cat/1.jpg and dog/1.mp4."
        )
    if small := [each.name for each, paths in classes.items() if len(paths) < MIN_FILES_OF_CLASS]:
        raise InputError(
            f"Too few files in {listing(small)}: a class needs {MIN_FILES_OF_CLASS}, since training, validation and "
            "the test each get their own. Add files, or cut a long video into several."
        )
    if loose := [path.name for path in files if path.parent == folder]:
        note(f"Left out {listing(loose)}, which lie in no class's folder.")
    return classes


def _visual_input(clip: np.ndarray) -> brain.VisualInput:
    from eeg2video_core.io.flow import optical_flow
    from eeg2video_core.io.shrinking import shrunk

    frames = resized(clip, (SIZE, SIZE))
    right, down = SIZE * optical_flow(shrunk(frames[None]))[0].numpy().mean(axis=(2, 3)).sum(axis=0)
    return brain.VisualInput.of(frames, (float(right), float(down)))


def _write_stimuli(out: Path, classes: Mapping[Path, Sequence[Path]]) -> pd.DataFrame:
    """A video for each file, with its clips in a row. Returns a row for each clip.

    A file is shown in one block only, and a class's last files come in the last block.
    """
    n_blocks = min(N_BLOCKS, max(map(len, classes.values())))
    files = [(label, folder, nth) for label, folder in enumerate(classes) for nth in range(len(classes[folder]))]
    rows = []
    for label, folder, nth in track(files, "videos"):
        path, count = classes[folder][nth], len(classes[folder])
        clips = clips_of(path, np.random.default_rng([0x0571, 0, label, nth]))
        name = f"stimuli/{path.relative_to(folder.parent).as_posix()}.mp4"
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_mp4(out / name, np.concatenate(clips), N_FRAMES / CLIP_SECONDS, preset="veryfast")
        block = n_blocks - (count - 1 - nth) * n_blocks // count
        shared = {"trial_type": folder.name, "label": label, "stim_file": name, "group": block}
        rows += [
            shared | {"stim_onset": number * CLIP_SECONDS, "seen": _visual_input(clip)}
            for number, clip in enumerate(clips)
        ]
    return pd.DataFrame(rows)


def _write_recording(path: Path, volts: np.ndarray) -> None:
    np.savez(buffer := io.BytesIO(), eeg=volts.astype(np.float32), sfreq=SFREQ, ch_names=np.array(SEED_DV))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = SIMULATED_MARK  # a zip file ends with its comment
    path.write_bytes(buffer.getvalue())


def _write_block(out: Path, clips: pd.DataFrame, simulator: Simulator, who: head.Person, block: int) -> pd.DataFrame:
    """One person watches the clips in a random order. Returns the block's trials."""
    rng = np.random.default_rng([0x0571, 1, simulator.person, block])
    clips = clips.sample(frac=1, random_state=rng)
    starts = MARGIN + (CLIP_SAMPLES + PAUSE) * np.arange(len(clips))
    n_times = int(starts[-1]) + CLIP_SAMPLES + PAUSE + MARGIN
    microvolts = simulator.background_gain * brain.background(who, n_times, rng)
    for start, seen, label in zip(starts, clips["seen"], clips["label"], strict=True):
        response = brain.evoked(who, seen, who.object_responses[label], rng)
        microvolts[:, start : start + CLIP_SAMPLES] += response / simulator.response_loss
    person = f"sub{simulator.person}"
    recording = f"EEG/{person}_block{block}.npz"
    _write_recording(out / recording, 1e-6 * microvolts)
    return clips.assign(recording=recording, onset=starts / SFREQ, duration=CLIP_SECONDS, participant_id=person)


def write_own_study(out: Path, classes: Mapping[Path, Sequence[Path]], simulators: Sequence[Simulator]) -> None:
    """The brain responds to each clip's own brightness, colour and optical flow, and to its class."""
    blocks = list(_write_stimuli(out, classes).groupby("group"))
    (out / "EEG").mkdir()
    trials = []
    for simulator in simulators:
        who = head.person(simulator.person, tuple(folder.name for folder in classes))
        for block, clips in track(blocks, f"EEG of sub{simulator.person}"):
            trials.append(_write_block(out, clips, simulator, who, int(str(block))))
    columns = ["recording", "onset", "duration", "trial_type", "stim_file", "stim_onset", "group", "participant_id"]
    write_table(pd.concat(trials)[columns], out / "trials.csv")
