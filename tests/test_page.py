"""The journeys of a visitor and a lecturer, in Chromium and under the public rules."""

from pathlib import Path

import httpx
import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from eeg2video_app.lessons import POINTS
from eeg2video_app.state import SWITCHES
from eeg2video_core.datasets.simulation.simulator import Simulator, scene
from eeg2video_core.figures.stages import STAGES
from eeg2video_core.io.video import Video, write_gif
from tests.support.browser import IS_MISSING, choose, chosen, chromium, drop, open_tab, picture, press, settle, visiting
from tests.support.server import serving

pytestmark = [pytest.mark.xdist_group("page"), pytest.mark.skipif(IS_MISSING, reason="Chromium is not on PATH")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder, EEG2VIDEO_PUBLIC="1") as (url, _):
        yield url


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, url):
    with visiting(browser, url) as page:
        settle(page)
        yield page


def test_the_first_screen_holds_the_pipeline_and_every_control_with_its_effect(page):
    figures = (".eeg", ".power", ".weights", ".contributions", ".scalp", ".answers", ".true", ".generated", ".control")
    for part in (*(f"#screen {each}" for each in figures), "#controls", "#cost", "#notes", "#status .simulated"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#notes")).to_contain_text("say nothing about real brains")
    expect(page.locator("#notes")).to_contain_text("classes that were in training")

    pictures, place = [picture(page, "generated")], page.locator("#screen").bounding_box()
    unchanged = page.locator("#screen :is(.pipeline, .true, .generated, .fourth)").element_handles()
    for name, label in SWITCHES.items():
        page.locator(f"[name={name}]").uncheck()
        expect(page.locator("#screen .changed figcaption")).to_have_text(f"no {label}", ignore_case=True)
        expect(page.locator("#cost")).to_contain_text(f"With no {label}, over", ignore_case=True)
        pictures.append(picture(page, "changed"))
        assert picture(page, "generated") == pictures[0] and page.locator("#screen").bounding_box() == place
        page.locator(f"[name={name}]").check()
    assert len(set(pictures)) == 5
    assert [each.evaluate("(piece) => piece.isConnected") for each in unchanged] == [True] * 4  # none was sent again
    expect(page.locator("#screen .changed")).to_have_count(0)
    settle(page)

    page.locator(".weights [data-token='10']").hover()
    expect(page.locator("#screen .lit")).to_have_count(3)
    stretch, traces = (page.locator(f".eeg {part}").bounding_box() for part in (".stretch", ".area"))
    assert (stretch["x"] - traces["x"]) / traces["width"] == pytest.approx(2 / 8, abs=0.01)
    radii = page.locator("#screen circle").evaluate_all("(all) => all.map((each) => each.getBBox().width)")
    assert max(radii) > 3 * np.median(radii) / 2

    choose(page, "region", "occipital")
    expect(page.locator("#cost")).to_contain_text("with occipital silenced")
    assert unchanged[0].inner_html() != page.locator("#screen .pipeline").inner_html()
    press(page, "Reset all")
    expect(page.locator("#screen .changed")).to_have_count(0)
    page.get_by_role("button", name="Clip →").click(click_count=6)
    expect(page.locator("#screen .true figcaption")).to_have_text(scene(6, 6).caption)


def test_a_thumbnail_the_downloads_a_link_and_a_reload(page, browser, url, tmp_path):
    expect(page.locator(".tiles button")).to_have_count(200)
    choose(page, "label", "guitar")
    expect(page.locator(".tiles button")).to_have_count(5)
    page.get_by_role("button", name="Clip 7 guitar").click()
    choose(page, "region", "occipital")
    page.get_by_text("Download and share").click()
    settle(page)
    press(page, "Make the downloads for clip 7")
    expect(links := page.locator("#share a[download]")).to_have_count(5)
    for link in links.all():
        (tmp_path / link.text_content()).write_bytes(httpx.get(link.evaluate("(link) => link.href")).content)
    stem = tmp_path / "simulated-clip-7-guitar-occipital-silenced"
    for movie in (Video.open(stem.with_suffix(suffix)) for suffix in (".mp4", ".gif")):
        assert len(movie) == 6 and movie.size[0] > 3 * 512  # true, full and changed
    arrays = np.load(f"{stem}-arrays.npz")
    assert (arrays["S"].shape, arrays["c_vis"].shape) == ((64, 64), (6, 4, 16, 16)) and not arrays["z_scored"][-2].any()
    with visiting(browser, Path(f"{stem}-report.html").as_uri(), offline=True) as report:
        expect(report.locator(".panels")).to_have_count(len(STAGES))
        expect(report.locator(".js-plotly-plot").first).to_be_visible()

    link, changed = page.locator("#example-link").get_attribute("href"), picture(page, "changed")
    press(page, "Clip →")
    expect(links).to_have_count(0)
    settle(page)
    requests = []
    page.on("request", lambda request: "queue/join" in request.url and requests.append(request.post_data))
    page.goto(url + link)
    settle(page)
    assert picture(page, "changed") == changed and sum('\\"name\\":\\"screen\\"' in each for each in requests) == 1
    page.locator("[name=dana]").uncheck()
    settle(page)
    page.reload()
    expect(page.locator("#screen .changed figcaption")).to_have_text("no DANA, occipital silenced")


@pytest.mark.slow
def test_the_lecture_by_keys_then_real_flicker_and_its_evaluation(page):
    page.locator("[name=vit]").uncheck()  # no point is to notice
    open_tab(page, "Learn")
    for point in POINTS:
        expect(page.locator(".lesson .words h2")).to_have_text(point.title)
        expect(page.locator(".points [aria-current=true]")).to_have_text(point.short)
        expect(page.locator(".lesson")).to_be_in_viewport(ratio=0.99)
        changes = point.state.changes if "clips" in point.shows else []
        assert page.locator(".lesson .changed figcaption").all_text_contents() == changes
        page.keyboard.press("ArrowRight")
    press(page, "Real EEG")
    expect(page.locator(".lesson")).to_contain_text("decoded by the ViT path")
    page.get_by_text("Try it on Decode").click()
    expect(page.locator("#status .real")).to_have_text("Real EEG")
    expect(page.locator("#screen .player")).to_have_count(0)
    expect(page.locator("[name=clip]")).to_be_disabled()
    expect(page.locator("#controls")).to_contain_text("no semantic path")

    open_tab(page, "Evaluate")
    expect(page.locator("#results")).to_contain_text("Ablations")
    page.get_by_label("Clips to generate").fill("4")
    press(page, "Evaluate")
    expect(page.locator("#results .gallery figure")).to_have_count(4, timeout=180_000)
    open_tab(page, "Learn")
    open_tab(page, "Evaluate")
    expect(page.locator("#results .gallery figure")).to_have_count(4)
    expect(page.get_by_label("Clips to generate")).to_have_value("4")


@pytest.mark.slow
def test_on_a_phone_nothing_is_cut_off_and_the_clips_stay_in_sight(browser, url):
    with visiting(browser, url, viewport={"width": 375, "height": 720}, color_scheme="dark") as page:
        settle(page)
        page.get_by_label("Simulated noise").scroll_into_view_if_needed()
        expect(page.locator("#screen .generated")).to_be_in_viewport(ratio=0.99)
        page.get_by_text("Open a stage", exact=True).click()
        for name, stage in STAGES.items():
            choose(page, "stage", name)
            expect(page.locator("#stage-tools")).to_contain_text(stage.caption)
            settle(page)
            too_wide = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth + 1).map((e) => e.innerText)"
            assert page.locator("html, #controls label, #stage figure").evaluate_all(too_wide) == []


