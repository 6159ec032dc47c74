"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from eeg2video_core.config import Reading

Files = Annotated[
    list[str], Argument(metavar="FILE...", help="EEG files, a zip, a folder, a table or a bundled study.")
]
Studies = Annotated[
    list[str],
    Argument(
        metavar="STUDY...", help="A SEED-DV folder, a table or a bundled name. Several tables are several people."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is in --out.")]
Resume = Annotated[bool, Option("--resume", help="Continue the unfinished run in --out.")]
Effort = Annotated[float, Option(help="Scale the number of training steps.")]
People = Annotated[list[str] | None, Option("--person", help="Use only this person; may be repeated.")]
MovedBackbone = Annotated[str | None, Option(help="Where the checkpoint's backbone lies, if it has moved.")]
Metrics = Annotated[str, Option(help="More scores, with commas: dino, frame-nway, video-nway, lpips, fid.")]
Export = Annotated[Path | None, Option(help="Write report.json, report.csv and report.html into this folder.")]

_PANEL = "What a file cannot tell"


def listed(text: str | None) -> tuple[str, ...]:
    return tuple(word.strip() for word in (text or "").split(",") if word.strip())


def _reading(
    sfreq: Annotated[
        float | None, Option(metavar="HZ", help="A bare array's rate. Default 200.", rich_help_panel=_PANEL)
    ] = None,
    units: Annotated[str | None, Option(help="V, mV or uV. Default: judged by size.", rich_help_panel=_PANEL)] = None,
    channels: Annotated[str | None, Option(help="A name for each row, with commas.", rich_help_panel=_PANEL)] = None,
    order: Annotated[
        str | None, Option(help="SEED-DV clips: presentation (default) or class.", rich_help_panel=_PANEL)
    ] = None,
    block: Annotated[
        int | None, Option(help="Which SEED-DV block a lone one is. Default 7.", rich_help_panel=_PANEL)
    ] = None,
    epochs: Annotated[
        str | None, Option(help="Cut at events, or into sliding windows.", rich_help_panel=_PANEL)
    ] = None,
    event: Annotated[
        list[str] | None, Option(help="Use only this kind of event; may be repeated.", rich_help_panel=_PANEL)
    ] = None,
    stride: Annotated[float | None, Option(help="Seconds between sliding windows.", rich_help_panel=_PANEL)] = None,
) -> Reading:
    names = listed(channels) or None
    return Reading(
        sfreq=sfreq,
        units=units,
        channels=names,
        order=order,
        block=block,
        epochs=epochs,
        events=event or (),
        stride=stride,
    )


def reads_eeg(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options above in place of its parameter `reading`."""
    shared, own = inspect.signature(_reading).parameters, inspect.signature(command).parameters

    @wraps(command)
    def with_options(**values: Any) -> None:
        command(reading=_reading(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*(each for name, each in own.items() if name != "reading"), *shared.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
