"""Reports as tables, pictures and self-contained pages."""

import base64
import html
import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import pandas as pd
import yaml

from ...data.errors import InputError
from ...data.metadata import described_like, metadata_of
from ...data.report import Report, as_text
from ...data.stage import Progress, silent
from ..tables.localizations import write as write_table
from .record import record_of, write_recipe_beside

#: Longer tables are curves, which the page shows as plots.
PAGE_ROWS = 300
STYLE = (
    "body{font:15px sans-serif;max-width:60em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse;margin:1em 0}td,th{border:1px solid #ccc;padding:.2em .6em;text-align:left}"
)


def write_picture(report: Report, target: Path | IO[bytes]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    if report.draw is None:
        raise InputError(f"{report.title} has no plot.")
    # Users' labels may hold dollar signs, which are not mathematics.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        report.draw(figure)
        stamp = {"Description": metadata_of(report).stamp}
        figure.savefig(target, dpi=300 if isinstance(target, Path) else 130, metadata=stamp)


def write_page(reports: Sequence[Report], path: Path, progress: Progress = silent) -> None:
    """One HTML file, with its pictures and the first report's recipe in it."""
    parts = [f"<!doctype html><meta charset=utf-8><title>{html.escape(reports[0].title)}</title><style>{STYLE}</style>"]
    for done, report in enumerate(reports):
        progress(done / len(reports))
        parts.append(f"<h2>{html.escape(report.title)}</h2>")
        if report.values:
            parts.append(pd.Series({k: as_text(v) for k, v in report.values.items()}).to_frame().to_html(header=False))
        if report.draw:
            write_picture(report, picture := io.BytesIO())
            encoded = base64.b64encode(picture.getvalue()).decode()
            parts.append(f'<img alt="{html.escape(report.title)}" src="data:image/png;base64,{encoded}">')
        if report.table is not None and len(report.table) <= PAGE_ROWS:
            parts.append(report.table.to_html(index=False, float_format="{:.4g}".format, na_rep=""))
    recipe = yaml.safe_dump(record_of(reports[0]), sort_keys=False, allow_unicode=True)
    parts.append(f"<details><summary>Recipe</summary><pre>{html.escape(recipe)}</pre></details>")
    path.write_text("\n".join(parts), encoding="utf-8")


def _write_csv(report: Report, path: Path) -> None:
    table = pd.DataFrame([report.values]) if report.table is None else report.table
    write_table(described_like(table, report), path)


def _write_json(report: Report, path: Path) -> None:
    path.write_text(json.dumps(report.values, indent=1), encoding="utf-8")
    write_recipe_beside(report, path)


WRITERS: dict[str, Callable[..., None]] = {
    ".csv": _write_csv,
    ".json": _write_json,
    ".png": write_picture,
    ".svg": write_picture,
    ".html": lambda report, path: write_page([report, *report.sections], path),
}
