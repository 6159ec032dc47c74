import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from eeg2video_core import InputError, Recipe, train
from eeg2video_core.datasets.sources import bundled_study, open_studies
from eeg2video_core.datasets.splits import groups_of, split
from eeg2video_core.datasets.study import merged_runs
from eeg2video_core.io.storage import ASSETS
from eeg2video_core.io.tables import write_table
from eeg2video_core.io.video import Video, read_picture, resized, write_mp4
from tests.support.toy import edited


def test_a_table_from_a_spreadsheet_gives_the_same_study(table):
    clean = edited(table, lambda rows: rows.assign(onset=rows.onset + 0.125, duration=0.5), "clean.csv")
    header, *lines = pd.read_csv(clean).to_csv(sep=";", decimal=",", index=False).splitlines()
    lines = ["My study;;;", "", header.upper().replace("_", " ").replace(";", " ; "), ";;;;;", *lines, "", ";;;;;"]
    (messy := table.with_name("messy.csv")).write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    expected, found = (open_studies(path)[0].trials.drop(columns="where") for path in (clean, messy))
    pd.testing.assert_frame_equal(found, expected)


def _set(column, value):
    return lambda rows: rows.assign(**{column: [value if row == 3 else each for row, each in enumerate(rows[column])]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="onset"), "no column onset"),
        (lambda rows: rows.drop(columns="recording"), "no column recording"),
        (lambda rows: rows.head(0), "no rows"),
        (_set("recording", "gone.fif"), "line 5: There is no file .*gone.fif"),
        (_set("stim_file", "gone.mp4"), "line 5: There is no file .*gone.mp4"),
        (_set("onset", 999), "line 5: the window runs from 999"),
        (_set("onset", "soon"), "line 5: onset “soon”"),
        (_set("onset", "1,500"), "line 5: onset “1,500” could be a fraction or thousands"),
        (_set("duration", 0), "line 5: duration"),
        (_set("trial_type", ""), "line 5: trial_type is empty"),
        (lambda rows: rows.assign(stim_onset=5), "lasts 1 s"),
        (lambda rows: rows.assign(group=1), "too few groups"),
        (lambda rows: rows.drop(columns=["trial_type", "stim_file"]), "nothing to learn"),
    ],
)
def test_a_bad_table_names_the_row_or_cause(table, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        train(edited(table, change), tmp_path / "out", Recipe(size=(32, 32)))


@pytest.mark.parametrize(("names", "last"), [([10, 2, 1], "10"), (["train", "validation", "test"], "test")])
def test_the_last_group_is_the_highest_number_or_the_last_named(table, names, last):
    [study] = open_studies(edited(table, lambda rows: rows.assign(group=np.array(names)[rows.group - 1])))
    assert groups_of(study)[-1] == last


def test_training_clips_that_reach_into_held_out_eeg_are_left_out(table):
    [study] = open_studies(edited(table, lambda rows: rows.head(21).assign(group=np.arange(21) // 7)))
    parts = split(study, study.signal((0, 2.5)))
    assert parts.final.trials["onset"].max() + 2.5 <= parts.test.trials["onset"].min()
    onsets = parts.final.trials["onset"]
    assert onsets[parts.training_rows].max() + 2.5 <= onsets[parts.validation_rows].min()


def test_six_frames_are_spread_over_the_duration_from_stim_onset(table):
    write_mp4(table.with_name("count.mp4"), [np.full((32, 32, 3), 4 * index, np.uint8) for index in range(60)], 30)
    [study] = open_studies(
        edited(table, lambda rows: rows.head(2).assign(stim_file="count.mp4", stim_onset=[0, 0.5], duration=[1, 0.2]))
    )
    shown = np.round(study.clips((32, 32))[:].mean(axis=(2, 3, 4)) / 4)
    assert shown.tolist() == [[0, 5, 10, 15, 20, 25], [15, 16, 17, 18, 19, 20]]


@pytest.mark.parametrize("seed", range(4))
def test_skipping_frames_gives_the_same_pictures_as_decoding_all(tmp_path, seed):
    rng = np.random.default_rng(seed)
    picture = rng.integers(256, size=(8, 100, 3), dtype=np.uint8).repeat(4, 0).repeat(8, 1)
    write_mp4(tmp_path / "pan.mp4", [np.ascontiguousarray(picture[:, left : left + 32]) for left in range(600)], 24)
    video, wanted = Video.open(tmp_path / "pan.mp4"), rng.choice(600, 3 + 10 * seed)
    np.testing.assert_array_equal(video.read(wanted, (32, 32)), video.read(np.arange(600), (32, 32))[wanted])


@pytest.mark.parametrize("seed", range(10))
def test_merged_runs_cover_the_same_samples(seed):
    starts = (rng := np.random.default_rng(seed)).integers(100, size=12)
    runs = merged_runs(spans := np.stack([starts, starts + rng.integers(1, 15, 12)], axis=1))
    assert {each for span in spans for each in range(*span)} == {each for run in runs for each in range(*run)}
    assert (runs[1:, 0] > runs[:-1, 1]).all()


def test_neighbouring_clips_of_one_stimulus_are_one_trial():
    assert bundled_study("flicker-codes").trials.groupby("trial").size().tolist() == [5] * 100


def test_exported_text_is_never_a_formula(tmp_path):
    write_table(pd.DataFrame({"label": ["=1+1", "@x", "cat"], "value": [-1.5, 2, 3]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["'=1+1,-1.5", "'@x,2.0", "cat,3.0"]


def test_a_label_may_start_with_a_hash_and_comments_are_counted(table):
    rows = "trial_type,recording,onset,duration\n#ff0000,run1_raw.fif,0,1\n# so, blue\n#0000ff,run1_raw.fif,1,1\n"
    (path := table.with_name("colours.csv")).write_text(rows)
    [study] = open_studies(path)
    assert (study.trials["trial_type"].tolist(), study.n_left_out) == (["#ff0000", "#0000ff"], 1)


def test_an_accent_has_one_spelling(table):
    [study] = open_studies(edited(table, lambda rows: rows.head(2).assign(trial_type=["caf\u00e9", "cafe\u0301"])))
    assert study.trials["trial_type"].nunique() == 1


def test_a_duration_in_milliseconds_is_refused_whatever_the_window(table, tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* milliseconds"):
        train(edited(table, lambda rows: rows.assign(duration=800)), tmp_path / "out", Recipe(window=(0, 0.8)))


def test_the_bundled_table_has_one_window_by_path_and_by_name():
    assert open_studies(ASSETS / "flicker/frames.csv")[0].signal() == bundled_study("flicker").signal((0, 0.4))


def test_a_video_in_another_container_is_not_called_damaged(tmp_path):
    (path := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="format that is not read"):
        Video.open(path)


def test_a_16_bit_picture_keeps_its_greys(tmp_path):
    greys = np.tile(np.arange(0, 256, 8, dtype=np.uint16), (32, 1))
    Image.fromarray(greys * 257).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_picture(tmp_path / "deep.png", (32, 32))[..., 0], greys)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.replace(b"avc", b"zzz"), "codec that cannot be decoded"),
        (lambda data: data[: data.index(b"mdat") + 4], "holds no frame"),
        (lambda data: data[: data.index(b"mdat") + 4].ljust(len(data), b"\0"), "may be damaged"),
    ],
)
def test_a_video_that_cannot_be_decoded_is_refused_with_the_cause(tmp_path, spoil, cause):
    write_mp4(path := tmp_path / "clip.mp4", np.zeros((3, 32, 32, 3), np.uint8), 6)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        Video.open(path).read([0], (32, 32))


@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_as_its_tag_says(tmp_path, turns):
    frame = np.zeros((32, 64, 3), np.uint8)
    frame[:16, :16] = 255
    write_mp4(path := tmp_path / "phone.mp4", [frame] * 3, 6)
    content, (cos, sin) = bytearray(path.read_bytes()), [(1, 0), (0, 1), (-1, 0), (0, -1)][turns]
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *(n << 16 for n in (cos, -sin, 0, sin, cos)))
    path.write_bytes(content)
    video, upright = Video.open(path), np.rot90(frame, turns)
    assert video.size == upright.shape[1::-1]
    assert np.abs(video.read([0, 2], video.size).astype(int) - upright).mean() < 3
    assert np.abs(video.read([1], (16, 16)).astype(int) - resized(upright[None], (16, 16))).mean() < 3
