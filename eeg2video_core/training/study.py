"""`train`: run the stages for a study, score the result on its test group, and write the checkpoint."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path

from eeg2video_core.checkpoint.store import OWN_BACKBONE
from eeg2video_core.config import Recipe
from eeg2video_core.evaluation.held_out import Plan, evaluate_pipeline
from eeg2video_core.evaluation.report import Report
from eeg2video_core.models.backbone import Backbone
from eeg2video_core.pipeline import Pipeline
from eeg2video_core.progress import note
from eeg2video_core.receipt import notes_on
from eeg2video_core.studies.study import Study, spread
from eeg2video_core.training.course import Course
from eeg2video_core.training.output import STATE, publish, start_run
from eeg2video_core.video import write_strips

SCORED_CLIPS = {"quick": 40, "full": 200}


def train_studies(
    studies: Sequence[Study],
    out: Path,
    recipe: Recipe,
    command: Sequence[str],
    resume: bool = False,
    overwrite: bool = False,
) -> Report | None:
    """Without the eeg stage or `init`, the result is a backbone, and there is nothing to score."""
    course = Course.plan(studies, recipe)
    note(*notes_on(studies, course.signal))
    data = [
        (study.name, len(study), study.cut(course.signal).signature(*study.trials.loc[0, ["recording", "segment"]]))
        for study in studies
    ]
    run = start_run(out, recipe.model_dump() | {"data": data}, resume, overwrite)
    backbone, checkpoint = course.fit(run, shlex.join(command))
    reports: list[Report] = []

    def save(folder: Path) -> None:
        if checkpoint is None:
            return backbone.save(folder)
        if backbone.source == OWN_BACKBONE or (course.init and course.init.info.backbone == OWN_BACKBONE):
            backbone.save(folder / OWN_BACKBONE)
            own = {"backbone": OWN_BACKBONE, "backbone_hash": Backbone.load(folder / OWN_BACKBONE).fingerprint}
            checkpoint.info = checkpoint.info.model_copy(update=own)
        checkpoint.name = out.name
        clips = 8 if backbone.is_large else SCORED_CLIPS[recipe.preset]
        plan = Plan(
            clips=math.ceil(clips * min(max(recipe.effort, 0.05), 1)), linear=False, test_group=recipe.test_group
        )
        reports.append(report := evaluate_pipeline(Pipeline(checkpoint), studies, plan))
        scores = {
            name: {key: score[key] for key in ("value", "shuffled", "ci95", "n_clips", "verdict")}
            for name, score in report.metrics.items()
        }
        checkpoint.info = checkpoint.info.model_copy(update={"scores": scores})
        checkpoint.save(folder)
        if gallery := report.gallery:
            rows = spread(len(gallery.truth), 4)
            write_strips(
                out / STATE / "samples.png",
                [clips[row] for row in rows for clips in (gallery.truth, gallery.generated)],
            )
        return None

    publish(out, save)
    return reports[0] if reports else None
