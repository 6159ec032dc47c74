"""Folders, BIDS trees and events become studies with no table written by hand."""

import json
import shutil

import mne
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from eeg2video_core import InputError, Reading, inspect
from eeg2video_core.cli.commands import app
from eeg2video_core.datasets.people import people_of
from eeg2video_core.datasets.sources import open_studies
from eeg2video_core.eeg.readers import selection
from eeg2video_core.errors import explain, listing, reading
from eeg2video_core.io.files import confined_to
from eeg2video_core.io.video import write_mp4
from tests.support.datasets import picture_of, response_to, write_run
from tests.support.headsets import microvolts, muse_table
from tests.support.toy import CHANNELS, CLASSES, raw_of

DATA = 1e-6 * microvolts(8, 1280).T
EVENTS = pd.DataFrame({"onset": [1, 3, 5], "duration": 1, "trial_type": CLASSES, "side": ["left", "right", "left"]})


def annotated(path, onsets=(1, 3), durations=0, kinds=("cat", "dog")):
    path.parent.mkdir(parents=True, exist_ok=True)
    raw = raw_of(DATA).set_annotations(mne.Annotations(onsets, durations, kinds))
    (raw.save if path.suffix == ".fif" else raw.export)(path, verbose="error")
    return path


def labels(source, **options):
    return open_studies(source, Reading(**options))[0].trials["trial_type"].tolist()


@pytest.fixture
def tree(tmp_path):
    for name in (
        "sub-01_ses-a_task-view",
        "sub-01_ses-b_task-view",
        "sub-01_ses-a_task-rest",
        "sub-02_ses-a_task-view",
    ):
        write_run(tmp_path / "tree", name, EVENTS, [np.zeros((8, 1))] * 3, np.random.default_rng(0))
    return tmp_path / "tree"


def test_a_bids_tree_with_inherited_sidecars(tree):
    shutil.copytree(tree / "sub-01", tree / "derivatives/clean/sub-03")
    for name in ("code/trials.csv", "phenotype/scores.tsv", "sub-01/ses-a/eeg/._sub-01_ses-a_task-view_eeg.vhdr"):
        (tree / name).parent.mkdir(exist_ok=True)
        (tree / name).write_text("recording,Oz\n1,2\n3,4\n" if "code" in name else "Cz,Oz\n1,2\n3,4\n")
    (tree / "sub-02/ses-a/eeg/sub-02_ses-a_task-view_events.tsv").unlink()
    (tree / "task-view_events.tsv").write_text(
        "onset\tduration\ttrial_type\nn/a\t1\tcat\n1\t1\tdog\n2\t0\tresponse\n3\t1\tcat\n3.5\t1\tBAD_blink\n5\t1\tn/a\n"
    )
    (tree / "sub-02/sub-02_task-view_channels.tsv").write_text("name\ttype\tstatus\nFp1\tEOG\tgood\nC3\tEEG\tbad\n")
    first, second = open_studies(tree)
    assert [(study.name, len(study.recordings)) for study in (first, second)] == [("sub-01", 2), ("sub-02", 1)]
    assert (second.trials["trial_type"].tolist(), second.n_left_out) == (["dog"], 5)
    assert second.signal().ch_names == ("Fp2", *CHANNELS[3:])
    assert labels(tree, label_column="Side", events=("cat", "dog"), task="rest") == ["left", "right"]
    with pytest.raises(InputError, match=r"no column colour. It has: .*side"):
        labels(tree, label_column="colour")


def test_channels_tsv_names_the_channels_that_the_recording_only_numbers(tmp_path):
    raw_of(DATA[:3], names=["1", "2", "3"]).export(path := tmp_path / "sub-01_eeg.edf", verbose="error")
    (tmp_path / "sub-01_channels.tsv").write_text("name\ttype\tstatus\nOz\tEEG\tbad\nPz\tEEG\tgood\nX\tMISC\tgood\n")
    assert [inspect(path)[key] for key in ("ch_names", "bad_channels")] == [["Oz", "Pz"], ["Oz"]]


def test_an_edf_with_a_pause_is_refused(tmp_path):
    content = annotated(path := tmp_path / "a.edf").read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content)
    assert labels(path) == ["cat", "dog"]
    path.write_bytes(content.replace(b"+9\x14\x14\x00\x00", b"+19\x14\x14\x00"))
    with pytest.raises(InputError, match="has pauses"):
        inspect(path)


