"""Start, list, cancel and resume jobs. Each runs in a process of its own, which outlives the app."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import eeg2video_core
from eeg2video_core.errors import InputError
from eeg2video_core.io.storage import dated_name, write_text
from eeg2video_core.jobs.record import PROCESSES, Job, JobSpec

TOKEN_VARIABLE = "EEG2VIDEO_JOB_TOKEN"


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _check_token(spec: JobSpec, token: str | None) -> None:
    if spec.cloud and not token:
        raise InputError("A Hugging Face Job needs your own access token. Enter it in the form.")


def _visible_gpu(device: str) -> str | None:
    """The system's name for `cuda:N`, which counts only the GPUs that the user's CUDA_VISIBLE_DEVICES allows."""
    if not device.startswith("cuda:"):
        return None
    number, allowed = int(device.removeprefix("cuda:")), os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None:
        return str(number)
    names = [name.strip() for name in allowed.split(",")]
    usable = list(takewhile(lambda name: name and not name.startswith("-"), names))  # CUDA stops at an invalid one
    if number >= len(usable):
        raise InputError(f"This job runs on {device}, which CUDA_VISIBLE_DEVICES={allowed} does not include.")
    return usable[number]


def _detached() -> dict[str, Any]:
    """The options of `Popen` for a process that Ctrl+C and the closing of the app's terminal do not reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


@dataclass(frozen=True)
class Queue:
    """`folder` holds one owner's jobs. `devices` holds the tickets by which all owners' jobs take turns."""

    folder: Path
    devices: Path

    def jobs(self) -> list[Job]:
        """Newest first."""
        return [Job(path.parent) for path in sorted(self.folder.glob("*/state.json"), reverse=True)]

    def find(self, name: str | None) -> Job:
        if job := next((job for job in self.jobs() if job.folder.name == name), None):
            return job
        raise InputError("There is no such job. Choose one from the list.")

    def submit(self, spec: JobSpec, inputs: Mapping[str, Path] = {}, token: str | None = None) -> Job:
        """`inputs` are folders that the job takes its own copy of, by the name it gives them."""
        _check_token(spec, token)
        job = Job(self.folder / dated_name())
        job.folder.mkdir(parents=True)
        for name, source in inputs.items():
            shutil.copytree(source, job.folder / name, copy_function=link_or_copy)
        write_text(job.folder / "job.json", spec.model_dump_json(indent=1))
        self._start(job, token)
        return job

    def resume(self, job: Job, token: str | None = None) -> None:
        if (state := job.status()[0]) in ("queued", "running", "finished"):
            raise InputError(f"This job is {state}, so there is nothing to resume.")
        self._start(job, token)

    def cancel(self, job: Job, token: str | None = None) -> None:
        """`token` is needed for a Hugging Face Job whose process here has ended."""
        if job.active:
            job.cancel_file.touch()
        elif job.may_run_remotely:
            self._start(job, token, cancelling=True)
        else:
            raise InputError("This job is not running.")

    def delete(self, job: Job) -> None:
        if job.active or job.may_run_remotely:
            raise InputError("Cancel the job before you delete it.")
        shutil.rmtree(job.folder)

    def _start(self, job: Job, token: str | None, cancelling: bool = False) -> None:
        _check_token(spec := job.spec, token)
        gpu = _visible_gpu(spec.device)
        if cancelling:
            job.cancel_file.touch()
        else:
            job.cancel_file.unlink(missing_ok=True)
        job.mark("queued")
        paths = [str(Path(eeg2video_core.__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        # A job yields to the page by its low priority. Where it cannot lower that, it leaves a core free.
        threads = {} if hasattr(os, "nice") else {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 2) - 1))}
        environment = {
            **threads,
            "OPENBLAS_NUM_THREADS": "1",  # NumPy's threads spin while they wait for one that the page has displaced
            **os.environ,
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONUTF8": "1",
            "CUDA_VISIBLE_DEVICES": gpu or "-1",  # on Windows an empty value is as good as none, and hides nothing
            TOKEN_VARIABLE: token or "",
        }
        if spec.confined or spec.cloud:  # the owner's token is not this job's to use
            environment |= {"HF_TOKEN": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        tickets = self.devices.resolve() / (f"cuda-{gpu.replace('/', '-')}" if gpu else "cpu")
        command = [sys.executable, "-P", "-u", "-m", "eeg2video_core.jobs.worker", str(tickets)]
        with job.log_file.open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=job.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **_detached(),
            )
        PROCESSES[job.folder.resolve()] = process
        threading.Thread(target=process.wait, daemon=True).start()
