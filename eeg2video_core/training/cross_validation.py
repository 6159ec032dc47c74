"""Hold out every group in turn."""

from collections.abc import Sequence
from dataclasses import replace

from eeg2video_core.checkpoint.info import CheckpointInfo
from eeg2video_core.config import PRESETS, Recipe
from eeg2video_core.evaluation.held_out import Examiner, Plan, is_seed_dv
from eeg2video_core.evaluation.report import Part, Report
from eeg2video_core.pipeline import Pipeline
from eeg2video_core.studies.splits import groups_of
from eeg2video_core.studies.study import Study
from eeg2video_core.training.course import Course
from eeg2video_core.training.loop import Run


def recipe_like(info: CheckpointInfo, backbone: str) -> Recipe:
    preset = next((name for name, size in PRESETS.items() if size == info.architecture), "full")
    return Recipe(preset=preset, window=info.signal.window, size=info.frame_size, seed=info.seed, backbone=backbone)


def cross_validate(studies: Sequence[Study], recipe: Recipe, plan: Plan) -> Report:
    """The eeg stage is trained anew for each fold, since a checkpoint has seen all groups but one."""
    parts: list[Part] = []
    classes: dict[str, None] = {}
    for study in studies:
        for group in groups_of(study):
            course = Course.plan([study], recipe.model_copy(update={"stages": ("eeg",), "test_group": group}))
            _, checkpoint = course.fit(Run(recipe.seed))
            assert checkpoint
            part = Examiner(Pipeline(checkpoint), study, replace(plan, test_group=group)).examine()
            parts.append(replace(part, name=f"{study.name}, group {group}"))
            classes |= dict.fromkeys(checkpoint.info.classes)
    return Report.of(
        f"Cross-validation of {', '.join(study.name for study in studies)}", parts, list(classes), is_seed_dv(studies)
    )
