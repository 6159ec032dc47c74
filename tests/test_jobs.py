import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest
from filelock import Timeout

from eeg2video_core import InputError, Pipeline, Recipe
from eeg2video_core.checkpoint.info import CheckpointInfo
from eeg2video_core.io.shell import command_line
from eeg2video_core.jobs import bootstrap, cloud, service
from eeg2video_core.jobs.queue import Queue
from eeg2video_core.jobs.record import Cloud, Job, JobSpec
from tests.support.hub import TOKEN, standing_in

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


@pytest.mark.slow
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
    assert first.curves()[-1].keys() >= {"loss", "validation", "even"}


@pytest.mark.slow
def test_a_bounded_job_is_stopped_at_its_limit(queue, table):
    state, message = ended(queue.submit(SPEC.model_copy(update={"most_seconds": 0.2}), {"data": table.parent}))
    assert state == "failed" and "time limit" in message


@pytest.fixture
def started(monkeypatch):
    """The options of `Popen` for each job, which is not run."""
    monkeypatch.setattr(subprocess, "Popen", popen := Mock())
    return lambda: popen.call_args.kwargs


@pytest.mark.parametrize(
    ("allowed", "device", "given"),
    [(None, "cuda:1", "1"), ("2,5", "cuda:0", "2"), ("GPU-ab, GPU-cd", "cuda:1", "GPU-cd"), ("2", "cpu", "-1")],
)
def test_a_job_gets_one_of_the_users_own_gpus(queue, started, monkeypatch, allowed, device, given):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": allowed} if allowed else {})
    job = queue.submit(SPEC.model_copy(update={"device": device}))
    assert started()["env"]["CUDA_VISIBLE_DEVICES"] == given
    job.mark("cancelled")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if device != "cpu":
        with pytest.raises(InputError, match="does not include"):
            queue.resume(job)


