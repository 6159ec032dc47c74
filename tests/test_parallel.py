"""Work on several items at once."""

import threading
import time

import pytest
import torch

from eeg2video_core.parallel import in_parallel, tracked_in_parallel
from eeg2video_core.progress import reporting_to


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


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
