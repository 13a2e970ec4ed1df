"""Verasonics Vantage workspaces: raw RcvData and beamformed IQ."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ....data.errors import InputError
from ....data.geometry.acquisition import Acquisition
from ....data.metadata import with_metadata
from ....data.stack import make_stack
from ...containers import mat
from ...images import pala
from ..plane_waves import linear_pitch
from .sequence import Sequence, sequence_of

BASEBAND = ("BS100BW", "BS50BW")


def read(variables: mat.Struct, path: Path) -> dict[str, xr.DataArray]:
    trans = mat.field(variables, "Trans")
    acquisition = Acquisition(frequency_mhz=mat.number(trans, "frequency"), sound_speed_m_s=pala.sound_speed(variables))
    buffers = [(n, b) for n, b in enumerate(mat.listed(mat.field(variables, "RcvData")), start=1) if mat.is_array(b, 2)]
    found, refusal = {}, None
    for number, buffer in buffers:
        try:
            found["RcvData" + f" {number}" * (len(buffers) > 1)] = _channels(variables, buffer, number, acquisition)
        except InputError as error:
            refusal = error
    found |= _images(variables, acquisition, next(iter(found.values()), None))
    if refusal and not found:
        raise refusal
    # What cannot be beamformed is named, so that it is not thought lost.
    return {name: with_metadata(stack, refused=refusal and f"RcvData: {refusal}") for name, stack in found.items()}


def _channels(variables: mat.Struct, buffer: Any, number: int, acquisition: Acquisition) -> xr.DataArray:
    trans = mat.field(variables, "Trans")
    if missing := [name for name in ("Trans", "TX", "TW", "Receive") if mat.field(variables, name) is None]:
        raise InputError(f"RcvData cannot be beamformed without {', '.join(missing)}. Save the whole workspace.")
    frequency, wavelength = acquisition.frequency_mhz, acquisition.wavelength_mm
    if frequency is None or wavelength is None:
        raise InputError("Trans.frequency is missing.")
    to_mm = 1 if str(mat.required(trans, "units")).lower() == "mm" else wavelength
    positions = np.asarray(mat.required(trans, "ElementPos"), float)[:, :3] * to_mm
    acquisition = acquisition.changed(pitch_mm=linear_pitch(positions))
    sequence = sequence_of(variables, number, acquisition, len(positions))
    receive, mode = sequence.firings[0].receive, sequence.sample_mode
    connector = mat.field(trans, "ConnectorES", "Connector")
    connector = np.arange(len(positions)) if connector is None else np.ravel(connector).astype(int) - 1
    if len(connector) != len(positions) or not 0 <= connector.min() <= connector.max() < buffer.shape[1]:
        raise InputError("Trans.Connector does not fit the elements, or the channels of RcvData.")
    frames = _in_ring_order(buffer if buffer.ndim > 2 else buffer[..., None], _entry(variables, "RcvBuffer", number))
    values = np.stack([_samples(frames, rows) for rows in sequence.rows]).transpose(0, 3, 2, 1)[:, :, connector]
    sampling = float(mat.required(receive, "decimSampleRate")) / (mat.number(receive, "quadDecim") or 1)
    demodulation = mat.number(receive, "demodFrequency")
    lens = (mat.number(trans, "lensCorrection") or 0) * to_mm / wavelength
    start_us = (2 * float(mat.required(receive, "startDepth")) - 2 * lens) / frequency
    if mode == "NS200BWI":
        # Workspaces give the rate of either one acquisition or the pair.
        sampling = 4 * demodulation if demodulation else sampling * (2 if sampling < 3 * frequency else 1)
        start_us -= 1 / sampling
    elif mode in BASEBAND:
        even = values.shape[-1] // 2 * 2
        values = values[..., 0:even:2].astype(np.float32) - np.complex64(1j) * values[..., 1:even:2].astype(np.float32)
        demodulation = demodulation or sampling * (0.5 if mode == "BS100BW" else 1)
        # The second sample of a pair comes a quarter of a period after the first.
        sampling, start_us = sampling / 2, start_us + 1 / (8 * demodulation)
        acquisition = acquisition.changed(demodulation_mhz=demodulation)
    acquisition = acquisition.changed(sampling_mhz=sampling, start_us=start_us, **sequence.plane_waves)
    return _arranged(
        values, sequence, acquisition, sequence.frame_rate_hz(frames.shape[2]) or pala.frame_rate(variables)
    )


def _samples(frames: Any, rows: tuple[slice, ...]) -> Any:
    """One firing (sample, channel, frame), from one acquisition or from two that interleave."""
    parts = [frames[part] for part in rows]
    if any(part.stop > len(frames) for part in rows):
        raise InputError("Receive.endSample lies beyond the end of RcvData.")
    return parts[0] if len(parts) == 1 else np.stack(parts, axis=1).reshape(-1, *frames.shape[1:])


def _arranged(values: Any, sequence: Sequence, acquisition: Acquisition, rate: float | None) -> xr.DataArray:
    """From (firing, buffer frame, element, sample) to pulses, angles and time."""
    pulses, angles, repeats = sequence.order.shape
    values = values[sequence.order.ravel()].reshape(pulses, angles, repeats, *values.shape[1:]).swapaxes(2, 3)
    values = values.reshape(pulses, angles, -1, *values.shape[-2:])
    stack = make_stack(
        values, ["pulse", "angle", "time", "element", "sample"], frame_rate_hz=rate, acquisition=acquisition
    )
    stack = stack.assign_coords(pulse=sequence.pulse_names) if sequence.pulse_names else stack
    return stack.squeeze([dim for dim in ("pulse", "time") if stack.sizes[dim] == 1], drop=True)


def _entry(variables: mat.Struct, buffers: str, number: int) -> Any:
    entries = mat.listed(mat.field(mat.field(variables, "Resource"), buffers))
    return entries[number - 1] if number <= len(entries) else None


def _in_ring_order(frames: Any, buffer: Any) -> Any:
    """The oldest frame follows the last one written, unless the ring never filled."""
    last = int(mat.number(buffer, "lastFrame") or 0)
    if not 0 < last < frames.shape[-1]:
        return frames
    return np.roll(frames, -last, axis=-1) if np.asarray(frames[..., last]).any() else frames[..., :last]


def _images(variables: mat.Struct, acquisition: Acquisition, channels: xr.DataArray | None) -> dict[str, xr.DataArray]:
    buffers = mat.listed(mat.field(variables, "IQData"))
    parts = zip(*(mat.listed(mat.field(variables, name)) for name in ("IData", "QData")))
    buffers = buffers or [i + np.complex64(1j) * q for i, q in parts if mat.is_array(i, 2)]
    grids, found = mat.listed(mat.field(variables, "PData")), {}
    for number, values in enumerate(buffers, start=1):
        if not grids or not mat.is_array(values, 2):
            continue
        if values.ndim > 4 or any(np.size(size := mat.field(g, "Size")) > 2 and size[2] > 1 for g in grids):
            raise InputError("These are 3-D volumes. Only planes can be opened.")
        fitting = [g for g in grids if (size := mat.field(g, "Size")) is None or tuple(size[:2]) == values.shape[:2]]
        dims, slow = ["z", "x", "time"][: values.ndim], None
        if values.ndim == 4:
            values = _in_ring_order(values, _entry(variables, "InterBuffer", number))
            sizes = {} if channels is None else channels.sizes
            slow = next((dim for dim in ("pulse", "angle") if sizes.get(dim) == values.shape[2]), None)
            values, dims = (
                (values, ["z", "x", slow, "time"])
                if slow
                else (values.swapaxes(2, 3).reshape(*values.shape[:2], -1), dims)
            )
        elif (mat.number(entry := _entry(variables, "InterBuffer", number), "pagesPerFrame") or 1) == 1:
            values = _in_ring_order(values, entry) if values.ndim == 3 else values
        grid = (
            grids[number - 1]
            if number <= len(grids) and any(g is grids[number - 1] for g in fitting)
            else (fitting or grids)[0]
        )
        found["IQData" + f" {number}" * (len(buffers) > 1)] = pala.on_pixel_grid(
            values, dims, grid, acquisition, pala.frame_rate(variables)
        )
    return found
