"""The Learn tab: the lecture, a point at a time."""

from eeg2video_app.ahead import Steps
from eeg2video_app.bridge import Bridge
from eeg2video_app.clip_view import ClipView
from eeg2video_app.costs import costs
from eeg2video_app.lessons import POINTS, Point, shapes_of
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.screen import clip_row, pipeline_row, timeline
from eeg2video_app.state import PageState
from eeg2video_app.views import html


def _point(state: PageState) -> Point:
    return POINTS[min(state.point, len(POINTS) - 1)]


def lesson(cache: ResultCache, state: PageState) -> str:
    """Each point starts from a clean state, whatever is set on the Decode tab."""
    point = _point(state)
    view = ClipView.of(cache, point.state)
    return html(
        "lesson.html",
        point=point,
        view=view,
        shapes=shapes_of(point, view),
        pipeline=pipeline_row(view) if "pipeline" in point.shows else "",
        clips=clip_row(view) if "clips" in point.shows else "",
        panels=point.draw(view) if point.draw else timeline(view),
    )


def next_lesson(cache: ResultCache, state: PageState) -> Steps:
    yield lesson(cache, state.but(point=state.point + 1))


def lesson_cost(cache: ResultCache, state: PageState) -> str:
    point = _point(state)
    return html("costs.html", costs=costs(ClipView.of(cache, point.state)) if "costs" in point.shows else [])


def register(bridge: Bridge) -> None:
    bridge.view(lesson, "screen", ("point",), then=next_lesson)
    bridge.view(lesson_cost, "details", ("point",), quiet=True)
