"""Channel data with all that is needed to form its image at any points."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..data.errors import InputError
from ..data.geometry.acquisition import Acquisition
from ..data.geometry.channels import acquisition_of
from ..data.piecewise import allocate, load, split
from ..data.stage import Progress, part, silent
from .demodulate import demodulate, strongest_frequency, upsample
from .elements import element_normals, element_places
from .settings import Compounding
from .wavefronts import waves_of

#: Channel samples that are read and demodulated at a time.
BATCH_SAMPLES = 2**25
#: Frames are beamformed fastest in multiples of this.
FRAME_GROUP = 16
#: In wavelengths: an array with a finer pitch than this can steer, so all of it can listen to any point of a sector.
PHASED_PITCH = 0.75
#: A phased array that steers further than this scans a sector.
SECTOR_STEERING = np.radians(15.5)


class Cells(NamedTuple):
    """Points to image, in cells of sixteen close neighbours."""

    #: (3, point) as (z, y, x), in mm.
    points: np.ndarray
    #: The place of each point in a flat image.
    pixels: np.ndarray


def receiving_elements(elements: int, channels: int | None) -> slice:
    """Every n-th element from the first, as in the RUNet paper's sparse arrays."""
    channels = channels or elements
    if channels > elements:
        raise InputError(f"{channels} channels were asked for, but the probe has {elements} elements.")
    step = elements // channels
    if elements % channels == 0:
        return slice(0, elements, step)
    first = (elements - 1 - step * (channels - 1)) // 2
    return slice(first, first + step * channels, step)


