"""What the page computes while a visitor looks."""

import threading
import time
from itertools import count

import pytest

from eeg2video_app import ahead
from eeg2video_app.ahead import Ahead
from eeg2video_app.page import make_bridge
from eeg2video_app.policy import Policy
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.state import SWITCHES
from eeg2video_core import Pipeline


@pytest.fixture(autouse=True)
def without_a_long_rest(monkeypatch):
    monkeypatch.delenv("EEG2VIDEO_AHEAD")
    monkeypatch.setattr(ahead, "REST_SECONDS", 0.01)


def test_it_waits_for_an_idle_server_and_drops_an_old_plan():
    is_idle, finished, old = threading.Event(), threading.Event(), count()
    planner = Ahead(is_busy=lambda: not is_idle.is_set())
    planner.plan(old)
    planner.plan(finished.set() for _ in range(1))
    assert not finished.wait(0.1)
    is_idle.set()
    assert finished.wait(30) and next(old) == 0


def test_it_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("EEG2VIDEO_AHEAD", "0")
    Ahead(is_busy=lambda: False).plan(steps := count())
    time.sleep(0.1)
    assert next(steps) == 0


def test_the_next_clip_and_each_switch_then_need_no_network(monkeypatch):
    plans = []
    monkeypatch.setattr(Ahead, "plan", lambda _, steps: plans.append(steps))
    bridge, state = make_bridge(ResultCache(Policy(public=False))), {"clip_number": 200}
    bridge.answer("screen", state | {"steps": 2})
    assert not list(plans.pop())  # with steps of the visitor's choice, a clip may take long
    bridge.answer("screen", state)
    list(plans.pop())
    for stage in ("decode", "generate", "upscale", "closest_clip"):
        monkeypatch.delattr(Pipeline, stage)
    assert "Control: other EEG" in bridge.answer("screen", {"clip_number": 1}).html["screen"]
    for name in SWITCHES:
        assert "With your changes" in bridge.answer("screen", state | {name: False}).html["screen"]
