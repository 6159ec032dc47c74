"""While a visitor looks and the server is idle, compute what the next click will probably ask for."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Lock, Thread

from eeg2video_app.threads import start_in_own_thread
from eeg2video_core.device import one_numpy_thread

REST_SECONDS = 0.6  # a page asks for its details 0.4 s after a click, and those go first
Steps = Iterator[object]  # each item is a short step, whose result stays in the cache


class Ahead:
    """It follows only the latest plan, on one share of the cores, and starts no step while the server is busy."""

    def __init__(self, is_busy: Callable[[], bool]) -> None:
        self._is_busy, self._lock = is_busy, Lock()
        self._latest: Steps | None = None

    def plan(self, steps: Steps) -> None:
        if os.environ.get("EEG2VIDEO_AHEAD") != "0":
            self._latest = steps
            Thread(target=self._follow, args=(steps,), daemon=True).start()

    def _follow(self, steps: Steps) -> None:
        time.sleep(REST_SECONDS)
        with suppress(Exception):  # the steps have run out, or one has failed and will say why if it is asked for
            while steps is self._latest:
                if self._is_busy():
                    time.sleep(REST_SECONDS)
                    continue
                with self._lock, one_numpy_thread():
                    start_in_own_thread(steps.__next__, shares_cores=True).result()
