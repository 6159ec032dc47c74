"""What a run may and may not do to its output folder. The models here are a few bytes each."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState, PartialState

from eeg2video_core import InputError, simulate
from eeg2video_core.errors import explain
from eeg2video_core.io.storage import CHECKPOINTS, load_tensors, save_tensors, write_text
from eeg2video_core.training.output import publish, running

FORMAT_1 = Path(__file__).parent / "format-1-job" / "checkpoint"
NEW = {"checkpoint.json": "{}", "README.md": "the new card", "encoder.safetensors": "new", "backbone/unet/a": "new"}


def write(folder, files):
    for name, text in files.items():
        write_text(folder / name, text)


def read(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def model_in(folder):
    return {name: data.decode() for name, data in read(folder).items() if not name.startswith("training/")}


def run(out, files=NEW, seed=0, resume=False, overwrite=False):
    with running(out, lambda: {"seed": seed, "effort": 1}, resume, overwrite) as each:
        save_tensors({"step": torch.tensor(1), "model/weight": torch.ones(1)}, each.folder / "stage.safetensors")
        publish(out, lambda folder: write(folder, files))


@pytest.fixture
def old(tmp_path):
    """A checkpoint of format 1, which has no manifest."""
    shutil.copytree(FORMAT_1, out := tmp_path / "old")
    write(out, {f"{part}.safetensors": "old" for part in ("people", "encoder", "paths", "generator")})
    return out


def test_overwriting_replaces_all_of_our_files_and_none_of_the_users(old):
    mine = {"notes.txt": "mine", "backbone/unet/notes.txt": "mine"}
    write(old, mine | {"training/sub-01.edf": "mine", "training/features.safetensors": "mine"})
    run(old, overwrite=True)
    assert model_in(old) == NEW | mine
    smaller = {"model_index.json": "{}", "vae/config.json": "{}"}
    run(old, smaller, overwrite=True)
    assert model_in(old) == smaller | mine
    assert set(read(old / "training")) == {"sub-01.edf", "features.safetensors", "recipe.json", "files.json"}


@pytest.mark.parametrize("name", sorted(folder.name for folder in CHECKPOINTS.iterdir()))
def test_a_bundled_model_can_be_rebuilt_in_its_place(tmp_path, name):
    shutil.copytree(CHECKPOINTS / name, tmp_path / name, ignore=shutil.ignore_patterns("training"))
    run(tmp_path / name, overwrite=True)
    assert model_in(tmp_path / name) == NEW


@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        lambda _: "My thesis",
        lambda card: card + "Cap 2\n",
        lambda card: card.replace("card", "cap").replace("checkpoint:", "checkpoint: pilot,"),
    ],
)
def test_a_readme_that_the_user_wrote_or_edited_is_kept(old, has_manifest, edit):
    if has_manifest:
        run(old, overwrite=True)
    write_text(old / "README.md", mine := edit((old / "README.md").read_text(encoding="utf-8")))
    for _ in range(2):
        run(old, overwrite=True)
        assert model_in(old) == NEW | {"README.md": mine, "MODEL_CARD.md": NEW["README.md"]}


@pytest.mark.parametrize(
    "files",
    [
        {"checkpoint.json": '{"epoch": 3}', "training/sub-01.edf": "mine", "README.md": "mine"},
        {"model_index.json": '{"unet": [], "vae": []}', "unet/config.json": "{}"},
        {"training/recipe.json": '{"flour": 500}'},
    ],
)
def test_another_programs_folder_is_refused_and_left_as_it_was(tmp_path, files):
    write(tmp_path, files)
    before = read(tmp_path)
    with pytest.raises(InputError, match="already holds other files"):
        run(tmp_path, resume=True, overwrite=True)
    assert read(tmp_path) == before


def test_a_users_file_in_the_models_place_stops_the_run_and_loses_neither(old):
    write(old, {"backbone/unet/a": "mine"})
    before = model_in(old)
    with pytest.raises(InputError, match="did not write"):
        run(old, overwrite=True)
    assert model_in(old) == before and (old / "training/stage.safetensors").exists()
    (old / "backbone/unet/a").unlink()
    run(old, resume=True)
    assert model_in(old) == NEW


def test_a_second_run_into_the_same_folder_is_refused(tmp_path):
    with running(tmp_path, lambda: {"seed": 0, "effort": 1}, False, False):
        for second in (lambda: run(tmp_path, resume=True, overwrite=True), lambda: simulate(tmp_path)):
            with pytest.raises(InputError, match="Another run is writing"):
                second()


@pytest.mark.parametrize("overwrite", [False, True])
def test_wherever_the_disk_fills_up_the_advice_works(old, tmp_path, monkeypatch, overwrite):
    replace, advised = Path.replace, 0
    for room in range(12):  # every file reaches its place by a renaming
        out, left = tmp_path / str(room), iter(range(room))
        if overwrite:
            shutil.copytree(old, out)

        def fill_up(path, target, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(path, target)

        with monkeypatch.context() as patch, pytest.raises(OSError) as failure:
            patch.setattr(Path, "replace", fill_up)
            run(out, overwrite=overwrite)
        resume = "--resume" in explain(failure.value)
        advised += resume
        run(out, resume=resume, overwrite=overwrite and not resume)
        assert model_in(out) == NEW
    assert advised == 10


def test_an_unfinished_run_of_format_1_starts_again_if_its_options_are_the_same(old, capsys):
    recipe = json.loads((old / "training/recipe.json").read_text())
    del recipe["data"]
    save_tensors({"step": torch.tensor(1), "model/weight": torch.ones(1)}, old / "training/image UNet.safetensors")
    with running(old, lambda: recipe | {"EEG": "digest"}, True, False) as each:
        assert not list(each.folder.glob("*.safetensors")) and "starts again" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no device that is always full")
def test_simulate_names_a_full_disk_and_leaves_nothing_behind(tmp_path, monkeypatch):
    opened = Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, *rest, **more: opened(Path("/dev/full") if path.stem == "sub1" else path, *rest, **more),
    )
    monkeypatch.setattr("eeg2video_core.datasets.simulation.simulator.Simulator.read", lambda *_: np.zeros((62, 1000)))
    with pytest.raises(OSError) as failure:
        simulate(tmp_path / "out", videos=False)
    assert explain(failure.value) == "The disk is full. Free some space." and not list(tmp_path.iterdir())


def test_a_mac_trains_on_its_cpu_and_says_so(tmp_path, monkeypatch, capsys):
    for state in (PartialState, AcceleratorState):
        monkeypatch.setattr(state, "_shared_state", type(state._shared_state)())
    monkeypatch.setattr(PartialState, "default_device", torch.device("mps"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with running(tmp_path, lambda: {"seed": 0, "effort": 1}, False, False) as each:
        assert each.device.type == "cpu" and "Training on the CPU" in capsys.readouterr().err


def test_tensors_that_were_read_keep_no_hold_on_their_file_as_windows_needs(tmp_path):
    save_tensors({"weight": torch.ones(4096)}, path := tmp_path / "state.safetensors")
    tensors = load_tensors(path)
    path.write_bytes(bytes(path.stat().st_size))  # in place, which a mapping would show
    assert tensors["weight"].sum() == 4096
