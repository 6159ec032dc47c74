"""Score a checkpoint on clips that it has never seen, each score beside its controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch

from eeg2video_core.checkpoint.card import SIMULATED
from eeg2video_core.config import Settings
from eeg2video_core.errors import InputError
from eeg2video_core.evaluation.clips import add_clip_results, mean_clip
from eeg2video_core.evaluation.decoding import class_tallies, motion_tally
from eeg2video_core.evaluation.linear import lda_probabilities, ridge_predictions
from eeg2video_core.evaluation.perceptual import check_extras
from eeg2video_core.evaluation.pixels import Comparison, pixel_correlation, pixel_tallies
from eeg2video_core.evaluation.report import Part, Report
from eeg2video_core.latents import latents_of
from eeg2video_core.models.prediction import Prediction
from eeg2video_core.pipeline import FOREIGN, Pipeline
from eeg2video_core.progress import track
from eeg2video_core.studies.labels import class_names, frame_change, is_fast
from eeg2video_core.studies.splits import groups_of, in_groups
from eeg2video_core.studies.study import Study, spread

ABLATIONS = {"no DANA": "dana", "no ViT": "vit", "no CLIP": "clip", "no temporal attention": "temporal"}
LAYOUTS_PER_CLIP = 3  # decoding c_vis is cheaper than generating, so it is done for this many times as many clips
MOST_LINEAR_CLIPS = 10_000


@dataclass(frozen=True)
class Plan:
    """How much to measure."""

    clips: int = 200  # the most to generate, spread evenly over the test group
    settings: Settings = Settings()  # noqa: RUF009
    ablations: bool = False
    extras: tuple[str, ...] = ()
    linear: bool = True
    test_group: str | None = None


def already_seen(pipeline: Pipeline, study: Study) -> np.ndarray:
    """Whether each clip's EEG overlaps what the checkpoint was trained on, under whatever name or grouping."""
    epochs = study.cut(pipeline.info.signal)
    return epochs.overlaps(pipeline.checkpoint.seen, key=epochs.signature)


def held_out_group(pipeline: Pipeline, study: Study) -> str:
    """The group that the checkpoint held out, if this study has it; otherwise the last."""
    groups = groups_of(study)
    return next(
        (each.test_group for each in pipeline.info.people if each.name == study.name and each.test_group in groups),
        groups[-1],
    )