def test_on_windows_a_job_is_detached_and_a_command_is_quoted_for_its_shell(queue, started, monkeypatch):
    words = ["eeg2video", "train", r"C:\EEG\a.csv", "R&D study", "--window", "-0.1", "eeg,generator", "$(it's)"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
        patch.setattr(subprocess, "CREATE_NO_WINDOW", 0x8000000, raising=False)
        queue.submit(SPEC)
        line = command_line(words)
    assert started()["creationflags"] == 0x8000200 and "start_new_session" not in started()
    assert line == r"""eeg2video train C:\EEG\a.csv "R&D study" --window -0.1 "eeg,generator" '$(it''s)'"""
    assert shlex.split(command_line(words)) == words


def test_a_job_whose_process_starts_while_it_is_looked_at_is_not_taken_for_killed(queue, started, monkeypatch):
    job, read = queue.submit(SPEC), Job._marked
    life = job.life

    def start_and_read(job):
        with suppress(Timeout):
            life.acquire(timeout=0)
            job.mark("running")
        return read(job)

    monkeypatch.setattr(Job, "_marked", start_and_read)
    assert job.active


def test_a_job_is_queued_for_as_long_as_its_process_takes_to_start(queue, monkeypatch):
    monkeypatch.setattr("eeg2video_core.jobs.record.STARTING_SECONDS", 0)
    process = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    monkeypatch.setattr(subprocess, "Popen", Mock(return_value=process))
    job = queue.submit(SPEC)
    assert job.status()[0] == "queued"
    process.kill()
    assert ended(job)[0] == "interrupted"


def test_a_job_record_of_format_1_opens(queue):
    shutil.copytree(Path(__file__).parent / "format-1-job", queue.folder / "20270104-120000-abcdef")
    [job] = queue.jobs()
    assert job.status() == ("finished", "") and (job.spec.title, job.spec.most_seconds) == ("toy, eeg", 600)
    assert " ".join(job.command()) == (
        "eeg2video train data/trials.csv --out checkpoint --stages eeg --size 32 32 --effort 0.04 --units V --resume"
    )
    assert job.curves()[-1]["stage"] == "encoder, final fit" and job.progress()[0] == pytest.approx(4 / 44)
    assert "top1" in CheckpointInfo.read(job.out).scores
    queue.delete(job)
    assert not queue.jobs()


@pytest.fixture
def hub(tmp_path):
    with standing_in(tmp_path) as hub:
        yield hub


def test_the_cost_ceiling_comes_first_and_never_from_the_owners_token(hub, queue):
    assert service.quote(IN_CLOUD.cloud, TOKEN).ceiling_usd == pytest.approx(0.4, abs=0.001)
    for attempt in (lambda: service.quote(IN_CLOUD.cloud, ""), lambda: queue.submit(IN_CLOUD)):
        with pytest.raises(InputError, match="your own access token"):
            attempt()
    with pytest.raises(InputError, match=r"refused \(401"):
        service.quote(IN_CLOUD.cloud, "hf_wrong")
    assert "hf_owner" not in hub.tokens


@pytest.mark.slow
def test_a_cloud_job_is_cancelled_resumed_and_fetched(hub, queue, table):
    job = queue.submit(IN_CLOUD, {"data": table.parent}, TOKEN)
    wait_for(lambda: hub.jobs or not job.active)
    queue.cancel(job)
    assert ended(job)[0] == "cancelled" and hub.cancelled == {"job1"}
    hub.faults = {"GET /api/jobs/me/job2/logs": [503], "POST .*/commit/main": [503]}  # the job's own upload
    queue.resume(job, TOKEN)
    wait_for(lambda: not job.active, 900)
    assert job.status()[0] == "finished", (job.status(), job.log())
    assert (
        Pipeline.load(job.out).info.scores["top1"]["value"] > 0.6 and job.curves() and "Tested on group 3" in job.log()
    )

    assert not any(hub.faults.values())
    spec = hub.specs[-1]
    assert (spec["flavor"], spec["timeoutSeconds"], spec["command"][4:]) == ("l4x1", 1800, job.command()[1:])
    assert list(hub.private.values()) == [True] and hub.tokens - {""} == {TOKEN}
    assert list((hub.folder / "job2").glob("lib/*/site-packages/eeg2video_core/pipeline.py"))
    assert TOKEN not in json.dumps(spec["command"]) and not any(
        TOKEN.encode() in path.read_bytes() for path in job.folder.rglob("*") if path.is_file()
    )


STAGE, START = r"GET /api/jobs/me/job\d", "POST /api/jobs/me"


@pytest.fixture
def paid(hub, queue, started, monkeypatch):
    """A job that the test itself follows, without pauses. Its repository has its code and its result already."""
    monkeypatch.setattr(cloud, "POLL_SECONDS", 0.005)
    monkeypatch.setattr(service, "RETRY_SECONDS", (0, 0))
    job = queue.submit(IN_CLOUD, token=TOKEN)
    hub.repos[f"visitor/eeg2video-job-{job.folder.name}"] = {"code.whl": b"code"}
    hub.stages = ["RUNNING"]
    return job


def store_result(hub):
    next(iter(hub.repos.values()))["checkpoint/checkpoint.json"] = b"{}"


def test_a_paid_job_is_started_once_and_followed_through_outages_and_unknown_stages(hub, paid):
    store_result(hub)
    hub.stages = ["SCHEDULING", "UPDATING", "RUNNING", "SOMETHING_NEW", "COMPLETED"]
    hub.faults = {"POST /api/repos/create": [500], START: [-503], STAGE: [503] * 8 + [429]}
    assert cloud.run_in_cloud(paid, TOKEN)[0] == "finished"
    assert len(hub.specs) == 1 and (paid.out / "checkpoint.json").exists() and not any(hub.faults.values())


@pytest.mark.parametrize(
    ("stage", "faults", "state", "words"),
    [
        ("ERROR", {}, "failed", "Resume goes on"),
        ("DELETED", {}, "cancelled", "was deleted"),
        ("RUNNING", {STAGE: [404]}, "cancelled", "was deleted"),
    ],
)
def test_every_end_is_told_and_a_checkpoint_saved_before_it_is_fetched(hub, paid, stage, faults, state, words):
    store_result(hub)
    hub.stages, hub.faults = [stage], faults
    paid.mark(*cloud.run_in_cloud(paid, TOKEN))
    assert paid.status()[0] == state and words in paid.status()[1]
    assert not paid.may_run_remotely and (paid.out / "checkpoint.json").exists()


def test_a_failed_job_says_so_if_its_checkpoint_could_not_be_fetched(hub, paid):
    store_result(hub)
    hub.stages, hub.faults = ["ERROR"], {"GET .*/resolve/.*": [403]}
    state, message = cloud.run_in_cloud(paid, TOKEN)
    assert state == "failed" and "could not be fetched" in message and "your private repository" in message


def test_a_result_that_could_not_be_fetched_is_not_paid_for_twice(hub, paid):
    store_result(hub)
    hub.stages, hub.faults = ["COMPLETED"], {"GET .*/resolve/.*": [403]}
    assert "Resume fetches it" in cloud.run_in_cloud(paid, TOKEN)[1]
    assert cloud.run_in_cloud(paid, TOKEN)[0] == "finished" and len(hub.specs) == 1


def test_cancel_works_during_an_outage(hub, queue, paid):
    hub.faults = {STAGE: [503] * 100_000, "POST .*/cancel": [503] * 3}
    with paid.life, ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(cloud.run_in_cloud, paid, TOKEN)
        try:
            wait_for(lambda: "does not answer" in paid.status()[1], 30)
            queue.cancel(paid)
            wait_for(lambda: hub.cancelled, 30)
            assert paid.active
        finally:
            hub.stages, hub.faults = ["CANCELED"], {}
        assert outcome.result()[0] == "cancelled"


def test_a_job_that_was_lost_sight_of_can_be_cancelled_but_not_deleted(hub, queue, paid):
    hub.faults = {STAGE: [401]}
    with pytest.raises(InputError, match="refused"):
        cloud.run_in_cloud(paid, TOKEN)
    paid.mark("failed", "Refused.")
    assert "may still be running" in paid.status()[1]
    with pytest.raises(InputError, match="Cancel the job before"):
        queue.delete(paid)
    queue.cancel(paid, TOKEN)
    paid.mark(*cloud.run_in_cloud(paid, TOKEN))
    assert hub.cancelled == {"job1"} and len(hub.specs) == 1
    queue.delete(paid)


@pytest.mark.parametrize(("failures", "code"), [(5, 0), (10**6, 1)])
def test_a_failed_upload_does_not_stop_training_and_a_lost_result_is_no_success(tmp_path, monkeypatch, failures, code):
    attempts, pause = [], time.sleep

    def save():
        attempts.append(True)
        if len(attempts) == 3:
            (tmp_path / "go on").touch()
        if len(attempts) <= failures:
            raise ConnectionError

    (tmp_path / "checkpoint").mkdir()
    monkeypatch.setattr(bootstrap, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(time, "sleep", lambda _: pause(0.005))
    training = "import os\nwhile not os.path.exists('go on'): pass\nos.mkdir('trained')"
    assert bootstrap.train([sys.executable, "-S", "-c", training], tmp_path, save) == code
    assert (tmp_path / "trained").exists()
