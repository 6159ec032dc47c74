"""Run a job on Hugging Face Jobs, with the user's own token, through a private repository of theirs."""

import math
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HfHubHTTPError

from eeg2video_core.errors import InputError
from eeg2video_core.jobs import bootstrap
from eeg2video_core.jobs.record import Cloud, Job, State
from eeg2video_core.jobs.wheel import build_wheel
from eeg2video_core.storage import write_text

IMAGE = "python:3.12"
INPUTS = ("data", "init")  # the only parts of a job's folder that are sent
POLL_SECONDS = 2.0
_MINUTES = {"second": 1 / 60, "minute": 1, "hour": 60}
_WAITING = ("SCHEDULING", "RUNNING")


def _client(token: str | None) -> HfApi:
    """Given no token, the client would use whichever this machine holds, and bill its owner."""
    if not token or not token.strip():
        raise InputError(
            "A Hugging Face Job needs your own access token, with the right to run jobs and write repositories."
        )
    return HfApi(token=token.strip())


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        reason = error.server_message or error.response.reason_phrase
        raise InputError(
            f"Hugging Face refused ({error.response.status_code}: {reason}). Check your token and credit."
        ) from None
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Hugging Face could not be reached ({type(error).__name__}). Check the connection, then try again."
        ) from None


@dataclass(frozen=True)
class Quote:
    account: str
    hardware: str
    ceiling_usd: float


def quote(cloud: Cloud, token: str | None) -> Quote:
    """The most that the job can cost: its hardware's price for the whole time limit."""
    api = _client(token)
    with _asking():
        account, offers = api.whoami()["name"], {each.name: each for each in api.list_jobs_hardware()}
    if (offer := offers.get(cloud.hardware)) is None:
        raise InputError(f"There is no hardware {cloud.hardware}. Choose from: {', '.join(offers)}.")
    return Quote(
        account, offer.pretty_name, math.ceil(cloud.minutes / _MINUTES[offer.unit_label]) * offer.unit_cost_usd
    )


def _send(api: HfApi, job: Job, repository: str) -> None:
    api.create_repo(repository, private=True, exist_ok=True)
    if not api.repo_info(repository).private:
        raise InputError(f"The repository {repository} is not private, so nothing was sent.")
    if any(name.endswith(".whl") for name in api.list_repo_files(repository)):
        return  # a resumed job keeps the code and data that it began with
    with tempfile.TemporaryDirectory() as folder:
        files = {(wheel := build_wheel(Path(folder))).name: wheel}
        files |= {
            path.relative_to(job.folder).as_posix(): path
            for part in INPUTS
            for path in (job.folder / part).rglob("*")
            if path.is_file()
        }
        api.create_commit(
            repository,
            [CommitOperationAdd(*pair) for pair in files.items()],
            commit_message="Code and data for the job",
        )


def _relay(api: HfApi, job: Job, remote: str) -> None:
    """Its log into ours, and its curves into the file where a local job's are."""
    job.curves_file.parent.mkdir(parents=True, exist_ok=True)
    with suppress(Exception):  # the job's state decides the outcome; a broken log does not
        for line in api.fetch_job_logs(job_id=remote, follow=True):
            if line.startswith(bootstrap.CURVE):
                with job.curves_file.open("a", encoding="utf-8") as curves:
                    curves.write(line.removeprefix(bootstrap.CURVE) + "\n")
            else:
                print(line, flush=True)


def _fetch(api: HfApi, job: Job, repository: str) -> None:
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        api.snapshot_download(repository, allow_patterns=f"{job.out.name}/*", local_dir=folder)
        shutil.rmtree(job.out, ignore_errors=True)
        (Path(folder) / job.out.name).replace(job.out)


def run_in_cloud(job: Job, token: str) -> tuple[State, str]:
    """If an earlier process lost sight of the job, this one takes it up again rather than paying for a second."""
    api, cloud, known = _client(token), job.spec.cloud, job.folder / "remote.txt"
    assert cloud
    with _asking():
        repository = f"{api.whoami()['name']}/eeg2video-job-{job.folder.name}"
        remote = known.read_text(encoding="utf-8") if known.exists() else None
        if remote is None or api.inspect_job(job_id=remote).status.stage not in (*_WAITING, "COMPLETED"):
            print(f"Sending the code and data to the private repository {repository}.", flush=True)
            _send(api, job, repository)
            if job.cancel_file.exists():
                return "cancelled", ""
            command = [
                "python",
                "-c",
                Path(bootstrap.__file__).read_text(encoding="utf-8"),
                repository,
                *job.command()[1:],
            ]
            remote = api.run_job(
                image=IMAGE,
                command=command,
                secrets={"HF_TOKEN": api.token},
                flavor=cloud.hardware,
                timeout=60 * cloud.minutes,
                labels={"app": "eeg2video"},
            ).id
            write_text(known, remote)
        job.mark("running")
        (relay := threading.Thread(target=_relay, args=(api, job, remote), daemon=True)).start()
        while (status := api.inspect_job(job_id=remote).status).stage in _WAITING:
            if job.cancel_file.exists():
                api.cancel_job(job_id=remote)
            time.sleep(POLL_SECONDS)
        relay.join(10)
        kept = f"The data stays in your private repository {repository} until you delete it."
        if status.stage != "COMPLETED":
            return (
                ("cancelled", kept)
                if status.stage == "CANCELED"
                else ("failed", f"{status.message or 'The job failed'}: see the log. {kept}")
            )
        _fetch(api, job, repository)
    return "finished", kept
