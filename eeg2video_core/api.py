"""What the commands do, for Python. Each takes the same sources as the command line."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eeg2video_core.config import N_FRAMES, Reading, Recipe, Settings
from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.held_out import Plan, evaluate_pipeline
from eeg2video_core.evaluation.report import Report
from eeg2video_core.jobs.command import train_command
from eeg2video_core.pipeline import FOREIGN, Pipeline
from eeg2video_core.progress import note, track
from eeg2video_core.receipt import notes_on
from eeg2video_core.studies.sources import Sources, as_list, open_for_training, open_studies
from eeg2video_core.studies.study import Epochs, Study
from eeg2video_core.video import SAFE_FPS, write_mp4

RESULT = "result.json"


def _pipeline(checkpoint: str | Path | Pipeline) -> Pipeline:
    return checkpoint if isinstance(checkpoint, Pipeline) else Pipeline.load(checkpoint)


def studies_for(
    pipeline: Pipeline, sources: Sources, reading: Reading | None, people: Sequence[str] = ()
) -> list[Study]:
    info = pipeline.info
    studies = open_studies(sources, reading, info.timing, people)
    note(*notes_on(studies, info.signal))
    return studies


def read_epochs(
    sources: Sources, checkpoint: str | Path | Pipeline, reading: Reading | None = None, person: str | None = None
) -> Epochs:
    """One person's EEG with the checkpoint's channels, rate and window.

    Index it for an epoch; nothing else is loaded.
    """
    pipeline = _pipeline(checkpoint)
    study, *others = studies_for(pipeline, sources, reading, [person] if person else ())
    if others:
        note(f"Took {study.name}, the first of {1 + len(others)} people (--person).")
    return study.cut(pipeline.info.signal)


@dataclass(frozen=True)
class Decoded:
    """What `decode` wrote. The same stands in result.json."""

    checkpoint: str
    foreign: bool
    warning: str | None
    notes: list[str]
    settings: dict[str, Any]
    joined: str | None
    clips: list[dict[str, Any]]


def decode(
    sources: Sources,
    checkpoint: str | Path | Pipeline,
    out: str | Path,
    settings: Settings | None = None,
    reading: Reading | None = None,
    person: str | None = None,
    first: int = 1,
    limit: int | None = None,
    overwrite: bool = False,
) -> Decoded:
    """Write an MP4 for each epoch from number `first` on, `limit` at most. Sliding windows are also joined into one."""
    pipeline, out, settings = _pipeline(checkpoint), Path(out), settings or Settings()
    epochs = read_epochs(sources, pipeline, reading, person)
    rows = range(len(epochs))[max(first, 1) - 1 :][:limit]
    if not rows:
        raise InputError(f"There are {len(epochs):,} epochs, so none is left from number {first} on.")
    files = [f"epoch-{row + 1:0{max(4, len(str(len(epochs))))}}.mp4" for row in rows]
    if out.is_file() or (not overwrite and any((out / name).exists() for name in (*files, RESULT))):
        raise InputError(f"{out} already holds results. Give another --out, or --overwrite to replace them.")
    chosen = epochs.study.take(list(rows)).cut(epochs.signal)
    chosen.check()
    who, foreign = pipeline.recognise(chosen.load(200))
    note(*[FOREIGN] * foreign)
    out.mkdir(parents=True, exist_ok=True)
    fps, clips = min(N_FRAMES / pipeline.info.clip_seconds, SAFE_FPS), []

    def write_clips() -> Any:
        for number in track(range(len(chosen)), "decoding"):
            result = pipeline.reconstruct(chosen[number], settings, who)
            write_mp4(out / files[number], result.frames, fps)
            told = result.decoding.conditioning
            probability = None if told.probabilities is None else float(told.probabilities.max())
            clips.append(
                {
                    "file": files[number],
                    "epoch": chosen.study.trials["where"][number],
                    "concept": result.concept,
                    "probability": probability,
                    "fast_probability": told.fast_probability,
                    "guidance": result.generation.guidance,
                }
            )
            yield from result.frames

    joined = "joined.mp4" if epochs.study.sliding and len(rows) > 1 else None
    if joined:
        write_mp4(out / joined, write_clips(), fps)
    else:
        for _ in write_clips():
            pass
    notes = notes_on([epochs.study], epochs.signal)
    decoded = Decoded(
        pipeline.checkpoint.name, foreign, FOREIGN if foreign else None, notes, settings.model_dump(), joined, clips
    )
    (out / RESULT).write_text(json.dumps(vars(decoded), indent=1), encoding="utf-8")
    return decoded


def train(
    sources: Sources,
    out: str | Path,
    recipe: Recipe | None = None,
    reading: Reading | None = None,
    people: Sequence[str] = (),
    resume: bool = False,
    overwrite: bool = False,
) -> Report | None:
    """Train a checkpoint into `out`, and return its scores on the test group."""
    from eeg2video_core.training.study import train_studies

    recipe = recipe or Recipe()
    studies = open_for_training(sources, recipe, reading, people)
    # A model card is shared, so it names files without their folders.
    public = recipe.model_copy(
        update={
            key: Path(path).name
            for key in ("backbone", "init", "motion_adapter")
            if (path := getattr(recipe, key)) and Path(path).exists()
        }
    )
    command = train_command(
        [Path(source).name for source in as_list(sources)], Path(out).name, public, reading or Reading(), people
    )
    return train_studies(studies, Path(out), recipe, command, resume, overwrite)


def evaluate(
    checkpoint: str | Path | Pipeline,
    sources: Sources,
    plan: Plan | None = None,
    reading: Reading | None = None,
    people: Sequence[str] = (),
    cross_validate: bool = False,
) -> Report:
    """Score a checkpoint on the study's test group, or with `cross_validate`, its recipe on every group in turn."""
    pipeline = _pipeline(checkpoint)
    studies = studies_for(pipeline, sources, reading, people)
    if not cross_validate:
        return evaluate_pipeline(pipeline, studies, plan or Plan())
    from eeg2video_core.training import cross_validation

    return cross_validation.cross_validate(
        studies, cross_validation.recipe_like(pipeline.info, pipeline.backbone.source), plan or Plan()
    )
