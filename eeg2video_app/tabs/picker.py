"""Pick a clip: from thumbnails, misses included, or by its group and concept."""

from typing import Any

import gradio as gr
import numpy as np

from eeg2video_app import views
from eeg2video_app.choice import Choice
from eeg2video_app.handlers import Desk, Updates
from eeg2video_core.studies.splits import groups_of, natural

ALL = "(all)"
FEW = 10  # cutting frames from an upload's long videos is slow, so its thumbnails wait until the choice is this narrow
_ON_CLICK = """element.addEventListener('click', (event) => {
    const tile = event.target.closest('[data-clip]');
    if (tile) trigger('click', {clip: Number(tile.dataset.clip)});
});"""


class Picker:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.workshop = desk, desk.workshop
        with gr.Accordion("Pick a clip", open=True):
            with gr.Row():
                self.group = gr.Dropdown([ALL], label="Block or group", elem_id="pick-group", allow_custom_value=True)
                self.label = gr.Dropdown([ALL], label="Concept", elem_id="pick-label", allow_custom_value=True)
                self.page = gr.Dropdown(
                    [ALL], label="Thumbnails from clip", elem_id="pick-page", allow_custom_value=True
                )
                desk.add("clip_number", gr.Number, label="Clip number", precision=0, step=1)
            self.tiles = gr.HTML(elem_id="thumbnails", min_height=240, js_on_load=_ON_CLICK)

    def draw(self, choice: Choice, group: str = ALL, label: str = ALL, page: str = ALL) -> Updates:
        shelf = self.workshop.shelf(choice)
        chosen = (shelf.study.trials["group"].to_numpy() == group) | (group == ALL)
        if shelf.labels is not None and label != ALL:
            chosen &= shelf.labels == label
        matching = np.flatnonzero(chosen)
        pages = [str(row + 1) for row in matching[:: views.THUMBNAILS]] or [ALL]
        page = page if page in pages else pages[0]
        rows = matching[pages.index(page) * views.THUMBNAILS :][: views.THUMBNAILS].tolist()
        pictures = choice.source != "upload" or not shelf.study.has("block") or len(rows) <= FEW
        with self.workshop.visitor(choice).confined():
            tiles = self.workshop.fragments.get(
                (self.workshop.shelf_key(choice), tuple(rows)),
                lambda: views.thumbnails(shelf, rows, pictures) if rows else "No clip matches.",
            )
        return {self.tiles: tiles, self.page: gr.update(choices=pages, value=page)}

    def reset(self, choice: Choice) -> Updates:
        """For a new set of clips. Only this writes to the filters, so that a slow answer cannot undo a later choice."""
        if choice.source == "upload" and not choice.upload:
            return {self.tiles: ""}
        shelf = self.workshop.shelf(choice)
        labels = [] if shelf.labels is None else sorted(set(shelf.labels.tolist()), key=natural)[:1000]
        return self.draw(choice) | {
            self.group: gr.update(choices=[ALL, *groups_of(shelf.study)], value=ALL),
            self.label: gr.update(choices=[ALL, *labels], value=ALL),
        }

    def wire(self, new_shelf: list[Any]) -> None:
        filters, number = [self.group, self.label, self.page], self.desk.controls["clip_number"]
        self.desk.on(new_shelf, self.reset, [self.tiles, *filters], lane="background", quiet=True)
        self.desk.on(
            [each.input for each in filters], self.draw, [self.tiles, self.page], filters, self.tiles, lane="background"
        )

        def picked(event: gr.EventData) -> int:
            return int(event.clip)

        self.tiles.click(
            picked, None, number, show_progress="hidden", api_visibility="undocumented", trigger_mode="always_last"
        ).then(None, js="() => document.getElementById('hero').scrollIntoView({behavior: 'smooth', block: 'center'})")