def test_several_tasks_must_be_chosen_from(tree):
    write_run(tree, "sub-02_ses-a_task-oddball", EVENTS, [np.zeros((8, 1))] * 3, np.random.default_rng(0))
    with pytest.raises(InputError, match=r"view, oddball. Choose one with --task"):
        inspect(tree)
    assert inspect(tree, Reading(task="oddball"))["people"] == ["sub-02"]


def test_people_who_were_never_fetched_stop_only_those_who_ask_for_them(tree):
    (data := tree / "sub-02/ses-a/eeg/sub-02_ses-a_task-view_eeg.eeg").unlink()
    data.symlink_to("../../../.git/annex/objects/a/b")
    with pytest.raises(InputError, match=r"view_eeg.eeg is a git-annex pointer"):
        open_studies(tree)
    assert len(open_studies(tree, people=["sub-01"])[0]) == 6


def test_an_upload_reaches_no_sidecar_stimulus_or_part_outside_it(tree):
    (tree / "stimuli").mkdir()
    for name in CLASSES:
        Image.new("RGB", (8, 8)).save(tree / f"stimuli/{name}.png")
    (tree / "task-view_channels.tsv").write_text("name\ttype\nFp1\tEOG\n")
    options, upload = Reading(stimulus_column="trial_type"), tree / "sub-02"
    assert [inspect(upload, options)[key] for key in ("has_stimuli", "n_channels")] == [True, 7]
    with confined_to(upload):
        assert [inspect(upload, options)[key] for key in ("has_stimuli", "n_channels")] == [False, 8]
        header = next(upload.rglob("*.vhdr"))
        header.write_text(header.read_text().replace("DataFile=sub-02", "DataFile=../../../sub-01/ses-a/eeg/sub-01"))
        with pytest.raises(InputError, match="outside the upload"):
            inspect(upload)


@pytest.mark.parametrize(
    ("paths", "rule", "people"),
    [
        ("sub-01/run1.edf sub-01/run2.edf sub-02/run1.edf", None, "sub-01 sub-01 sub-02"),
        ("ann/day1/a.edf ann/day2/a.edf bo/day1/a.edf", None, "ann ann bo"),
        ("session1/a.edf session2/a.edf", None, " "),
        ("S001R03.edf S001R04.edf S002R03.edf", None, "S001 S001 S002"),
        ("subject1_a.edf subject2_a.edf", None, "subject1 subject2"),
        ("S1_a.edf S2_a.edf", "one", " "),
        ("eeg_ann_1.edf eeg_bo_1.edf", "eeg_{person}_", "ann bo"),
        ("a.edf b.edf", "file", "a b"),
        ("day1/a.edf day2/a.edf", "folder", "day1 day2"),
    ],
)
def test_who_is_who(tmp_path, paths, rule, people):
    assert list(people_of([tmp_path / path for path in paths.split()], rule).values()) == people.split(" ")


def test_names_that_may_be_people_or_sessions_are_refused(tmp_path):
    with pytest.raises(InputError, match="S1, S2, which may be people or sessions"):
        people_of([tmp_path / "S1_a.edf", tmp_path / "S2_a.edf"], None)


def test_a_folder_may_hold_other_things_and_the_receipt_says_who_is_who(tmp_path):
    for name in ("ann/run1.edf", "ann/run2.edf", "bo/run1.edf"):
        annotated(tmp_path / name)
    annotated(tmp_path / "ann/rest.edf", [], 0, [])
    (tmp_path / "notes.txt").write_bytes("café".encode("latin-1"))
    (tmp_path / "bo/answers.csv").write_text("trial,rt,correct\n1,0.5,1\n2,0.6,0\n")
    for name in ("ann/run2_events.csv", "bo/log.csv"):
        EVENTS.to_csv(tmp_path / name, index=False)
    found = inspect(tmp_path)
    assert (found["people"], found["n_events"], found["n_classes"]) == (["ann", "bo"], 5, 3)
    for words in (
        "bo: run1.edf",
        "no recording for the events in log.csv",
        "answers.csv, notes.txt",
        "no events: rest.edf",
    ):
        assert words in " ".join(found["notes"])


