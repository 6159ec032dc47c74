"""Roughly how long a run will take. The running job corrects it by its own pace."""

from eeg2video_core.datasets.study import Study
from eeg2video_core.decoding.convolution import MAX_SAMPLES
from eeg2video_core.training.between import clips_between
from eeg2video_core.training.decoder import attention, convolution
from eeg2video_core.training.decoder.fit import N_CONVOLUTIONS
from eeg2video_core.training.plan import FROM_NOTHING, TrainingPlan

# Seconds a step on one core with bfloat16, at 128 px. An H100 takes about a tenth of that.
_STEP = {"autoencoder": 0.1, "image": 0.25, "temporal": 0.17, "large": 15.0}
_CONVOLUTION_STEP = 1.5e-4  # for each sample of an epoch
_GPU = 10


def _convolution_seconds(study: Study, training_plan: TrainingPlan) -> float:
    """For one person. It is not known beforehand whether validation will ask for all of these read-outs."""
    count = len(study) + len(clips_between(study, training_plan.signal) or ())
    if not study.stimuli or training_plan.network or count < convolution.MIN_CLIPS:
        return 0.0
    steps = (1 + N_CONVOLUTIONS) * convolution.count_steps(count, training_plan.recipe.effort)
    return steps * _CONVOLUTION_STEP * min(training_plan.signal.n_times, 2 * MAX_SAMPLES)


def estimate_work(training_plan: TrainingPlan, gpu: bool) -> dict[str, float]:
    """Seconds for each stage, under the name by which it logs its steps."""
    work: dict[str, float] = {}
    clips = sum(len(each.final) for each in training_plan.splits)
    if "autoencoder" in training_plan.stages:
        work |= {
            phase.name: training_plan.steps("autoencoder") * _STEP["autoencoder"] for phase in training_plan.phases
        }
    if "eeg" in training_plan.stages:
        architecture = training_plan.architecture
        step = 0.03 + 0.2 * (architecture.width / 512) ** 2 + 1e-3 * len(training_plan.signal.ch_names)
        work[attention.STAGE] = attention.STEPS * training_plan.recipe.effort * step
    if "generator" in training_plan.stages:
        factor, other = (
            FROM_NOTHING if training_plan.from_nothing else 1,
            training_plan.recipe.backbone not in (None, "compact"),
        )
        if not training_plan.recipe.freeze_spatial and not other:
            work["image UNet"] = training_plan.steps("image", factor) * _STEP["image"]
        large = _STEP["large"] * training_plan.size[0] * training_plan.size[1] / 128**2
        work["temporal layers"] = training_plan.steps("temporal", factor) * (large if other else _STEP["temporal"])
    work = {stage: seconds * training_plan.recipe.accumulate / (_GPU if gpu else 1) for stage, seconds in work.items()}
    finals = [each.final for each in training_plan.splits]
    other_work = 20.0 + 20 * len(finals) + min(0.01 * clips, 60 * len(finals))
    if "eeg" in training_plan.stages:
        other_work += sum(_convolution_seconds(final, training_plan) for final in finals)
    return work | {"preparing and scoring": other_work}
