"""Every feature with an input of a given size, and the peer that does the same work, if there is one.

At scale 1, a recording has 400 frames of 96 × 112 pixels, channel data 48 frames, and an image 512 × 512 pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pymust
import ulmtools
from pymust_scenes import point_spread, recording
from scipy import ndimage
from skimage import measure, metrics, registration
from svd_filter import gram_filter

import napari_ultrasound as us
from napari_ultrasound.data.tables.table import positions
from napari_ultrasound.simulate.anatomy import random_tooth


@dataclass
class Workload:
    stage: str
    data: object
    options: dict = field(default_factory=dict)
    others: dict = field(default_factory=dict)
    #: The peer's name, and a function that sets it up and returns its work.
    peer: tuple[str, Callable] | None = None

    @property
    def title(self):
        return " ".join([self.stage, *([self.options["method"]] if "method" in self.options else [])])


def ready(name, work):
    return name, lambda: work


def channel_work(scale):
    angles, frames, samples = (-5.0, 0.0, 5.0), round(48 * scale), 768
    rf = np.random.default_rng(41).integers(-2000, 2000, (len(angles), frames, 128, samples), np.int16)
    facts = us.Acquisition(frequency_mhz=9, sampling_mhz=36, pitch_mm=0.2, start_us=6, angles_deg=angles)
    channels = us.make_stack(rf, ["angle", "time", "element", "sample"], frame_rate_hz=500, acquisition=facts)
    options = {"window": "box", "top_mm": 6, "bottom_mm": 16, "left_mm": -6, "right_mm": 6}

    def with_pymust():
        param = pymust.utils.Param()
        param.fc, param.fs, param.pitch, param.c = 9e6, 36e6, 2e-4, 1540
        param.Nelements, param.fnumber, param.radius, param.t0 = 128, 1, np.inf, np.array([6e-6])
        image = us.compound(channels.isel(time=0), us.Compounding(**options))
        x, z = np.meshgrid(image["x"].values / 1e3, image["z"].values / 1e3)
        delays = (pymust.txdelay(param, angle) for angle in np.radians(angles))
        matrices = [pymust.dasmtx(1j * np.array([samples, 128]), x, z, d, param).tocsr() for d in delays]
        return lambda: sum(
            matrix @ pymust.rf2iq(one.T.astype(np.float32), param).reshape(-1, frames, order="F")
            for matrix, one in zip(matrices, rf)
        )

    yield Workload("compound", channels, options, peer=("PyMUST", with_pymust))


def frame_work(iq, bubbles):
    values, filtered = iq.values, bubbles.values
    cutoff, level = us.history_of(bubbles)[-1]["found"]["cutoffs"][0], 4.3 * np.median(abs(filtered[:20]))
    yield Workload("calibrate", iq, {"frame_rate_hz": 400})
    yield Workload("bmode", iq, peer=ready("PyMUST", lambda: pymust.bmode(values, 50)))

    grey = iq.copy(data=np.minimum(abs(values) * 4, 255).astype(np.uint8)).rename("image")
    linear = ready("NumPy", lambda: 10 ** (np.float32(2.5 / 255) * grey.values - 2.5) * (grey.values > 0))
    yield Workload("video", grey, {"linearise_db": 50}, peer=linear)

    amplitudes = np.array([0.5, 1, -1, 0.5], np.float32).reshape(4, 1, 1, 1)
    a, full, inverted, b = basis = amplitudes * values[: len(values) // 4 * 4].reshape(4, -1, *values.shape[1:])
    modes = ready(
        "NumPy", lambda: np.stack([full, -inverted, 2 * a, 2 * b, full + inverted, full - 2 * a, inverted + a + b])
    )
    yield Workload("pulses", us.make_stack(basis, ["pulse", "time", "z", "x"]), peer=modes)

    blocks = np.array_split(values, -(-len(values) // us.Declutter().block_frames))
    yield Workload("declutter", iq, peer=ready("NumPy", lambda: [gram_filter(block, cutoff) for block in blocks]))
    yield Workload("project", bubbles, peer=ready("NumPy", lambda: (abs(filtered) ** 2).mean(axis=0)))
    for ours, theirs in (("gaussian", "gaussian_fitting"), ("radial", "radial_symmetry")):
        peaks = ready("ulmtools", lambda m=theirs: [ulmtools.detect_peaks(abs(f), None, level, 0, m) for f in filtered])
        yield Workload("localize", bubbles, {"method": ours}, peer=peaks)
    for method in ("correlation", "srusnet"):
        yield Workload("localize", bubbles, {"method": method})


def table_work(iq, found):
    tracks, grid, points, density = us.track(found), us.grid_of(iq), positions(found), us.density_map(found)
    (top, left), (bottom, right) = grid.to_world(np.array([(5, 5), np.subtract(grid.shape, 5)]))
    fine, values = us.grid_of(density), iq.values
    extent = [(low, low + size * step) for low, size, step in zip(fine.origin, fine.shape, fine.step)]
    by_frame = [rows[["z_mm", "x_mm", "snr_db"]].to_numpy() for _, rows in found.groupby("frame")]
    reach = us.acquisition_of(iq).wavelength_mm * 1.25
    linked = ulmtools.link_points(by_frame, reach, max_skip=3)

    def shifts():
        return [registration.phase_cross_correlation(values[0], frame, upsample_factor=50) for frame in values]

    yield Workload("motion", found, {"motion": "rigid"}, {"tissue": iq}, ready("scikit-image", shifts))
    yield Workload("map", found, peer=ready("NumPy", lambda: np.histogram2d(*points.T, fine.shape, extent)))
    yield Workload("track", found, peer=ready("ulmtools", lambda: ulmtools.link_points(by_frame, reach, max_skip=3)))
    drawn = ready("ulmtools", lambda: ulmtools.draw_tracks(*linked, (*extent[0], *extent[1]), fine.step[0]))
    yield Workload("flow", tracks, peer=drawn)
    yield Workload("resolution", tracks)
    yield Workload("saturation", found)
    yield Workload("vessel", tracks, {"line": (top, left, bottom, right)})
    yield Workload("region", tracks, {"region": (top, left, bottom, left, bottom, right)})
    yield Workload("evaluate", found, others={"truth": tracks})
    yield Workload("figure", density)


def image_work(scale):
    side, folder = round(512 * scale**0.5), Path(__file__).parents[1] / "sample_data/teeth"
    pixel = (9 / side,) * 2

    def as_image(values):
        return us.make_stack(values, ["z", "x"], pixel_mm=pixel)

    sparse, dense = (
        as_image(ndimage.zoom(us.read(folder / f"{channels}/tooth.tif").values, side / 512, order=1))
        for channels in (64, 128)
    )
    tooth = random_tooth(np.random.default_rng(5), us.grid_of(dense))
    a = tooth.mask(us.grid_of(dense))
    b = ndimage.shift(a, (side // 60, 0), order=0)
    mask, other = (as_image(values.astype(np.uint8) * 255).rename("mask") for values in (a, b))

    def quality():
        pair = dense.values, sparse.values
        ssim = metrics.structural_similarity(*pair, gaussian_weights=True, use_sample_covariance=False, full=True)
        return ssim, metrics.mean_squared_error(*pair), metrics.peak_signal_noise_ratio(*pair)

    def overlap():
        edges = [one ^ ndimage.binary_erosion(one) for one in (a, b)]
        distances = [metrics.hausdorff_distance(*edges, method) for method in ("standard", "modified")]
        return (a & b).sum() / (a | b).sum(), distances

    def profile():
        return measure.profile_line(dense.values, (side / 9, side / 2), (side * 8 / 9, side / 2), round(side / 18))

    yield Workload("restore", sparse, {"channels": 64})
    yield Workload("segment", dense)
    yield Workload("snap", dense, {"clicks": (5, 2, 4, 3, 3.5, 6, 3.5, 9, 5, 9, 5.3, 5)})
    yield Workload("iou", mask, others={"second": other}, peer=ready("scikit-image", overlap))
    yield Workload("thickness", mask, {"margin": tuple(tooth.margin)})
    yield Workload("distances", dense, {"line": (1, 1, 5, 5)})
    yield Workload("quality", sparse, others={"reference": dense}, peer=ready("scikit-image", quality))
    yield Workload("contrast", dense, {"target": (4, 4, 4, 6, 5, 6, 5, 4), "background": (1, 4, 1, 6, 2, 6, 2, 4)})
    yield Workload("profile", dense, {"line": (1, 4.5, 8, 4.5), "width": 0.5}, peer=ready("scikit-image", profile))


@cache
def _one_block():
    return recording(9, (0.5, 0.5), 28, point_spread(9, 1.1, 70, 60, 1.2), 1000, (96, 112), seed=41)[0]


def bubbles_in_tissue(scale):
    """A recording that repeats itself after a whole block of the clutter filter."""
    block = _one_block()
    facts = {"pixel_mm": us.grid_of(block).step, "frame_rate_hz": 500, "acquisition": us.acquisition_of(block)}
    return us.make_stack(block.values[np.arange(round(400 * scale)) % len(block)], ["time", "z", "x"], **facts)


def stage_work(scale):
    yield from channel_work(scale)
    iq = bubbles_in_tissue(scale)
    bubbles = us.declutter(iq)
    yield from frame_work(iq, bubbles)
    yield from table_work(iq, us.localize(bubbles, us.Localization(method="gaussian")))
    yield from image_work(scale)


def write_files(scale, folder):
    """For the features that work on files: blocks, a test set, measurements and another tool's table."""
    rng = np.random.default_rng(42)
    block = bubbles_in_tissue(0.5)
    for number in range(max(round(4 * scale), 1)):
        us.save(block.copy(data=block.values * np.float32(1 + number / 1000)), folder / f"blocks/{number}.zarr")
    for channels in (128, 64):
        image = us.read(Path(__file__).parents[1] / f"sample_data/teeth/{channels}/tooth.tif")
        for number in range(round(12 * scale)):
            us.save(image.copy(data=np.roll(image.values, number, 1)), folder / f"{channels}/tooth-{number}.tif")
    true = rng.uniform(0.5, 2, round(100 * scale))
    pd.DataFrame({name: true + rng.normal(0, 0.05, len(true)) for name in "ab"}).to_csv(folder / "mm.csv", index=False)
    rows = round(50_000 * scale)
    table = pd.DataFrame({"t": np.arange(rows) // 50, "z": rng.uniform(0, 99, rows), "x": rng.uniform(0, 99, rows)})
    table.to_csv(folder / "foreign.csv", index=False)
