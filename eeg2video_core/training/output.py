"""A run's output folder: never overwritten unasked, resumable, and complete or not there at all."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from eeg2video_core.errors import InputError
from eeg2video_core.training.loop import Run

STATE = "training"  # inside the output folder: the recipe, the log and, until the end, each stage's state
_MARKERS = ("checkpoint.json", "model_index.json")  # written last: with one of them the folder is a finished model


def start_run(out: Path, recipe: dict[str, Any], resume: bool, overwrite: bool) -> Run:
    """Claim `out` for a run. `recipe` holds what decides the result, its seed included; resuming needs the same."""
    accelerator, record = Accelerator(), out / STATE / "recipe.json"
    recipe = json.loads(json.dumps(recipe))
    finished = any((out / marker).exists() for marker in _MARKERS)
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not finished and not record.exists()):
        raise InputError(f"{out} already holds other files. Give --out a new or empty folder.")
    if finished and not overwrite:
        raise InputError(f"{out} already holds a trained model. Give another --out, or --overwrite to replace it.")
    if record.exists() and resume:
        earlier = json.loads(record.read_text(encoding="utf-8"))
        if changed := [key for key in recipe if earlier.get(key) != recipe[key]]:
            raise InputError(f"The run in {out} had another {' and '.join(changed)}. Resume it with the same command.")
    elif not overwrite and any((out / STATE).glob("*.safetensors")):
        raise InputError(f"{out} holds an unfinished run. Continue it with --resume, or start again with --overwrite.")
    accelerator.wait_for_everyone()
    if accelerator.is_main_process and not (resume and record.exists()):
        shutil.rmtree(out / STATE, ignore_errors=True)
        record.parent.mkdir(parents=True)
        record.write_text(json.dumps(recipe, indent=2), encoding="utf-8")
    accelerator.wait_for_everyone()
    return Run(recipe["seed"], out / STATE, recipe.get("accumulate", 1), recipe.get("ema", 0.0))


def publish(out: Path, save: Callable[[Path], None]) -> None:
    """Have `save` write a whole model aside, then move it into `out`. An earlier model stays until then."""
    accelerator = Accelerator()
    if accelerator.is_main_process:
        staged = out / STATE / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        save(staged)
        for marker in _MARKERS:
            (out / marker).unlink(missing_ok=True)
        for path in sorted(staged.iterdir(), key=lambda path: path.name in _MARKERS):
            if path.is_dir():
                shutil.rmtree(out / path.name, ignore_errors=True)
            path.replace(out / path.name)
        staged.rmdir()
        for state in (out / STATE).glob("*.safetensors"):
            state.unlink()
    accelerator.wait_for_everyone()
