"""zea files: `raw_data` (frame, transmit, sample, element, 1 or 2), and images, in tracks or at the root."""

from collections.abc import Callable
from functools import partial

import h5py
import numpy as np
import xarray as xr
from natsort import natsorted

from ...data.errors import InputError
from ...data.geometry.acquisition import Acquisition
from ...data.geometry.probe import Probe
from ...data.metadata import with_metadata
from ...data.stack import make_stack
from ..containers.hdf5 import array_of, scalar
from ..images import zea_images
from ..timestamps import timing
from .contradictions import check_count, check_width
from .zea_waves import per_transmit, transmits_of


def read(file: h5py.File) -> dict[str, xr.DataArray]:
    if not ("tracks" in file or "scan" in file or "zea_version" in file.attrs):
        return {}
    tracks = (
        {name: file["tracks"][name] for name in natsorted(file["tracks"])} if "tracks" in file else {"channels": file}
    )
    readers: dict[str, Callable[[], xr.DataArray]] = {}
    for index, (name, track) in enumerate(tracks.items()):
        if not isinstance(track, h5py.Group):
            continue
        starts = _transmit_times(file, list(tracks.values()), index)
        if "data/raw_data" in track and "scan" in track:
            readers[name] = partial(_channels, file, track, starts)
        for kind in zea_images.KINDS:
            if f"data/{kind}" in track:
                readers[f"{name} {kind}" if len(tracks) > 1 else kind] = partial(_images, track, kind, starts)
    # A file may hold good images beside channel data that contradicts itself, or the reverse.
    found = {}
    refusals = {}
    for name, reader in readers.items():
        try:
            found[name] = reader()
        except InputError as error:
            refusals[name] = error
    if refusals and not found:
        raise next(iter(refusals.values()))
    refused = " ".join(f"{name}: {error}" for name, error in refusals.items()) or None
    return {name: with_metadata(stack, refused=refused) for name, stack in found.items()}


def _transmit_times(file: h5py.File, tracks: list[h5py.Group], index: int) -> np.ndarray:
    """When each transmit of one track fires. Those of other tracks lie between them, as `track_schedule` says."""
    name = "scan/time_to_next_transmit"
    if not all(name in track for track in tracks) or (len(tracks) > 1 and "track_schedule" not in file):
        return np.empty(0)
    waits = [np.ravel(track[name][()]) for track in tracks]
    if len(tracks) == 1:
        return np.r_[0, waits[0].astype(float).cumsum()]
    schedule = file["track_schedule"][()]
    in_order = np.full(len(schedule), np.nan)
    for number, own in enumerate(waits):
        events = np.flatnonzero(schedule == number)[: len(own)]
        in_order[events] = own[: len(events)]
    return np.r_[0, in_order.cumsum()[:-1]][schedule == index]


def _frame_times(starts_s: np.ndarray, transmits: int, frames: int) -> np.ndarray:
    times = starts_s[::transmits][:frames]
    return times if len(times) == frames else np.empty(0)


def _echo_facts(scan: h5py.Group) -> Acquisition:
    sent = scalar(scan, "center_frequency", 1e-6)
    received = scalar(scan, "demodulation_frequency", 1e-6)
    # In harmonic imaging the echoes, and so the image's wavelength, are not those of the pulse that was sent.
    harmonic = received and not (sent and 0.8 < received / sent < 1.25)
    return Acquisition(
        frequency_mhz=received if harmonic else sent,
        sound_speed_m_s=scalar(scan, "sound_speed") or Acquisition().sound_speed_m_s,
    )


def _images(track: h5py.Group, kind: str, starts_s: np.ndarray) -> xr.DataArray:
    waits = track.get("scan/time_to_next_transmit")
    times = _frame_times(starts_s, waits.shape[1], len(waits)) if waits is not None and waits.ndim == 2 else np.empty(0)
    return zea_images.images(track, kind, _echo_facts(track["scan"]) if "scan" in track else Acquisition(), times)


def _channels(file: h5py.File, track: h5py.Group, starts_s: np.ndarray) -> xr.DataArray:
    scan, raw = track["scan"], array_of(track["data/raw_data"])
    transmits, elements = raw.shape[1], raw.shape[3]
    if np.ptp(per_transmit(scan, "demodulation_frequency", transmits)) > 0:
        raise InputError("The transmits are received at different frequencies. Only one frequency can be beamformed.")
    # Older files describe the probe in `scan`.
    hardware = scan if "probe_geometry" in scan or "probe" not in file else file["probe"]
    acquisition = _echo_facts(scan).changed(
        demodulation_mhz=scalar(scan, "demodulation_frequency", 1e-6) or None,
        sampling_mhz=scalar(scan, "sampling_frequency", 1e-6),
        start_us=1e6 * per_transmit(scan, "initial_times", transmits)[0],
        probe=_probe(hardware, elements),
    )
    check_width(scalar(hardware, "element_width", 1e3), acquisition)
    acquisition = acquisition.changed(transmits=transmits_of(scan, acquisition, transmits, elements))
    values = zea_images.joined(raw)
    dims = ["time", "angle", "sample", "element"]
    return make_stack(
        values if len(raw) > 1 else values[0],
        dims[len(raw) == 1 :],
        acquisition=acquisition,
        **timing(_frame_times(starts_s, transmits, len(raw))),
    )


def _probe(hardware: h5py.Group, channels: int) -> Probe | None:
    if "probe_geometry" not in hardware:
        return None
    positions = 1e3 * hardware["probe_geometry"][()].astype(float)
    if positions.shape[1:] != (3,):
        raise InputError(f"probe_geometry must hold x, y and z for each element, but its shape is {positions.shape}.")
    check_count("probe_geometry", len(positions), "elements", channels)
    return Probe.at(*positions.T)
