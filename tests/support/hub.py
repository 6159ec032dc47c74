"""A stand-in for the parts of the Hugging Face Hub that a job uses. It listens on loopback, and runs jobs for real."""

import base64
import hashlib
import json
import os
import re
import signal
import site
import subprocess
import threading
import venv
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlparse

import httpx2
import pytest
from huggingface_hub import constants

TOKEN = "hf_visitor"
HARDWARE = {
    "name": "l4x1",
    "prettyName": "1x Nvidia L4",
    "cpu": "8",
    "ram": "30 GB",
    "unitCostMicroUSD": 13333,
    "unitCostUSD": 0.013333,
    "unitLabel": "minute",
}


class Hub(ThreadingHTTPServer):
    """A job gets a new virtual environment. With `borrow`, that sees this one's libraries, though not this package.

    With `stages`, jobs run nothing, and each request for a job's stage takes the next one; the last one stays.
    `faults` holds, for a pattern of "METHOD /path", the statuses with which the next such requests fail. After a
    negative one the request is carried out even so.
    """

    def __init__(self, folder, borrow=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.borrow, self.url = folder, borrow, f"http://127.0.0.1:{self.server_port}"
        self.repos, self.private, self.jobs, self.specs, self.tokens, self.cancelled = {}, {}, {}, [], set(), set()
        self.stages, self.faults = [], {}
        self.variables = {  # with which a process takes this for the real one
            "HF_ENDPOINT": self.url,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_ETAG_TIMEOUT": str(constants.DEFAULT_ETAG_TIMEOUT),  # not one that was set for the real Hub
            "HF_TOKEN": "hf_owner",
            "HF_HOME": str(folder / "hf"),
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def run(self, spec):
        self.specs.append(spec)
        name = f"job{len(self.specs)}"
        if self.stages:
            return name
        home = self.folder / name
        venv.create(home, with_pip=not self.borrow, symlinks=True)
        environment = {
            "PATH": f"{home}/bin:{os.defpath}",
            "HOME": str(home),
            "HF_ENDPOINT": self.url,
            "HF_HUB_DISABLE_XET": "1",
            "OMP_NUM_THREADS": "1",
        }
        if self.borrow:
            for library in Path(site.getsitepackages()[0]).iterdir():
                if "eeg2video" not in library.name:
                    (next(home.glob("lib/*/site-packages")) / library.name).symlink_to(library)
            environment |= {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"}
        else:
            environment |= {key: value for key, value in os.environ.items() if key.startswith(("PIP_", "SSL_"))}
        with (home / "log").open("w") as log:
            self.jobs[name] = subprocess.Popen(
                spec["command"],
                env=environment | spec["secrets"],
                cwd=home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return name

    def stage(self, name):
        if self.stages:
            return "CANCELED" if name in self.cancelled else self.stages.pop(0) if self.stages[1:] else self.stages[0]
        code = self.jobs[name].poll()
        return "RUNNING" if code is None else "CANCELED" if name in self.cancelled else "ERROR" if code else "COMPLETED"

    def info(self, name):
        owner = {"id": "1", "name": "visitor", "type": "user"}
        return {"id": name, "owner": owner, "status": {"stage": self.stage(name)}}

    def fault(self, request):
        waiting = (left for pattern, left in self.faults.items() if left and re.fullmatch(pattern, request))
        return next(waiting, [0]).pop(0)

    def stop(self, name):
        if self.stages:
            self.cancelled.add(name)
        elif self.jobs[name].poll() is None:
            self.cancelled.add(name)
            os.killpg(self.jobs[name].pid, signal.SIGKILL)

    def close(self):
        for name in self.jobs:
            self.stop(name)
        self.shutdown()
        self.server_close()


@contextmanager
def standing_in(folder):
    """A `Hub` in the place of the real one, for this process and those that it starts. Any other address is refused."""
    hub = Hub(folder, borrow=not os.environ.get("EEG2VIDEO_TEST_INSTALL"))
    send = httpx2.Client.send

    def send_to_the_stand_in_only(client, request, **options):
        if not str(request.url).startswith(f"{hub.url}/"):
            pytest.fail(f"A request was meant for {request.url}")
        return send(client, request, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name, value in hub.variables.items():
            patch.setenv(name, value)
        downloads = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", downloads)
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        patch.setattr(constants, "HF_HUB_CACHE", str(folder / "hf" / "hub"))
        patch.setattr(httpx2.Client, "send", send_to_the_stand_in_only)
        try:
            yield hub
        finally:
            hub.close()


def _sha(files):
    return hashlib.sha1(repr([(name, len(data)) for name, data in sorted(files.items())]).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        if self.fault:
            body, status = {"error": "Trouble"}, abs(self.fault)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(key.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def logs(self, name):
        if self.server.stages:
            self.reply({"error": "No logs"}, 404)
            return
        self.send_response(200)
        self.end_headers()
        with (self.server.folder / name / "log").open() as log:
            while (running := self.server.jobs[name].poll() is None, lines := log.readlines()) != (False, []):
                for line in lines:
                    self.wfile.write(f"data: {json.dumps({'data': line.rstrip()})}\n\n".encode())
                threading.Event().wait(0.2 * running)

    def repository(self, repo, action, rest, body):
        hub, files = self.server, self.server.repos[repo]
        if action == "preupload":
            return self.reply(
                {
                    "files": [
                        {"path": each["path"], "uploadMode": "regular", "shouldIgnore": False}
                        for each in json.loads(body)["files"]
                    ]
                }
            )
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            return self.reply({"commitUrl": f"{hub.url}/{repo}/commit/{_sha(files)}", "commitOid": _sha(files)})
        if action == "tree":
            return self.reply(
                [
                    {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                    for name, data in files.items()
                ]
            )
        if action == "resolve":
            data = files[rest.split("/", 1)[1]]
            return self.reply(data, X_Repo_Commit=_sha(files), ETag=f'"{hashlib.sha1(data).hexdigest()}"')
        return self.reply(
            {
                "id": repo,
                "private": hub.private[repo],
                "sha": _sha(files),
                "siblings": [{"rfilename": name} for name in files],
            }
        )

    def answer(self):
        hub, path = self.server, unquote(urlparse(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.tokens.add(token := self.headers.get("Authorization", "").removeprefix("Bearer "))
        self.fault = hub.fault(f"{self.command} {path}")
        if self.fault > 0:
            return self.reply({})
        if token != TOKEN:
            return self.reply({"error": "Invalid credentials"}, 401)
        if fixed := {
            "/api/whoami-v2": {"name": "visitor"},
            "/api/jobs/hardware": [HARDWARE],
            "/api/validate-yaml": {"errors": []},
        }.get(path):
            return self.reply(fixed)
        if path == "/api/repos/create":
            asked = json.loads(body)
            hub.repos.setdefault(repo := f"{asked['organization']}/{asked['name']}", {})
            hub.private.setdefault(repo, bool(asked.get("private")) or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{repo}"})
        if (self.command, path) == ("GET", "/api/jobs/me"):
            labels = {tuple(each.split("=")) for each in parse_qs(urlparse(self.path).query)["label"]}
            numbers = [number for number, spec in enumerate(hub.specs, 1) if labels <= spec["labels"].items()]
            return self.reply([hub.info(f"job{number}") for number in numbers])
        if match := re.fullmatch(r"/api/jobs/\w+(?:/(\w+))?(?:/(\w+))?", path):
            name, action = match[1] or hub.run(json.loads(body)), match[2]
            if action == "cancel":
                hub.stop(name)
            return self.logs(name) if action == "logs" else self.reply(hub.info(name))
        if (match := re.fullmatch(r"(?:/api/models)?/(visitor/[^/]+)(?:/(\w+)/(.*))?", path)) and match[1] in hub.repos:
            return self.repository(*match.groups(), body)
        return self.reply({"error": "Not found"}, 404)

    do_GET = do_POST = do_HEAD = answer
