"""The manual and the packaging say what is true."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from typer.main import get_command

from eeg2video_core.cli.commands import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        block
        for page in PAGES
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    ]


def test_the_pins_for_spaces_match_the_project():
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    pins = dict(line.split("==") for line in (ROOT / "requirements.txt").read_text().splitlines()[1:])
    assert {each.name: pins.get(each.name, "0") in each.specifier for each in wanted} == dict.fromkeys(pins, True)
    assert f"sdk_version: {pins['gradio']}\n" in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "line",
    [
        line
        for block in blocks("sh")
        for line in block.replace("\\\n", "").splitlines()
        if line.startswith("eeg2video ")
    ],
)
def test_each_documented_command_has_the_options_it_shows(line):
    _, name, *words = shlex.split(line, comments=True)
    assert get_command(app).commands[name].make_context(name, words).params


def test_the_python_example_runs(capsys):
    exec(next(block for block in blocks("python") if "Pipeline.load" in block), {})
    assert "(6, 128, 128, 3)" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
