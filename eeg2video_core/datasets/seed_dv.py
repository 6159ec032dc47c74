"""SEED-DV as it is downloaded, and the arrays that people cut from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.config import N_FRAMES, Reading
from eeg2video_core.datasets import protocol
from eeg2video_core.datasets.protocol import BLOCK_NAMES, CLIPS_PER_BLOCK, CLIPS_PER_SLOT, N_BLOCKS, N_SLOTS, ORDER
from eeg2video_core.datasets.study import Clips, Study
from eeg2video_core.eeg.channels import SEED_DV
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, reading
from eeg2video_core.io.cache import cached
from eeg2video_core.io.files import checked_file
from eeg2video_core.io.video import Size, Video

LABELS, FLOW = "All_video_label.npy", "All_video_optical_flow_score.npy"
_CLIP_SHAPES = {
    (7, 40, 5): 7,
    (7, 200): 7,
    (280, 5): 7,
    (1400,): 7,
    (6, 40, 5): 6,
    (6, 200): 6,
    (1200,): 6,
    (40, 5): 1,
    (200,): 1,
}


def count_blocks(recording: Recording, options: Reading) -> int:
    """How many of SEED-DV's blocks a bare array holds; 0 if it does not have one of its shapes.

    Many studies have 200 clips of 64 channels, so those are SEED-DV's only if the user gives their order or block.
    """
    if not recording.cap_size or recording.metadata is not None or recording.events:
        return 0
    if np.isclose(recording.seconds, protocol.BLOCK_SAMPLES / protocol.SFREQ):
        return {1: 1, N_BLOCKS: N_BLOCKS}.get(recording.n_segments, 0)
    is_claimed = recording.cap_size == len(SEED_DV) or options.order or options.block
    return _CLIP_SHAPES.get(recording.shape, 0) if is_claimed and np.isclose(recording.seconds, 2) else 0


def protocol_trials(recording: Recording, blocks: Sequence[int], by_class: bool = False) -> pd.DataFrame:
    """A row for each clip of `blocks` (counted from 0), in the order in which the recording holds them."""
    slots = np.argsort(ORDER[blocks], axis=1) if by_class else np.tile(np.arange(N_SLOTS), (len(blocks), 1))
    clip = (slots[..., None] * CLIPS_PER_SLOT + np.arange(CLIPS_PER_SLOT)).ravel()
    block, row = np.repeat(blocks, CLIPS_PER_BLOCK), np.arange(len(clip))
    onsets = np.array([protocol.first_sample(each) for each in clip.tolist()]) / protocol.SFREQ
    return pd.DataFrame(
        {
            "recording": recording.name,
            "segment": row if recording.epoched else row // CLIPS_PER_BLOCK,
            "onset": 0.0 if recording.epoched else onsets,
            "duration": protocol.CLIP_SAMPLES / protocol.SFREQ,
            "trial_type": np.array(protocol.CONCEPTS)[ORDER[block, clip // CLIPS_PER_SLOT]],
            "group": (block + 1).astype(str),
            "block": block + 1,
            "clip": clip,
            "trial": block * N_SLOTS + clip // CLIPS_PER_SLOT,
            "where": [f"block {each + 1}, clip {nth + 1}" for each, nth in zip(block, clip, strict=True)],
        }
    )


def cut_block(path: Path, clips: np.ndarray, size: Size) -> np.ndarray:
    video = Video.open(path)
    frames = np.array([protocol.first_frame(clip) for clip in clips])[:, None] + protocol.FRAME_STEP * np.arange(
        N_FRAMES
    )
    if len(video) <= frames.max():
        raise InputError(f"{path.name} has {len(video):,} frames, but a SEED-DV block has 12,480. Download it again.")
    return video.read(frames.ravel(), size).reshape(len(clips), N_FRAMES, size[1], size[0], 3)


def _read_stimuli(trials: pd.DataFrame, size: Size) -> Clips:
    clips = np.empty((len(trials), N_FRAMES, size[1], size[0], 3), dtype=np.uint8)
    for video, rows in trials.groupby("block_video"):
        path, wanted = Path(video), rows["clip"].to_numpy()
        cut, facts = partial(cut_block, path, wanted, size), path.stat()
        key = path.resolve(), facts.st_size, facts.st_mtime_ns, wanted, size
        clips[rows.index] = cached(cut, *key) if len(wanted) > CLIPS_PER_SLOT else cut()
    return Clips.of(clips)


def with_block_videos(study: Study) -> Study:
    """With its stimuli, if all its clips lie in blocks whose video was found. Any other study is returned as it is."""
    has_all = study.has("block_video") and study.trials["block_video"].notna().all()
    return replace(study, stimuli=_read_stimuli) if has_all and not study.stimuli else study


@dataclass(frozen=True)
class Extras:
    """The metadata and videos, found by their file names, so that the folders may be spelled in any way."""

    files: dict[str, Path]

    @classmethod
    def among(cls, paths: Sequence[Path]) -> "Extras":
        blocks = [f"{block}{suffix}" for block in BLOCK_NAMES for suffix in (".txt", ".mp4")]
        wanted = {name.lower(): name for name in (LABELS, FLOW, *blocks)}
        return cls({wanted[path.name.lower()]: path for path in paths if path.name.lower() in wanted})

    @staticmethod
    def owns(path: Path) -> bool:
        return path.name.lower().startswith("all_video_") or bool(Extras.among([path]).files)

    def _array(self, name: str, columns: int) -> np.ndarray:
        with reading(name, "SEED-DV's metadata"):
            array = np.load(checked_file(self.files[name]), mmap_mode="r")
            if array.shape != (N_BLOCKS, columns) or not np.isfinite(array).all():
                raise InputError(f"{name} should hold ({N_BLOCKS}, {columns}) numbers, but has shape {array.shape}.")
        return np.array(array)

    def _captions(self, path: Path) -> list[str]:
        with reading(path.name, "captions in UTF-8"):
            lines = [
                line.strip() for line in checked_file(path).read_text(encoding="utf-8-sig").splitlines() if line.strip()
            ]
        if len(lines) != CLIPS_PER_BLOCK:
            raise InputError(f"{path.name} has {len(lines)} captions, but a block has {CLIPS_PER_BLOCK} clips.")
        return lines

    def _for_blocks(self, suffix: str, blocks: np.ndarray) -> tuple[dict[int, Path], str]:
        """The file of each block that has one, and the names of those that are missing."""
        names = {block: BLOCK_NAMES[block] + suffix for block in np.unique(blocks).tolist()}
        found = {block: self.files[name] for block, name in names.items() if name in self.files}
        return found, ", ".join(name for block, name in names.items() if block not in found)

    def added_to(self, study: Study) -> Study:
        trials, notes = study.trials.copy(), list(study.notes)
        block, clip = trials["block"].to_numpy() - 1, trials["clip"].to_numpy()
        if LABELS in self.files and not np.array_equal(self._array(LABELS, N_SLOTS), ORDER + 1):
            raise InputError(
                f"{LABELS} differs from SEED-DV's published order. Use the original, or a table of trials."
            )
        if FLOW in self.files:
            trials["fast"] = self._array(FLOW, CLIPS_PER_BLOCK)[block, clip] >= protocol.FAST_FLOW
            notes.append("Found the optical-flow scores, for the motion path.")
        paths, missing = self._for_blocks(".txt", block)
        if paths and missing:
            notes.append(f"Did not use the captions, since {missing} could not be found.")
        elif paths:
            captions = {each: self._captions(path) for each, path in paths.items()}
            trials["caption"] = [captions[each][nth] for each, nth in zip(block, clip, strict=True)]
            notes.append("Found the captions.")
        videos, missing = self._for_blocks(".mp4", block)
        if videos:
            trials["block_video"] = pd.Series(block).map({each: str(path) for each, path in videos.items()})
            notes.append(
                f"Found the true frames of some blocks. Training the structural path also needs {missing}."
                if missing
                else "Found the videos, for the structural path and the true frames."
            )
        return with_block_videos(replace(study, trials=trials, notes=tuple(notes)))


def seed_dv_study(recording: Recording, options: Reading, extras: Extras) -> Study:
    """The order is known, so the array brings its own labels."""
    count, notes = count_blocks(recording, options), []
    blocks = list(range(count)) if count > 1 else [(options.block or N_BLOCKS) - 1]
    form = "cut into clips" if recording.epoched else "uncut"
    notes.append(
        f"Recognised {count} SEED-DV block{'s' * (count > 1)}, {form}, and labelled the clips from the protocol."
    )
    if count == 1 and options.block is None:
        notes.append(f"Assumed that this is block {N_BLOCKS}, the usual test block (--block).")
    if count == N_BLOCKS - 1:
        notes.append("Assumed that these are blocks 1 to 6, the usual training blocks.")
    if recording.epoched and options.order is None:
        notes.append("Assumed that the clips are in presentation order, not sorted by class (--order).")
    trials = protocol_trials(recording, blocks, by_class=recording.epoched and options.order == "class")
    name = recording.name.split(".")[0]
    return extras.added_to(
        Study(name, trials, {recording.name: recording}, simulated=recording.simulated, notes=tuple(notes))
    )
