"""Build and serve the page."""

import gc
import threading
import time
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import gradio as gr
from jinja2.utils import htmlsafe_json_dumps
from starlette.responses import FileResponse
from starlette.routing import Route

from eeg2video_app.assumptions import ASSUMPTIONS
from eeg2video_app.bridge import Bridge
from eeg2video_app.clip_view import ClipView
from eeg2video_app.endpoint import add_endpoint
from eeg2video_app.lessons import POINTS
from eeg2video_app.policy import KEEP_HOURS, MAX_EVALUATED_CLIPS, Policy
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.state import LINKED, SETTINGS, PageState
from eeg2video_app.tabs import calibration, decode, evaluate, jobs, learn, toolbar, train
from eeg2video_app.tabs import files as your_eeg
from eeg2video_app.threads import share_one_heap, start_in_own_thread
from eeg2video_app.transfers import downloads, keep_uploads_apart
from eeg2video_app.views import html
from eeg2video_app.visitors import sweep
from eeg2video_core.figures.stages import STAGES
from eeg2video_core.io.files import MAX_BYTES

QUEUE_SECONDS = 0.01  # Gradio looks at its queue every millisecond, which takes a tenth of a core and Python's lock
SWEEP_SECONDS = 60
_FONT = [gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"]
_STATIC, _FIGURES = files("eeg2video_app") / "static", files("eeg2video_core.figures") / "templates"


def make_bridge(cache: ResultCache) -> Bridge:
    bridge = Bridge(cache)
    for module in (toolbar, decode, calibration, learn, evaluate, train, jobs, your_eeg):
        module.register(bridge)
    return bridge


def first_state(policy: Policy) -> PageState:
    return PageState(training=train.empty_form(policy.public), evaluation=evaluate.EvaluationForm().model_dump())


def _section(template: str, tab: str, **values: Any) -> None:
    gr.HTML(html(template, **values), js_on_load=None, apply_default_css=False, elem_classes=["app-part", f"on-{tab}"])


def _drop_zone(action: str, label: str, **options: Any) -> None:
    """The files go to the bridge's `action`, and the zone is empty again."""
    zone = gr.File(label=label, elem_id=action, height=150, **options)
    zone.upload(None, zone, zone, js=f"(files) => eeg2video.uploaded('{action}', files)")


def _first_example(cache: ResultCache) -> dict[str, str]:
    """It is part of the page, so that nothing moves while the rest loads."""
    return decode.first_screen(ClipView.of(cache, PageState())) | {"toolbar": toolbar.toolbar(cache, PageState())}


def build(bridge: Bridge, first: dict[str, str]) -> gr.Blocks:
    cache, policy = bridge.cache, bridge.cache.policy
    options: dict[str, Any] = {"analytics_enabled": False, "delete_cache": (600, 1800 * KEEP_HOURS), "fill_width": True}
    with gr.Blocks(title="EEG2Video", **options) as page:
        _section("header.html", "all", toolbar=first["toolbar"])
        _section("decode.html", "decode", first=first, stages=STAGES)
        _section("learn.html", "learn", points=POINTS)
        _section("evaluate.html", "evaluate", policy=policy, extras=evaluate.EXTRAS, most=MAX_EVALUATED_CLIPS)
        _section("train.html", "train")
        with gr.Row(elem_classes="on-files"):
            _drop_zone("receive_eeg", "EEG, with its events, videos or true clip", file_count="multiple", scale=3)
            _drop_zone("receive_checkpoint", "Or a checkpoint's zip", file_types=[".zip"], scale=1)
        _section("files.html", "files", policy=policy, hours=KEEP_HOURS, assumptions=ASSUMPTIONS)
        bridge.add_lanes()
        add_endpoint(cache)
        page.load(None, js="() => eeg2video.start()")
    page.queue(max_size=200)
    page._queue.sleep_when_free = QUEUE_SECONDS
    return page


def _joined(*parts: Traversable) -> str:
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


def _head(bridge: Bridge, first: dict[str, str]) -> str:
    setup = {
        "defaults": first_state(bridge.cache.policy).model_dump(),
        "routes": bridge.description(),
        "settings": SETTINGS,
        "linked": LINKED,
        # The browser leaves these alone if they have not changed, so that an early click is not lost.
        "drawn": {name: first[name] for name in ("toolbar", "controls")},
    }
    scripts = _joined(_FIGURES / "figures.js", _STATIC / "bridge.js", _STATIC / "page.js")
    styles = _joined(_FIGURES / "parts.css", _STATIC / "page.css")  # Gradio's `css` would rewrite the selectors
    script = f"(() => {{\nconst SETUP = {htmlsafe_json_dumps(setup)};\n{scripts}\n}})();"
    return f"<style>{styles}</style><script>{script}</script>"


def _keep_sweeping(cache: ResultCache) -> None:
    while True:
        with suppress(OSError):  # a folder went while it was being read; the next round sees to the rest
            sweep(cache.policy, downloads())
        cache.forget_deleted()
        time.sleep(SWEEP_SECONDS)


def launch(browser: bool = False, **options: Any) -> gr.Blocks:
    share_one_heap()
    bridge = make_bridge(ResultCache(Policy.from_environment()))
    threading.Thread(target=_keep_sweeping, args=(bridge.cache,), daemon=True).start()
    gc.freeze()  # the libraries stay for good, and a search among them would hold up a click
    keep_uploads_apart()
    plotly = str(files("plotly") / "package_data" / "plotly.min.js")
    first = start_in_own_thread(lambda: _first_example(bridge.cache)).result()
    page = build(bridge, first)
    page.launch(
        theme=gr.themes.Default(primary_hue="sky", neutral_hue="slate", radius_size="md", font=_FONT),
        head=_head(bridge, first),
        app_kwargs={"routes": [Route("/plotly.min.js", lambda request: FileResponse(plotly))]},
        max_file_size=MAX_BYTES,
        inbrowser=browser,
        footer_links=["api", "settings"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        **options,
    )
    return page
