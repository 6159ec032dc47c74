import json
import os
import signal
import time

import pytest

from eeg2video_core import InputError, Pipeline, Recipe
from eeg2video_core.jobs import cloud
from eeg2video_core.jobs.queue import Queue
from eeg2video_core.jobs.record import Cloud, JobSpec
from tests.support.hub import TOKEN, Hub

RECIPE = Recipe(stages=("eeg",), effort=0.1, size=(32, 32))
SPEC = JobSpec(title="toy", sources=("data/trials.csv",), recipe=RECIPE, confined=True)
IN_CLOUD = SPEC.model_copy(update={"device": "cloud", "cloud": Cloud(hardware="l4x1", minutes=30)})


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def ended(job):
    wait_for(lambda: not job.active)
    return job.status()


@pytest.fixture
def queue(tmp_path):
    yield (queue := Queue(tmp_path / "jobs", tmp_path / "devices"))
    for job in queue.jobs():
        job.cancel_file.touch()


def test_jobs_take_turns_and_survive_cancelling_killing_and_a_restart(queue, table):
    first = queue.submit(SPEC, {"data": table.parent})
    wait_for(lambda: first.status()[0] == "running")
    second = queue.submit(SPEC.model_copy(update={"sources": ("data/$(touch x); gone.csv",)}))
    wait_for(first.curves)
    assert second.status()[0] == "queued"
    os.kill(int(min((queue.devices / "cpu").iterdir()).name.split("-")[1]), signal.SIGKILL)
    assert ended(first)[0] == "interrupted" and "killed" in first.status()[1]
    wait_for(lambda: second.status()[0] != "queued")

    restarted = Queue(queue.folder, queue.devices)
    restarted.resume(restarted.find(first.folder.name))
    restarted.cancel(first)
    assert ended(first)[0] == "cancelled"
    restarted.resume(first)
    assert ended(second)[0] == "failed" and "gone.csv" in second.status()[1] and not (second.folder / "x").exists()
    assert ended(first) == ("finished", ""), first.log()
    assert Pipeline.load(first.out).info.scores["top1"]["value"] > 0.6
    assert {"loss", "validation", "baseline"} <= first.curves()[0].keys()


def test_a_bounded_job_is_stopped_at_its_limit(queue, table):
    state, message = ended(queue.submit(SPEC.model_copy(update={"most_seconds": 0.2}), {"data": table.parent}))
    assert state == "failed" and "time limit" in message


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path, borrow=not os.environ.get("EEG2VIDEO_TEST_INSTALL"))
    for name, value in {
        "HF_ENDPOINT": hub.url,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_XET": "1",
        "HF_TOKEN": "hf_owner",
        "HF_HOME": str(tmp_path / "hf"),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    yield hub
    hub.close()


def test_the_cost_ceiling_comes_first_and_never_from_the_owners_token(hub, queue):
    assert cloud.quote(IN_CLOUD.cloud, TOKEN).ceiling_usd == pytest.approx(0.4, abs=0.001)
    for attempt in (lambda: cloud.quote(IN_CLOUD.cloud, ""), lambda: queue.submit(IN_CLOUD)):
        with pytest.raises(InputError, match="your own access token"):
            attempt()
    with pytest.raises(InputError, match=r"refused \(401"):
        cloud.quote(IN_CLOUD.cloud, "hf_wrong")
    assert "hf_owner" not in hub.tokens


def test_a_cloud_job_is_cancelled_resumed_and_fetched(hub, queue, table):
    job = queue.submit(IN_CLOUD, {"data": table.parent}, TOKEN)
    wait_for(lambda: hub.jobs or not job.active)
    queue.cancel(job)
    assert ended(job)[0] == "cancelled" and hub.cancelled == {"job1"}
    queue.resume(job, TOKEN)
    wait_for(lambda: not job.active, 900)
    assert job.status()[0] == "finished", (job.status(), job.log())
    assert (
        Pipeline.load(job.out).info.scores["top1"]["value"] > 0.6 and job.curves() and "Tested on group 3" in job.log()
    )

    spec = hub.specs[-1]
    assert (spec["flavor"], spec["timeoutSeconds"], spec["command"][4:]) == ("l4x1", 1800, job.command()[1:])
    assert list(hub.private.values()) == [True] and hub.tokens - {""} == {TOKEN}
    assert list((hub.folder / "job2").glob("lib/*/site-packages/eeg2video_core/pipeline.py"))
    assert TOKEN not in json.dumps(spec["command"]) and not any(
        TOKEN.encode() in path.read_bytes() for path in job.folder.rglob("*") if path.is_file()
    )
