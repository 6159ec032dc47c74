"""The page's rules, without a browser: what is refused, what belongs to whom, and what becomes of dropped files."""

import math
import re
import secrets
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from gradio.utils import get_upload_folder
from hypothesis import given, settings
from hypothesis import strategies as st

from eeg2video_app.clip_view import ClipView
from eeg2video_app.job_requests import JobRequest
from eeg2video_app.page import first_state, make_bridge
from eeg2video_app.policy import KEEP_HOURS, Policy
from eeg2video_app.result_cache import ResultCache
from eeg2video_app.state import PageState
from eeg2video_app.transfers import download_folder, downloading_for
from eeg2video_app.visitors import sweep
from eeg2video_app.wording import for_page
from eeg2video_core import InputError, Recipe
from eeg2video_core.checkpoint.archive import zip_checkpoint
from eeg2video_core.datasets.simulation.simulator import Simulator, scene
from eeg2video_core.io.cache import home
from eeg2video_core.io.storage import CHECKPOINTS
from eeg2video_core.io.video import write_gif, write_mp4
from eeg2video_core.jobs.queue import Queue
from eeg2video_core.jobs.record import Cloud
from eeg2video_core.progress import reporting_to, track
from tests.support.hub import TOKEN, standing_in
from tests.support.toy import edited

pytestmark = pytest.mark.xdist_group("rules")
ONE = PageState(token="a" * 32)
CALIBRATION = Recipe(stages=("eeg",))


@pytest.fixture(scope="module")
def cache():
    return ResultCache(Policy(public=True, owner_key="secret"))


class Browser:
    """It keeps the state, as the page's script does."""

    def __init__(self, cache):
        self.cache, self.bridge = cache, make_bridge(cache)
        self.state = first_state(cache.policy).model_dump() | {"token": secrets.token_hex(16), "steps": 2}

    def ask(self, name, *arguments, **changes):
        self.state |= changes
        reply = self.bridge.answer(name, self.state, arguments)
        self.state |= reply.state
        return reply

    def text(self, view, **changes):
        return " ".join(self.ask(view, **changes).html.values())

    def drop(self, *paths, action="receive_eeg"):
        (folder := Path(get_upload_folder(), secrets.token_hex(8))).mkdir(parents=True)
        return self.ask(action, [shutil.copy(path, folder) for path in paths])

    @property
    def view(self):
        return ClipView.of(self.cache, PageState(**self.state))

    @property
    def library(self):
        return self.cache.library(PageState(**self.state))


@pytest.fixture
def page(cache):
    return Browser(cache)


def saved(path, array):
    np.save(path, array)
    return path


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def study_files(table):
    return [table, *table.parent.glob("run?_raw.fif"), *table.parent.glob("*.mp4")]


@pytest.mark.parametrize(
    ("variables", "public"),
    [
        ({}, False),
        ({"GRADIO_SERVER_NAME": "localhost"}, False),
        ({"GRADIO_SERVER_NAME": "0.0.0.0"}, True),
        ({"SPACE_ID": "a/b"}, True),
        ({"GRADIO_SHARE": "True"}, True),
    ],
)
def test_anything_but_loopback_gets_the_public_rules(monkeypatch, variables, public):
    monkeypatch.setattr("os.environ", variables)
    assert Policy.from_environment().public == public


def test_an_upload_is_its_visitors_alone_and_is_deleted_in_time(page, cache, tmp_path):
    page.drop(saved(tmp_path / "a.npy", noise(62, 400)))
    sweep(cache.policy, tmp_path / "downloads")
    assert page.view.clips.foreign
    key, folder = page.state["source"], page.library.visitor.folder
    for token, source in (("b" * 32, key), ("", key), ("b" * 32, f"../{folder.name}/{key}")):
        with pytest.raises(InputError, match="is gone"):
            ClipView.of(cache, PageState(token=token, source=source))
    sweep(cache.policy, tmp_path / "downloads", now=time.time() + 3600 * KEEP_HOURS + 1)
    assert not list(folder.rglob("*.npy"))
    assert page.ask("screen").state["source"] == "simulated"