@pytest.mark.parametrize("suffix", [".edf", ".vhdr", ".set", "_raw.fif"])
def test_labels_are_data_and_bad_trials_are_left_out(tmp_path, suffix):
    kinds = ["badger", "hedgehog", "edge", "Cat", "BAD_movement", "cat", "cat", "cat"]
    path = annotated(tmp_path / f"a{suffix}", [0, 1, 2, 3, 4.5, 5, 6, 7], [0, 0, 0, 0, 1, 0, 0, 0], kinds)
    assert labels(path) == ["badger", "hedgehog", "edge", "cat", "cat", "cat"]
    assert inspect(path)["n_left_out"] == 1 and "Cat → cat" in " ".join(inspect(path)["notes"])


def test_mne_s_events_file_and_split_recordings(tmp_path):
    raw = mne.io.RawArray(np.tile(DATA, 40), raw_of(DATA).info, first_samp=1000, verbose="error")
    assert len(raw.save(tmp_path / "a_raw.fif", split_size="2MB", verbose="error")) == 2
    mne.write_events(tmp_path / "a-eve.fif", np.array([[1128, 0, 3], [51_000, 0, 4]]), verbose="error")
    [study] = open_studies(tmp_path)
    assert study.trials[["onset", "trial_type"]].to_numpy().tolist() == [[1, "3"], [50_000 / 128, "4"]]
    (tmp_path / "a_raw-1.fif").unlink()
    with pytest.raises(InputError, match="split into parts"):
        open_studies(tmp_path)


def test_saved_epochs_keep_their_metadata(tmp_path):
    metadata = pd.DataFrame({"group": np.arange(12) // 2 + 1, "trial_type": CLASSES * 4, "Word": ["a", "b"] * 6})
    epochs = mne.EpochsArray(np.stack([DATA] * 12), raw_of(DATA).info, metadata=metadata, verbose="error")
    epochs.save(path := tmp_path / "a-epo.fif", verbose="error")
    assert open_studies(path)[0].trials["group"].tolist() == list("112233445566")
    assert (labels(path), labels(path, label_column="word")) == (CLASSES * 4, ["a", "b"] * 6)


@pytest.mark.parametrize("kind", ["metadata", "events"])
def test_a_clip_starts_where_stim_onset_says(tmp_path, kind):
    greys = np.arange(0, 240, 10, dtype=np.uint8)
    write_mp4(tmp_path / "block.mp4", np.broadcast_to(greys[:, None, None, None], (24, 16, 16, 3)).copy(), 6)
    Image.new("RGB", (8, 8)).save(tmp_path / "black.png")
    rows = EVENTS.assign(stim_file=["block.mp4", "block.mp4", "black.png"], stim_onset=[0.5, 2, 300])
    if kind == "metadata":
        epochs = mne.EpochsArray(np.stack([DATA] * 3), raw_of(DATA).info, metadata=rows, verbose="error")
        epochs.save(path := tmp_path / "a-epo.fif", verbose="error")
    else:
        raw_of(DATA).save(path := tmp_path / "a_raw.fif", verbose="error")
        rows.to_csv(tmp_path / "a_raw_events.csv", sep=";", decimal=",", index=False)
    [study] = open_studies(path)
    assert study.trials["stim_onset"].tolist() == [0.5, 2, 0]
    np.testing.assert_allclose(study.clips((16, 16))[:2].mean((2, 3, 4)), [greys[3:9], greys[12:18]], atol=3)


def test_split_epochs_are_read_once_and_stay_inside_the_upload(tmp_path):
    (upload := tmp_path / "upload").mkdir()
    epochs = mne.EpochsArray(np.stack([DATA] * 40), raw_of(DATA).info, verbose="error")
    _, second = epochs.save(upload / "a-epo.fif", split_size="2MB", verbose="error")
    assert inspect(upload)["n_epochs"] == 40
    second.symlink_to(second.rename(tmp_path / "other.fif"))
    with confined_to(upload), pytest.raises(InputError, match="outside the upload"):
        inspect(upload)


def test_an_eeglab_epoch_has_the_class_of_its_event_at_time_zero(tmp_path):
    raw = raw_of(DATA).set_annotations(mne.Annotations([1, 1.5, 4], 0, ["cat", "dog", "cat"]))
    mne.Epochs(raw, tmin=-0.6, tmax=0.8, preload=True, verbose="error").export(tmp_path / "a.set", verbose="error")
    assert labels(tmp_path / "a.set") == ["cat", "dog", "cat"]


def test_a_renamed_recording_is_read_and_a_missing_part_is_named(tmp_path):
    annotated(tmp_path / "old.vhdr")
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_stem("new"))
    assert labels(tmp_path) == ["cat", "dog"]
    (tmp_path / "new.eeg").unlink()
    with pytest.raises(InputError, match=r"needs old.eeg, which is not beside it"):
        inspect(tmp_path)


def test_an_eeglab_file_without_its_fdt(tmp_path):
    from scipy.io import loadmat, savemat

    fields = loadmat(annotated(path := tmp_path / "a.set"))
    savemat(path, {key: value for key, value in fields.items() if key[0] != "_"} | {"data": "a.fdt"})
    with pytest.raises(InputError, match=r"needs a.fdt"):
        inspect(path)
    fields["data"].T.astype("<f4").tofile(tmp_path / "a.fdt")
    assert labels(path) == ["cat", "dog"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"/annex/objects/MD5-s369--a2fb", "git-annex"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a", "git lfs pull"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"SR_RESEARCH_1000FILE\n", "eye tracker"),
    ],
)
def test_a_sound_file_of_another_kind_is_not_called_damaged(tmp_path, content, cause):
    (path := tmp_path / "a.edf").write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        inspect(path)
    assert "damaged" not in str(refusal.value)


