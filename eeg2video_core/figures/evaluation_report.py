"""An evaluation as figures and files."""

import json
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from eeg2video_core.evaluation.report import Report
from eeg2video_core.figures.markup import standalone
from eeg2video_core.figures.style import BLUE, GREY, SEQUENTIAL, colour_bar, figure, message, text
from eeg2video_core.tables import write_table

MOST_CLASSES = 100


def confusion(report: Report) -> go.Figure:
    if (counts := report.confusion) is None or len(counts) > MOST_CLASSES:
        return message("No confusion matrix: there are no classes, or too many to draw.")
    hover = "%{y} decoded as %{x}: %{z} clips<extra></extra>"
    heat = go.Heatmap(
        x=text(counts.columns),
        y=text(counts.index),
        z=counts.to_numpy(),
        colorscale=SEQUENTIAL,
        colorbar=colour_bar("clips"),
        hovertemplate=hover,
    )
    ticks = {"type": "category", "dtick": 1, "tickfont_size": 13 if len(counts) < 25 else 9}
    return (
        figure(heat, x="decoded", y="true", height=560)
        .update_xaxes(**ticks)
        .update_yaxes(**ticks, autorange="reversed")
    )


def calibration(report: Report) -> go.Figure:
    if report.calibration is None:
        return message("No calibration: there are no classes.")
    confidence, accuracy, clips = np.array([list(each.values()) for each in report.calibration["bins"]]).T
    ideal = go.Scatter(x=[0, 1], y=[0, 1], mode="lines", name="perfect", line={"color": GREY, "dash": "dash"})
    found = go.Scatter(
        x=confidence,
        y=accuracy,
        mode="markers",
        name=f"measured; mean gap {report.calibration['expected_error']:.3f}",
        customdata=clips,
        marker={"color": BLUE, "size": 8 + 30 * np.sqrt(clips / clips.sum())},
        hovertemplate="%{customdata} clips<extra></extra>",
    )
    return figure(ideal, found, x="the model's probability for its first choice", y="share that was right", height=560)


def export_report(report: Report, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = as_json, as_csv, as_html = [folder / f"report.{suffix}" for suffix in ("json", "csv", "html")]
    as_json.write_text(json.dumps(report.as_json(), indent=1), encoding="utf-8")
    write_table(report.as_table(), as_csv)
    figures = {"Confusion": confusion(report), "Calibration": calibration(report)} if report.calibration else {}
    as_html.write_text(
        standalone("evaluation.html", figures, title=report.title, notes=report.notes, report=report), encoding="utf-8"
    )
    return paths
