"""Work on several items at once."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from eeg2video_app import threads
from eeg2video_app.bridge import Bridge, Reply
from eeg2video_app.policy import Policy
from eeg2video_app.result_cache import ResultCache
from eeg2video_core.parallel import in_parallel, tracked_in_parallel
from eeg2video_core.progress import reporting_to

pytestmark = pytest.mark.usefixtures("two_threads")


def threads_of_a_new_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    return found[0]


def test_results_keep_their_order_and_workers_divide_the_threads():
    both_at_work = threading.Barrier(2, timeout=10)

    def work(item):
        both_at_work.wait()
        time.sleep(0.01 * (item % 2 == 0))
        return item, torch.get_num_threads(), torch.is_grad_enabled()

    assert list(in_parallel(work, range(12))) == [(item, 1, False) for item in range(12)]
    assert threads_of_a_new_thread() == 2


def test_one_item_alone_gets_the_same_share_of_the_threads():
    assert list(in_parallel(lambda _: torch.get_num_threads(), [0])) == [1]


def test_an_error_stops_the_work_and_gives_the_threads_back():
    started = []

    def work(item):
        started.append(item)
        return 1 / (item - 3)

    with pytest.raises(ZeroDivisionError):
        list(in_parallel(work, range(1000)))
    assert len(started) < 20 and threads_of_a_new_thread() == 2


def test_progress_runs_to_the_end_and_a_listener_can_stop_the_work():
    shares, started = [], []
    with reporting_to(lambda share, _: shares.append(share)):
        assert list(tracked_in_parallel(abs, range(4), "work")) == [0, 1, 2, 3]
    assert shares == [0, 0.25, 0.5, 0.75, 1]
    with reporting_to(lambda share, _: 1 / (share < 0.01)), pytest.raises(ZeroDivisionError):
        list(tracked_in_parallel(started.append, range(1000), "work"))
    assert len(started) < 30 and threads_of_a_new_thread() == 2


def test_a_visitor_has_all_cores_when_alone_and_a_share_beside_another(monkeypatch):
    monkeypatch.setattr(threads, "N_THREADS", 2)
    monkeypatch.setattr(threads, "N_WORKERS", 2)
    entered, may_leave = threading.Event(), threading.Event()

    def count_threads(cache, state, waits):
        entered.set()
        may_leave.wait(10 * waits)
        return Reply(message=torch.get_num_threads())

    def ask(waits):
        request = {"id": 1, "name": "count_threads", "state": {}, "held": [], "arguments": [waits]}
        return json.loads(list(bridge._stream("screen", request))[-1])["reply"]["message"]

    bridge = Bridge(ResultCache(Policy(public=False)))
    bridge.actions("screen", count_threads)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask, waits=True)
        entered.wait(10)
        second = ask(waits=False)
        may_leave.set()
    assert (first.result(), second, ask(waits=False)) == (2, 1, 2)