def test_our_own_bugs_are_not_blamed_on_the_file(tmp_path, monkeypatch):
    with pytest.raises(TypeError), reading("a.edf", "a recording"):
        listing(None)
    monkeypatch.setattr(selection, "canonical", {}.__getitem__)
    with pytest.raises(KeyError):
        inspect(annotated(tmp_path / "a.edf"))


def test_resuming_is_advised_only_by_code_that_can_resume():
    error = OSError(28, "No space left on device")
    assert "--resume" not in explain(error)
    error.add_note("Add --resume.")
    assert explain(error) == "The disk is full. Free some space. Add --resume."


def bids_tree(folder, rng):
    (folder / "stimuli").mkdir(parents=True)
    for name, colour in zip(CLASSES, np.eye(3), strict=True):
        Image.fromarray(picture_of(colour)).save(folder / f"stimuli/{name}.png")
    for run in (1, 2, 3):
        shown = rng.permutation(np.arange(18) % 3)
        events = pd.DataFrame({"onset": 1 + np.arange(18), "duration": 0.8, "trial_type": np.array(CLASSES)[shown]})
        responses = [response_to(colour, np.arange(80) / 100) for colour in np.eye(3)[shown]]
        write_run(
            folder,
            f"sub-01_task-view_run-{run}",
            events.assign(stim_file=events["trial_type"] + ".png"),
            responses,
            rng,
        )


def muse_folder(folder, rng):
    folder.mkdir()
    for run in (1, 2, 3):
        shown, data = rng.permutation(np.arange(18) % 3), 5 * rng.normal(size=(20 * 256, 5))
        data[256:-256] += (
            10 * np.hstack([response_to(colour, np.arange(256) / 256) for colour in np.eye(3)[shown]]).T[:, :5]
        )
        marks = pd.Series(np.array(CLASSES)[shown], 256 * np.arange(1, 19))
        muse_table(data.round(2)).assign(Marker0=marks).to_csv(folder / f"recording_{run}.csv", index=False)


@pytest.mark.parametrize("write", [bids_tree, muse_folder])
def test_train_evaluate_and_decode_need_no_table(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "data", np.random.default_rng(0))

    def run(command):
        result = CliRunner().invoke(app, [*command.split(), "--json"])
        assert result.exit_code == 0, (result.exception, result.output)
        return json.loads(result.stdout)

    run("train data --out model --stages eeg --effort 0.1 --size 32 32")
    assert run("evaluate model data --clips 0")["metrics"]["top1"]["value"] > 0.8
    clips = run("decode data --checkpoint model --out clips --first 53 --steps 2")["clips"]
    assert [clip["concept"] for clip in clips] == labels("data")[52:]
