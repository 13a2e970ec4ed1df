"""The sparse array that recorded some channel data, and the full array that it stands for."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from ...beamforming.beamformer import Beamformer
from ...beamforming.settings import Compounding
from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.transmit import Transmit

#: A channel is dead if it has less than this fraction of the power of the strongest channel near it.
DEAD_BELOW = 0.05
NEAR_ELEMENTS = 8


class Firing(NamedTuple):
    """Both are (transmit, element). A silent element has no weight."""

    delays_us: np.ndarray
    weights: np.ndarray

    def spectra(self, frequencies_mhz: np.ndarray) -> np.ndarray:
        phases = np.exp(-2j * np.pi * frequencies_mhz[:, None, None] * self.delays_us)
        return (self.weights * phases).astype(np.complex64)


@dataclass(frozen=True)
class Arrays:
    #: Of the recording.
    beamformer: Beamformer
    #: The numbers of the elements whose channels hold echoes.
    live: np.ndarray
    sparse: Firing
    full: Firing
    #: (transmit, element): which records were measured, and which the full array would have.
    measured: np.ndarray
    wanted: np.ndarray
    #: Whether live channels were left out on purpose.
    is_thinned: bool

    @property
    def fires_sparsely(self) -> bool:
        return bool(((self.sparse.weights == 0) & (self.full.weights != 0)).any())

    @property
    def with_dead_silent(self) -> Arrays:
        """As if the dead elements had not fired, whatever the file says."""
        is_live = np.isin(np.arange(self.wanted.shape[1]), self.live)
        return replace(self, sparse=self.sparse._replace(weights=self.sparse.weights * is_live))

    @property
    def is_complete(self) -> bool:
        return not self.fires_sparsely and bool((self.measured == self.wanted).all())

    @property
    def full_acquisition(self) -> Acquisition:
        transmits = list(map(Transmit.of, self.full.delays_us, self.full.weights, self.wanted))
        return self.beamformer.acquisition.changed(
            probe=self.beamformer.probe, transmits=transmits, angles_deg=None, channel_elements=None
        )

    def records(self, pulse: int, frame: int) -> np.ndarray:
        """Baseband IQ (transmit, live channel, sample) of one frame."""
        return _on_elements(self.beamformer, pulse, frame)[:, self.live]


def arrays_of(data: xr.DataArray, settings: Compounding) -> Arrays:
    """Tell the live channels from the dead ones, and fill in what the full array would have fired and received."""
    everything = Beamformer(data, settings.model_copy(update={"channels": None}))
    is_live = _live_elements(everything)
    beamformer = everything
    # A channel count thins out a recording that has more, and is only a remark on one that has not.
    if is_thinned := bool(settings.channels and settings.channels < is_live.sum()):
        beamformer = Beamformer(data, settings)
        is_live &= np.isin(np.arange(len(is_live)), beamformer.elements)
    if is_live.sum() < 4:
        raise InputError(f"Only {is_live.sum()} channels hold echoes. Restoring needs at least 4.")
    transmits = beamformer.acquisition.known_transmits()
    assert transmits
    count = beamformer.probe.count
    delays = np.array([transmit.firing_times_us for transmit in transmits])
    weights = np.isfinite(delays) * np.array([transmit.apodization or (1.0,) * count for transmit in transmits])
    receiving = np.array([transmit.receiving or (True,) * count for transmit in transmits])
    stored = np.isin(np.arange(count), beamformer.acquisition.channel_elements or range(count))
    wanted = np.array([_without_gaps(row & stored) for row in receiving])
    stated = Firing(np.nan_to_num(delays), weights)
    full = _filled_in(stated, dead=wanted.any(axis=0) & ~is_live)
    return Arrays(beamformer, np.flatnonzero(is_live), stated, full, receiving & is_live, wanted, is_thinned)


def _on_elements(beamformer: Beamformer, pulse: int, frame: int) -> np.ndarray:
    records = beamformer.baseband(np.asarray(beamformer.values[pulse, :, frame : frame + 1]))[:, 0]
    if not np.isfinite(records).all():
        raise InputError("The channel data holds NaN or infinite values.")
    placed = np.zeros((len(records), beamformer.probe.count, records.shape[-1]), np.complex64)
    placed[:, beamformer.elements] = records
    return placed


def _live_elements(beamformer: Beamformer) -> np.ndarray:
    records = _on_elements(beamformer, 0, 0)
    heard = np.maximum(records.any(axis=2).sum(axis=0), 1)
    power = (abs(records).astype(float) ** 2).sum(axis=(0, 2)) / heard
    is_live = power > 1e-6 * power.max()
    capped = np.minimum(power, np.quantile(power[is_live], 0.95)) if is_live.any() else power
    # Dead channels pass on the power of the live ones beside them, so a whole block of noise is found from its ends.
    while is_live.any():
        live = np.flatnonzero(is_live)
        after, before = (np.searchsorted(live, range(len(power)), side) for side in ("left", "right"))
        beside = np.maximum(capped[live.take(before - 1, mode="clip")], capped[live.take(after, mode="clip")])
        strongest = ndimage.maximum_filter1d(beside, 2 * NEAR_ELEMENTS + 1)
        if not (faint := is_live & (power < DEAD_BELOW * strongest)).any():
            break
        is_live &= ~faint
    return is_live


def _without_gaps(chosen: np.ndarray) -> np.ndarray:
    """From the first chosen element to the last, and at each end as far again as the widest gap between them."""
    numbers = np.flatnonzero(chosen)
    if len(numbers) < 2:
        return chosen
    gap = np.diff(numbers).max() - 1
    return abs(np.arange(len(chosen)) - (numbers[0] + numbers[-1]) / 2) <= np.ptp(numbers) / 2 + gap


def _filled_in(firing: Firing, dead: np.ndarray) -> Firing:
    """With the elements that never fire, where they lie among those that do, or are dead under a whole-array wave."""
    from scipy.interpolate import CubicSpline

    ever = firing.weights.any(axis=0)
    delays, weights = firing.delays_us.copy(), firing.weights.copy()
    for wave_delays, wave_weights in zip(delays, weights):
        fires = wave_weights != 0
        if fires.sum() > 1:
            added = np.flatnonzero(~ever & (_without_gaps(fires) | (dead & (fires == ever).all())))
            wave_delays[added] = CubicSpline(np.flatnonzero(fires), wave_delays[fires])(added)
            wave_weights[added] = np.interp(added, np.flatnonzero(fires), wave_weights[fires])
    return Firing(delays, weights)