class Beamformer:
    """The waves, the receivers and the samples of channel data. What cannot be imaged is refused here."""

    def __init__(self, data: xr.DataArray, settings: Compounding) -> None:
        self.acquisition = acquisition = acquisition_of(data)
        self.frequency_mhz, self.sampling_mhz = _require_facts(data, acquisition)
        self.wavelength_mm = acquisition.speed_mm_us / self.frequency_mhz
        probe = acquisition.known_probe()
        assert probe
        self.probe = probe
        self.waves = waves_of(acquisition)
        shortest_mm = acquisition.speed_mm_us / max(self.frequency_mhz, probe.frequency_mhz or 0)
        is_phased = probe.is_flat and probe.pitch_mm < PHASED_PITCH * shortest_mm
        are_plane = probe.is_flat and all(wave.kind == "plane" for wave in self.waves)
        is_steered = any(wave.direction[0] < np.cos(SECTOR_STEERING) for wave in self.waves)
        #: Whether the image is the rectangle, or the box, under a flat array.
        self.is_rectangle = are_plane and not (is_phased and is_steered)
        if are_plane and not self.is_rectangle:
            # Each of these waves reaches only a strip of the sector.
            self.waves = [replace(wave, whole_array=False) for wave in self.waves]
        fans_out = is_steered or any(wave.kind == "diverging" for wave in self.waves)
        usual_f_number = 0.0 if is_phased and fans_out else 1.0
        self.hann = settings.window == "hann"
        self.f_number = usual_f_number if settings.f_number is None else float(settings.f_number)

        absent = [dim for dim in ("pulse", "angle", "time") if dim not in data.dims]
        variable = data.variable.set_dims([*absent, *data.dims])
        values = variable.transpose("pulse", "angle", "time", "element", "sample").data
        elements = np.array(acquisition.channel_elements or range(probe.count))
        receiving = _receiving(acquisition, probe.count)[:, elements]
        #: The elements that the data has a record of, whether or not the settings use them.
        self.recorded_elements = elements[receiving.any(axis=0)]
        used = np.zeros(len(elements), bool)
        used[receiving_elements(len(elements), settings.channels)] = True
        used &= receiving.any(axis=0) & ~_is_blank(values)
        if not used.any():
            raise InputError("No channel holds an echo: they are all switched off, or hold only NaN.")
        #: (pulse, wave, frame, channel, sample)
        self.values = values
        self._channels = _as_slice(np.flatnonzero(used))
        #: The element of each channel that is used.
        self.elements = elements[used]
        self._receiving = receiving[:, used]

    def weights_at(self, point_mm: np.ndarray) -> np.ndarray:
        """The weight of each channel at one point (z, y, x)."""
        from .compiled import CELL
        from .receive_delays import apertures_of

        geometry = self._geometry
        cell = np.repeat(point_mm[:, None] * geometry.samples_per_mm, CELL, axis=1)
        aperture = apertures_of(geometry.receivers, geometry.carrier, cell)
        return np.bincount(aperture.channels, np.hypot(*aperture.table[:, 1:, 0].T), len(self.elements))

    def aperture_centre(self, point_mm: np.ndarray) -> np.ndarray:
        """The weighted mean place of the elements that listen to a point. NaN if none does."""
        weights = self.weights_at(point_mm)
        return weights @ element_places(self.probe)[self.elements] / (weights.sum() or np.nan)

    def images(
        self, cells: Cells, pixels: int, progress: Progress = silent, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Complex images (pulse, frame, pixel) at the points of the cells. Other pixels are zero.

        With `weights`, each channel has the same weight at every point.
        """
        from .delay_and_sum import delay_and_sum

        pulses, _, frames, _, _ = self.values.shape
        images = allocate((pulses, frames, pixels), np.complex64, zeroed=True)
        geometry = self._geometry
        if weights is not None:
            fixed = geometry.receivers._replace(weights=weights, f_number=0.0, hann=False, window_follows=False)
            geometry = geometry._replace(receivers=fixed)
        runs = self._runs()
        for done, run in enumerate(runs):
            progress(done / len(runs))
            # A lazy file keeps the pulses of a frame together, so they are read together.
            held = np.asarray(self.values[:, :, run])
            for pulse, records in enumerate(held):
                share = part(progress, done * pulses + pulse, len(runs) * pulses)
                delay_and_sum(self.baseband(records), geometry, *cells, images[pulse, run], share)
                if not np.isfinite(images[pulse, run].sum()):
                    raise InputError("The channel data holds NaN or infinite values.")
        return images

    def _runs(self) -> list[slice]:
        pulses, waves, frames, channels, samples = self.values.shape
        in_memory = isinstance(self.values, np.ndarray)
        # IQ that is in memory already needs no working copy, so it can go in long runs.
        in_place = in_memory and self.values.dtype == np.complex64 and self._upsampling == 1
        size = waves * channels * samples * self._upsampling * (1 if in_memory else max(pulses // 2, 1))
        most = max(BATCH_SAMPLES * (8 if in_place else 1) // size, 1)
        if most < FRAME_GROUP // 2:
            return split(frames, most)
        most = max(most // FRAME_GROUP, 1) * FRAME_GROUP
        return [slice(start, start + most) for start in range(0, frames, most)]

    @property
    def _upsampling(self) -> int:
        """Linear interpolation needs a few samples per period, which scanners' baseband modes do not keep."""
        is_coarse_iq = self.values.dtype.kind == "c" and self.sampling_mhz < 1.9 * self.frequency_mhz
        return math.ceil(3 * self.frequency_mhz / self.sampling_mhz) if is_coarse_iq else 1

    @property
    def baseband_mhz(self) -> float:
        """The sampling rate of `baseband`."""
        return self.sampling_mhz * self._upsampling

    @property
    def carrier_mhz(self) -> float:
        """What `baseband` is mixed down by."""
        return (self.acquisition.demodulation_mhz if self.values.dtype.kind == "c" else None) or self.frequency_mhz

    def baseband(self, records: np.ndarray) -> np.ndarray:
        """IQ (wave, frame, channel, sample) of the channels that are used."""
        records = records[:, :, self._channels]
        if not self._receiving.all():
            records = np.where(self._receiving[:, None, :, None], records, 0)
        if records.dtype.kind != "c":
            return demodulate(records, self.frequency_mhz, self.sampling_mhz, self.acquisition.start_us)
        return records if self._upsampling == 1 else upsample(np.asarray(records, np.complex64), self._upsampling)

    @cached_property
    def _geometry(self) -> Any:
        from .compiled import Carrier
        from .delay_and_sum import Geometry
        from .receive_delays import Receivers
        from .transmit_delays import packed

        facts = self.acquisition
        sampling_mhz, carrier_mhz = self.baseband_mhz, self.carrier_mhz
        per_mm = sampling_mhz / facts.speed_mm_us
        places = element_places(self.probe)
        # A sector reaches far beside the array, so its window stays on the array.
        is_fixed = self.hann and self.f_number == 0 and not self.is_rectangle
        receivers = Receivers(
            places=np.ascontiguousarray(places[self.elements].T * per_mm),
            normals=np.ascontiguousarray(element_normals(self.probe)[self.elements].T),
            weights=(_light_taper(places) if is_fixed else np.ones(len(places)))[self.elements],
            f_number=self.f_number,
            hann=self.hann,
            window_follows=self.f_number == 0 and self.is_rectangle,
        )
        transmits = packed(self.waves, self.wavelength_mm, per_mm, facts.start_us * facts.speed_mm_us)
        return Geometry(transmits, receivers, Carrier(carrier_mhz / sampling_mhz, carrier_mhz * facts.start_us), per_mm)


def _light_taper(places: np.ndarray) -> np.ndarray:
    """The middle half of a Hann window. A phased array is so short that a whole one would halve its resolution."""
    lateral = places[:, 1:]
    offsets = (lateral - (lateral.min(axis=0) + lateral.max(axis=0)) / 2) / np.maximum(np.ptp(lateral, axis=0), 1e-9)
    return np.prod(np.cos(np.pi / 2 * offsets) ** 2, axis=1)


def _receiving(acquisition: Acquisition, elements: int) -> np.ndarray:
    """(wave, element)"""
    rows = [transmit.receiving or (True,) * elements for transmit in acquisition.transmits or ()]
    return np.array(rows or np.ones((1, elements)), bool)


def _is_blank(values: Any) -> np.ndarray:
    """Which channels hold only NaN, as some programs mark a dead element."""
    if values.dtype.kind not in "fc":
        return np.zeros(values.shape[-2], bool)
    first = np.asarray(values[0, :, 0])
    blank = np.isnan(first[:, :, 0]).all(axis=0)
    blank[blank] = np.isnan(first[:, blank]).all(axis=(0, 2))
    return blank


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Evenly spaced indices as a slice, which selects without copying."""
    steps = np.unique(np.diff(indices))
    return slice(indices[0], indices[-1] + 1, steps[0]) if len(steps) == 1 else indices


def _require_facts(data: xr.DataArray, acquisition: Acquisition) -> tuple[float, float]:
    """The centre frequency and the sampling rate, if the data says all that beamforming needs."""
    needed = {
        "--sampling-mhz": ("sampling rate", acquisition.sampling_mhz),
        "--pitch-mm": ("element pitch", acquisition.probe or acquisition.pitch_mm),
        "--angles-deg": ("transmit angles", acquisition.transmit_count),
        "--frequency-mhz": ("centre frequency", acquisition.frequency_mhz),
    }
    if missing := {option: fact for option, (fact, value) in needed.items() if value is None}:
        message = f"The file does not give the {', '.join(missing.values())}. "
        message += f"Enter this under Calibration, or with {', '.join(missing)}."
        if acquisition.frequency_mhz is None and acquisition.sampling_mhz and data.dtype.kind != "c":
            rf = load(data.transpose(..., "element", "sample").data[(0,) * (data.ndim - 2)])
            peak = strongest_frequency(rf, acquisition.sampling_mhz)
            message += f" Unless they are band-pass sampled, the echoes centre on {peak:.1f} MHz."
        raise InputError(message)
    assert acquisition.frequency_mhz and acquisition.sampling_mhz
    if acquisition.transmit_count != data.sizes.get("angle", 1):
        raise InputError(
            f"{acquisition.transmit_count} transmit angles are given, but the data has "
            f"{data.sizes.get('angle', 1)}. Check the angles and the axis order."
        )
    return acquisition.frequency_mhz, acquisition.sampling_mhz
