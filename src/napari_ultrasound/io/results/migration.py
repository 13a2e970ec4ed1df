"""Results of format 1, which versions 0.1.0 to 0.3.0 wrote, in today's terms."""

from typing import Any

from ...data.geometry.probe import Probe
from ...data.geometry.transmit import Transmit, plane_wave_delays
from ...data.quantity import Quantity

Facts = dict[str, Any]


def from_format_1(facts: Facts, array_name: str | None, elements: int | None) -> Facts:
    """The facts of a stack of this name, or of a table or a report. `elements` is given for channel data."""
    facts = _without_guessed_grid(facts) | _state_from_history(facts)
    facts.pop("frame_times_s", None)
    if array_name:
        facts |= _quantity(array_name, facts)
    if "acquisition" in facts:
        facts["acquisition"] = _with_transmits(dict(facts["acquisition"]), elements)
    return facts


def _without_guessed_grid(facts: Facts) -> Facts:
    """Versions up to 0.2.0 stored a grid that just held the points of a table that came without one."""
    if "grid" not in facts or ("imported" not in facts and "acquisition" in facts):
        return facts
    grid = facts["grid"]
    had_pixels = facts.get("imported", {}).get("unit") == "px" and grid["unit"] == "mm"
    pixel = {"pixel_mm": grid["step"]} if had_pixels else {}
    return {name: value for name, value in facts.items() if name != "grid"} | pixel


def _state_from_history(facts: Facts) -> Facts:
    """Format 1 said only in its history what the steps had done to the data."""
    state: Facts = {}
    for step in facts["history"]:
        settings, found = step.get("settings") or {}, step.get("found") or {}
        match step.get("stage"):
            case "compound":
                state["receive_channels"] = settings.get("channels")
            case "bmode":
                state["dynamic_range_db"] = settings.get("dynamic_range_db")
            case "declutter":
                state["clutter_filter"] = settings.get("filter", "svd")
                state["without_tissue"] = not any(found.get("cutoffs", [1]))
            case "motion":
                grid = facts.get("grid", {"unit": "px", "step": [1]})
                state["motion_corrected"] = True
                state["largest_motion_px"] = float(found.get(f"largest_{grid['unit']}", 0)) / min(
                    map(float, grid["step"])
                )
    return state


def _quantity(array_name: str, facts: Facts) -> Facts:
    """Format 1 told what the values are by the array's name."""
    quantity = Quantity.named(array_name)
    if quantity in (Quantity.SPEED, Quantity.AXIAL_FLOW):
        return {"quantity": quantity, "speed_unit": array_name.removeprefix(f"{quantity}_")}
    linearised = any((step.get("settings") or {}).get("linearise_db") for step in facts["history"])
    is_linear = linearised or facts.get("clutter_filter", "none") != "none"
    return {"quantity": quantity or (Quantity.AMPLITUDE if is_linear else None)}


def _with_transmits(acquisition: Facts, elements: int | None) -> Facts:
    """Format 1 gave each plane wave an angle, and the time at which its first element fired."""
    firings_us = acquisition.pop("first_firing_us", None)
    if not (firings_us and elements and acquisition.get("pitch_mm")):
        return acquisition
    probe = Probe.linear(elements, acquisition["pitch_mm"])
    speed = acquisition["sound_speed_m_s"] / 1000
    waves = [plane_wave_delays(probe, angle, speed) for angle in acquisition.pop("angles_deg")]
    return acquisition | {"transmits": [Transmit.of(w - w.min() + first) for w, first in zip(waves, firings_us)]}
