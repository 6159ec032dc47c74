"""Start, list, cancel and resume jobs. Each runs in a process of its own, which outlives the app."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import eeg2video_core
from eeg2video_core.errors import InputError
from eeg2video_core.jobs.record import Job, JobSpec
from eeg2video_core.storage import write_text

TOKEN_VARIABLE = "EEG2VIDEO_JOB_TOKEN"


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _check_token(spec: JobSpec, token: str | None) -> None:
    if spec.cloud and not token:
        raise InputError("A Hugging Face Job needs your own access token. Enter it in the form.")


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
        job = Job(self.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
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

    def cancel(self, job: Job) -> None:
        if not job.active:
            raise InputError("This job is not running.")
        job.cancel_file.touch()

    def delete(self, job: Job) -> None:
        if job.active:
            raise InputError("Cancel the job before you delete it.")
        shutil.rmtree(job.folder)

    def _start(self, job: Job, token: str | None) -> None:
        _check_token(spec := job.spec, token)
        job.cancel_file.unlink(missing_ok=True)
        job.mark("queued")
        paths = [str(Path(eeg2video_core.__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = {
            "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 2) - 1)),  # a core stays free for the page
            **os.environ,
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONUTF8": "1",
            "CUDA_VISIBLE_DEVICES": spec.device.removeprefix("cuda:") if spec.device.startswith("cuda") else "",
            TOKEN_VARIABLE: token or "",
        }
        if spec.confined or spec.cloud:  # the owner's token is not this job's to use
            environment |= {"HF_TOKEN": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        command = [sys.executable, "-P", "-u", "-m", "eeg2video_core.jobs.worker", str(self.devices.resolve())]
        with job.log_file.open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=job.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()
