"""Score generated clips: ours, or two folders from any method."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.perceptual import check_extras, extra_results
from eeg2video_core.evaluation.pixels import WINDOW, Comparison, pixel_tallies
from eeg2video_core.evaluation.report import Gallery, Part, Report
from eeg2video_core.evaluation.statistics import Tally, correlation
from eeg2video_core.progress import track
from eeg2video_core.studies.splits import natural
from eeg2video_core.video import VIDEOS, Video, read_clip

MOST_BYTES = 4 * 1024**3


def mean_clip(clips: np.ndarray) -> np.ndarray:
    return clips.mean(axis=0, keepdims=True).round().astype(np.uint8)


def add_clip_results(
    part: Part, comparison: Comparison, captions: list[str], extras: Sequence[str]
) -> dict[str, Tally]:
    """Returns the pixel scores among them."""
    pixels = pixel_tallies(comparison)
    results, skipped = extra_results(comparison, extras)
    part.results |= pixels | results
    part.skipped |= skipped
    part.gallery = Gallery(captions, comparison.outputs, comparison.truth, correlation(pixels["pixel_r"].own))
    return pixels


def _clips_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    paths = [path for path in folder.iterdir() if path.suffix.lower() in VIDEOS and not path.name.startswith(".")]
    stems = [path.stem for path in paths]
    if twice := [stem for stem in stems if stems.count(stem) > 1]:
        raise InputError(f"{folder} holds two clips called {twice[0]}. Clips are paired by name, so keep one.")
    return dict(sorted(zip(stems, paths, strict=True), key=lambda pair: natural(pair[0])))


def score(generated: Path | str, true: Path | str, extras: Sequence[str] = (), clips_per_trial: int = 1) -> Report:
    """Clips are paired by name, and compared at the true clips' size.

    Where a pair differs in length, as many frames as the shorter has are spread over each.
    """
    check_extras(extras)
    ours, theirs = _clips_in(Path(generated)), _clips_in(Path(true))
    if unpaired := [
        f"{name} is only in {generated if name in ours else true}" for name in sorted(ours.keys() ^ theirs.keys())
    ]:
        raise InputError(
            f"Clips are paired by name, but {unpaired[0]}"
            + f", and {len(unpaired) - 1} more lack a partner" * (len(unpaired) > 1)
            + "."
        )
    if len(theirs) < 2:
        raise InputError(
            f"{true} needs at least two clips (GIF or MP4), since every score stands beside its shuffled control."
        )
    videos = [Video.open(path) for path in (*theirs.values(), *ours.values())]
    size, count = videos[0].size, min(map(len, videos))
    if odd := [video for video in videos[: len(theirs)] if video.size != size]:
        raise InputError(
            f"The true clips must share one size, but {odd[0].path.name} is {odd[0].size} and "
            f"{videos[0].path.name} is {size}."
        )
    if min(size) < WINDOW or len(videos) * count * size[0] * size[1] * 3 > MOST_BYTES:
        raise InputError(
            f"Clips must be at least {WINDOW} px wide, and come to under 4 GB of pixels. Score fewer at once."
        )
    truth, outputs = (
        np.stack([read_clip(paths[name], count, size, crop=False) for name in track(list(theirs), "reading clips")])
        for paths in (theirs, ours)
    )
    part = Part(
        "clips",
        notes=[f"Compared {count} frames of each clip at {size[0]} × {size[1]} px. Guessing is the mean true clip."],
    )
    if short := [video for video in videos if len(video) == count < max(map(len, videos))]:
        part.notes.append(
            f"The clips differ in length, and the shortest, {short[0].path.name}, sets the number of frames."
        )
    comparison = Comparison(outputs, truth, {"baseline": mean_clip(truth)}, np.arange(len(truth)) // clips_per_trial)
    add_clip_results(part, comparison, list(theirs), extras)
    if count < 2:
        del part.results["frame_error"]
    return Report.of(f"{Path(generated).name} against {Path(true).name}", [part])
