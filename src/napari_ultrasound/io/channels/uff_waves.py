"""The transmits of a UFF `sequence`, timed as USTB's beamformer times them. Points are (z, y, x) in mm.

A wave crosses the origin of coordinates `delay` before time zero.
"""

import h5py
import numpy as np
from natsort import natsorted

from ...data.geometry.probe import SAME_PLACE_MM, Probe
from ...data.geometry.transmit import Transmit
from ..containers.hdf5 import scalar
from .contradictions import check_count

PLANE, PHOTOACOUSTIC = 0, 2
#: USTB has a wave leave its source before it crosses the origin only if the source's z is below this.
BEHIND_MM = -1.0
#: For each of USTB's window numbers: the share of the aperture that tapers, and the weight at its edges.
WINDOWS = {1: (0.0, 1.0), 2: (1.0, 0.0), 3: (1.0, 0.0767), 4: (0.25, 0.0), 5: (0.5, 0.0), 6: (0.75, 0.0), 7: (0.8, 0.0)}


def transmits_of(sequence: h5py.Group, probe: Probe, sound_speed_m_s: float) -> list[Transmit]:
    # A sequence of one wave is that wave.
    is_one = "source" in sequence or "wavefront" in sequence
    waves = [sequence] if is_one else [sequence[name] for name in natsorted(sequence)]
    places, pitch_mm = probe.positions_mm, probe.pitch_mm
    transmits = []
    for wave in waves:
        paths, weights = _paths_and_weights(wave, places, pitch_mm)
        if (vector := wave.get("apodization/apodization_vector")) is not None and vector.size:
            check_count("A wave's apodization_vector", vector.size, "elements", probe.count)
            weights = np.ravel(vector[()])
        # The delays were set for the wave's own sound speed, which may not be the medium's.
        speed_mm_us = (scalar(wave, "sound_speed") or sound_speed_m_s) / 1000
        transmits.append(Transmit.of(paths / speed_mm_us - (scalar(wave, "delay", 1e6) or 0), weights))
    return transmits


def _paths_and_weights(wave: h5py.Group, places: np.ndarray, pitch_mm: float) -> tuple[np.ndarray, np.ndarray | None]:
    """How far the wave travels between the origin and each element, and how strongly each one fires."""
    wavefront = scalar(wave, "wavefront")
    if wavefront == PHOTOACOUSTIC:
        return np.full(len(places), np.nan), None
    distance, direction = _polar(wave, "source")
    if wavefront == PLANE or np.isinf(distance):
        return places @ direction, None
    source = distance * direction
    at_source = -abs(distance) if source[0] < BEHIND_MM else distance
    ranges = np.linalg.norm(places - source, axis=1)
    if ranges.min() < pitch_mm / 2 + SAME_PLACE_MM:
        # Synthetic aperture: the source is an element.
        return at_source + ranges, ranges < ranges.min() + SAME_PLACE_MM
    nearest = places[ranges.argmin()]
    if source[0] <= nearest[0]:
        return at_source + ranges, None
    return at_source - ranges, _window(wave.get("apodization"), places, source, nearest)


def _polar(group: h5py.Group, point: str) -> tuple[float, np.ndarray]:
    """The distance and the direction of a point."""
    azimuth, elevation = (scalar(group, f"{point}/{name}") or 0 for name in ("azimuth", "elevation"))
    direction = [np.cos(azimuth) * np.cos(elevation), np.sin(elevation), np.sin(azimuth) * np.cos(elevation)]
    return scalar(group, f"{point}/distance", 1e3) or 0, np.array(direction)


def _window(
    apodization: h5py.Group | None, places: np.ndarray, focus: np.ndarray, nearest: np.ndarray
) -> np.ndarray | None:
    """The weights of a focused wave's aperture, which is as wide as its focal length over its f-number."""
    if apodization is None or (number := int(scalar(apodization, "window") or 0)) not in WINDOWS:
        return None
    centre = nearest
    # The field has had three names. At infinity, it stands for an aperture that moves with the focus.
    for name in ("apex", "origo", "origin"):
        distance, direction = _polar(apodization, name)
        if name in apodization and np.isfinite(distance):
            centre = distance * direction
    f_numbers = np.broadcast_to(np.ravel(apodization["f_number"][()]) if "f_number" in apodization else 1, 2)
    offsets = places - centre
    # From 0 at the aperture's centre to 1 at its edges, along x and along y.
    out = 2 * f_numbers * np.column_stack([np.hypot(offsets[:, 0], offsets[:, 2]), abs(offsets[:, 1])])
    out /= np.linalg.norm(focus - centre)
    taper, edge = WINDOWS[number]
    fall = np.sin(np.pi / 2 * ((out - 1 + taper) / (taper or 1)).clip(0, 1)) ** 2
    return np.where(out <= 1, 1 - (1 - edge) * fall, 0).prod(axis=1)
