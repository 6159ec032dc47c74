"""Values on the scalp, seen from above with the nose up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.interpolate import RBFInterpolator

from eeg2video_core.eeg.channels import flat_positions
from eeg2video_core.figures.style import GREY, SEQUENTIAL, text

_GRID = np.linspace(-1, 1, 56)


def add_scalp(
    grid: go.Figure, column: int, values: np.ndarray, ch_names: Sequence[str], unit: str, **colours: Any
) -> None:
    """Into the first row of `grid`. Channels whose places are not known get bars instead."""
    places = flat_positions(ch_names)
    known = ~np.isnan(places).any(axis=1)
    if known.sum() < 3 or len(np.unique(places[known], axis=0)) < known.sum():
        grid.add_trace(go.Bar(x=text(ch_names), y=values, showlegend=False), 1, column)
        return
    places, values = places[known] / max(1.0, 1.04 * np.linalg.norm(places[known], axis=1).max()), values[known]
    points = np.stack(np.meshgrid(_GRID, _GRID), axis=-1).reshape(-1, 2)
    surface = RBFInterpolator(places, values, kernel="linear")(points).clip(values.min(), values.max())
    surface = np.where(np.linalg.norm(points, axis=1) <= 1, surface, np.nan).reshape(len(_GRID), -1).astype(np.float32)
    colours = {"colorscale": SEQUENTIAL, "showscale": False} | colours
    angle = np.linspace(0, 2 * np.pi, 64) + np.pi / 2
    outline = {"x": [*np.cos(angle), None, -0.13, 0, 0.13], "y": [*np.sin(angle), None, 0.99, 1.13, 0.99]}
    labels = [
        f"{name}: {value:.3g} {unit}" for name, value in zip(text(np.array(ch_names)[known]), values, strict=True)
    ]
    dots = {"color": "white", "size": 4, "line": {"color": "black", "width": 0.6}}
    for trace in (
        go.Heatmap(x=_GRID, y=_GRID, z=surface, hoverinfo="skip", **colours),
        go.Scatter(**outline, mode="lines", line={"color": GREY, "width": 4}, hoverinfo="skip", showlegend=False),
        go.Scatter(
            x=places[:, 0], y=places[:, 1], mode="markers", marker=dots, text=labels, hoverinfo="text", showlegend=False
        ),
    ):
        grid.add_trace(trace, 1, column)
    grid.update_xaxes(visible=False, range=[-1.1, 1.1], row=1, col=column)
    grid.update_yaxes(visible=False, scaleanchor=grid.get_subplot(1, column).yaxis.anchor, row=1, col=column)
