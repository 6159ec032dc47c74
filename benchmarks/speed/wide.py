"""Each command and tab on a usual input and on one ten times as large."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, expect

from benchmarks.speed.measure import Row, Timing, command, gigabytes
from eeg2video_core.datasets.simulation.simulator import Simulator, scene
from eeg2video_core.io.storage import ASSETS
from eeg2video_core.io.video import write_mp4
from tests.support.browser import chromium, drop, settle, visiting
from tests.support.server import serving


def _epochs(scratch: Path, count: int) -> Path:
    one = Simulator().read(6, 600, 2600).reshape(62, 5, 400).swapaxes(0, 1)
    np.save(path := scratch / f"{count}.npy", np.resize(one, (count, 62, 400)))
    return path


def _table(scratch: Path, count: int) -> Path:
    shutil.copytree(ASSETS / "flicker", scratch / "flicker", dirs_exist_ok=True)
    rows = pd.read_csv(ASSETS / "flicker/frames.csv")
    rows.iloc[:: len(rows) // count].assign(duration=0.4).query("stim_onset < 1.7").to_csv(
        path := scratch / f"flicker/{count}.csv", index=False
    )
    return path


def _clips(scratch: Path, count: int) -> list[Path]:
    folders = [scratch / f"{side}-{count}" for side in ("generated", "true")]
    for block, folder in enumerate(folders):
        folder.mkdir()
        for clip in range(count):
            write_mp4(folder / f"{clip}.mp4", scene(block, clip).frames(), 3)
    return folders


def _both(work: str, usual: int, measure: Callable[[int], Timing]) -> Row:
    """The large input stands as the baseline, so the ratio is the growth."""
    small, large = measure(usual), measure(10 * usual)
    return Row(f"{work}: {10 * usual:,}, and {usual:,}", large, small)


def command_rows(scratch: Path) -> list[Row]:
    def out() -> list[object]:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        return ["--out", scratch / "out"]

    return [
        _both("`inspect`, epochs", 150, lambda n: command("inspect", _epochs(scratch, n))),
        _both(
            "`decode`, epochs", 10, lambda n: command("decode", _epochs(scratch, n), "--checkpoint=simulated", *out())
        ),
        _both("`train`, rows", 1000, lambda n: command("train", _table(scratch, n), "--stages=eeg", *out())),
        _both("`evaluate`, clips", 10, lambda n: command("evaluate", "simulated", "simulated", f"--clips={n}")),
        _both("`score`, clips", 20, lambda n: command("score", *_clips(scratch, n))),
        _both("`simulate`, people", 1, lambda n: command("simulate", f"--people={n}", "--no-videos", *out())),
    ]


def _upload(page: Page, path: Path) -> None:
    drop(page, path)
    expect(page.locator("#receipt")).to_contain_text(path.name)
    page.get_by_role("tab", name="Decode").click()
    expect(page.locator("#status")).to_contain_text(f"of {int(path.stem):,}")


def _evaluate(page: Page, clips: int) -> None:
    page.get_by_role("tab", name="Evaluate").click()
    page.get_by_label("Clips to generate").fill(str(clips))
    page.get_by_role("button", name="Evaluate", exact=True).click()
    expect(page.locator(".gallery figure")).to_have_count(clips, timeout=300_000)


def tab_rows(scratch: Path) -> list[Row]:
    with serving(scratch) as (url, server), chromium() as browser:

        def visit(act: Callable[..., None], given: object) -> Timing:
            with visiting(browser, url) as page:
                settle(page)
                began = time.perf_counter()
                act(page, given)
                timing = Timing(time.perf_counter() - began, gigabytes(server.pid))
                page.wait_for_timeout(2000)
            return timing

        return [
            _both("An upload to its first clip, epochs", 150, lambda n: visit(_upload, _epochs(scratch, n))),
            _both("The Evaluate tab, clips", 20, lambda n: visit(_evaluate, n)),
        ]
