"""Maps and images drawn for publication."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from pydantic import Field

from ..data.errors import InputError
from ..data.geometry.imaged_region import imaged_part
from ..data.metadata import metadata_of
from ..data.report import Report
from ..data.stack import grid_of, quantity_of
from ..data.stage import Progress, Settings, silent, stage
from ..imaging.beamformed_rf import rf_as_iq
from ..imaging.bmode import bmode
from .colour_scales import colour_scale_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FigureStyle(Settings):
    colour_max: float | None = Field(
        None, title="Top of the colour key", description="Auto: the 99th percentile of the map."
    )


@stage("figure", "Figure", "images", axes=())
def figure(image: xr.DataArray, settings: FigureStyle = FigureStyle(), progress: Progress = silent) -> Report:
    """Draw a map or an image for publication, with a scale bar and a labelled colour key."""
    image = rf_as_iq(imaged_part(image.squeeze()))
    image = bmode(image) if image.dtype.kind == "c" else image
    grid, values = grid_of(image), np.asarray(image, float)
    colours = colour_scale_of(quantity_of(image), values, metadata_of(image).speed_unit)
    low, high = colours.limits
    if settings.colour_max is not None:
        low, high = -settings.colour_max if low == -high else low, settings.colour_max
    if high <= low:
        raise InputError(f"The top of the colour key must be above {low:g}.")

    def draw(figure: Figure) -> None:
        from matplotlib.colors import PowerNorm

        (top, left), (bottom, right) = grid.to_world(np.array([(0, 0), grid.shape]) - 0.5)
        axes = figure.subplots()
        shown = axes.imshow(
            values, colours.colormap, PowerNorm(colours.gamma, low, high), extent=(left, right, bottom, top)
        )
        axes.set(facecolor="black", xticks=[], yticks=[])
        figure.colorbar(shown, label=colours.label)
        add_scale_bar(axes, right - left, grid.unit)

    return Report(colours.label, {}, draw=draw)


def add_scale_bar(axes: Any, width: float, unit: str) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    decade = 10 ** np.floor(np.log10(width / 4))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= width / 4)
    label = f"{length:g} {unit}"
    axes.add_artist(
        AnchoredSizeBar(
            axes.transData,
            length,
            label,
            "lower right",
            0.5,
            color="white",
            frameon=False,
            size_vertical=width / 150,
        )
    )
