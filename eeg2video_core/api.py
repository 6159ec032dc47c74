"""What the commands do, for Python. Each takes the sources of the command line, and MNE's Raw and Epochs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import nn

from eeg2video_core.clip_files import Decoded, write_clips
from eeg2video_core.config import Reading, Recipe, Settings
from eeg2video_core.datasets.sources import Sources, as_list, name_of, open_for_training, open_studies
from eeg2video_core.datasets.study import Epochs, Study
from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.evaluate import evaluate_pipeline
from eeg2video_core.evaluation.plan import Plan
from eeg2video_core.evaluation.report import Report
from eeg2video_core.jobs.command import train_command
from eeg2video_core.pipeline import Pipeline
from eeg2video_core.progress import note
from eeg2video_core.receipt import notes_on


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
    studies = open_studies(sources, reading, pipeline.info.timing)
    names = [study.name for study in studies]
    study, known = studies[0], [each.name for each in pipeline.info.people]
    if person in names:
        study = studies[names.index(person)]
    elif len(studies) == 1 and study.name not in known and person in known:
        study = replace(study, name=str(person))  # the files do not say whose they are, and the user does
    elif person:
        raise InputError(f"There is no person {person}. Choose from: {', '.join(names)}.")
    elif len(studies) > 1:
        note(f"Took {study.name}, the first of {len(studies)} people (--person).")
    note(*notes_on([study], pipeline.info.signal))
    return study.cut(pipeline.info.signal)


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
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, and is {limit}.")
    pipeline = _pipeline(checkpoint)
    epochs = read_epochs(sources, pipeline, reading, person)
    rows = range(len(epochs))[max(first, 1) - 1 :][:limit]
    if not rows:
        raise InputError(f"There are {len(epochs):,} epochs, so none is left from number {first} on.")
    return write_clips(pipeline, epochs, rows, Path(out), settings or Settings(), overwrite)


def train(
    sources: Sources,
    out: str | Path,
    recipe: Recipe | None = None,
    reading: Reading | None = None,
    people: Sequence[str] = (),
    resume: bool = False,
    overwrite: bool = False,
    encoder: nn.Module | None = None,
) -> Report | None:
    """Train a checkpoint into `out`, and return its scores on the test clips.

    `encoder` is your own network, from epochs (n, channels, n_times) to features, in place of the built-in one.
    """
    from eeg2video_core.training.train import train_studies

    recipe = recipe or Recipe()
    sources = as_list(sources)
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
        [name_of(source) for source in sources], Path(out).name, public, reading or Reading(), people
    )
    return train_studies(studies, Path(out), recipe, command, resume, overwrite, encoder)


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
