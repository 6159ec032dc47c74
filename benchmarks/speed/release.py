"""The present code beside the first release: `evaluate`, and encoding natural stimuli."""

import io
import subprocess
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.measure import Row, Timing, python, typical
from eeg2video_core import simulate
from eeg2video_core.training.autoencoder import photographs, random_crop

RELEASE, ROOT = "4069665", Path(__file__).parents[2]
N_CLASSES, N_PICTURES = 10, 15  # each picture gives two clips
# The release asks the processor for bfloat16, and would emulate it where it is switched off.
_START = """
import os, sys, time, torch
os.environ["EEG2VIDEO_HOME"], sys.path[0] = sys.argv.pop(1), sys.argv.pop(1)
if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
    torch.cpu._is_avx512_bf16_supported = lambda: False
"""
_COMMAND = "from eeg2video_core.cli import main; main()"
_ENCODE = """
from eeg2video_core.{datasets}.sources import open_studies
from eeg2video_core.{generation}.backbone import Backbone
from eeg2video_core.latents import latents_of
study, backbone, began = open_studies(sys.argv[1])[0], Backbone.load(), time.perf_counter()
latents_of(study, backbone, (128, 128))
open(sys.argv[2], "w").write(str(time.perf_counter() - began))
"""


def _write_study(scratch: Path) -> Path:
    rng, photos = np.random.default_rng(0), [photo for photo in photographs() if min(photo.shape[:2]) >= 256]
    for label in range(N_CLASSES):
        (folder := scratch / "photos" / f"class-{label}").mkdir(parents=True)
        for number in range(N_PICTURES):
            Image.fromarray(random_crop(photos, 256, rng)).save(folder / f"{number}.png")
    return simulate(scratch / "study", stimuli=scratch / "photos") / "trials.csv"


def _bracketed(work: str, baseline: Callable[[], Timing], ours: Callable[[], Timing]) -> Row:
    """Ours runs before the baseline and after it, and its mean counts, since a shared machine's speed drifts."""
    before, theirs, after = ours(), baseline(), ours()
    return Row(work, theirs, typical([before, after]), f"ours {before.seconds:.3g} and {after.seconds:.3g} s")


def rows(scratch: Path) -> list[Row]:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(released := scratch / "release", filter="data")
    homes = (scratch / f"home-{number}" for number in range(100))  # so that no run finds another's cache

    def evaluate(code: Path, clips: int) -> Timing:
        return python("-c", _START + _COMMAND, next(homes), code, "evaluate", *["simulated"] * 2, f"--clips={clips}")

    def encode(code: Path, **packages: str) -> Timing:
        whole = python("-c", _START + _ENCODE.format(**packages), next(homes), code, table, out := scratch / "seconds")
        return Timing(float(out.read_text()), whole.gigabytes)

    table = _write_study(scratch)
    return [
        *(
            _bracketed(f"`evaluate`, {clips} clips", partial(evaluate, released, clips), partial(evaluate, ROOT, clips))
            for clips in (10, 200)
        ),
        _bracketed(
            f"{2 * N_CLASSES * N_PICTURES} natural clips to latents",
            partial(encode, released, datasets="studies", generation="models"),
            partial(encode, ROOT, datasets="datasets", generation="generation"),
        ),
    ]
