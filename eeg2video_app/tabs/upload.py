"""Your own EEG: the upload, its receipt, what the file cannot tell, and the offer to calibrate."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from eeg2video_app import views
from eeg2video_app.choice import Choice
from eeg2video_app.handlers import Desk, Updates, download_folder, taken
from eeg2video_app.orders import Order
from eeg2video_app.policy import KEEP_HOURS
from eeg2video_app.workshop import Showing
from eeg2video_core.config import N_FRAMES, Recipe
from eeg2video_core.errors import InputError
from eeg2video_core.jobs.queue import link_or_copy
from eeg2video_core.progress import listener
from eeg2video_core.receipt import receipt
from eeg2video_core.studies.seed_dv import Extras
from eeg2video_core.studies.splits import groups_of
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

    def add_offer(self) -> None:
        with gr.Row(visible=False, elem_id="offer") as self.offer_row:
            self.calibrate = gr.Button("Calibrate on this person", variant="primary")
            self.desk.add("anyway", gr.Checkbox, label="Generate anyway", container=False)
        self.outcome = gr.HTML(js_on_load=None, elem_id="calibration")
        self.offer_parts = [
            self.offer_row,
            self.receipt,
            self.calibrate,
            *(self.desk.controls[name] for name in ("order", "person")),
        ]

    def offer(self, showing: Showing | None) -> Updates:
        """The receipt and the questions for the EEG on show."""
        if showing is None or showing.choice.source != "upload":
            return {
                self.offer_row: gr.Row(visible=bool(showing and showing.shelf.foreign)),
                self.calibrate: gr.Button(visible=False),
            }
        shelf = showing.shelf
        names = [study.name for study in self.workshop.studies(showing.choice, shelf.pipeline.info.timing)]
        recording = shelf.study.recordings[shelf.study.trials["recording"][0]]
        notes = [re.sub(r" \(--.*\)", "", note) for note in shelf.notes]  # the options are the command line's
        questions = self.desk.set(
            order=gr.Radio(visible=recording.epoched and shelf.study.has("block")),
            person=gr.update(choices=names, visible=len(names) > 1),
        )
        receipt_html = views.html("receipt.html", found=receipt([shelf.study]), notes=notes)
        return questions | {
            self.offer_row: gr.Row(visible=True),
            self.calibrate: gr.Button(visible=True),
            self.receipt: receipt_html,
        }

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
        return self.desk.set(**best.model_dump(include={*_ABOUT_A_FILE, "upload", "checkpoint"})) | {self.outcome: ""}

    def receive_truth(self, choice: Choice, file: str | None) -> str:
        if file is None:
            return ""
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

    def run_calibration(self, choice: Choice) -> Updates:
        """A short job on this person, then its checkpoint on the first held-out clip."""
        study, visitor = self.workshop.shelf(choice).study, self.workshop.visitor(choice)
        several = len(self.workshop.studies(choice)) > 1
        job = (
            Order(study="upload", recipe=Recipe(stages=("eeg",)), people=(study.name,) if several else ())
            .check(self.workshop, choice)
            .submit()
        )
        while job.active:
            if report := listener.get():
                report(job.progress()[0], f"Calibrating: {job.status()[0]}")
            time.sleep(0.5)
        state, message = job.status()
        if state != "finished":
            raise InputError(f"The calibration was {state}. {message}" if state != "failed" else message)
        key = f"job-{job.folder.name}"
        shelf = self.workshop.shelf(choice.model_copy(update={"checkpoint": key}))
        first = int(np.argmax(shelf.study.trials["group"] == groups_of(shelf.study)[-1])) + 1
        chosen = self.desk.set(
            checkpoint=gr.Dropdown(visitor.checkpoint_choices(), value=key), clip_number=first, anyway=False
        )
        return chosen | {self.outcome: views.html("calibration.html", info=shelf.pipeline.info)}

    def wire(self) -> list[Any]:
        """Returns the events after which another set of clips is on offer."""
        desk, controls = self.desk, self.desk.controls
        everything = [*controls.values(), self.outcome]
        received = desk.on(self.files.upload, self.receive, everything, [self.files], self.receipt, lane="background")
        received.then(None, None, self.files, js="() => null")
        desk.on(self.true_clip.change, self.receive_truth, [controls["truth"]], [self.true_clip], lane="background")
        desk.on(self.export.click, self.export_table, [self.table], lane="light")
        deleted = desk.on(
            self.delete.click, self.delete_uploads, [controls["upload"], controls["truth"], self.receipt], lane="light"
        )
        calibrated = desk.on(
            self.calibrate.click,
            self.run_calibration,
            everything,
            progress_on=self.outcome,
            lane="light",
            trigger_mode="once",
        )
        typed = [event for name in ("sfreq", "channels") for event in (controls[name].submit, controls[name].blur)]
        return [
            received.success,
            deleted.success,
            calibrated.success,
            *typed,
            *(controls[name].input for name in ("units", "order", "block", "epochs", "person")),
        ]
