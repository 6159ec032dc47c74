"""HTML for the page and the reports. Templates escape everything, so users' text stays text."""

import base64
import io
from functools import cache
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image


def data_uri(picture: np.ndarray, kind: str = "jpeg") -> str:
    """Fine JPEG by default, which is a fifth the size of PNG and ten times as fast to write."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, kind, quality=94, subsampling=0, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.4f}" if 0 < abs(value) < 0.02 else f"{value:.3f}"


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader(__package__)])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["strip_uri"] = lambda frames: data_uri(np.concatenate(frames, axis=1))
    environment.filters["percent"] = lambda share: "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
    environment.filters["number"] = _number
    return environment


def render(template: str, package: str = __package__, /, **values: Any) -> str:
    return _environment(package).get_template(template).render(**values)


def standalone(template: str, figures: dict[str, Any], /, **values: Any) -> str:
    """A whole page that works offline: Plotly's script and every picture are inside it."""
    from plotly.offline import get_plotlyjs

    options = {"full_html": False, "include_plotlyjs": False, "config": {"displaylogo": False}}
    plots = {name: Markup(figure.to_html(**options)) for name, figure in figures.items()}
    return render(template, plots=plots, plotly=Markup(get_plotlyjs()), **values)
