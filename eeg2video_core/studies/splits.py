"""Splits hold out whole groups."""

import re
from dataclasses import dataclass

import numpy as np

from eeg2video_core.config import Signal
from eeg2video_core.errors import InputError
from eeg2video_core.studies.study import Study


def natural(name: str) -> list[str | int]:
    """A sort key under which sub2 comes before sub10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def groups_of(study: Study) -> list[str]:
    """By number where the names differ only in their numbers; otherwise in order of appearance."""
    groups = list(study.trials["group"].unique())
    return sorted(groups, key=natural) if len({re.sub(r"\d+", "", group) for group in groups}) == 1 else groups


def in_groups(study: Study, groups: list[str]) -> Study:
    return study.take(study.trials["group"].isin(groups).to_numpy())


@dataclass(frozen=True)
class Split:
    """Settings are judged by fitting on some rows of `final` and scoring the others.

    The model is then fitted on all of it.
    """

    final: Study
    training_rows: np.ndarray
    validation_rows: np.ndarray
    test: Study


def _rows_apart_from(study: Study, held_out: Study, signal: Signal) -> np.ndarray:
    """Where groups share a recording, a window may reach into a held-out clip's EEG. Such clips are left out."""
    rows = np.flatnonzero(~study.cut(signal).overlaps(held_out.cut(signal).coverage()))
    if len(rows) < 2:
        raise InputError(f"{study.name} has too few clips to train on, apart from the EEG of the held-out groups.")
    return rows


def split(study: Study, signal: Signal, test_group: str | None = None) -> Split:
    """The last group tests unless another is named. The last fifth of the others validates."""
    groups = groups_of(study)
    if len(groups) < 2:
        raise InputError(
            f"{study.name} has only one group ({groups[0]}), so there are too few groups to split into training and "
            "test. Add a `group` column with at least two values, such as the block or run of each clip."
        )
    test_group = groups[-1] if test_group is None else test_group
    if test_group not in groups:
        raise InputError(f"{study.name} has no group {test_group}. Its groups are {', '.join(groups)}.")
    others = [group for group in groups if group != test_group]
    test = in_groups(study, [test_group])
    final = study.take(_rows_apart_from(study, test, signal))
    units = final.trials["group" if len(others) > 1 else "trial"]
    if units.nunique() < 2:
        raise InputError(f"{study.name} has too few groups to split: add a third, to choose settings on.")
    order = groups_of(final) if len(others) > 1 else list(units.unique())
    validation = np.flatnonzero(units.isin(order[-max(1, len(order) // 5) :]))
    return Split(final, _rows_apart_from(final, final.take(validation), signal), validation, test)