@pytest.mark.parametrize("tmin", [0.25, -3])
def test_epochs_without_their_stimulus_show_their_signal(page, tmp_path, tmin):
    np.savez(path := tmp_path / "a.npz", eeg=noise(3, 62, 400), times=tmin + np.arange(400) / 200)
    assert not page.drop(path).error
    assert "the window runs from 0 to 2 s" in page.text("screen")
    assert page.view.clips.signal.window == pytest.approx((tmin, tmin + 2))


def test_only_a_file_that_was_uploaded_is_taken(page, tmp_path):
    path = saved(tmp_path / "a.npy", noise(62, 400))
    assert "did not arrive" in page.ask("receive_eeg", [str(path)]).error and path.exists()


@pytest.mark.parametrize(
    ("job_request", "message"),
    [
        (JobRequest(study="folder", folder=str(CHECKPOINTS), recipe=CALIBRATION), "bundled study"),
        (JobRequest(study=str(CHECKPOINTS), recipe=CALIBRATION), "bundled study"),
        (
            JobRequest(study="flicker", recipe=Recipe(backbone="someone/model"), owner_key="secret"),
            "backbone must be one of",
        ),
        (
            JobRequest(study="flicker", recipe=Recipe(stages=("eeg",), init=str(CHECKPOINTS / "flicker"))),
            "no such checkpoint",
        ),
        (
            JobRequest(study="flicker", recipe=Recipe(stages=("eeg",), preset="full"), owner_key="wrong"),
            "short calibration",
        ),
        (JobRequest(study="flicker", recipe=CALIBRATION, device="cuda:99"), "no device"),
    ],
)
def test_a_public_page_refuses_paths_model_ids_and_long_jobs(cache, job_request, message):
    with pytest.raises(InputError, match=message):
        job_request.check(cache, ONE)


def test_the_owner_may_train_for_longer_and_sees_the_command(cache):
    checked = JobRequest(study="flicker-codes", recipe=Recipe(preset="full"), owner_key="secret").check(cache, ONE)
    assert checked.spec.most_seconds is None
    assert checked.command == "eeg2video train flicker-codes --out checkpoint --preset full"


def test_check_refuses_a_time_limit_below_its_own_estimate(cache, tmp_path):
    def check(minutes):
        cloud = Cloud(hardware="l4x1", minutes=minutes)
        return JobRequest(study="flicker-codes", device="cloud", cloud=cloud, token=TOKEN).check(cache, ONE)

    with standing_in(tmp_path):
        needed = math.ceil(sum(check(600).spec.work.values()) / 60)
        with pytest.raises(InputError, match=f"needs roughly {needed} minutes"):
            check(needed - 1)
        assert check(needed).digest == check(needed).digest != check(600).digest


def test_a_download_made_while_an_upload_is_deleted_goes_too(page, tmp_path):
    page.drop(saved(tmp_path / "a.npy", noise(62, 400)))
    with pytest.raises(InputError, match="deleted meanwhile"), downloading_for(page.library.visitor):
        page.ask("delete", page.state["source"])
        folder = download_folder()
    assert not folder.exists()


def test_a_checkpoint_cannot_be_named_by_its_path(page):
    assert "no such checkpoint" in page.ask("pick_checkpoint", str(CHECKPOINTS / "flicker")).error


def test_labels_and_names_stay_text(page, table):
    def marked(rows):
        return rows.drop(columns="stim_file").assign(trial_type="<img src=x> " + rows.trial_type)

    page.drop(edited(table, marked, "marked.csv"), *table.parent.glob("run?_raw.fif"))
    page.ask("rename", page.state["source"], "<img src=x>")
    for view in ("thumbnails", "toolbar", "owned", "receipt", "training_form"):
        assert "<img src=x>" not in page.text(view) and "&lt;img src=x&gt;" in page.text(view)


