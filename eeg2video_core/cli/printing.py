"""Results on standard output."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from eeg2video_core.progress import note

if TYPE_CHECKING:
    from eeg2video_core.evaluation.report import Report, Scores

_COLUMNS = ("shuffled", "baseline", "linear", "published")


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=1))


def print_receipt(receipt: dict[str, Any]) -> None:
    for key, value in receipt.items():
        if key != "notes":
            print(f"{key:<13}{', '.join(value) if isinstance(value, list) else value}")
    print(*receipt["notes"], sep="\n")


def _scores_table(title: str, scores: "Scores") -> Table:
    columns = [column for column in _COLUMNS if any(column in score for score in scores.values())]
    table = Table("score", "value", "95% interval", *columns, "verdict", title=title, title_justify="left")
    for name, score in scores.items():
        controls = (f"{score[column]:.3f}" if column in score else "" for column in columns)
        table.add_row(
            name, f"{score['value']:.3f}", "{:.3f} to {:.3f}".format(*score["ci95"]), *controls, score["verdict"]
        )
    return table


def _sections_table(title: str, sections: "dict[str, Scores]") -> Table:
    names = list(dict.fromkeys(name for scores in sections.values() for name in scores))
    table = Table(title, *names)
    for section, scores in sections.items():
        table.add_row(section, *(f"{scores[name]['value']:.4g}" if name in scores else "" for name in names))
    return table


def print_report(report: "Report", as_json: bool = False, export: Path | None = None) -> None:
    note(*report.notes, *(f"Not scored: {name}. {why}" for name, why in report.skipped.items()))
    if as_json:
        print_json(report.as_json())
    else:
        console = Console(markup=False, highlight=False, width=max(Console().width, 120))
        console.print(_scores_table(report.title, report.metrics))
        for title, sections in (("ablation", report.ablations), ("part", report.parts)):
            if sections:
                console.print(_sections_table(title, sections))
    if export:
        from eeg2video_core.figures.evaluation_report import export_report

        note(*(f"Wrote {path}" for path in export_report(report, export)))
