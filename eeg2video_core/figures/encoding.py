"""Figures of stages 2 and 3: the map, the attention and what the paths say."""

import numpy as np
import plotly.graph_objects as go
from torch import Tensor

from eeg2video_core.config import STRONG_SIMILARITY
from eeg2video_core.eeg.stft import GRID, MAP_FREQS
from eeg2video_core.figures.exhibit import Exhibit, Focus, Model
from eeg2video_core.figures.markup import data_uri
from eeg2video_core.figures.scalp import add_scalp
from eeg2video_core.figures.signal import SECONDS
from eeg2video_core.figures.style import BLUE, GREY, ORANGE, SEQUENTIAL, colour_bar, figure, message, panels, text


def _moments(exhibit: Exhibit, count: int) -> np.ndarray:
    start, stop = exhibit.signal.window
    return start + (np.arange(count) + 0.5) * (stop - start) / count


def _patterns(model: Model) -> np.ndarray:
    """Each token row's share of each electrode, (8, channels)."""
    patterns = model.pipeline.decoder.encoder.stem(model.decoding.person).scalp_patterns().cpu().numpy() ** 2
    return patterns / patterns.sum(axis=1, keepdims=True)


def _row_names(exhibit: Exhibit, model: Model) -> list[str]:
    return text(
        [f"{row}: {exhibit.signal.ch_names[peak]}" for row, peak in enumerate(_patterns(model).argmax(axis=1), 1)]
    )


def spectrogram_map(exhibit: Exhibit, model: Model, focus: Focus) -> go.Figure:
    freqs = np.tile(MAP_FREQS, GRID)[:, None].repeat(GRID * GRID, axis=1).astype(np.float32)
    heat = go.Heatmap(
        x=_moments(exhibit, GRID * GRID),
        z=model.decoding.encoding.spectrogram[0].cpu().numpy(),
        customdata=freqs,
        zmin=-2.5,
        zmax=2.5,
        colorscale=SEQUENTIAL,
        colorbar=colour_bar("log power, z-scored"),
        hovertemplate="%{z:.2f} at %{customdata} Hz, %{x:.2f} s<extra></extra>",
    )
    plot = figure(heat, x=SECONDS, y="spatial filters, each from 2 to 42 Hz")
    lines = [
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": {"color": "white", "width": 1}}
        for y in GRID * np.arange(1, GRID) - 0.5
    ]
    return plot.update_layout(shapes=lines).update_yaxes(
        tickvals=GRID * np.arange(GRID) + 3.5, ticktext=_row_names(exhibit, model), autorange="reversed"
    )


def _received(weights: Tensor, head: int = 0) -> np.ndarray:
    """The percentage of all attention that each token receives, (8, 8), from weights (heads, 64, 64)."""
    chosen = weights[min(head, len(weights)) - 1][None] if head else weights
    return 100 * chosen.float().mean((0, 1)).view(GRID, GRID).cpu().numpy()


def _token_map(exhibit: Exhibit, model: Model, received: np.ndarray, **bar: float) -> go.Heatmap:
    hover = "%{z:.2f}% to row %{y}, %{x:.2f} s<extra></extra>"
    return go.Heatmap(
        x=_moments(exhibit, GRID),
        y=_row_names(exhibit, model),
        z=received,
        colorscale=SEQUENTIAL,
        colorbar=colour_bar("% of attention", **bar),
        hovertemplate=hover,
    )


def encoder_attention(exhibit: Exhibit, model: Model, focus: Focus) -> go.Figure:
    layers = model.decoding.attention[: model.pipeline.info.architecture.layers]
    received = _received(layers[min(focus.layer, len(layers)) - 1], focus.head)
    grid = panels(
        1, 3, ["for each token", "on the scalp", "over time"], column_widths=[0.4, 0.33, 0.27], horizontal_spacing=0.09
    )
    grid.add_trace(_token_map(exhibit, model, received, x=0.33), 1, 1)
    add_scalp(grid, 2, received.sum(axis=1) @ _patterns(model), exhibit.signal.ch_names, "%")
    grid.add_bar(x=_moments(exhibit, GRID), y=received.sum(axis=0), marker_color=BLUE, showlegend=False, row=1, col=3)
    grid.update_yaxes(autorange="reversed", type="category", row=1, col=1).update_yaxes(
        title="% of attention", title_standoff=4, row=1, col=3
    )
    return grid.update_xaxes(title="seconds", row=1, col=1).update_xaxes(title="seconds", row=1, col=3)


def layout(exhibit: Exhibit, model: Model, focus: Focus) -> go.Figure:
    latents, attention = model.decoding.conditioning.layout, model.decoding.attention[-1]
    if latents is None:
        return message(f"The structural path is off: {model.pipeline.info.paths_off['structural']}.")
    grid = panels(
        1,
        2,
        ["the ViT path's attention", "its layout c_vis, decoded directly"],
        column_widths=[0.4, 0.6],
        horizontal_spacing=0.14,
    )
    grid.add_trace(_token_map(exhibit, model, _received(attention), x=0.35), 1, 1)
    frames = model.pipeline.backbone.autoencoder.decode(latents)
    sheet = np.concatenate([np.concatenate(half, axis=1) for half in np.split(frames, 2)])
    grid.add_trace(go.Image(source=data_uri(sheet, "png"), hoverinfo="skip"), 1, 2)
    grid.update_xaxes(title="seconds", row=1, col=1).update_yaxes(autorange="reversed", type="category", row=1, col=1)
    return grid.update_xaxes(visible=False, row=1, col=2).update_yaxes(visible=False, row=1, col=2)


def nearest_captions(exhibit: Exhibit, model: Model, focus: Focus) -> go.Figure:
    similarities, info = model.decoding.conditioning.similarities, model.pipeline.info
    if similarities is None:
        return message(f"The semantic path is off: {info.paths_off['semantic']}.")
    nearest = np.argsort(similarities)[-8:]
    values = similarities[nearest]
    bars = go.Bar(
        x=values,
        orientation="h",
        marker_color=np.where(values >= STRONG_SIMILARITY, BLUE, GREY).tolist(),
        texttemplate="%{x:.2f}",
        hoverinfo="x",
    )
    plot = figure(bars, x="cosine with c_text, both centred").update_xaxes(range=[min(0, values.min()), 1])
    plot.update_yaxes(tickvals=np.arange(len(nearest)), ticktext=text([info.captions[index][:60] for index in nearest]))
    return plot.add_vline(
        STRONG_SIMILARITY,
        line={"color": ORANGE, "dash": "dash"},
        annotation_text="0.7: full guidance",
        annotation_position="top",
    )


def motion(exhibit: Exhibit, model: Model, focus: Focus) -> go.Figure:
    if (fast := model.decoding.conditioning.fast_probability) is None:
        return message(f"The motion path is off: {model.pipeline.info.paths_off['motion']}.")
    bars = go.Bar(x=["slow", "fast"], y=[1 - fast, fast], marker_color=BLUE, texttemplate="%{y:.0%}")
    return figure(bars, y="calibrated probability").update_yaxes(range=[0, 1], tickformat=".0%")
