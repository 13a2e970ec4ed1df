"""What was read from a file, for people and for programs."""

from typing import Any

import pandas as pd

from ..data.acquisition import acquisition_of
from ..data.report import as_text
from ..data.stack import frame_rate_of, grid_of, uneven_times_of
from ..data.stage import Data, history_of, kind_of
from ..data.tables.table import known_grid


def describe(data: Data) -> dict[str, Any]:
    """The facts as JSON can hold them; None is unknown."""
    acquisition, kind = acquisition_of(data), kind_of(data)
    grid = known_grid(data) if isinstance(data, pd.DataFrame) else None if kind == "channels" else grid_of(data)
    in_mm = grid if grid and grid.unit == "mm" else None
    facts: dict[str, Any] = {
        "kind": kind,
        "sizes": {"rows": len(data)} if isinstance(data, pd.DataFrame) else dict(data.sizes),
        "pixel_mm": in_mm and list(in_mm.step),
        "origin_mm": in_mm and list(in_mm.origin),
        "frame_rate_hz": frame_rate_of(data),
        "frequency_mhz": acquisition.frequency_mhz,
        "sound_speed_m_s": acquisition.sound_speed_m_s,
    }
    if kind == "channels":
        facts |= acquisition.model_dump(mode="json", include={"sampling_mhz", "pitch_mm", "angles_deg", "start_us"})
    if not isinstance(data, pd.DataFrame):
        facts |= {"type": str(data.dtype), "axes": data.attrs.get("stored_axes", list(data.dims))}
        facts |= {} if uneven_times_of(data) is None else {"uneven_frame_times": True}
    facts |= {name: data.attrs[name] for name in ("repeated_frames", "recipe_ignored") if name in data.attrs}
    marks: dict[str, Any] = {mark: True for mark in ("simulated", "restored") if data.attrs.get(mark)}
    marks |= {"refused": data.attrs["refused"]} if "refused" in data.attrs else {}
    return facts | marks | {"steps": [step["stage"] for step in history_of(data)]}


def summarize(data: Data) -> str:
    """The size and scale in one sentence."""
    facts = describe(data)
    parts = [" × ".join(f"{size:,} {name}" for name, size in facts["sizes"].items())]
    if facts["kind"] == "images":
        parts.append("{:.4g} × {:.4g} mm pixels".format(*facts["pixel_mm"]) if facts["pixel_mm"] else "uncalibrated")
    elif facts["kind"] == "tracks":
        parts = [f"{data['track'].nunique():,} tracks"]
    elif facts["kind"] == "localizations":
        parts = [f"{len(data):,} localizations"]
    parts += [f"not opened: {facts['refused'].rstrip('.')}"] if "refused" in facts else []
    parts += [f"{facts['repeated_frames']} repeated frames left out"] if "repeated_frames" in facts else []
    parts += [facts["recipe_ignored"].rstrip(".")] if "recipe_ignored" in facts else []
    found = history_of(data)[-1].get("found", {}) if history_of(data) else {}
    for name, value in found.items():
        if name == "weights_sha256":
            continue
        shown = (
            f"{len(value)}" if name == "rejected_frames" else as_text(value[:8] if isinstance(value, list) else value)
        )
        parts.append(f"{name.replace('_', ' ')}: {shown}")
    return "; ".join(parts) + "."