def test_a_switch_computes_only_what_lies_downstream(cache):
    full, ablated = ClipView.of(cache, ONE).full.model, ClipView.of(cache, ONE.but(dana=False))
    assert ablated.full.model is full and ablated.changed.model.decoding is full.decoding


def test_a_true_clip_belongs_to_one_epoch(page, tmp_path):
    write_gif(true := tmp_path / "true.gif", scene(6, 1).frames(), 3)
    page.drop(saved(tmp_path / "two.npy", [Simulator().read(6, start, start + 400) for start in (600, 1000)]))
    page.state["clip_number"] = 2
    page.drop(true)
    assert page.view.truth.frames.shape == (6, 256, 256, 3)
    assert "No true clip" in page.text("screen", clip_number=1)


def test_one_blocks_video_is_enough_and_a_good_one_replaces_a_damaged_one(page, tmp_path):
    page.drop(saved(tmp_path / "blocks.npy", np.tile(noise(62, 400).astype(np.float16), (1200, 1, 1))))
    (video := tmp_path / "1st_10min.mp4").write_bytes(b"cut short")
    (stray := tmp_path / "channel_62_pos.locs").write_text("1 -18 0.5 FP1")
    assert f"Left out {stray.name}" in page.drop(video, stray).message and "may be damaged" in page.view.truth
    write_mp4(video, np.full((130, 16, 16, 3), 200, np.uint8), 24)
    page.drop(video)
    assert page.view.truth.frames.mean() == pytest.approx(200, abs=3)
    page.state["clip_number"] = 201
    assert "No true clip" in page.view.truth and len(page.library.items("uploads")) == 1


def test_a_rate_typed_before_a_drop_is_used_for_it_and_stays_with_it(page, tmp_path):
    page.state["assumptions"] = {"sfreq": "240"}
    page.drop(first := saved(tmp_path / "first.npy", noise(8, 3000)))
    assert "8 channels at 240 Hz" in page.text("receipt")
    assert "“Rate in Hz”" in page.drop(saved(tmp_path / "second.npy", noise(7, 3000))).error
    assert "already" in page.drop(first).message and page.state["assumptions"] == {"sfreq": "240"}
    assert page.ask("read_again", assumptions={"sfreq": "5"}).error == "“Rate in Hz” must be 20 or more."
    assert "8 channels at 240 Hz" in page.text("receipt")


def test_foreign_eeg_gets_an_ica_of_its_own(page, tmp_path):
    page.drop(saved(tmp_path / "white.npy", noise(30, 62, 400)))
    assert page.view.clips.preprocessor.artefacts.kinds and "Signal only" in page.text("screen")
    assert "ICA removed nothing" in page.text("stage", stage="1 · ICA components")


def test_a_checkpoint_finds_its_study_and_leaves_with_its_clip(page, table, trained, tmp_path):
    page.drop(zip_checkpoint(trained[0], tmp_path / "toy.zip"), action="receive_checkpoint")
    key = page.state["checkpoint"]
    page.ask("pick_source", "simulated")
    page.drop(*study_files(table))
    upload, view = page.state["source"], page.view
    assert page.state["checkpoint"] == key and set(view.clips.study.trials["group"]) == {"3"}
    assert "Test classes that were in training: 3 of 3" in page.text("screen")
    assert view.closest.title == "Closest training clip" and view.closest.caption.startswith(view.model.concept)
    page.ask("pick_source", "flicker")
    assert page.ask("pick_checkpoint", key).state["source"] == upload
    page.ask("delete", key)
    assert page.state["source"] == upload and page.view.full.model is None


def test_a_lesion_without_electrodes_and_ablations_of_an_untrained_generator_are_disabled(
    page, table, trained, tmp_path
):
    page.drop(*study_files(table))
    page.drop(zip_checkpoint(trained[0], tmp_path / "toy.zip"), action="receive_checkpoint")
    controls = page.ask("screen", region="temporal").html["controls"]
    assert re.search(r"disabled>temporal \(no electrode\)", controls) and page.state["region"] == "nothing"
    assert not re.search(r'name="temporal" disabled', controls)
    assert re.search(r"disabled[^>]*>Evaluate with the ablation table", page.text("results"))
    measured = page.ask("evaluate", False).html["results"]
    assert "toy on " in measured and measured.count("data-figure") == 2  # the confusion matrix and the calibration


