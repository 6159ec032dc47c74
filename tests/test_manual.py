"""The manual's commands are run as they are printed, in the manual's order, but briefly and on small stand-ins."""

import re
import shlex
import shutil
from pathlib import Path

import mne
import pytest
from typer.testing import CliRunner

from eeg2video_core.cli.commands import app
from eeg2video_core.datasets.simulation.simulator import scene
from eeg2video_core.io.video import write_gif
from tests.support.stable_diffusion import write_backbone
from tests.support.textures import write_textures

pytestmark = pytest.mark.xdist_group("manual")
ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LARGE = ("simulated", "flicker", "flicker-codes", "SEED-DV", "sub1")
BRIEFLY = {
    "train": ["--effort=0.002", "--size", "32", "32"],
    "pretrain": ["--effort=0.00001"],
    "evaluate": ["--clips=2"],
    "decode": ["--limit=1"],
    "simulate": ["--no-videos"],
}


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


def commands():
    lines = (line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("eeg2video ")]


def lay_out_files(folder, table):
    """Every file that the manual speaks of as the reader's own."""
    for place in (".", "sub-01", "sub-02", "sub-03"):
        shutil.copytree(table.parent, folder / place, dirs_exist_ok=True)
        for name in ("codes.csv", "frames.csv"):
            shutil.copy(table, folder / place / name)
    mne.io.read_raw(folder / "run3_raw.fif", verbose="error").export(folder / "recording.edf", verbose="error")
    for block, place in enumerate(("GENERATED_DIR", "TRUE_DIR")):
        (folder / place).mkdir()
        for clip in range(3):
            write_gif(folder / place / f"{clip}.gif", scene(block, clip).frames(), 3)
    write_textures(folder / "photos", n_classes=2, n_pictures=3)
    write_backbone(folder / "stable-diffusion-v1-5/stable-diffusion-v1-5")


def on_small_studies(words):
    """Other tests train on a whole SEED-DV person and evaluate the bundled checkpoints."""
    if words[0] == "decode":
        return ["simulated" if word == "runs/sub1" else word for word in words]
    if words[0] == "evaluate" and words[1] in LARGE:
        words = ["evaluate", "runs/me", *words[2:]]
    return ["trials.csv" if word in LARGE and words[0] in ("train", "evaluate") else word for word in words]


@pytest.mark.slow
def test_every_command_runs_and_writes_what_it_names(table, tmp_path, monkeypatch):
    lay_out_files(tmp_path, table)
    monkeypatch.chdir(tmp_path)
    assert {words[0] for words in commands()} >= {*BRIEFLY, "inspect", "score"}
    for words in commands():
        words = on_small_studies(words)
        briefly = () if "--stimuli" in words else BRIEFLY.get(words[0], ())
        result = CliRunner().invoke(app, [*words, *briefly])
        assert result.exit_code == 0, (words, result.exception, result.output)
        for option in {"--out", "--export"} & set(words):
            assert any(Path(words[words.index(option) + 1]).iterdir()), words
        for shared in ("runs/clips", "runs/report"):  # two pages write there
            shutil.rmtree(shared, ignore_errors=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
