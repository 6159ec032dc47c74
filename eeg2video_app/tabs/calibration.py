"""The offer made for EEG that the checkpoint cannot read: calibrate on this person, or generate anyway."""

import time
from typing import Any

import gradio as gr
import numpy as np

from eeg2video_app import views
from eeg2video_app.choice import Choice
from eeg2video_app.handlers import Desk, Updates
from eeg2video_app.orders import Order
from eeg2video_app.workshop import Showing
from eeg2video_core.config import Recipe
from eeg2video_core.errors import InputError
from eeg2video_core.progress import listener
from eeg2video_core.studies.splits import groups_of


class CalibrationOffer:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.workshop = desk, desk.workshop
        with gr.Row(visible=False, elem_id="offer") as self.row:
            self.button = gr.Button("Calibrate on this person", variant="primary")
            desk.add("anyway", gr.Checkbox, label="Generate anyway", container=False)
        self.outcome = gr.HTML(js_on_load=None, elem_id="calibration")
        self.parts = [self.row, self.button]

    def updates(self, showing: Showing | None) -> Updates:
        uploaded = showing is not None and showing.choice.source == "upload"
        foreign = showing is not None and showing.shelf.foreign
        return {self.row: gr.Row(visible=uploaded or foreign), self.button: gr.Button(visible=uploaded)}

    def calibrate(self, choice: Choice) -> Updates:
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

    def wire(self) -> Any:
        """Returns the event after which the new checkpoint is chosen."""
        outputs = [*self.desk.controls.values(), self.outcome]
        options: dict[str, Any] = {"progress_on": self.outcome, "lane": "light", "trigger_mode": "once"}
        return self.desk.on(self.button.click, self.calibrate, outputs, **options).success