class Examiner:
    """One person's test group, with the other groups at hand to fit the controls on."""

    def __init__(self, pipeline: Pipeline, study: Study, plan: Plan) -> None:
        self.pipeline, self.info, self.plan = pipeline, pipeline.info, plan
        group, groups = plan.test_group or held_out_group(pipeline, study), groups_of(study)
        if group not in groups:
            raise InputError(f"{study.name} has no group {group}. Its groups are {', '.join(groups)}.")
        self.test, others = in_groups(study, [group]), in_groups(study, [each for each in groups if each != group])
        if (seen := already_seen(pipeline, self.test)).any():
            raise InputError(
                f"The checkpoint was trained on {seen.sum():,} of the {len(seen):,} clips in group {group} of "
                f"{study.name} "
                f"(the first: {self.test.trials['where'][seen.argmax()]}), so they are no test. Give a group that "
                "it has not seen."
            )
        self.others = others.take(spread(len(others), MOST_LINEAR_CLIPS)) if len(others) >= 10 else None
        epochs = self.test.cut(self.info.signal).load()
        self.person, foreign = pipeline.recognise(epochs[spread(len(epochs), 200)])
        self.preprocess = pipeline.checkpoint.people[self.person].preprocessor
        self.x, self.trials = self.preprocess(epochs), self.test.trials["trial"].to_numpy()
        self.prediction = pipeline.decoder.predict(torch.as_tensor(self.x), self.person)
        self.part = Part(study.name, notes=[f"Tested on group {group} of {study.name}: {len(self.test):,} clips."])
        self.part.notes += [FOREIGN] * foreign + [SIMULATED] * study.simulated

    @cached_property
    def x_others(self) -> np.ndarray:
        assert self.others
        return self.preprocess(self.others.cut(self.info.signal).load())

    def _controls(self, labels: np.ndarray | None, count: int) -> dict[str, np.ndarray]:
        """The training frequencies, which always pick the largest class, and LDA."""
        if labels is None or (known := labels >= 0).sum() < 10:
            return {}
        controls = {"baseline": np.bincount(labels[known], minlength=count) / known.sum()}
        if self.plan.linear:
            controls["linear"] = lda_probabilities(
                self.x_others[known], labels[known], self.x, count, self.info.signal.sfreq
            )
        return controls

    def classes(self) -> None:
        names, logits = class_names(self.test), self.prediction.class_logits
        if logits is None or names is None:
            self.part.skipped["top1"] = (
                "The checkpoint's semantic path is off." if logits is None else "The study has no labels."
            )
            return
        classes = pd.Index(self.info.classes)
        if ((truth := classes.get_indexer(names)) < 0).all():
            self.part.skipped["top1"] = f"No test label (such as “{names[0]}”) is among the checkpoint's classes."
            return
        probabilities = logits.softmax(-1).numpy()
        controls = self._controls(classes.get_indexer(class_names(self.others)) if self.others else None, len(classes))
        self.part.results |= class_tallies(probabilities, truth, self.info.classes, controls, self.trials)
        self.part.choices = pd.DataFrame(
            {"true": names, "chosen": classes[probabilities.argmax(1)], "confidence": probabilities.max(1)}
        )

    def motion(self) -> None:
        rule = self.info.fast_above, partial(frame_change, size=self.info.frame_size)
        if (logits := self.prediction.motion_logits) is None or (fast := is_fast(self.test, *rule)) is None:
            self.part.skipped["motion"] = "There is no motion path, or no motion to compare it with."
            return
        controls = self._controls(is_fast(self.others, *rule) if self.others else None, 2)
        self.part.results["motion"] = motion_tally(logits.softmax(-1).numpy(), fast, controls, self.trials)

    def _decoded(self, coefficients: torch.Tensor) -> np.ndarray:
        clips = np.empty((len(coefficients), 6, *self.info.frame_size[::-1], 3), dtype=np.uint8)
        for row in track(range(len(clips)), "decoding layouts"):
            layout = self.pipeline.condition(Prediction(layout=coefficients[row : row + 1])).layout
            assert layout is not None
            clips[row] = self.pipeline.backbone.autoencoder.decode(layout)
        return clips

    def _clip_controls(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The mean training clip, and ridge regression from the waveform to the same latents."""
        structural = self.pipeline.decoder.structural
        if not self.others or not structural:
            return {}
        size = self.info.frame_size
        controls = {"baseline": mean_clip(self.others.take(spread(len(self.others), 200)).clips(size)[:])}
        if self.plan.linear:
            latents, frames = latents_of(self.others, self.pipeline.backbone, size)
            targets = torch.cat(
                [structural.basis.project(latents[each].to(structural.shrink)).cpu() for each in frames.split(256)]
            )
            predicted = ridge_predictions(self.x_others, targets.numpy(), self.x[rows], self.info.signal.sfreq)
            controls["linear"] = self._decoded(torch.as_tensor(predicted, dtype=torch.float32))
        return controls

    def generated(self, rows: np.ndarray, settings: Settings, description: str) -> np.ndarray:
        """Clip number i gets seed + i, whatever is switched off."""
        told = [self.pipeline.condition(self.prediction.take(slice(row, row + 1))) for row in rows]
        seeds = [settings.model_copy(update={"seed": settings.seed + int(row)}) for row in rows]
        return np.stack(
            [self.pipeline.generate(told[n], seeds[n]).frames for n in track(range(len(rows)), description)]
        )

    def clips(self) -> None:
        if self.test.stimuli is None or self.prediction.layout is None or not self.plan.clips:
            self.part.skipped["pixel_r"] = "There are no true clips, or no structural path, or no clips were asked for."
            return
        rows = spread(len(self.test), LAYOUTS_PER_CLIP * self.plan.clips)
        truth, controls = self.test.take(rows).clips(self.info.frame_size)[:], self._clip_controls(rows)
        self.part.results["structure_r"] = pixel_correlation(
            Comparison(self._decoded(self.prediction.layout[rows]), truth, controls, self.trials[rows])
        )
        if not self.info.generator_trained:
            self.part.skipped["pixel_r"] = "The generator was not trained for this study, so its clips are not scored."
            return
        chosen = spread(len(rows), self.plan.clips)
        rows, truth, settings = rows[chosen], truth[chosen], self.plan.settings
        controls = {name: clips[chosen % len(clips)] if len(clips) > 1 else clips for name, clips in controls.items()}
        comparison = Comparison(self.generated(rows, settings, "generating"), truth, controls, self.trials[rows])
        captions = self.test.trials["where"].iloc[rows]
        if (choices := self.part.choices) is not None:
            captions = (choices["true"] + ", decoded as " + choices["chosen"]).iloc[rows]
        pixels = add_clip_results(self.part, comparison, captions.tolist(), self.plan.extras)
        if self.plan.ablations:
            self.part.ablations["full"] = pixels
            for name, switch in ABLATIONS.items():
                if switch != "clip" or self.pipeline.decoder.semantic:
                    ablated = self.generated(rows, settings.model_copy(update={switch: False}), name)
                    self.part.ablations[name] = pixel_tallies(Comparison(ablated, truth, {}, self.trials[rows]))

    def examine(self) -> Part:
        self.classes()
        self.motion()
        self.clips()
        if not self.part.results:
            raise InputError(
                f"Nothing in {self.test.name} can be scored with this checkpoint. "
                f"{' '.join(self.part.skipped.values())}"
            )
        return self.part


def is_seed_dv(studies: Sequence[Study]) -> bool:
    return all(study.has("block") and not study.simulated for study in studies)


def evaluate_pipeline(pipeline: Pipeline, studies: Sequence[Study], plan: Plan) -> Report:
    check_extras(plan.extras)
    parts = []
    for study in studies:
        parts.append(Examiner(pipeline, study, plan).examine())
        if len(parts) > 1:
            parts[-1].gallery = None  # the report shows the first person's, and memory must not grow with people
    return Report.of(
        f"{pipeline.checkpoint.name} on {', '.join(study.name for study in studies)}",
        parts,
        pipeline.info.classes,
        is_seed_dv(studies),
    )
