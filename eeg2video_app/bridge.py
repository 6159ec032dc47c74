"""The server's half of the link with static/page.js.

A view is a function of the state, and fills the element that bears its name. The browser asks for it whenever it is
visible and a field that it reads has changed. An action is asked for by a control, and may change files and state.
Requests wait only for those of their own lane, so a long evaluation never holds up a switch.
"""

import json
import secrets
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import gradio as gr

from eeg2video_app.ahead import Ahead, Steps
from eeg2video_app.pairing import without_what_is_gone
from eeg2video_app.pieces import browser_holding
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.state import PageState
from eeg2video_app.threads import N_WORKERS, start_in_own_thread
from eeg2video_app.transfers import downloading_for
from eeg2video_app.views import html
from eeg2video_app.wording import for_page
from eeg2video_core.device import one_numpy_thread
from eeg2video_core.errors import InputError, explain
from eeg2video_core.progress import reporting_to

Lane = Literal["screen", "details", "lists", "files", "evaluation"]
# How many requests of a lane are answered at once, over all visitors.
CONCURRENCY: dict[Lane, int] = {"screen": N_WORKERS, "details": 1, "lists": 4, "files": 2, "evaluation": 1}
PROGRESS_SECONDS = 0.5
OUR_FAULT = "EEG2Video failed, through no fault of yours. The server's log has the details."


@dataclass
class Reply:
    html: dict[str, str] = field(default_factory=dict)  # by the id of the element to fill
    state: dict[str, Any] = field(default_factory=dict)  # the fields to change
    message: str = ""
    error: str = ""
    download: str = ""  # an address that the browser saves
    again: bool = False  # the view shows work in progress, and is to be asked for again soon


def files_changed() -> dict[str, str]:
    """The change of state after which the views of the visitor's files are drawn again."""
    return {"revision": secrets.token_hex(4)}


@dataclass(frozen=True)
class Route:
    handler: Callable[..., Reply | str]
    lane: Lane
    reads: tuple[str, ...] | None = None  # None for an action
    quiet: bool = False  # another view reports its errors
    then: Callable[[ResultCache, PageState], Steps] | None = None  # what to compute ahead, once it has been answered


class Bridge:
    def __init__(self, cache: ResultCache) -> None:
        self.cache = cache
        self.routes: dict[str, Route] = {}
        self._in_progress: dict[Lane, list[dict[str, Any]]] = {lane: [] for lane in CONCURRENCY}
        self._ahead = Ahead(is_busy=lambda: any(self._in_progress.values()))

    def view(
        self,
        handler: Callable[..., Reply | str],
        lane: Lane,
        reads: Sequence[str],
        quiet: bool = False,
        then: Callable[[ResultCache, PageState], Steps] | None = None,
    ) -> None:
        self.routes[handler.__name__] = Route(handler, lane, tuple(reads), quiet, then)

    def actions(self, lane: Lane, *handlers: Callable[..., Reply]) -> None:
        self.routes |= {handler.__name__: Route(handler, lane) for handler in handlers}

    def _run(self, name: str, state: PageState, arguments: Sequence[Any]) -> Reply:
        route = self.routes[name]
        if route.reads is not None and (mended := without_what_is_gone(self.cache, state)):
            return Reply(state=mended | files_changed())
        threads = one_numpy_thread() if route.lane == "screen" else nullcontext()
        with downloading_for(self.cache.visitor(state)), threads:
            answer = route.handler(self.cache, state, *arguments)
        if route.then:
            self._ahead.plan(route.then(self.cache, state))
        return Reply({name: answer}) if isinstance(answer, str) else answer

    def answer(self, name: str, state: dict[str, Any], arguments: Sequence[Any] = ()) -> Reply:
        """A view that fails shows why, in place of what it showed before. After an action the page stays as it is."""
        try:
            return self._run(name, PageState(**state), arguments)
        except Exception as error:
            if (message := explain(error)) is None:
                traceback.print_exc()
            message, route = for_page(message or OUR_FAULT), self.routes[name]
        if route.reads is None:
            return Reply(error=message)
        return Reply({name: "" if route.quiet else html("problem.html", message=message)})

    def _stream(self, lane: Lane, request: dict[str, Any]) -> Iterator[str]:
        """Progress, and then the reply. Work that nobody waits for any more ends at its next step."""
        if request["name"] not in [name for name, route in self.routes.items() if route.lane == lane]:
            raise gr.Error("There is no such request.", print_exception=False)
        progress: dict[str, Any] = {}

        def listen(share: float, description: str) -> None:
            if progress.get("abandoned"):
                raise InputError("The page was closed.")
            progress.update(share=share, description=description)

        def work() -> Reply:
            with reporting_to(listen), browser_holding(request["held"]):
                return self.answer(request["name"], request["state"], request["arguments"])

        in_progress = self._in_progress[lane]
        in_progress.append(request)
        try:
            future = start_in_own_thread(work, shares_cores=lane == "screen" and len(in_progress) > 1)
            while not wait([future], PROGRESS_SECONDS).done:
                if progress:
                    yield json.dumps({"id": request["id"], "progress": progress})
        finally:
            progress["abandoned"] = True
            in_progress.remove(request)
        yield json.dumps({"id": request["id"], "reply": asdict(future.result())})

    def _add_lane(self, lane: Lane) -> None:
        def handle(event: gr.EventData) -> Iterator[str]:
            yield from self._stream(lane, json.loads(event.request))

        connect = f"eeg2video.connect('{lane}', trigger, watch, props)"
        channel = gr.HTML("", html_template="", js_on_load=connect, elem_classes="lane")
        channel.submit(
            handle,
            None,
            channel,
            concurrency_id=lane,
            concurrency_limit=CONCURRENCY[lane],
            trigger_mode="multiple",
            show_progress="hidden",
            api_visibility="undocumented",
        ).failure(None, js=f"() => eeg2video.failed('{lane}')")

    def add_lanes(self) -> None:
        for lane in CONCURRENCY:
            self._add_lane(lane)
        # Gradio's client may close its stream just as a request joins. Any later request opens it again.
        nudge = gr.HTML("", js_on_load="eeg2video.keepStreamOpen(trigger)", elem_classes="lane")
        nudge.submit(lambda: None, trigger_mode="multiple", show_progress="hidden", api_visibility="undocumented")

    def description(self) -> dict[str, Any]:
        """What the browser must know of each view and action."""
        return {name: {"lane": route.lane, "reads": route.reads} for name, route in self.routes.items()}