def test_uploads_a_refusal_foreign_eeg_a_reload_and_deleting(page, folder, tmp_path):
    rng = np.random.default_rng(0)
    np.save(own := tmp_path / "own.npy", Simulator().read(6, 600, 1000))
    np.save(features := tmp_path / "features.npy", np.ones((40, 62, 5)))
    np.save(foreign := tmp_path / "foreign.npy", rng.normal(size=(64, 500)))
    np.save(no_rate := tmp_path / "no rate.npy", rng.normal(size=(8, 3000)))
    write_gif(true := tmp_path / "true.gif", scene(6, 0).frames(), 3)
    bundled = picture(page, "generated")
    drop(page, own, true)
    expect(page.locator("#receipt")).to_contain_text("rate of 200 Hz")
    drop(page, features)
    expect(page.locator("#toast")).to_contain_text("DE or PSD features")
    press(page, "See its clips →")
    expect(page.locator("#status")).to_contain_text("Your EEG")
    assert picture(page, "generated") == bundled and picture(page, "true")

    drop(page, foreign)
    press(page, "See its signal →")
    expect(page.locator("#notes")).to_contain_text("unlike the checkpoint's training data")
    expect(page.locator("#screen .generated")).to_have_count(0)
    expect(page.locator("[name=dana]")).to_be_disabled()
    page.get_by_label("Generate anyway").check()
    expect(page.locator("#notes")).to_contain_text("the model's invention")
    page.get_by_text("Download and share").click()
    settle(page)
    press(page, "Make the downloads for clip 1")
    expect(links := page.locator("#share a[download]")).to_have_count(5)
    addresses = links.evaluate_all("(links) => links.map((link) => link.href)")
    assert all(httpx.get(address).is_success for address in addresses)

    drop(page, no_rate)
    expect(page.locator("#receipt")).to_contain_text("Give it with “Rate in Hz”")
    page.reload()
    page.get_by_label("Rate in Hz").fill("240")
    settle(page)
    page.keyboard.press("Enter")
    expect(page.locator("#receipt")).to_contain_text("8 channels at 240 Hz")
    page.on("dialog", lambda dialog: dialog.accept("<b>mine"))
    page.get_by_role("row", name="no rate.npy").get_by_text("Rename").click()
    expect(page.locator(".owned tr + tr th")).to_have_text(["<b>mine", "foreign.npy", "features.npy", "own.npy"])
    expect(chosen(page, "source")).to_have_text("<b>mine")
    press(page, "Delete my uploads")
    expect(chosen(page, "source")).to_have_text("Simulated SEED-DV")
    settle(page)  # another view may have seen the uploads go before the deletion has ended
    assert not any(httpx.get(address).is_success for address in addresses)
    assert not [path for path in folder.rglob("*") if path.suffix == ".npy" or path.name == "true.gif"]


def test_the_documented_endpoint(url, tmp_path):
    client = Client(url, verbose=False, download_files=tmp_path, analytics_enabled=False)
    np.save(path := tmp_path / "epoch.npy", Simulator().read(6, 600, 1000))
    clip, result = client.predict(handle_file(path), api_name="/decode")
    bundled, _ = client.predict(api_name="/decode")
    assert Path(clip).read_bytes() == Path(bundled).read_bytes()
    assert not result["foreign"] and sum(result["probabilities"].values()) == pytest.approx(1, abs=1e-3)
    uploads = [httpx.post(f"{url}/gradio_api/upload", files={"files": ("a.npy", b"same")}).json() for _ in range(2)]
    assert uploads[0] != uploads[1]  # or two visitors with one file would share a copy, which the first deletes
    for [stored] in uploads:
        Path(stored).unlink()
    with pytest.raises(AppError, match="only 1 epochs"):
        client.predict(handle_file(path), epoch=2, api_name="/decode")
