"""A job as a folder, so that it is found again after a reload or a restart."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from typing import Any, Literal
from weakref import WeakValueDictionary

from filelock import FileLock, Timeout
from pydantic import Field

from eeg2video_core.checkpoint.info import INFO
from eeg2video_core.config import Config, Reading, Recipe
from eeg2video_core.io.storage import write_text
from eeg2video_core.jobs.command import train_command
from eeg2video_core.training.own_files import is_unfinished

State = Literal["queued", "running", "finished", "failed", "cancelled", "interrupted"]
STARTING_SECONDS = 20  # how long a new process may take to show a sign of life, if another app started it
PROCESSES: WeakValueDictionary[Path, Popen[bytes]] = WeakValueDictionary()  # that this app started, by job folder
MAX_SCHEDULING_SECONDS = 24 * 3600  # how long a Hugging Face Job is assumed to wait for its hardware, at most
_OUT_OF_SIGHT = "The job may still be running on Hugging Face, at your cost. Enter your token, then Cancel or Resume."
_KILLED = (
    "The process was killed, by a signal, a restart or the system running out of memory. Its last saved state is "
    "intact."
)


class Cloud(Config):
    """Where a Hugging Face Job runs. The token is never stored."""

    hardware: str = Field(pattern=r"^[\w-]+$")
    minutes: int = Field(ge=1, le=24 * 60)


class JobSpec(Config):
    format_version: Literal[1] = 1
    title: str
    sources: tuple[str, ...]  # bundled names, or paths from the job's folder
    recipe: Recipe = Recipe()
    reading: Reading = Reading()
    people: tuple[str, ...] = ()
    device: str = Field("cpu", pattern=r"^(cpu|cuda:\d+|cloud)$")
    cloud: Cloud | None = None
    confined: bool = False  # it may read nothing outside its own folder
    most_seconds: float | None = None
    work: dict[str, float] = Field(default_factory=dict)  # estimated seconds for each stage


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def spec(self) -> JobSpec:
        return JobSpec(**json.loads((self.folder / "job.json").read_text(encoding="utf-8")))

    @property
    def out(self) -> Path:
        return self.folder / "checkpoint"

    @property
    def log_file(self) -> Path:
        return self.folder / "log.txt"

    @property
    def curves_file(self) -> Path:
        return self.out / "training" / "log.jsonl"

    @property
    def cancel_file(self) -> Path:
        return self.folder / "cancel"

    @property
    def remote_file(self) -> Path:
        """Holds the job's id on Hugging Face. It is empty between the request to run the job and the answer."""
        return self.folder / "remote.txt"

    @property
    def remote_ended_file(self) -> Path:
        """Exists once Hugging Face has said that the job has ended."""
        return self.folder / "remote-ended"

    @property
    def may_run_remotely(self) -> bool:
        """Whether the job may still be costing money, whatever has become of its process here."""
        cloud = self.spec.cloud
        if not cloud or not self.remote_file.exists() or self.remote_ended_file.exists():
            return False
        if self._marked()["state"] in ("finished", "cancelled"):
            return False
        return time.time() < self.remote_file.stat().st_mtime + 60 * cloud.minutes + MAX_SCHEDULING_SECONDS

    @property
    def life(self) -> FileLock:
        """Its process holds this. The system frees it however that process ends."""
        return FileLock(self.folder / "alive.lock")

    def command(self) -> list[str]:
        """To be run in the job's folder."""
        spec = self.spec
        return [*train_command(spec.sources, self.out.name, spec.recipe, spec.reading, spec.people), "--resume"]

    def mark(self, state: State, message: str = "") -> None:
        write_text(self.folder / "state.json", json.dumps({"state": state, "message": message, "time": time.time()}))

    def _marked(self) -> dict[str, Any]:
        return json.loads((self.folder / "state.json").read_text(encoding="utf-8"))

    def _alive_and_marked(self) -> tuple[bool, dict[str, Any]]:
        """The mark is read under the lock. Otherwise a process could start in between, and be taken for a dead one."""
        try:
            with self.life.acquire(timeout=0):
                return False, self._marked()
        except Timeout:
            return True, self._marked()

    def status(self) -> tuple[State, str]:
        process = PROCESSES.get(self.folder.resolve())
        has_process = process is not None and process.returncode is None
        alive, marked = self._alive_and_marked()
        state, message = marked["state"], marked["message"]
        starting = state == "queued" and (has_process or time.time() - marked["time"] < STARTING_SECONDS)
        if state in ("queued", "running") and not alive and not starting:
            whole = (self.out / INFO).exists() and not is_unfinished(self.out)
            state, message = ("finished", "") if whole else ("interrupted", _KILLED)
            # A process that is cancelled as it starts may write "running" after "cancelled".
            if not whole and self.cancel_file.exists() and not self.spec.cloud:
                state, message = "cancelled", ""
        if state in ("failed", "interrupted") and self.may_run_remotely:
            message = f"{message} {_OUT_OF_SIGHT}"
        return state, message

    @property
    def active(self) -> bool:
        return self.status()[0] in ("queued", "running")

    @property
    def has_checkpoint(self) -> bool:
        """A job that failed while scoring has one too. That of a running job has yet to get its scores."""
        return (self.out / INFO).exists() and not self.active

    @property
    def has_backbone(self) -> bool:
        """The result of a job without the eeg stage."""
        return (self.out / "model_index.json").exists() and not self.active

    def note_activity(self, share: float, description: str) -> None:
        write_text(self.folder / "activity.json", json.dumps([share, description]))

    def activity(self) -> tuple[float, str] | None:
        """What its process on this computer is doing, and the share of that which is done."""
        path = self.folder / "activity.json"
        if not path.exists():
            return None
        share, description = json.loads(path.read_text(encoding="utf-8"))
        return share, description

    def log(self, most: int = 6000) -> str:
        return self.log_file.read_bytes()[-most:].decode(errors="replace") if self.log_file.exists() else ""

    def curves(self) -> list[dict[str, Any]]:
        lines = self.curves_file.read_text(encoding="utf-8").splitlines() if self.curves_file.exists() else []
        return [
            json.loads(line) for line in lines if line.endswith("}") and line.count("{") == 1
        ]  # a crash may cut one

    def progress(self) -> tuple[float, float]:
        """The share done and the seconds left: the estimate, corrected by the pace so far."""
        work, records = self.spec.work, self.curves()
        total = sum(work.values()) or 1
        done = sum(
            work.get(stage, 0) * share
            for stage, share in {each["stage"]: each["step"] / each["steps"] for each in records}.items()
        )
        pace = 1.0
        if (
            len(records) > 1
            and (last := records[-1])["stage"] == (before := records[-2])["stage"]
            and last["step"] > before["step"]
        ):
            expected = work.get(last["stage"], 0) * (last["step"] - before["step"]) / last["steps"]
            pace = min(10.0, (last["time"] - before["time"]) / expected) if expected else 1.0
        return done / total, (total - done) * pace
