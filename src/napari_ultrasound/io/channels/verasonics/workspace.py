"""Verasonics Vantage workspaces: raw RcvData and reconstructed IQ, each stream as a recording of its own."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from pydantic import ValidationError

from ....data.errors import InputError, explain
from ....data.metadata import with_metadata
from ...containers import mat
from ...images import pala
from .channel_data import channel_data, stored_frames
from .iq_data import iq_buffers, iq_data
from .sequence import Sequence
from .structures import resource, whole

Refusal = (InputError, ValidationError)


class _Recording(NamedTuple):
    buffer_name: str
    purpose: str
    stack: xr.DataArray


def read(variables: mat.Struct, path: Path) -> dict[str, xr.DataArray]:
    raw = _named("RcvData", mat.stored_arrays(variables, "RcvData"))
    images = _named("IQData", iq_buffers(variables)) if mat.field(variables, "PData") is not None else {}
    if not raw and not images:
        return {}
    workspace = _Workspace(variables)
    found = _by_name([each for number, (name, rows) in raw.items() for each in workspace.channels(name, rows, number)])
    for number, (name, values) in images.items():
        found |= workspace.images(name, values, number)
    if not found:
        raise InputError(next(iter(workspace.refusals.values())))
    # What was left out is named, so that it is not thought lost.
    refused = " ".join(f"{name}: {reason}" for name, reason in workspace.refusals.items())
    return {name: with_metadata(stack, refused=refused or None) for name, stack in found.items()}


def _named(name: str, buffers: list[Any]) -> dict[int, tuple[str, Any]]:
    filled = {number: buffer for number, buffer in enumerate(buffers, start=1) if mat.is_array(buffer, 2)}
    return {number: (f"{name} {number}" if len(filled) > 1 else name, buffer) for number, buffer in filled.items()}


def _by_name(recordings: list[_Recording]) -> dict[str, xr.DataArray]:
    """What ULM can use comes first: a contrast stream or an ensemble, and the one with the most frames."""
    names: Counter[str] = Counter()
    found = {}
    for each in sorted(recordings, key=lambda each: (each.purpose == "B-mode", -each.stack.sizes.get("time", 1))):
        name = f"{each.buffer_name} {each.purpose}" if len(recordings) > 1 else each.buffer_name
        names[name] += 1
        found[name if names[name] == 1 else f"{name} {names[name]}"] = each.stack
    return found


class _Workspace:
    """Opens each buffer by itself, so that one which is refused does not hide the others."""

    def __init__(self, variables: mat.Struct) -> None:
        self.variables = variables
        self.refusals: dict[str, str] = {}
        self.sequence: Sequence | str
        try:
            self.sequence = Sequence(variables)
        except Refusal as error:
            self.sequence = explain(error)

    def channels(self, name: str, buffer: Any, number: int) -> list[_Recording]:
        try:
            return self._channels(name, buffer, number)
        except Refusal as error:
            self.refusals[name] = explain(error)
            return []

    def images(self, name: str, values: Any, number: int) -> dict[str, xr.DataArray]:
        try:
            return {
                name: iq_data(self.variables, values, number, None if isinstance(self.sequence, str) else self.sequence)
            }
        except Refusal as error:
            self.refusals[name] = explain(error)
            return {}

    def _channels(self, name: str, buffer: Any, number: int) -> list[_Recording]:
        if isinstance(self.sequence, str):
            raise InputError(self.sequence)
        if buffer.ndim > 3 or buffer.dtype.kind == "c":
            raise InputError("RcvData must hold real samples as rows, channels and frames.")
        if not (records := self.sequence.records(number)):
            raise InputError(f"No event of the sequence receives into buffer {number}.")
        if any(record.echo is None for frame in records.values() for record in frame):
            self.refusals[name] = "Acquisitions with no transmit, or with no receiving element, make no echo image."
        frames = stored_frames(buffer, records, whole(resource(self.variables, "RcvBuffer").get(number), "lastFrame"))
        if not frames:
            raise InputError("Receive.framenum names no frame that RcvData has.")
        recordings = []
        for stream in self.sequence.streams(records):
            if own := [(stored, described) for stored, described in frames if described in stream.frames]:
                stack = channel_data(stream, self.sequence.transducer, buffer, own, pala.frame_rate(self.variables))
                recordings.append(_Recording(name, stream.purpose, stack))
        return recordings
