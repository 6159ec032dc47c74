"""The Decode tab: the first screen with its controls, and under it the thumbnails, the stages and the downloads."""

import numpy as np

from eeg2video_app.ahead import Steps
from eeg2video_app.bridge import Bridge, Reply
from eeg2video_app.clip_set import ClipSet
from eeg2video_app.clip_view import ClipView
from eeg2video_app.costs import costs, decoded_concepts, predict
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.screen import clip_row, pipeline_row, timeline
from eeg2video_app.state import DECODER_CHANGES, SETTINGS, SWITCHES, PageState
from eeg2video_app.transfers import address_of, download_folder, file_name
from eeg2video_app.views import html
from eeg2video_app.wording import for_page
from eeg2video_core.config import N_FRAMES
from eeg2video_core.datasets.splits import groups_of, natural
from eeg2video_core.display import data_uri
from eeg2video_core.errors import InputError
from eeg2video_core.figures.data import Focus
from eeg2video_core.figures.downloads import LabelledClip, write_downloads
from eeg2video_core.figures.stages import STAGES

CLIP_SET = ("source", "person", "checkpoint", "revision", "every_clip", "noise")
CLIP = (*CLIP_SET, "clip_number", "anyway", *SETTINGS)
THUMBNAILS = 200
MAX_LONG_VIDEO_THUMBNAILS = 10  # cutting frames from SEED-DV's videos is slow, so they wait for a narrow choice
MAX_LABELS = 1000


def first_screen(view: ClipView) -> dict[str, str]:
    """The parts that change together, by their elements."""
    return {
        "screen": f"{pipeline_row(view)}{clip_row(view)}",
        "notes": html("notes.html", view=view),
        "status": html("status.html", view=view),
        "controls": html("controls.html", unavailable=view.unavailable),
    }


def screen(cache: ResultCache, state: PageState) -> Reply:
    view = ClipView.of(cache, state)
    settled = view.state.but(clip_number=view.row + 1)
    changes = {name: value for name, value in settled if value != getattr(state, name)}
    return Reply(first_screen(view), changes)


def next_screens(cache: ResultCache, state: PageState) -> Steps:
    """The next clip, then each switch. A large backbone or many steps would keep the server busy for too long."""
    shown = ClipView.of(cache, state)
    if shown.full.model is None or shown.clips.pipeline.backbone.is_large or state.steps:
        return
    following = state.but(clip_number=(shown.row + 1) % len(shown.clips.study) + 1)
    for each in (following, *(state.but(**{name: not getattr(state, name)}) for name in SWITCHES)):
        yield (view := ClipView.of(cache, each))
        yield view.generated
        yield view.with_changes or view.control()
        yield first_screen(view)


def cost(cache: ResultCache, state: PageState) -> str:
    return html("costs.html", costs=costs(ClipView.of(cache, state)))


def flicker_timeline(cache: ResultCache, state: PageState) -> str:
    return html("panels.html", panels=timeline(ClipView.of(cache, state)))


def _pictures(clips: ClipSet, rows: tuple[int, ...]) -> list[str | None]:
    is_slow = not clips.source.is_bundled and clips.study.has("block") and len(rows) > MAX_LONG_VIDEO_THUMBNAILS
    if is_slow or not clips.study.stimuli:
        return [None] * len(rows)
    try:
        found = clips.study.take(list(rows)).clips((16, 16) if clips.flickers else (56, 56))[:]
    except InputError:  # a video is damaged, which the true clip's place says
        return [None] * len(rows)
    return [data_uri(np.concatenate(clip, axis=1) if clips.flickers else clip[N_FRAMES // 2]) for clip in found]


def thumbnails(cache: ResultCache, state: PageState) -> str:
    view = ClipView.of(cache, state)
    clips, labels = view.clips, view.clips.labels
    chosen = (clips.study.trials["group"].to_numpy() == state.group) | (not state.group)
    if labels is not None and state.label:
        chosen &= labels == state.label
    matching = np.flatnonzero(chosen)
    pages = [matching[first : first + THUMBNAILS] for first in range(0, len(matching), THUMBNAILS)] or [matching]
    rows = tuple(pages[min(state.thumbnail_page, len(pages) - 1)].tolist())
    concepts = None
    if rows and labels is not None and not clips.foreign:
        concepts = decoded_concepts(clips, predict(cache, view.state, clips, rows))
    with cache.visitor(state).confined():
        pictures = cache.small_results.get(("pictures", clips, rows), lambda: _pictures(clips, rows)) if rows else []
    return html(
        "thumbnails.html",
        clips=clips,
        rows=rows,
        pictures=pictures,
        misses=None if labels is None or concepts is None else concepts != labels[list(rows)],
        groups=groups_of(clips.study),
        labels=[] if labels is None else sorted(set(labels.tolist()), key=natural)[:MAX_LABELS],
        pages=pages,
    )


def stage(cache: ResultCache, state: PageState) -> Reply:
    data, chosen = ClipView.of(cache, state).current, STAGES.get(state.stage, next(iter(STAGES.values())))
    panels = chosen.draw(data, Focus(state.channel, state.path, state.head, state.step))
    tools = html("stage_tools.html", stage=chosen, data=data)
    return Reply({"stage-tools": tools, "stage": html("panels.html", panels=panels)})


def share(cache: ResultCache, state: PageState) -> str:
    return html("share.html", view=ClipView.of(cache, state), files={})


def make_downloads(cache: ResultCache, state: PageState) -> Reply:
    view = ClipView.of(cache, state)
    study, changes, _ = view.clips.study, view.state.changes, view.model
    checkpoint = cache.library(state).checkpoint(state.checkpoint).name
    kind = "simulated" if study.simulated else "real"
    title = f"EEG2Video: clip {view.row + 1} of {study.name} ({kind} EEG), checkpoint {checkpoint}"
    shown = [each for each in (view.truth, view.generated, view.with_changes) if isinstance(each, LabelledClip)]
    name = file_name(" ".join([state.source * view.clips.source.is_bundled or study.name, f"clip {view.row + 1}"]))
    stem = download_folder() / file_name(" ".join([name, view.label or "", *changes]))
    notes = list(map(for_page, view.notes))
    paths = write_downloads(view.current, shown, title, notes, stem, movies=not view.clips.flickers)
    return Reply({"share": html("share.html", view=view, files={path.name: address_of(path) for path in paths})})


def register(bridge: Bridge) -> None:
    of_the_block = (*CLIP_SET, *DECODER_CHANGES, "seed")
    bridge.view(screen, "screen", (*CLIP, "path"), then=next_screens)
    bridge.view(cost, "details", (*CLIP_SET, *SETTINGS), quiet=True)
    bridge.view(flicker_timeline, "details", (*of_the_block, "clip_number", "anyway"), quiet=True)
    bridge.view(thumbnails, "details", (*of_the_block, "group", "label", "thumbnail_page"), quiet=True)
    bridge.view(stage, "details", (*CLIP, "stage", "path", "channel", "head", "step"))
    bridge.view(share, "files", CLIP, quiet=True)
    bridge.actions("files", make_downloads)
