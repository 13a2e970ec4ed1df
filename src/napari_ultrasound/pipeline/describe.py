"""What was read from a file, for people and for programs."""

from typing import Any

import pandas as pd

from ..beamforming.wavefronts import plane_wave_angles, wave_kinds
from ..data.frame_times import block_runs, frame_rate_of, uneven_times_of
from ..data.geometry.acquisition import Acquisition
from ..data.geometry.channels import acquisition_of
from ..data.metadata import metadata_of
from ..data.report import as_text
from ..data.stack import grid_of, is_volume, quantity_of
from ..data.stage import Data, history_of, kind_of
from ..data.tables.table import known_grid

#: Facts that are given only where they apply.
REMARKS = ("repeated_frames", "pauses_unknown", "recipe_ignored", "simulated", "restored", "refused")


def describe(data: Data) -> dict[str, Any]:
    """The facts as JSON can hold them; None is unknown."""
    metadata = metadata_of(data)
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
        facts |= _channel_facts(acquisition)
    if not isinstance(data, pd.DataFrame):
        stored = metadata.stored_axes if set(metadata.stored_axes) == set(data.dims) else list(data.dims)
        facts |= {"type": str(data.dtype), "quantity": str(quantity_of(data)), "axes": stored}
        facts |= {} if uneven_times_of(data) is None else {"uneven_frame_times": True}
        facts |= {"blocks": blocks} if (blocks := len(block_runs(data))) > 1 else {}
    facts |= metadata.model_dump(include=set(REMARKS), exclude_defaults=True)
    return facts | {"steps": [step["stage"] for step in metadata.history]}


def _channel_facts(acquisition: Acquisition) -> dict[str, Any]:
    probe, angles = acquisition.known_probe(), plane_wave_angles(acquisition)
    return {
        "sampling_mhz": acquisition.sampling_mhz,
        "pitch_mm": acquisition.pitch_mm or (probe and probe.pitch_mm),
        "start_us": acquisition.start_us,
        "probe": probe and probe.kind,
        "waves": wave_kinds(acquisition),
        "angles_deg": angles and list(angles),
    }


def summarize(data: Data) -> str:
    """The size and scale in one sentence."""
    facts = describe(data)
    parts = [" × ".join(f"{size:,} {name}" for name, size in facts["sizes"].items())]
    if facts["kind"] == "images":
        sides = " × ".join(f"{side:.4g}" for side in facts["pixel_mm"] or ())
        parts.append(f"{sides} mm {'voxels' if is_volume(data) else 'pixels'}" if sides else "uncalibrated")
    elif facts["kind"] == "channels" and facts["waves"]:
        parts.append(f"{facts['probe']} array, {facts['waves']} waves")
    elif facts["kind"] == "tracks":
        parts = [f"{data['track'].nunique():,} tracks"]
    elif facts["kind"] == "localizations":
        parts = [f"{len(data):,} localizations"]
    parts += [f"{facts['blocks']} blocks"] if "blocks" in facts else []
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
