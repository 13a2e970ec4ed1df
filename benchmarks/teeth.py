"""The teeth that the restoration and gingiva benchmarks share."""

import json
from functools import cache

import numpy as np
from common import test_data
from skimage.transform import resize

import napari_ultrasound as us
from napari_ultrasound.simulate.sparse_setups import phantom, random_setup

SPARSE = (64, 16)
#: The reference images' grid.
TOOTH_GRID = {"top_mm": 1, "bottom_mm": 9.995, "left_mm": -4.4968, "right_mm": 4.498}
TOOTH_GRID |= {"step_z_mm": 0.0176, "step_x_mm": 0.0176}


def reference_teeth():
    folder = test_data() / "reference/sparse"
    for path in sorted((folder / "gingiva").glob("*.json")):
        images = {channels: us.read(folder / f"{channels}/{path.stem}.tif") for channels in (128, *SPARSE)}
        yield images, us.read(path.with_suffix(".tif")), json.loads(path.read_text())


def reference_recordings(channels):
    return sorted((test_data() / f"reference/sparse-channels/{channels}").glob("*.mat"))


@cache
def fitted(path):
    return us.restore(us.read(path), us.Restoration(**TOOTH_GRID))


def fresh_phantoms(count, kinds, first_seed=2 * 10**9):
    """From seeds that served neither to train nor to choose anything."""
    for number in range(count):
        rng, kind = np.random.default_rng(first_seed + number), kinds[number % len(kinds)]
        setup = random_setup(rng, kind)
        yield setup, *phantom(rng, setup, kind)


def on_pixels(image, pixel_mm):
    """An 8-bit image on pixels of this (z, x) size, which cover the same field."""
    grid = us.grid_of(image)
    field = np.multiply(grid.step, grid.shape)
    shape = (field / pixel_mm).round().astype(int)
    origin = np.array(grid.origin) + (field / shape - grid.step) / 2
    values = resize(image.values, shape, preserve_range=True).round().astype(np.uint8)
    return us.make_stack(values, ["z", "x"], pixel_mm=tuple(field / shape), origin_mm=tuple(origin))
