"""A proposal for the gingiva's outline, to be checked and corrected by hand."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr
from pydantic import Field
from scipy import ndimage
from scipy.special import expit

from ..data.metadata import OutlineDoubt, metadata_of, with_metadata
from ..data.quantity import PICTURES, Quantity
from ..data.stack import grid_of, with_values
from ..data.stage import Device, Progress, Settings, device_field, part, silent, stage
from ..imaging.grey import as_shown
from ..io.results.record import mask_checksum
from ..networks.weights_files import shipped, weights_record
from ..restoration.correction import FEWEST_PIXELS, correction_of
from ..restoration.inference import network_for, outputs
from ..restoration.network_view import NetworkView, network_view, unchanged_view
from .doubt import doubt_of

if TYPE_CHECKING:
    from ..networks.unet_layers import Network

#: An outline is withheld if the network expects a lower IoU of it.
LEAST_IOU = 0.75
#: With larger pixels than this, in mm, a gingiva is only a few of them thick.
COARSEST_MM = 0.12


class Segmentation(Settings):
    weights: Path | None = Field(None, title="Weights", description="Your own. Auto: the shipped ones.")
    device: Device = device_field()


class _Region(NamedTuple):
    """The largest region of a map of probabilities."""

    probabilities: np.ndarray
    mask: np.ndarray
    expected_iou: float


class _Withheld(Exception):
    """With the reason."""


@stage("segment", "Propose gingiva", "images", quantities=PICTURES)
def segment(stack: xr.DataArray, settings: Segmentation = Segmentation(), progress: Progress = silent) -> xr.DataArray:
    """Propose a gingiva mask: 255 inside, and empty where no outline can be trusted.

    The image may have any pixel size, and lie either way up. A sparse array's image is restored first.

    Returns
    -------
    xarray.DataArray
        A mask on the image's own pixels. It carries the network's doubt, from which `thickness` gives an interval.
        The reason for an empty mask is in the last step of its history, under ``found``, as ``withheld``.
    """
    weights = settings.weights or shipped("gingiva")
    network = network_for("outline", weights, settings.device)
    stack = as_shown(stack)
    view = unchanged_view(stack) if settings.weights else network_view(stack, by_anatomy=True)
    masks, indices = np.zeros(stack.shape, np.uint8), list(np.ndindex(stack.shape[:-2]))
    doubts: dict[str, OutlineDoubt] = {}
    found: dict[str, Any] = weights_record(weights)
    flipped, empty, restored = [], [], metadata_of(stack).restored
    for done, index in enumerate(indices):
        progress(done / len(indices))
        try:
            levels, was_sparse = _prepared(stack, index, view, settings, part(progress, 2 * done, 2 * len(indices)))
            region, is_flipped = _either_way_up(network, levels, try_flipped=not settings.weights)
        except _Withheld as reason:
            found["withheld"] = str(reason)
            empty.append(done)
            continue
        near = ndimage.maximum_filter(region.mask, 41)
        probabilities = np.zeros(stack.shape[-2:], np.float32)
        probabilities[view.box] = view.from_network(region.probabilities * near).clip(0, 1) * view.inside
        masks[index] = 255 * _largest_region(probabilities).mask
        doubts[mask_checksum(masks[index])] = doubt_of(region.probabilities * near, view, stack.shape[-1])
        flipped.append(is_flipped)
        restored |= was_sparse
    found |= {"empty_frames": empty} if empty and flipped else {}
    result = with_values(stack.reset_coords(drop=True), masks, Quantity.MASK)
    upside_down = 2 * sum(flipped) > len(flipped)
    return with_metadata(
        result, restored=restored, outline="proposed", outline_doubts=doubts, upside_down=upside_down, found=found
    )


def proposal_note(mask: xr.DataArray) -> str:
    """Why `segment` has just left a mask empty. Nothing if it has not."""
    found = metadata_of(mask).history[-1]["found"]
    empty = found.get("empty_frames", [])
    listed = ", ".join(map(str, empty[:10])) + (f" and {len(empty) - 10} more" if len(empty) > 10 else "")
    frames = f" in these frames, counted from 0: {listed}" if empty else ""
    return f"No outline is proposed{frames}. {found['withheld']}" if "withheld" in found else ""


def _prepared(
    stack: xr.DataArray, index: tuple[int, ...], view: NetworkView, settings: Segmentation, progress: Progress
) -> tuple[np.ndarray, bool]:
    """The image as the network takes it, and whether it had to be restored for that."""
    grid = grid_of(stack)
    if not settings.weights and grid.unit == "mm" and max(grid.step) > COARSEST_MM:
        raise _Withheld(f"Pixels of {max(grid.step):.2f} mm are too coarse for the gingiva. Check the calibration.")
    if any("unseen" in step.get("found", {}) for step in metadata_of(stack).history):
        raise _Withheld("Dead elements hide a part of this image, so the gingiva may go on where it seems to end.")
    levels = view.to_network(view.levels(stack.data[index]))
    if settings.weights or metadata_of(stack).restored:
        return levels, False
    change = correction_of(levels, view.pixel_mm, False, settings.device, progress).change
    return (levels + change).clip(0, 1), bool(change.any())


def _either_way_up(network: Network, levels: np.ndarray, try_flipped: bool) -> tuple[_Region, bool]:
    """The shipped network outlines only upright teeth, so the way up in which it finds one is the right one."""
    regions = {False: _largest_region(_probabilities(network, levels))}
    if try_flipped:
        regions[True] = _largest_region(_probabilities(network, levels[::-1])[::-1])
    regions = {flipped: region for flipped, region in regions.items() if region.mask.sum() >= FEWEST_PIXELS}
    if not regions:
        raise _Withheld("No gingiva was found in this image.")
    is_flipped = max(regions, key=lambda flipped: regions[flipped].expected_iou)
    if regions[is_flipped].expected_iou < LEAST_IOU:
        raise _Withheld("The image does not show the gingiva's edges clearly enough.")
    if len(regions) > 1 and regions[not is_flipped].expected_iou > regions[is_flipped].expected_iou - 0.1:
        raise _Withheld("The image does not show on which side of the gingiva the tooth lies.")
    return regions[is_flipped], is_flipped


def _probabilities(network: Network, levels: np.ndarray) -> np.ndarray:
    """The mean over the image and its mirror image. Where the two disagree, the outline is in doubt."""
    return (expit(outputs(network, levels)[0]) + expit(outputs(network, levels[:, ::-1])[0])[:, ::-1]) / 2


def _largest_region(probabilities: np.ndarray) -> _Region:
    labels, count = ndimage.label(probabilities > 0.5)
    if not count:
        return _Region(probabilities, labels > 0, 0)
    mask = ndimage.binary_fill_holes(labels == 1 + np.argmax(np.bincount(labels.ravel())[1:]))
    return _Region(probabilities, mask, probabilities[mask].sum() / (mask.sum() + probabilities[~mask].sum()))
