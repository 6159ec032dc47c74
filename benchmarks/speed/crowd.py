"""The app under ten visitors at once."""

import json
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
from gradio_client import Client

from benchmarks.speed.clip import CLICK_TO_FRAMES
from benchmarks.speed.measure import gigabytes
from eeg2video_app.state import SWITCHES
from tests.support.browser import chromium, press, settle, visiting
from tests.support.server import serving

VISITORS, DECODES = 10, 100


def _in_browsers(url: str) -> list[float]:
    """Each visitor has another clip open in Chromium, and all turn a switch at the same moment."""
    with chromium() as browser, ExitStack() as visits:
        pages = [visits.enter_context(visiting(browser, f"{url}?clip_number={7 + 19 * n}")) for n in range(VISITORS)]
        for page in pages:
            settle(page)
            press(page, "Pause")  # ten browsers that play clips would take the server's cores
        at = time.time() + 2
        for page, name in zip(pages, cycle(SWITCHES), strict=False):
            wait = f"new Promise((go) => setTimeout(go, {1000 * at} - Date.now()))"
            page.evaluate(f"void (window.seconds = {wait}.then(() => ({CLICK_TO_FRAMES})('{name}')))")
        return [page.evaluate("window.seconds") for page in pages]


def _ask(client: httpx.Client, request: dict[str, Any], title: str, held: list[str], **changes: object) -> str:
    """Send a page's request for the first screen with another state. The answer has a clip with this title."""
    event, session = json.loads(request["event_data"]["request"]), secrets.token_hex(6)
    event["state"] |= changes
    event["held"] = held
    client.post("join", json=request | {"event_data": {"request": json.dumps(event)}, "session_hash": session})
    with client.stream("GET", "data", params={"session_hash": session}) as stream:
        if not (answer := next((line for line in stream.iter_lines() if title in line), None)):
            raise RuntimeError(f"The answer holds no clip called “{title}”.")
        return answer


def _page_request(url: str) -> dict[str, Any]:
    with chromium() as browser, visiting(browser, url) as page:
        settle(page)
        with page.expect_request("**/queue/join*") as sent:
            press(page, "Clip →")
        settle(page)
        return sent.value.post_data_json


def _from_elsewhere(url: str) -> list[float]:
    """The same requests with no browser running, as when each visitor's browser has a computer of its own."""
    request, clips = _page_request(url), [16 + 19 * n for n in range(VISITORS)]
    with httpx.Client(base_url=f"{url}/gradio_api/queue/", timeout=300, trust_env=False) as client:
        screens = {clip: _ask(client, request, "Control: other EEG", [], clip_number=clip) for clip in clips}

        def turn(clip: int, switch: str) -> float:
            held, began = re.findall(r'data-piece=\\+"(\w+)', screens[clip]), time.perf_counter()
            _ask(client, request, "With your changes", held, clip_number=clip, **{switch: False})
            return time.perf_counter() - began

        with ThreadPoolExecutor(VISITORS) as pool:
            return list(pool.map(turn, clips, cycle(SWITCHES)))


def rows(scratch: Path) -> list[str]:
    """Every request has a seed of its own, so nothing is cached. Some are then asked again, alone, and must agree."""
    with serving(scratch, EEG2VIDEO_PUBLIC="1") as (url, server):
        switches = {"on the server's cores": _in_browsers(url), "elsewhere": _from_elsewhere(url)}
        clients = [Client(url, verbose=False, download_files=scratch, analytics_enabled=False) for _ in range(VISITORS)]

        def decode(number: int) -> bytes:
            clip, _ = clients[number % VISITORS].predict(epoch=number % 200 + 1, seed=number, api_name="/decode")
            return Path(clip).read_bytes()

        clips, memory, began = [], [], time.perf_counter()
        with ThreadPoolExecutor(VISITORS) as pool:
            for start in range(0, DECODES, 100):
                clips += pool.map(decode, range(start, start + 100))
                memory.append(f"{gigabytes(server.pid, 'VmRSS'):.2f}")
        seconds, own = time.perf_counter() - began, sum(decode(number) == clips[number] for number in range(VISITORS))
        return [
            *(
                f"{VISITORS} visitors, with browsers {where}, turn a switch at once: answered after "
                f"{min(waits):.2f} to {max(waits):.2f} s"
                for where, waits in switches.items()
            ),
            f"{VISITORS} visitors, {DECODES} decodes in {seconds:.0f} s: {len(set(clips))} distinct clips; {own} of "
            f"{VISITORS} the same when asked alone; GB after each hundred {', '.join(memory)}; peak "
            f"{gigabytes(server.pid):.2f}",
        ]
