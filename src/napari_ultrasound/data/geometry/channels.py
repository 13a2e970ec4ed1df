"""How channel data keeps its geometry when it is sliced.

The metadata describes the whole recording. The coordinates ``sample``, ``element`` and ``transmit`` number the
samples, elements and transmits of it that a stack still holds.
"""

from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..metadata import metadata_of, with_metadata
from .acquisition import Acquisition

CHANNEL = ("sample", "element")


def is_channel_data(data: Any) -> bool:
    return isinstance(data, xr.DataArray) and "sample" in data.dims


def acquisition_of(data: Any) -> Acquisition:
    """The acquisition of a stack or a table.

    For a slice of channel data, it describes that slice: its first sample, its transmits and its channels.
    """
    whole = metadata_of(data).acquisition
    if not is_channel_data(data):
        return whole
    if "element" not in data.dims:
        raise InputError("This is the record of one element. Channel data needs at least two.")
    facts = _of_samples(data, whole) | _of_elements(data, whole) | _of_transmits(data, whole)
    return whole.model_copy(update=facts)


def with_acquisition(stack: xr.DataArray, acquisition: Acquisition) -> xr.DataArray:
    """The stack with an acquisition that describes just the samples, channels and transmits that it holds."""
    if not is_channel_data(stack):
        return with_metadata(stack, acquisition=acquisition)
    channels = stack.sizes["element"]
    count = _element_count(acquisition) or channels
    elements = np.array(acquisition.channel_elements or range(count))
    if len(elements) != channels or elements.max() >= count:
        raise InputError(f"The data has {channels} channels, but its probe and delays are for {count} elements.")
    stack = stack.assign_coords(sample=np.arange(stack.sizes["sample"]), element=elements)
    whole = acquisition.changed(element_count=count, channel_elements=None)
    return with_transmits_numbered(with_metadata(stack, acquisition=whole))


def with_transmits_numbered(stack: xr.DataArray) -> xr.DataArray:
    """The stack with one stated transmit for each item of its `angle` axis, if their numbers agree."""
    stack = stack.drop_vars("transmit", errors="ignore")
    count = metadata_of(stack).acquisition.transmit_count
    if count is None or count != stack.sizes.get("angle"):
        return stack
    return stack.assign_coords(transmit=("angle", np.arange(count)))


def sample_step(stack: xr.DataArray) -> float:
    """How many recorded samples lie between two of the stack's."""
    steps = np.diff(stack["sample"].values)
    if not len(steps) or not steps[0] > 0 or not (abs(steps - steps[0]) < 1e-6).all():
        raise InputError("The samples of channel data must follow each other in equal steps.")
    return float(steps[0])


def _element_count(acquisition: Acquisition) -> int | None:
    if acquisition.transmits:
        return len(acquisition.transmits[0].delays_us)
    return acquisition.probe.count if acquisition.probe else acquisition.element_count


def _of_samples(stack: xr.DataArray, whole: Acquisition) -> dict[str, Any]:
    if whole.sampling_mhz is None:
        return {}
    step = sample_step(stack)
    start_us = whole.start_us + float(stack["sample"].values[0]) / whole.sampling_mhz
    return {"start_us": start_us, "sampling_mhz": whole.sampling_mhz / step}


def _of_elements(stack: xr.DataArray, whole: Acquisition) -> dict[str, Any]:
    count = _element_count(whole) or stack.sizes["element"]
    if "element" not in stack.coords and stack.sizes["element"] != count:
        raise InputError(
            f"The data has lost its element numbers, and has {stack.sizes['element']} of {count} channels."
        )
    elements = _numbers(stack, "element", count)
    return {"element_count": count, "channel_elements": None if elements == tuple(range(count)) else elements}


def _of_transmits(stack: xr.DataArray, whole: Acquisition) -> dict[str, Any]:
    if "transmit" not in stack.coords or whole.transmit_count is None:
        return {}
    name = "transmits" if whole.transmits else "angles_deg"
    return {name: tuple(getattr(whole, name)[index] for index in _numbers(stack, "transmit", whole.transmit_count))}


def _numbers(stack: xr.DataArray, name: str, count: int) -> tuple[int, ...]:
    numbers = np.ravel(stack[name].values)
    if not np.isin(numbers, np.arange(count)).all() or len(np.unique(numbers)) < len(numbers):
        raise InputError(
            f"The {name} coordinate must hold different whole numbers from 0 to {count - 1}. "
            "To join or regroup channel data, describe the result anew with make_stack."
        )
    return tuple(numbers.astype(int).tolist())
