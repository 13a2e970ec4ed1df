"""The transmits of a zea `scan`. Time zero is the first firing, and the pulse peaks `t_peak` later."""

from collections.abc import Iterator

import h5py
import numpy as np

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.geometry.transmit import Transmit
from ..containers.hdf5 import scalar
from .contradictions import check_count, same_wave


def per_transmit(scan: h5py.Group, name: str, transmits: int) -> np.ndarray:
    """One value for each transmit, or zeros if the file has none."""
    values = np.ravel(scan[name][()] if name in scan else 0).astype(float)
    if len(values) != 1:
        check_count(name, len(values), "transmits", transmits)
    return np.broadcast_to(values, transmits)


def transmits_of(scan: h5py.Group, acquisition: Acquisition, count: int, elements: int) -> list[Transmit] | None:
    if "t0_delays" not in scan:
        return None
    delays_us = 1e6 * _per_element(scan, "t0_delays", count, elements)
    weights = _per_element(scan, "tx_apodizations", count, elements)
    # All records share one start, so a wave whose record starts later counts as sent earlier.
    offsets_us = acquisition.start_us - 1e6 * per_transmit(scan, "initial_times", count) + _peak_us(scan, count)
    transmits = list(map(Transmit.of, delays_us + offsets_us[:, None], weights))
    if acquisition.probe and "focus_distances" in scan and "polar_angles" in scan:
        _check_stated_waves(scan, transmits, acquisition.probe, acquisition.speed_mm_us)
    return transmits


def _per_element(scan: h5py.Group, name: str, transmits: int, elements: int) -> np.ndarray:
    if name not in scan:
        return np.ones((transmits, elements))
    rows = np.atleast_2d(scan[name][()]).astype(float)
    check_count(name, len(rows), "transmits", transmits)
    check_count(name, rows.shape[1], "elements", elements)
    return rows


def _peak_us(scan: h5py.Group, transmits: int) -> np.ndarray | float:
    """Without `t_peak`, as zea does: the peak of the two-way waveform, sampled at 250 MHz, or else one period."""
    from scipy.signal import hilbert

    if "t_peak" in scan:
        return 1e6 * per_transmit(scan, "t_peak", transmits)
    if isinstance(waveforms := scan.get("waveforms_two_way"), h5py.Dataset):
        return abs(hilbert(waveforms[()])).argmax(axis=-1) / 250
    frequency_mhz = scalar(scan, "center_frequency", 1e-6)
    return 1 / frequency_mhz if frequency_mhz else 0


def _check_stated_waves(scan: h5py.Group, transmits: list[Transmit], probe: Probe, speed_mm_us: float) -> None:
    names = ("focus_distances", "polar_angles", "azimuth_angles")
    focus_m, polar, azimuth = (per_transmit(scan, name, len(transmits)) for name in names)
    directions = np.column_stack([np.cos(polar), np.sin(polar) * np.sin(azimuth), np.sin(polar) * np.cos(azimuth)])
    places = probe.positions_mm
    if "transmit_origins" in scan:
        origins = 1e3 * scan["transmit_origins"][()].reshape(-1, 1, 3)[..., ::-1]
        check_count("transmit_origins", len(origins), "transmits", len(transmits))
    else:
        # Older files do not say where on the array a beam starts.
        origins = [np.vstack([np.zeros(3), places])] * len(transmits)
    for index, transmit in enumerate(transmits):
        is_focused = np.isfinite(focus_m[index]) and focus_m[index] != 0
        # An unfocused wave from a curved array may be plane, or follow the array.
        if not is_focused and not probe.is_flat:
            continue
        direction, focus_mm = directions[index], 1e3 * focus_m[index]
        ideals = _to_foci(places, origins[index], direction, focus_mm) if is_focused else [places @ direction]
        delays_us = transmit.firing_times_us
        if not any(same_wave(delays_us, path / speed_mm_us) for path in ideals):
            wave = f"a wave with a focus of {focus_mm:.4g} mm" if is_focused else "a plane wave"
            raise InputError(
                f"Transmit {index + 1} is stated to be {wave} at {np.degrees(polar[index]):.3g}°, "
                "but its t0_delays make another wave."
            )


def _to_foci(places: np.ndarray, origins: np.ndarray, direction: np.ndarray, focus_mm: float) -> Iterator[np.ndarray]:
    """Each element's delay as a path, for each origin. A negative focus is a source behind the array."""
    for origin in origins:
        yield -np.sign(focus_mm) * np.linalg.norm(origin + focus_mm * direction - places, axis=1)
