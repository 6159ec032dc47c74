import errno
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from eeg2video_core import InputError, Pipeline, Plan, Recipe, Settings, evaluate, read_epochs, train
from eeg2video_core.checkpoint.store import Checkpoint
from eeg2video_core.datasets.sources import bundled_study
from eeg2video_core.errors import explain
from eeg2video_core.generation.backbone import Backbone
from eeg2video_core.io.storage import CHECKPOINTS
from eeg2video_core.training import loop
from eeg2video_core.training.between import clips_between
from tests.support import toy

pytestmark = pytest.mark.xdist_group("training")
BRIEF = Recipe(stages=("eeg",), effort=0.04, size=(32, 32))


def weights(folder):
    return {
        (path.name, name): value for path in folder.glob("*.safetensors") for name, value in load_file(path).items()
    }


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


def test_all_three_paths_learn(trained):
    scores = trained[1].metrics
    assert min(scores[name]["value"] for name in ("top1", "motion", "structure_r")) > 0.85
    assert "pixel_r" not in scores  # the generator was not trained for this study


def test_shuffled_labels_score_at_chance(table, tmp_path):
    shuffled = toy.edited(
        table,
        lambda rows: rows.drop(columns="stim_file").assign(
            trial_type=np.random.default_rng(1).permutation(rows.trial_type)
        ),
    )
    score = train(shuffled, tmp_path / "out", BRIEF.model_copy(update={"effort": 0.2})).metrics["top1"]
    assert score["value"] < 0.6 and score["verdict"].startswith("Not better")
    assert set(Checkpoint.load(tmp_path / "out").info.paths_off) == {"structural", "motion"}


def test_nothing_fitted_depends_on_the_test_group(table, tmp_path):
    shutil.copytree(table.parent, copy := tmp_path / "copy")
    raw = mne.io.read_raw(copy / "run3_raw.fif", preload=True, verbose="error")
    raw.apply_function(lambda trace: 9 * trace[::-1]).save(copy / "run3_raw.fif", overwrite=True, verbose="error")
    other = toy.edited(
        copy / "trials.csv",
        lambda rows: rows.assign(
            trial_type=rows.trial_type.where((rows.group < 3) | (rows.onset < 9), "horse"),
            stim_file=rows.stim_file.where(rows.group < 3, "fish.mp4"),
        ),
    )
    for source, out in ((table, "a"), (other, "b")):
        train(source, tmp_path / out, BRIEF)
    assert_same_weights(tmp_path / "a", tmp_path / "b")


def test_a_checkpoint_loads_as_it_was_saved(trained, table, tmp_path):
    folder, report = trained
    Checkpoint.load(folder).save(tmp_path)
    assert_same_weights(folder, tmp_path)
    again = evaluate(tmp_path, table, Plan(clips=10, linear=False))
    assert again.calibration == report.calibration
    assert again.metrics["structure_r"]["value"] == report.metrics["structure_r"]["value"]
    card = (folder / "README.md").read_text()
    assert "eeg2video train trials.csv" in card and "group 3" in card and str(table.parent) not in card


def test_out_is_never_overwritten_unasked(trained, table, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for out, options, message in (
        (trained[0], {}, "already holds a trained"),
        (trained[0], {"resume": True}, "already holds a trained"),
        (tmp_path, {"overwrite": True}, "other files"),
    ):
        with pytest.raises(InputError, match=message):
            train(table, out, BRIEF, **options)


@pytest.mark.slow
def test_after_a_full_disk_a_resumed_run_ends_where_an_unbroken_one_does(table, tmp_path, monkeypatch):
    monkeypatch.setattr("eeg2video_core.training.decoder.attention.STEPS", 100)
    recipe = Recipe(effort=0.045, size=(32, 32), ema=0.9, accumulate=2, freeze_spatial=True)
    train(table, tmp_path / "unbroken", recipe)
    write, states = Path.write_bytes, []

    def fill_up(path, content):
        states.append(stage := path.name.split(".")[0])
        if states.count(stage) == 2 and stage in ("attention", "temporal layers"):
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_SHARE", 1e9)
    for resume in (False, True):
        with pytest.raises(OSError) as failure:
            train(table, tmp_path / "broken", recipe, resume=resume)
        assert "disk is full" in explain(failure.value) and "--resume" in explain(failure.value)
    monkeypatch.setattr(Path, "write_bytes", write)
    with pytest.raises(InputError, match="unfinished run"):
        train(table, tmp_path / "broken", recipe)
    with pytest.raises(InputError, match="another seed"):
        train(table, tmp_path / "broken", recipe.model_copy(update={"seed": 1}), resume=True)
    train(table, tmp_path / "broken", recipe, resume=True)
    assert_same_weights(tmp_path / "unbroken", tmp_path / "broken")


def test_a_scoring_error_leaves_the_checkpoint_and_resuming_needs_the_same_data(table, tmp_path, monkeypatch):
    def fail(*_):
        raise MemoryError

    def attempt():
        return train(copy / "trials.csv", tmp_path / "out", BRIEF, resume=True)

    def spike():
        raw = mne.io.read_raw(copy / "run2_raw.fif", preload=True, verbose="error")
        raw[5, 300] = 1e-4
        raw.save(copy / "run2_raw.fif", overwrite=True, verbose="error")

    def edit(column, value):
        toy.edited(copy / "trials.csv", lambda rows: rows.assign(**{column: value(rows[column])}), "trials.csv")

    shutil.copytree(table.parent, copy := tmp_path / "copy")
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"saved in .* can be used.*Out of memory"):
        patch.setattr("eeg2video_core.training.train.report_on", fail)
        attempt()
    assert not Checkpoint.load(tmp_path / "out").info.scores
    for what, change in {
        "labels": lambda: edit("trial_type", lambda labels: labels.replace({"cat": "dog", "dog": "cat"})),
        "onsets": lambda: edit("onset", lambda onsets: onsets.replace(3.0, 3.02)),
        "stimuli": lambda: shutil.copy(copy / "cat.mp4", copy / "dog.mp4"),
        "EEG": spike,
    }.items():
        change()
        with pytest.raises(InputError, match=rf"had another [\w ]*{what}"):
            attempt()
        shutil.copytree(table.parent, copy, dirs_exist_ok=True)
    assert attempt().metrics["top1"]["value"] == Checkpoint.load(tmp_path / "out").info.scores["top1"]["value"]