def test_a_job_of_format_1_opens_and_a_checkpoint_of_format_1_says_that_its_weights_are_even(page, tmp_path):
    tests = Path(__file__).parent
    shutil.copytree(tests / "format-1-job", page.library.visitor.folder / "jobs" / "20200101-090000-aaaaaa")
    assert "finished" in page.text("jobs") and "predict the mean" in page.text("jobs")
    page.drop(zip_checkpoint(tests / "format-1-checkpoint", tmp_path / "old.zip"), action="receive_checkpoint")
    info = page.library.checkpoint(page.state["checkpoint"]).info
    page.state["assumptions"] = {"sfreq": str(info.signal.sfreq), "channels": ",".join(info.signal.ch_names)}
    page.drop(saved(tmp_path / "epoch.npy", 1e-5 * noise(len(info.signal.ch_names), info.signal.n_times)))
    page.state |= {"checkpoint": page.library.checkpoints()[-2].key, "anyway": True}
    assert "all its weights are 1" in page.ask("screen").html["notes"]


def test_an_autoencoder_jobs_result_is_offered_as_a_backbone(page):
    folder = page.library.visitor.folder / "jobs" / "20200101-090000-aaaaaa"
    shutil.copytree(Path(__file__).parent / "format-1-job", folder, ignore=shutil.ignore_patterns("checkpoint"))
    shutil.copytree(CHECKPOINTS / "compact", folder / "checkpoint")
    key = f"jobs/{folder.name}"
    assert f'value="{key}"' in page.text("training_form")
    request = JobRequest(study="flicker-codes", recipe=Recipe(backbone=key), owner_key="secret")
    checked = request.check(page.cache, PageState(**page.state))
    assert checked.inputs == {"backbone": folder / "checkpoint"} and "--backbone backbone" in checked.command


def test_a_job_on_the_default_study_of_the_train_tab_can_be_decoded(page, monkeypatch):
    monkeypatch.setattr(Queue, "_start", lambda queue, job, token: job.mark("finished"))
    digest = re.search(r'"start" data-arguments=.\["(\w+)', page.text("check"))[1]
    key = page.ask("start", digest).state["job"]
    shutil.copytree(CHECKPOINTS / "flicker", page.library.item(key).job.out)
    page.ask("decode_with", key)
    assert (page.state["source"], page.state["checkpoint"]) == ("flicker-codes", key)
    assert "20 flicker codes" in page.text("toolbar") and 'class="player"' not in page.text("screen")


def test_flicker_is_downloaded_as_still_frames_only(page):
    page.ask("pick_source", "flicker")
    names = re.findall(r'download="([^"]+)"', page.text("make_downloads"))
    assert [Path(name).suffix for name in names] == [".png", ".npz", ".html"]


def test_messages_name_controls_and_no_path_of_the_server(page):
    assert "“Clip” must be 1 or more." in page.text("screen", clip_number=0)
    page.state |= {"clip_number": 1, "training": page.state["training"] | {"window": "0 0.01"}}
    assert "set it with “Window in seconds” on the Train tab" in page.ask("check").error
    assert for_page(f"There is no file {home() / 'visitors' / 'abc' / 'x.edf'}.") == "There is no file x.edf."
    own_encoder = "whose code it does not hold. Load it in Python with `Pipeline.load(folder, encoder=...)`."
    assert "The page cannot run that code" in for_page(own_encoder)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_nested_progress_rises_through_every_inner_step(counts):
    shares = []
    with reporting_to(lambda share, description: shares.append(share)):
        for count in track(counts, "outer"):
            list(track(range(count), "inner"))
    assert (np.diff(shares) > -1e-9).all() and shares[-1] == 1
    assert len(set(np.round(shares, 6))) == sum(counts) + 1
