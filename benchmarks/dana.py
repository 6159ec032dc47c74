"""Compare DANA's values on validation data: block 6 of the simulated study, with an encoder fitted on blocks 1 to 5.

python benchmarks/dana.py
"""

from eeg2video_core import Pipeline, Plan, Recipe
from eeg2video_core.config import Dana
from eeg2video_core.evaluation.held_out import evaluate_pipeline
from eeg2video_core.studies.simulated import Simulator
from eeg2video_core.studies.splits import in_groups
from eeg2video_core.training.course import Course
from eeg2video_core.training.loop import Run

CLIPS = 24
CANDIDATES = [
    Dana(start=start, shared=shared)
    for start, shared in [
        ((0.7, 0.8), (0.5, 0.2)),
        ((0.8, 0.9), (0.5, 0.2)),
        ((0.9, 0.95), (0.5, 0.2)),
        ((0.9, 0.95), (0.2, 0.05)),
        ((0.9, 0.95), (0.75, 0.4)),
    ]
]


def main() -> None:
    study = in_groups(Simulator().study(), list("123456"))
    _, checkpoint = Course.plan([study], Recipe(stages=("eeg",), effort=0.5)).fit(Run())
    for dana in CANDIDATES:
        checkpoint.info = checkpoint.info.model_copy(update={"dana": dana, "generator_trained": True})
        metrics = evaluate_pipeline(Pipeline(checkpoint), [study], Plan(clips=CLIPS, linear=False)).metrics
        print(dana, {name: round(metrics[name]["value"], 4) for name in ("pixel_r", "ssim", "frame_error")}, flush=True)


if __name__ == "__main__":
    main()
