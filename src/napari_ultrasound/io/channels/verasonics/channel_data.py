"""One stream of RcvData as channel data, with its geometry and its frame times."""

from typing import Any

import numpy as np
import xarray as xr

from ....data.errors import InputError
from ....data.geometry.acquisition import Acquisition
from ....data.geometry.transmit import Transmit
from ....data.stack import make_stack
from ...containers import mat
from .records import Record
from .samples import Placement, rows_of, samples_of
from .streams import Stream
from .timing import ring_order, with_times
from .transducer import Transducer


def stored_frames(buffer: Any, records: dict[int, list[Record]], last: int) -> list[tuple[int, int]]:
    """From the oldest on: each frame of RcvData, and the frame of the sequence that describes it."""
    count = buffer.shape[2] if buffer.ndim > 2 else 1
    described = sorted(records, key=lambda frame: records[frame][0].moment)
    if max(rows.stop for frame in described for record in records[frame] for rows in record.rows) > buffer.shape[0]:
        raise InputError(f"Receive.endSample lies beyond the {buffer.shape[0]} rows of RcvData.")

    def is_blank(frame: int) -> bool:
        own = records.get(frame, records[described[0]])
        return not any(rows_of(buffer, record.rows[0], frame).any() for record in (own[0], own[-1]))

    frames = [frame for frame in described if 1 <= frame <= count]
    if count > len(described) == max(described) and not is_blank(len(described) + 1):
        # Laps of the sequence that a script has stored one after the other.
        frames += range(len(described) + 1, count + 1)
    return [(f, f if f in records else described[(f - 1) % len(described)]) for f in ring_order(frames, last, is_blank)]


def channel_data(
    stream: Stream, transducer: Transducer, buffer: Any, frames: list[tuple[int, int]], stated_hz: float | None
) -> xr.DataArray:
    _check_columns(stream, transducer, buffer.shape[1])
    acquisition = _acquisition(stream, transducer)
    carrier = acquisition.demodulation_mhz or acquisition.frequency_mhz or transducer.frequency_mhz
    values = samples_of(stream, buffer, [stored for stored, _ in frames], carrier)
    stack = make_stack(values, ["pulse", "angle", "time", "element", "sample"], acquisition=acquisition)
    stack = stack.assign_coords(pulse=stream.pulse_names) if stream.pulse_names else stack
    stack = stack.squeeze([dim for dim in ("pulse", "time") if stack.sizes[dim] == 1], drop=True)
    return with_times(stack, stream, [described for _, described in frames], stated_hz)


def _check_columns(stream: Stream, transducer: Transducer, columns: int) -> None:
    if not transducer.states_its_wiring and columns != transducer.probe.count:
        raise InputError(
            f"Trans.Connector is missing, so nothing says which of the {columns} columns of RcvData "
            f"the {transducer.probe.count} elements feed."
        )
    if (needed := max(shot.echo.columns.max() for shot in stream.views) + 1) > columns:
        raise InputError(f"Trans.Connector uses channel {needed}, but RcvData has {columns} columns.")


def _acquisition(stream: Stream, transducer: Transducer) -> Acquisition:
    """Time zero is when the event's delays start to count. Sound passes the lens twice, which delays the echo."""
    sampling = stream.sampling
    placement = Placement.of(stream)
    transmits = []
    for shot, remainder_us in zip(stream.views, placement.remainders_us):
        wave = shot.pulse.wave
        delays_us = wave.delays_us + wave.waveform.peak_us + shot.pulse.lag_us - remainder_us
        weights = wave.polarity * wave.drive / abs(wave.drive).max()
        transmits.append(Transmit.of(delays_us, weights, shot.echo.columns >= 0))
    # The second sample of an IQ pair comes a quarter of a period after the first.
    pair_us = 1 / (8 * sampling.demodulation_mhz) if sampling.is_baseband else 0
    return Acquisition(
        probe=transducer.probe.model_copy(update={"frequency_mhz": transducer.frequency_mhz}),
        pitch_mm=transducer.pitch_mm,
        transmits=tuple(transmits),
        sampling_mhz=sampling.samples_mhz,
        start_us=placement.start_us + pair_us - 2 * transducer.lens_us,
        frequency_mhz=_echo_frequency(stream, transducer),
        demodulation_mhz=sampling.demodulation_mhz if sampling.is_baseband else None,
        sound_speed_m_s=transducer.sound_speed_m_s,
    )


def _echo_frequency(stream: Stream, transducer: Transducer) -> float:
    """It follows demodFrequency, unless that is merely a quarter of a rate that was chosen freely."""
    band = mat.field(transducer.trans, "Bandwidth")
    highest = 1.3 * np.max(band) if np.size(band) == 2 else 2.5 * transducer.frequency_mhz
    sent = stream.views[0].pulse.wave.waveform.frequency_mhz or transducer.frequency_mhz
    is_oversampled = stream.sampling.demodulation_mhz > max(highest, 1.3 * sent) and not stream.sampling.is_baseband
    centre = sent if stream.sampling.mode == "CUSTOM" or is_oversampled else stream.sampling.demodulation_mhz
    # The scanner can only demodulate at certain frequencies, and takes the one nearest to the probe's.
    return transducer.frequency_mhz if abs(centre / transducer.frequency_mhz - 1) < 0.15 else centre
