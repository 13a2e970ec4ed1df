"""Zarr, as xarray lays it out: the one format that keeps a stack whole."""

import math
import warnings
from pathlib import Path

import xarray as xr

from ...data.errors import InputError
from ...data.geometry.channels import is_channel_data, with_acquisition
from ...data.metadata import Metadata, described_by, metadata_of
from ...data.stack import frame_axes, make_stack
from ..results.record import KEY, record_of, with_record
from .lazy import CHUNK_BYTES, EAGER_BYTES
from .ome_zarr import refuse_volume


def read(path: Path) -> dict[str, xr.DataArray]:
    import dask.array as da
    import zarr

    from ..images.bare_arrays import stacks

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return stacks({"array": da.from_zarr(node)}, time_last=False)
    if KEY not in node.attrs:
        refuse_volume(node)
        arrays = {name: a for name, a in node.members(max_depth=None) if isinstance(a, zarr.Array)}
        return stacks({name: da.from_zarr(array) for name, array in arrays.items()}, time_last=False)
    dataset = xr.open_zarr(path, consolidated=False, decode_timedelta=False)
    if not dataset.data_vars:
        raise InputError("The store holds no images.")
    found = {}
    for name, stored in dataset.data_vars.items():
        stack = make_stack(stored.data, list(map(str, stored.dims))).assign_coords(stored.coords)
        stack = with_record(stack.drop_encoding(), dataset.attrs[KEY], str(name))
        if is_channel_data(stack) and "sample" not in stored.coords:
            stack = with_acquisition(stack, metadata_of(stack).acquisition)
        found[str(name)] = stack.load() if stack.nbytes <= EAGER_BYTES else stack
    return found


def write(stack: xr.DataArray, path: Path) -> None:
    name = str(stack.name or "image")
    bare = described_by(stack, Metadata()).drop_encoding()
    if "pulse" in bare.coords:
        bare = bare.assign_coords(pulse=bare["pulse"].astype(object))
    frame = frame_axes(stack.dims)
    frames = max(CHUNK_BYTES // (math.prod(stack.sizes[dim] for dim in frame) * stack.dtype.itemsize), 1)
    chunks = {dim: -1 if dim in frame else frames if dim == "time" else 1 for dim in stack.dims}
    dataset = bare.chunk(chunks).to_dataset(name=name).assign_attrs({KEY: record_of(stack)})
    with warnings.catch_warnings():
        # xarray.open_zarr looks for consolidated metadata, which Zarr 3 has yet to standardize.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        # A missing chunk would read as zeros, so every chunk is written.
        dataset.to_zarr(path, mode="w", zarr_format=3, write_empty_chunks=True)
