"""The SRUSnet paper's seven imaging modes, from its four basis pulses."""

from functools import partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field, field_validator

from ..data.errors import InputError
from ..data.metadata import described_like
from ..data.piecewise import working_type
from ..data.quantity import ECHOES, Quantity
from ..data.stack import quantity_of
from ..data.stage import Listed, Progress, Settings, silent, stage
from .beamformed_rf import carrier_axis
from .pulse_order import BASIS, choose_order, halves_differ, pulse_products

MODES: dict[str, dict[str, float]] = {
    "B-mode": {"full": 1},
    # The paper takes the magnitude here, which would leave the clutter filter without the phase.
    "B-mode-i": {"inverted": -1},
    "B-mode-ii": {"half_a": 2},
    "B-mode-iii": {"half_b": 2},
    "PI-2": {"full": 1, "inverted": 1},
    "AM-2": {"full": 1, "half_a": -2},
    "AMPI-3": {"inverted": 1, "half_a": 1, "half_b": 1},
}
#: Half of the elements make grating lobes that the full pulse lacks. They cancel only in the sum of both halves.
HALF_APERTURE_MODES: dict[str, dict[str, float]] = {
    "B-mode-ii": {"half_a": 1, "half_b": 1},
    "AM-2": {"full": 1, "half_a": -1, "half_b": -1},
}


class Pulses(Settings):
    pulse_order: Annotated[tuple[str, ...], Listed] | None = Field(
        None,
        title="Pulse order",
        description=f"As recorded. The names are {', '.join(BASIS)}. Auto: the order that cancels the tissue.",
    )
    modes: Annotated[tuple[str, ...], Listed] | None = Field(
        None, title="Modes", description=f"Any of {', '.join(MODES)}. Auto: all that the pulses allow."
    )

    @field_validator("pulse_order")
    @classmethod
    def _known_pulses(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and _spelled(names, list(BASIS))

    @field_validator("modes")
    @classmethod
    def _known_modes(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and _spelled(names, list(MODES))


def _spelled(names: tuple[str, ...], known: list[str]) -> tuple[str, ...]:
    spelling = {name.lower(): name for name in known}
    given = [name.lower() for name in names]
    if not set(given) <= set(spelling) or len(set(given)) != len(given):
        raise ValueError(f"choose from {', '.join(known)}, each at most once")
    return tuple(spelling[name] for name in given)


@stage("pulses", "Contrast pulses", "images", "channels", quantities=ECHOES, needs=("pulse",), volumes=True)
def combine_pulses(stack: xr.DataArray, settings: Pulses = Pulses(), progress: Progress = silent) -> xr.DataArray:
    """Combine the basis pulses into PI-2, AM-2, AMPI-3 and four B-modes, along the pulse axis.

    The order of the pulses is the one in which the tissue cancels. An order that is set is checked against it.
    """
    if not has_basis_pulses(stack):
        raise InputError("These pulses are already combined into modes.")
    if quantity_of(stack) not in (Quantity.IQ, Quantity.RF) and stack.min() >= 0 and not carrier_axis(stack):
        raise InputError("Pulses cancel by their phase, which these envelope images have lost. Use IQ or RF.")
    gram = pulse_products(stack)
    order, known = choose_order(stack, gram, settings.pulse_order)
    are_apertures = halves_differ(gram, order)
    recipes = MODES | HALF_APERTURE_MODES if are_apertures else MODES
    possible = [mode for mode, weights in recipes.items() if set(weights) <= set(order)]
    modes = list(settings.modes or [mode for mode in possible if not (are_apertures and mode == "B-mode-iii")])
    if lacking := [mode for mode in modes if mode not in possible]:
        raise InputError(f"{lacking[0]} needs the pulses {', '.join(MODES[lacking[0]])}.")
    weights = np.array([[recipes[mode].get(pulse, 0) for pulse in order] for mode in modes], np.float32)
    values = _weighted(weights, stack.data.astype(working_type(stack), copy=False))
    coords = {name: coord.variable for name, coord in stack.coords.items() if "pulse" not in coord.dims}
    found = {"pulse_order": list(order), "order_known": known}
    found |= {"half_pulses": "added, because they differ"} if are_apertures else {}
    return described_like(xr.DataArray(values, coords | {"pulse": modes}, stack.dims, stack.name), stack, found=found)


def _weighted(weights: np.ndarray, pulses: Any) -> Any:
    if not isinstance(pulses, np.ndarray):
        # Dask's own product would hold every mode once for each pulse.
        chunks = ((len(weights),), *pulses.chunks[1:])
        return pulses.rechunk({0: -1}).map_blocks(partial(_weighted, weights), chunks=chunks, dtype=pulses.dtype)
    if not pulses.flags.c_contiguous:
        return np.tensordot(weights, pulses, axes=1)
    # The weights are real, so IQ can go as pairs of reals, at half the work.
    return np.tensordot(weights, pulses.view(np.float32), axes=1).view(pulses.dtype)


def has_basis_pulses(stack: xr.DataArray) -> bool:
    return "pulse" in stack.dims and not set(stack["pulse"].values) & set(MODES)
