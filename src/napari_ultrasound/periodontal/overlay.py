"""Two outlines as one picture: where each lies alone, and where both do."""

from typing import Any

import numpy as np
import xarray as xr

from ..data.geometry.grid import Grid
from ..data.quantity import Quantity
from ..data.stack import with_quantity

#: The values of the overlay: in the first only, in the second only, and in both.
COLOURS = {1: "#ff5fd7", 2: "#29b6f6", 3: "#8bd346"}


def overlay(a: Any, b: Any, grid: Grid | None, unit: str) -> xr.DataArray:
    """Of two shapely regions, or of two masks on the grid."""
    import shapely

    if grid is None:
        low, high = np.reshape(shapely.total_bounds([a, b]), (2, 2))
        step = (high - low).max() / 512
        grid = Grid(
            shape=tuple(((high - low) / step).astype(int) + 2),
            origin=tuple(low),
            step=(step, step),
            unit=unit,
        )
    values = np.zeros(grid.shape, np.uint8)
    for value, region in ((1, a), (2, b)):
        if isinstance(region, np.ndarray):
            values += np.uint8(value) * region
        elif not region.is_empty:
            low, high = np.clip(
                grid.to_pixels(np.reshape(region.bounds, (2, 2))) + np.array([[0], [1]]), 0, grid.shape
            ).astype(int)
            rows, columns = slice(low[0], high[0]), slice(low[1], high[1])
            shapely.prepare(region)
            values[rows, columns] += np.uint8(value) * shapely.contains_xy(
                region, grid.axis("z")[rows, None], grid.axis("x")[columns]
            )
    return with_quantity(xr.DataArray(values, grid.coords(), grid.axes), Quantity.OVERLAP)


def draw_overlay(
    axes: Any,
    image: xr.DataArray,
    backdrop: np.ndarray | None = None,
    names: tuple[str, str] = ("first", "second"),
) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    z, x = image["z"].values, image["x"].values
    extent = (x[0], x[-1], z[-1], z[0])
    if backdrop is not None:
        axes.imshow(backdrop, "gray", extent=extent)
    colours = ListedColormap(list(COLOURS.values()))
    axes.imshow(
        np.ma.masked_equal(image.values, 0),
        colours,
        vmin=1,
        vmax=3,
        extent=extent,
        alpha=1 if backdrop is None else 0.55,
        interpolation="nearest",
    )
    labels = (f"{names[0]} only", f"{names[1]} only", "both")
    axes.legend(
        handles=[Patch(color=c, label=text) for c, text in zip(COLOURS.values(), labels)],
        fontsize="x-small",
        loc="upper right",
    )
    axes.set(xlabel=f"x ({image['z'].units})", ylabel=f"z ({image['z'].units})")
