"""The whole pipeline for one clip, on one screen. Decode and Learn both show it."""

from functools import partial
from typing import Any

import numpy as np

from eeg2video_app.clip_view import ClipView
from eeg2video_app.pieces import piece
from eeg2video_app.views import html
from eeg2video_core.config import N_FRAMES, STRONG_SIMILARITY
from eeg2video_core.figures import encoding, signal
from eeg2video_core.figures.data import Model
from eeg2video_core.figures.downloads import LabelledClip
from eeg2video_core.figures.generation import brightness
from eeg2video_core.figures.panels import Panel

PATH_NAMES = {"semantic": "what", "structural": "where", "motion": "how it moves"}
TIMELINE_SECONDS = 2.0
N_CONCEPTS = 3


def _answers(model: Model) -> dict[str, Any]:
    conditioning, classes = model.decoding.conditioning, model.pipeline.info.classes
    probabilities = np.zeros(0) if conditioning.probabilities is None else conditioning.probabilities
    return {
        "concepts": [(classes[index], probabilities[index]) for index in np.argsort(-probabilities)[:N_CONCEPTS]],
        "similarity": conditioning.similarity,
        "is_strong": conditioning.similarity >= STRONG_SIMILARITY,
        "fast": conditioning.fast_probability,
        "direction": conditioning.direction,
    }


def pipeline_row(view: ClipView) -> str:
    """Stages 1 to 3."""
    state, clips = view.state, view.clips
    has_model = view.current.model is not None
    key = clips, view.row, has_model, state.path, state.lesion(clips.signal), state.changed.for_decoding()
    return piece(view.cache.drawings.get(key, partial(_draw_pipeline, view)))


def _draw_pipeline(view: ClipView) -> str:
    data = view.current
    if data.model is None:
        return html("pipeline.html", view=view, traces=signal.small_traces(data), power=signal.small_spectrogram(data))
    name, path = data.model.path_map(view.state.path)
    return html(
        "pipeline.html",
        view=view,
        traces=signal.small_traces(data, path.patterns),
        power=encoding.spectrogram_grid(path),
        weights=encoding.weight_grid(path),
        contributions=encoding.contribution_grid(path),
        scalp=encoding.contribution_scalp(path),
        paths={key: label for key, label in PATH_NAMES.items() if key in data.model.decoding.paths},
        path=name,
        trial=view.clips.study.trials.iloc[view.row],
        **_answers(data.model),
    )


def clip_row(view: ClipView) -> str:
    """Stages 4 and 5. Until something is changed, a control stands in the place of the changed clip."""
    third = view.with_changes or view.control()
    fourth = view.closest or (view.control(white_noise=True) if view.changed or len(view.clips.study) > 1 else None)
    return html("clips.html", view=view, third=third, fourth=fourth, clip=partial(_clip_figure, view))


def _clip_figure(view: ClipView, clip: LabelledClip, kind: str) -> str:
    key = view.clips, kind, clip.title, clip.caption, hash(clip.frames.tobytes())
    draw = partial(html, "clip.html", clip=clip, kind=kind, flickers=view.clips.flickers)
    return piece(view.cache.drawings.get(key, draw))


def timeline(view: ClipView) -> list[Panel]:
    """True and decoded brightness over neighbouring clips, where frames come too fast to play."""
    clips, state = view.clips, view.state
    rows = clips.neighbours(view.row, TIMELINE_SECONDS)
    if not (clips.flickers and view.full.model and clips.study.stimuli and clips.pipeline.decoder.structural):
        return []
    lesion, settings, model = state.lesion(clips.signal), state.changed.for_decoding(), view.model

    def draw() -> list[Panel]:
        layouts = [view.cache.decoding(clips, row, settings, lesion).conditioning.layout for row in rows]
        decoded = np.concatenate([model.decoded(each) for each in layouts if each is not None])
        trials = clips.study.trials.iloc[rows]
        times = trials[["onset"]].to_numpy() + trials[["duration"]].to_numpy() * np.arange(N_FRAMES) / N_FRAMES
        with view.cache.visitor(state).confined():
            true = clips.study.take(rows).clips(clips.pipeline.info.frame_size)[:]
        return brightness(times.ravel(), np.concatenate(true), decoded)

    return view.cache.small_results.get(("timeline", clips, rows[0], lesion, settings), draw) if rows[1:] else []
