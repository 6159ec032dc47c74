"""A researcher's journeys in Chromium: calibrating, and jobs on a stand-in for Hugging Face."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from eeg2video_core.datasets import protocol
from eeg2video_core.datasets.seed_dv import FLOW
from eeg2video_core.datasets.simulation.simulator import Simulator
from tests.support.browser import IS_MISSING, choose, chosen, chromium, drop, open_tab, press, settle, visiting
from tests.support.hub import HARDWARE, TOKEN, Hub
from tests.support.server import serving
from tests.support.toy import CLASSES, edited

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("page-training"),
    pytest.mark.skipif(IS_MISSING, reason="Chromium is not on PATH"),
]
TRAINING = 400_000  # milliseconds


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    yield (hub := Hub(tmp_path_factory.mktemp("app")))
    hub.close()


@pytest.fixture(scope="module")
def visit(hub):
    variables = {"EEG2VIDEO_PUBLIC": "1", "EEG2VIDEO_AHEAD": "1"} | hub.variables
    with serving(hub.folder, **variables) as (url, _), chromium() as browser:
        yield lambda: visiting(browser, url)


def zipped(table, target):
    with zipfile.ZipFile(target, "w") as archive:
        for path in [table, *table.parent.glob("run?_raw.fif"), *(table.with_name(f"{name}.mp4") for name in CLASSES)]:
            archive.write(path, f"study/{path.name}")
    return target


def write_seed_dv_person(folder):
    """A simulated person whom no bundled checkpoint has met, as clips cut from the 7 blocks. Also the flow scores."""
    simulator, starts = Simulator(person=2), [protocol.first_sample(clip) for clip in range(200)]
    blocks = (simulator.read(block, 0, protocol.BLOCK_SAMPLES).astype(np.float32) for block in range(7))
    np.save(folder / "sub2.npy", [[block[:, start : start + 400] for start in starts] for block in blocks])
    np.save(folder / FLOW, 9.0 * simulator.study().trials["fast"].to_numpy().reshape(7, 200))
    (folder / "channel_62_pos.locs").write_text("1 -18 0.5 FP1")
    return folder / "sub2.npy"


def test_a_foreign_seed_dv_person_is_calibrated_and_nobody_else_sees_it(visit, tmp_path):
    eeg = write_seed_dv_person(tmp_path)
    with visit() as page:
        drop(page, eeg)
        expect(page.locator("#calibration")).to_contain_text("a drawing of the decoded concept")
        press(page, "Calibrate on this person")
        expect(page.locator("#calibration progress")).to_be_visible()
        page.reload()
        expect(page.locator("#calibration")).to_contain_text("Better than shuffled EEG", timeout=TRAINING)
        drop(page, tmp_path / FLOW, tmp_path / "channel_62_pos.locs")
        expect(page.get_by_role("button", name="Finish the calibration")).to_be_enabled()
        open_tab(page, "Decode")
        expect(page.locator("#status")).to_contain_text("of 200 held out")
        expect(page.locator("#status")).to_contain_text("block 7, clip 1")

        choose(page, "checkpoint", "flicker")
        expect(chosen(page, "source")).to_have_text("Real EEG: flicker")
        choose(page, "source", "sub2.npy")
        expect(chosen(page, "checkpoint")).to_have_text("sub2, eeg")
        open_tab(page, "Train")
        expect(page.locator("#job-results")).to_contain_text("even attention")
        with page.expect_download() as download:
            press(page, "Download")
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        choose(page, "training.preset", "full")
        press(page, "Check")
        expect(page.locator("#toast")).to_contain_text("a short calibration")

    with visit() as other:
        drop(other, saved, zone="receive_checkpoint")
        expect(other.locator("[name=checkpoint] option")).to_have_text(["simulated", "flicker", "sub2-eeg"])
        expect(other.locator("[name=source] option")).to_have_count(2)


def test_a_cloud_job_with_its_consent_errors_cancel_and_resume_and_deleting_the_named_job(
    visit, hub, table, tmp_path, monkeypatch
):
    def check(outcome, where="#plan"):
        settle(page)
        press(page, "Check")
        expect(page.locator(where)).to_contain_text(outcome)

    with visit() as page:
        drop(page, zipped(table, tmp_path / "first.zip"))
        expect(page.locator("#receipt")).to_contain_text("8 channels")
        open_tab(page, "Decode")
        expect(page.get_by_label("Generate anyway")).to_be_disabled()
        open_tab(page, "Train")
        choose(page, "training.study", "first.zip")
        choose(page, "training.device", "Hugging Face Jobs")
        page.get_by_label("Your own access token").fill("hf_wrong")
        check("Hugging Face refused (401", "#toast")
        page.get_by_label("Your own access token").fill(TOKEN)
        page.get_by_label("Time limit in minutes").fill("1")
        check("the time limit of 1 would stop it", "#toast")
        page.get_by_label("Time limit in minutes").fill("30")
        check("7 of your files")
        expect(page.locator("#plan")).to_contain_text("will not look like this study's stimuli")
        (consent := page.get_by_label("Send the code and this data")).check()

        drop(page, zipped(edited(table, lambda rows: rows[rows.onset > 1], "other.csv"), tmp_path / "second.zip"))
        expect(page.locator("#receipt")).to_contain_text("second.zip")
        open_tab(page, "Train")
        expect(page.get_by_role("button", name="Start", exact=True)).to_be_disabled()
        choose(page, "training.study", "second.zip")
        check("other.csv")
        expect(consent).not_to_be_checked()
        press(page, "Start")
        expect(page.locator("#toast")).to_contain_text("Tick the box")
        consent.check()
        monkeypatch.setitem(HARDWARE, "unitCostUSD", 1.0)
        press(page, "Start")
        expect(page.locator("#toast")).to_contain_text("has changed since Check")
        assert not hub.repos

        hub.stages = ["RUNNING"]
        check("at most $30.00")
        consent.check()
        press(page, "Start")
        expect(status := page.locator("#job-status .badge")).to_have_text("running", timeout=TRAINING)
        press(page, "Cancel")
        expect(status).to_have_text("cancelled")
        page.reload()
        press(page, "Resume")
        expect(page.locator("#toast")).to_contain_text("needs your own access token")
        hub.stages = ["ERROR"]
        page.get_by_label("to resume or cancel").fill(TOKEN)
        press(page, "Resume")
        expect(page.locator("#job-status")).to_contain_text("Resume goes on from its last state", timeout=TRAINING)
        assert [spec["timeoutSeconds"] for spec in hub.specs] == [1800, 1800] and "hf_owner" not in hub.tokens

        [jobs] = [path.parent.parent for path in hub.folder.glob("home/visitors/*/jobs/*/remote.txt")]
        for name in ("20200101-090000-aaaaaa", "20200101-100000-bbbbbb"):
            shutil.copytree(Path(__file__).parent / "format-1-job", jobs / name, copy_function=shutil.copy)
        open_tab(page, "Your EEG")
        questions, row = [], page.get_by_role("row", name="2020, 09:00")
        for answer in ("dismiss", "accept"):
            assert len(list(jobs.iterdir())) == 3
            page.once("dialog", lambda dialog, to=answer: questions.append(dialog.message) or getattr(dialog, to)())
            row.get_by_text("Delete").click()
            settle(page)
        expect(row).to_have_count(0)
        assert not (jobs / "20200101-090000-aaaaaa").exists() and (jobs / "20200101-100000-bbbbbb").exists()
        assert ["toy, eeg (01 Jan 2020, 09:00" in question for question in questions] == [True, True]
