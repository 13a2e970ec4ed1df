"""A proposal for the gingiva's outline, to be checked and corrected by hand."""

from pathlib import Path

import numpy as np
import xarray as xr
from pydantic import Field
from scipy import ndimage
from scipy.special import expit

from ..data.geometry.imaged_region import sector_mask
from ..data.metadata import with_metadata
from ..data.quantity import PICTURES, Quantity
from ..data.stack import grid_of, with_values
from ..data.stage import Device, Progress, Settings, device_field, silent, stage
from ..imaging.grey import as_shown, grey_scale
from ..networks.weights_files import shipped, weights_record
from ..restoration.inference import network_for, outputs

#: Smaller or less certain regions are not proposed.
FEWEST_PIXELS, LEAST_CERTAINTY = 400, 0.85


class Segmentation(Settings):
    weights: Path | None = Field(None, title="Weights", description="Your own. Auto: the shipped ones.")
    device: Device = device_field()


@stage("segment", "Propose gingiva", "images", quantities=PICTURES)
def segment(stack: xr.DataArray, settings: Segmentation = Segmentation(), progress: Progress = silent) -> xr.DataArray:
    """Propose a gingiva mask: 255 inside, and empty if the image shows no tooth."""
    weights = settings.weights or shipped("gingiva")
    network = network_for("outline", weights, settings.device)
    stack = as_shown(stack)
    inside = sector_mask(stack, grid_of(stack))
    masks = np.zeros(stack.shape, np.uint8)
    for index, (logits, _) in outputs(network, stack, grey_scale(stack), progress):
        regions, count = ndimage.label((logits > 0) & inside)
        if count:
            largest = regions == 1 + np.argmax(np.bincount(regions.ravel())[1:])
            if largest.sum() >= FEWEST_PIXELS and expit(logits[largest]).mean() >= LEAST_CERTAINTY:
                masks[index] = ndimage.binary_fill_holes(largest) * 255
    result = with_values(stack.reset_coords(drop=True), masks, Quantity.MASK)
    return with_metadata(result, outline="proposed", found=weights_record(weights))
