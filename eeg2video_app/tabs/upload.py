"""Your own EEG: the upload, its receipt, and what the file cannot tell."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from eeg2video_app import views
from eeg2video_app.choice import Choice
from eeg2video_app.handlers import Desk, Updates, download_folder, taken
from eeg2video_app.policy import KEEP_HOURS
from eeg2video_app.workshop import Showing
from eeg2video_core.config import N_FRAMES
from eeg2video_core.errors import InputError
from eeg2video_core.jobs.queue import link_or_copy
from eeg2video_core.receipt import receipt
from eeg2video_core.studies.seed_dv import Extras
from eeg2video_core.studies.table import as_table
from eeg2video_core.tables import write_table
from eeg2video_core.video import read_clip

_ORDERS = [
    ("Not sure (taken as presentation order)", "unknown"),
    ("Presentation order", "presentation"),
    ("Sorted by class", "class"),
]
_ABOUT_A_FILE = ("sfreq", "units", "channels", "order", "block", "epochs", "truth", "person", "anyway", "clip_number")
_KINDS = (
    "SEED-DV arrays (.npy, .npz, .mat), EDF, BDF, BrainVision, EEGLAB, FIF, Neuroscan, Muse, OpenBCI or CSV. "
    "Several files or a zip, up to 2 GB."
)


class UploadPanel:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.workshop, add = desk, desk.workshop, desk.add
        add("upload", gr.Textbox, visible=False)
        add("truth", gr.Textbox, visible="hidden", container=False)
        kept = (
            f"Only you can see what you upload, and it is deleted after {KEEP_HOURS} hours."
            if desk.workshop.policy.public
            else "Nothing leaves this computer."
        )
        with gr.Column(visible=False, elem_id="upload-panel") as self.panel:
            with gr.Row(equal_height=True):
                self.files = gr.File(label="EEG", file_count="multiple", height=170, elem_id="eeg-files")
                self.receipt = gr.HTML(
                    f"<p>{_KINDS}</p><p>{kept}</p>", scale=2, max_height=170, js_on_load=None, elem_id="receipt"
                )
            add(
                "order",
                gr.Radio,
                _ORDERS,
                label="In which order are these clips?",
                info="The array's shape cannot tell, and the labels depend on it.",
                visible=False,
            )
            add("person", gr.Dropdown, [""], label="Person", visible=False, allow_custom_value=True)
            with gr.Accordion("Change an assumption, add the true clip, export or delete", open=False):
                with gr.Row():
                    add("sfreq", gr.Textbox, label="Rate in Hz", placeholder="as found", max_lines=1)
                    add("units", gr.Dropdown, ["auto", "V", "mV", "uV"], label="Units")
                    add("block", gr.Dropdown, ["auto", *"1234567"], label="SEED-DV block")
                    add("epochs", gr.Dropdown, ["auto", "events", "windows"], label="Epochs from")
                add(
                    "channels", gr.Textbox, label="Channel names, one for each row", placeholder="as found", max_lines=1
                )
                with gr.Row():
                    self.true_clip = gr.File(
                        label="The true clip, for comparison only", height=130, elem_id="true-clip"
                    )
                    self.table = gr.File(label="Trial table", interactive=False, height=130, elem_id="trial-table")
                    with gr.Column():
                        self.export = gr.Button("Export the trial table")
                        self.delete = gr.Button("Delete my uploads", variant="stop")
        self.parts = [self.receipt, desk.controls["order"], desk.controls["person"]]

    def updates(self, showing: Showing | None) -> Updates:
        """The receipt and the questions for the EEG on show."""
        if showing is None or showing.choice.source != "upload":
            return {}
        shelf = showing.shelf
        names = [study.name for study in self.workshop.studies(showing.choice, shelf.pipeline.info.timing)]
        recording = shelf.study.recordings[shelf.study.trials["recording"][0]]
        notes = [re.sub(r" \(--.*\)", "", note) for note in shelf.notes]  # the options are the command line's
        questions = self.desk.set(
            order=gr.Radio(visible=recording.epoched and shelf.study.has("block")),
            person=gr.update(choices=names, visible=len(names) > 1),
        )
        return questions | {self.receipt: views.html("receipt.html", found=receipt([shelf.study]), notes=notes)}

    def _best_fit(self, choice: Choice) -> Choice:
        """With the checkpoint that suits this EEG best; the current one if none does better."""
        options = [choice.model_copy(update={"checkpoint": key}) for key in (choice.checkpoint, "simulated", "flicker")]

        def unfitness(option: Choice) -> tuple[bool, bool, int]:
            shelf = self.workshop.shelf(option)
            return shelf.foreign, bool(shelf.misfit), -len(shelf.signal.ch_names) * shelf.foreign

        best = min(options, key=unfitness)
        self.workshop.show(best)
        return best

    def receive(self, choice: Choice, files: list[str] | None) -> Updates:
        """The new upload replaces the old only once it has opened.

        SEED-DV's metadata or videos alone are added to it.
        """
        visitor, earlier = self.workshop.visitor(choice), None
        with suppress(InputError):
            earlier = visitor.stored("uploads", choice.upload)
        with taken(files or []):
            folder = visitor.receive(files or [])
        kept = choice.model_copy(update={"source": "upload", "upload": folder.name})
        fresh = kept.model_copy(update={name: Choice.model_fields[name].default for name in _ABOUT_A_FILE})
        try:
            if earlier and all(Extras.owns(path) for path in folder.rglob("*") if path.is_file()):
                shutil.copytree(earlier, folder / earlier.name, copy_function=link_or_copy)
                fresh = kept
            try:
                best = self._best_fit(fresh)
            except InputError:
                if kept.reading == fresh.reading:
                    raise
                best = self._best_fit(kept)  # it may need what was typed in beforehand
        except BaseException:
            shutil.rmtree(folder)
            raise
        if earlier:
            shutil.rmtree(earlier)
        self.workshop.forget_deleted()
        return self.desk.set(**best.model_dump(include={*_ABOUT_A_FILE, "upload", "checkpoint"}))

    def receive_truth(self, choice: Choice, file: str | None) -> str:
        if file is None:
            return ""
        with taken([file]):
            read_clip(Path(file), N_FRAMES, (32, 32))
            return self.workshop.visitor(choice).receive([file], "truths").name

    def export_table(self, choice: Choice) -> str:
        write_table(as_table(self.workshop.shelf(choice).study), path := download_folder() / "trials.csv")
        return str(path)

    def delete_uploads(self, choice: Choice) -> Updates:
        for kind in ("uploads", "truths"):
            shutil.rmtree(self.workshop.visitor(choice).folder / kind, ignore_errors=True)
        self.workshop.forget_deleted()
        return self.desk.set(upload="", truth="") | {
            self.receipt: "<p>Deleted. Jobs keep their own copy until you delete them on the Train tab.</p>"
        }

    def wire(self, stale: Any) -> list[Any]:
        """Returns the events after which another set of clips is on offer. A new upload empties `stale`."""
        desk, controls = self.desk, self.desk.controls
        everything = list(controls.values())
        received = desk.on(self.files.upload, self.receive, everything, [self.files], self.receipt, lane="background")
        received.then(None, None, [self.files, stale], js="() => [null, '']")
        desk.on(self.true_clip.change, self.receive_truth, [controls["truth"]], [self.true_clip], lane="background")
        desk.on(self.export.click, self.export_table, [self.table], lane="light")
        deleted = desk.on(
            self.delete.click, self.delete_uploads, [controls["upload"], controls["truth"], self.receipt], lane="light"
        )
        typed = [event for name in ("sfreq", "channels") for event in (controls[name].submit, controls[name].blur)]
        return [
            received.success,
            deleted.success,
            *typed,
            *(controls[name].input for name in ("units", "order", "block", "epochs", "person")),
        ]
