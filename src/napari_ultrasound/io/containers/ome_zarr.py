"""What an OME-Zarr store says about its axes."""

from typing import Any

from ...data.errors import InputError


def refuse_volume(group: Any) -> None:
    # Version 0.5 moved the description under "ome".
    for image in group.attrs.get("ome", group.attrs).get("multiscales", []):
        # Before version 0.3 the axes were always these, and in 0.3 they were bare names.
        names = [axis["name"] if isinstance(axis, dict) else axis for axis in image.get("axes", "tczyx")]
        sizes = dict(zip(names, group[image["datasets"][0]["path"]].shape))
        if min(sizes.get("t", 1), sizes.get("z", 1), sizes.get("y", 1)) > 1:
            raise InputError("This is a 3-D volume: it has both slices and frames. Only planes can be opened.")
