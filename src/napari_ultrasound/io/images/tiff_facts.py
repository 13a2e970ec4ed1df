"""The calibration and frame times in a TIFF, in ImageJ's way or in OME's."""

from typing import Any, NamedTuple

import numpy as np
import tifffile

from ..timestamps import timing

#: Inches are left out: they come from a printer's resolution, never from a scanner.
MM = {"nm": 1e-6, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "\\u00b5m": 1e-3, "micron": 1e-3, "microns": 1e-3}
MM |= {"mm": 1.0, "millimeter": 1.0, "millimetre": 1.0, "cm": 10.0, "m": 1e3, "meter": 1e3}
SECONDS = {
    "s": 1.0,
    "sec": 1.0,
    "second": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "msec": 1e-3,
    "µs": 1e-6,
    "μs": 1e-6,
    "us": 1e-6,
    "usec": 1e-6,
    "ns": 1e-9,
    "h": 3600.0,
    "min": 60.0,
}
PRINT_DPI = (72, 96, 150, 200, 300, 600)


class Facts(NamedTuple):
    pixel_mm: Any
    origin_mm: Any
    #: Arguments for `make_stack`.
    timing: dict[str, Any]
    note: str


def imagej_facts(file: tifffile.TiffFile) -> Facts:
    facts, page = file.imagej_metadata or {}, file.pages.first
    units = [MM.get(str(facts.get(key, facts.get("unit"))).lower()) for key in ("yunit", "unit")]
    ratios = [page.tags.valueof(f"{letter}Resolution") for letter in "YX"]
    per_unit = np.array([r[0] / r[1] if r and r[1] else 0 for r in ratios])
    printed = np.isclose(per_unit[0] * 2.54, PRINT_DPI, rtol=2e-3).any()
    if not facts and page.tags.valueof("ResolutionUnit") == tifffile.RESUNIT.CENTIMETER and not printed:
        units = [MM["cm"]] * 2
    pixel = np.array(units) / per_unit if all(units) and per_unit.all() else None
    origin = (0, 0) if pixel is None else -pixel * [facts.get("yorigin", 0), facts.get("xorigin", 0)] + 0.0
    # `fps` is only the speed of playback.
    interval = facts.get("finterval", 0) * SECONDS.get(facts.get("tunit", "sec"), 0)
    return Facts(pixel, origin, _every(interval), str(facts.get("Info", "")))


def ome_facts(file: tifffile.TiffFile, index: int) -> Facts:
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
    image = images[index] if isinstance(images, list) else images
    facts = image["Pixels"]
    pixel = [
        facts.get(f"PhysicalSize{letter}", 0) * MM.get(facts.get(f"PhysicalSize{letter}Unit", "µm"), 0)
        for letter in "YX"
    ]
    interval = facts.get("TimeIncrement", 0) * SECONDS.get(facts.get("TimeIncrementUnit", "s"), 0)
    times = timing(_plane_times(facts)) or _every(interval)
    return Facts(pixel if all(pixel) else None, (0, 0), times, str(image.get("Description")))


def _every(interval_s: float) -> dict[str, Any]:
    return {"frame_rate_hz": 1 / interval_s} if interval_s else {}


def _plane_times(pixels: dict[str, Any]) -> np.ndarray:
    """When each frame's first plane was taken, or NaN."""
    planes = pixels.get("Plane", [])
    times = np.full(pixels["SizeT"], np.nan)
    for plane in planes if isinstance(planes, list) else [planes]:
        if isinstance(plane.get("DeltaT"), int | float) and plane.get("TheT") in range(len(times)):
            seconds = plane["DeltaT"] * SECONDS.get(plane.get("DeltaTUnit", "s"), np.nan)
            times[plane["TheT"]] = np.fmin(times[plane["TheT"]], seconds)
    return times
