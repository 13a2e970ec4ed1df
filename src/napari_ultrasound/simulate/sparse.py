"""One phantom imaged by a dense array and by sparse ones, through the simulator and the beamformer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import xarray as xr

from ..beamforming.beamformer import receiving_elements
from ..beamforming.compound import compound
from ..beamforming.settings import Compounding
from ..data.geometry.channels import acquisition_of, with_acquisition
from ..data.geometry.transmit import Transmit
from ..data.metadata import Metadata, described_by, described_like
from ..data.stack import with_quantity
from ..data.stage import history_step
from ..imaging.bmode import bmode
from ..imaging.grey import grey_scale
from .echoes import Scan, to_rf
from .many_scatterers import gridded_spectra, summed_spectra
from .scatterers import Scatterers, ripple
from .sparse_setups import CHANNELS, Setup, compounding


def record_all(
    setup: Setup, scene: Scatterers, channels: tuple[int, ...] = CHANNELS, exact: bool = True
) -> Iterator[xr.DataArray]:
    """For each channel count, RF with a frame for each of the scene's parts, and a last one of unit noise.

    Every element receives. Unless `exact`, the echoes come from the wavenumber model, which is many times faster.
    """
    rng, elements, (low, high) = scene.rng, setup.transducer.elements, scene.bounds
    depths = np.concatenate([rows[:, 0] for rows in scene.parts.values()])
    depths = depths if len(depths) else high[:1]
    # Only the depths that echo need simulating; the record is filled out with silence.
    # A sparse array sends no plane wave, so its last echoes come slantwise on the way out too.
    farthest = np.hypot(depths.max(), 0.7 * np.ptp(setup.transducer.x_mm))
    scan = Scan(setup.transducer, setup.angles_deg, depths.min(), farthest)
    firing = np.zeros((elements, len(channels)))
    for column, count in enumerate(channels):
        firing[receiving_elements(elements, count if setup.sparse_transmit else None), column] = 1
    firing *= (1 - setup.transmit_taper * np.cos(np.linspace(0, np.pi, elements)) ** 2)[:, None]
    summed = (summed_spectra if exact else gridded_spectra)(scan, list(scene.parts.values()), firing)
    delays_us = setup.aberration * ripple(rng, 12)(np.arange(elements)) / setup.transducer.frequency_mhz
    gains = 1 + setup.gain_spread * rng.normal(size=(elements, 1))
    summed *= torch.from_numpy(gains * np.exp(-2j * np.pi * np.outer(delays_us, scan.frequencies_mhz))).to(summed)
    whole = replace(scan, top_mm=min(setup.grid.origin[0], low[0]) * 0.9, bottom_mm=high[0])
    lead = round((scan.start_us - whole.start_us) * scan.sampling_mhz)
    noise = rng.standard_normal((len(setup.angles_deg), elements, max(whole.samples, lead + scan.samples)), np.float32)
    if rng.random() < 0.4:
        # A receiver's filter narrows the noise to about the pulse's band.
        noise = noise - np.roll(noise, 2, axis=-1)
    for rf in to_rf(scan, summed):
        parts = np.zeros((len(rf), len(scene.parts) + 1, *noise.shape[1:]), np.float32)
        parts[:, :-1, :, lead : lead + scan.samples] = rf
        parts[:, -1] = noise
        data = scan.channel_data(parts, ["angle", "time"])
        yield with_acquisition(data, acquisition_of(data).changed(start_us=scan.start_us - lead / scan.sampling_mhz))


def image_all(
    setup: Setup, scene: Scatterers, channels: tuple[int, ...] = CHANNELS, exact: bool = True
) -> xr.DataArray:
    """IQ (channels, part, z, x): each of the scene's parts, and last the image of unit channel noise."""
    images = [
        compound(data, compounding(setup, count)).rename(time="part").drop_vars("part")
        for count, data in zip(channels, record_all(setup, scene, channels, exact))
    ]
    return xr.concat(images, "channels", combine_attrs="override").assign_coords(channels=list(channels))


def as_bmode(parts: xr.DataArray, noise_db: float = -68) -> dict[int, xr.DataArray]:
    """By channel count, 8-bit images over 50 dB, with noise this far below the dense image's peak."""
    echoes, noise = parts[:, :-1].sum("part"), parts[:, -1]
    mixed = echoes + noise * float((abs(echoes[0]).max() or 1) * 10 ** (noise_db / 20) / noise[0].std())
    images = {}
    for channels in parts["channels"].values.tolist():
        image = bmode(mixed.sel(channels=channels, drop=True))
        levels = np.round(255 * grey_scale(image).to_unit(image.values)).astype(np.uint8)
        metadata = Metadata(
            acquisition=acquisition_of(parts),
            history=[history_step("compound", Compounding(channels=channels))],
            receive_channels=channels,
            simulated=True,
        )
        images[channels] = with_quantity(described_by(image.copy(data=levels), metadata), None)
    return images


def as_recordings(
    setup: Setup, scene: Scatterers, channels: tuple[int, ...] = CHANNELS, noise_db: float = -68, exact: bool = True
) -> dict[int, xr.DataArray]:
    """By channel count, RF as a scanner saves it: a switched-off channel holds zeros, and has no delay if it is silent.

    The noise lies this far below the peak of the first array's image.
    """
    recordings, gain = {}, 0.0
    for count, parts in zip(channels, record_all(setup, scene, channels, exact)):
        if not gain:
            images = compound(parts, compounding(setup, count))
            gain = float(abs(images[:-1].sum("time")).max() / images[-1].std()) * 10 ** (noise_db / 20)
        is_on = np.zeros(setup.transducer.elements, bool)
        is_on[receiving_elements(len(is_on), count)] = True
        mixed = parts.isel(time=slice(-1)).sum("time") + gain * parts.isel(time=-1, drop=True)
        data = described_like((mixed * xr.DataArray(is_on, dims="element")).astype(np.float32), parts).rename(
            parts.name
        )
        if setup.sparse_transmit:
            waves = acquisition_of(data).known_transmits() or ()
            transmits = [Transmit.of(wave.firing_times_us, is_on) for wave in waves]
            data = with_acquisition(data, acquisition_of(data).changed(angles_deg=None, transmits=transmits))
        recordings[count] = data
    return recordings
