"""The real app, in its own process on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress


@contextmanager
def serving(folder, command=("-m", "eeg2video_core", "app"), **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = {
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "EEG2VIDEO_HOME": str(folder / "home"),
        "GRADIO_TEMP_DIR": str(folder / "gradio"),
    }
    with (log := folder / "server.log").open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", *command], env=os.environ | own | variables, stdout=output, stderr=output, cwd=folder
        )
    try:
        deadline = time.monotonic() + 120
        while "Running on" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", process
        assert not re.search(r'File ".*eeg2video_(app|core)', log.read_text()), log.read_text()  # no traceback of ours
    finally:
        process.kill()
        for state in folder.glob("home/**/state.json"):
            with suppress(OSError):
                state.with_name("cancel").touch()