def test_running_out_of_memory_is_named():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert "Out of memory" in explain(failure.value)


def test_a_backbone_is_trained_from_nothing_and_travels_with_its_checkpoint(table, tmp_path):
    report = train(
        table, tmp_path / "out", Recipe(stages=("autoencoder", "eeg", "generator"), effort=0.002, size=(32, 32))
    )
    pipeline = Pipeline.load((tmp_path / "out").rename(tmp_path / "moved"))
    assert "pixel_r" in report.metrics and pipeline.backbone.fingerprint != Backbone.load().fingerprint
    assert pipeline.reconstruct(read_epochs(table, pipeline)[0], Settings(steps=2)).frames.shape == (6, 32, 32, 3)
    with pytest.raises(InputError, match="was trained on the backbone"):
        Pipeline.load(tmp_path / "moved", backbone="compact")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("encoder.safetensors", lambda data: data[:-100], "damaged or cut short"),
        ("checkpoint.json", lambda data: data[:50], "damaged or cut short"),
        ("checkpoint.json", lambda data: data.replace(b'"format_version": ', b'"format_version": 9'), "Upgrade"),
        ("checkpoint.json", lambda data: data.replace(b'"width": 64', b'"width": 128'), "not of the size"),
    ],
)
def test_a_damaged_checkpoint_gets_a_message(tmp_path, file, change, message):
    shutil.copytree(CHECKPOINTS / "flicker", copy := tmp_path / "copy")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(InputError, match=message):
        Checkpoint.load(copy)


def test_several_people_share_a_model_and_it_adapts_to_a_new_one(table, tmp_path):
    second, third = (
        toy.write_study(tmp_path / name, seed, mixing)
        for name, seed, mixing in (("b", 1, -np.linspace(1, 0, 8)), ("c", 2, np.eye(8)[3] * 1.5))
    )
    report = train([table, second], tmp_path / "both", BRIEF.model_copy(update={"effort": 0.2}))
    assert len(report.parts) == 2 and min(part["top1"]["value"] for part in report.parts.values()) > 0.8
    few = toy.edited(third, lambda rows: rows[(rows.group == 3) | (rows.onset < 4)])
    assert train(few, tmp_path / "new", Recipe(init=str(tmp_path / "both"), effort=0.1)).metrics["top1"]["value"] > 0.8


@pytest.mark.slow
def test_two_processes_train_one_checkpoint(table, tmp_path):
    """As on two machines: each runs `accelerate launch` with its own rank."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--cpu",
        "--num_processes=2",
        "--num_machines=2",
        "--main_process_ip=127.0.0.1",
        f"--main_process_port={port}",
    ]
    command = [
        "-m",
        "eeg2video_core",
        "train",
        table,
        "--out",
        tmp_path / "two",
        "--effort=0.04",
        "--size",
        "32",
        "32",
        "--stages=eeg",
        "--json",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2"}
    processes = [
        subprocess.Popen(
            [*launch, f"--machine_rank={rank}", *command],
            stdout=subprocess.PIPE,
            env=environment | {"RANK": str(rank), "LOCAL_RANK": "0"},
        )
        for rank in (0, 1)
    ]
    outputs = [process.communicate(timeout=120)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert "top1" in json.loads(outputs[0])["metrics"] and not outputs[1]
    train(table, tmp_path / "one", BRIEF)
    key = "encoder.safetensors", "encoder.embed.weight"
    assert not torch.equal(weights(tmp_path / "one")[key], weights(tmp_path / "two")[key])  # the second's batches count


def test_clips_between_show_the_right_frames_and_lie_within_their_two_clips():
    study = bundled_study("flicker").take(slice(300))
    between = clips_between(study, study.signal()).trials
    parents = study.trials.iloc[between["parent"]].reset_index(drop=True)
    eeg_late, frames_late = (between[column] - parents[column] for column in ("onset", "stim_onset"))
    assert eeg_late.between(0, parents["duration"] + 1e-9).all()
    np.testing.assert_allclose((60 * frames_late).round(6) % 6, between["offset"])
    np.testing.assert_allclose(eeg_late, frames_late, atol=1e-9)
