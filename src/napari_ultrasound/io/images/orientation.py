"""How a file says that its pixels are to be shown: turned, mirrored, or wider than they are high."""

from typing import Any, NamedTuple

import xarray as xr

from ...data.geometry.grid import Grid
from ...data.metadata import with_metadata
from ...data.stack import grid_of


class Orientation(NamedTuple):
    """Rows and columns are swapped first, and then reversed."""

    swapped: bool = False
    rows_reversed: bool = False
    columns_reversed: bool = False

    def applied(self, values: Any) -> Any:
        values = values.swapaxes(-1, -2) if self.swapped else values
        return values[..., :: -1 if self.rows_reversed else 1, :: -1 if self.columns_reversed else 1]

    def sides(self, pair: Any) -> Any:
        """A stored (rows, columns) pair, as shown."""
        return pair[::-1] if self.swapped else pair


def tagged_orientation(tag: Any) -> Orientation:
    """From the Orientation tag of TIFF and EXIF."""
    return Orientation(tag in (5, 6, 7, 8), tag in (3, 4, 7, 8), tag in (2, 3, 6, 7))


def with_pixel_aspect(stack: xr.DataArray, aspect: float) -> xr.DataArray:
    """An uncalibrated stack whose pixels are `aspect` times as wide as high. Its unit is then a pixel's height."""
    if aspect == 1 or grid_of(stack).unit == "mm":
        return stack
    grid = Grid(shape=stack.shape[-2:], step=(1, aspect))
    return with_metadata(stack.assign_coords(grid.coords()), pixel_aspect=aspect)
