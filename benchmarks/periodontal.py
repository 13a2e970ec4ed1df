"""RUNet, the gingiva proposals and the snapping outline, with the shipped weights."""

import json
import sys

import numpy as np
import torch
from common import fastest, test_data
from scipy import ndimage
from torch import nn

import napari_ultrasound as us
from napari_ultrasound.networks.device import mixed_precision
from napari_ultrasound.simulate.anatomy import add_tooth, random_tooth
from napari_ultrasound.simulate.scatterers import Scatterers
from napari_ultrasound.simulate.sparse import Setup, as_bmode, image_all, phantom

SPARSE = (64, 16)
WIRES = np.array([(22.6, 1.8), (32.55, -7.9), (34.5, -6.9), (35.5, -5.9), (42.25, 1.9), (61.6, 1.9)])


def reference_teeth():
    folder = test_data() / "reference/sparse"
    for path in sorted((folder / "gingiva").glob("*.json")):
        images = {channels: us.read(folder / f"{channels}/{path.stem}.tif") for channels in (128, *SPARSE)}
        yield images, us.read(path.with_suffix(".tif")), json.loads(path.read_text())


def restored(images, channels):
    return us.restore(images[channels], us.Restoration(channels=channels))


def scores(pairs):
    reports = [us.image_quality(image, reference=dense) for image, dense in pairs]
    return f"{np.mean([r['psnr_db'] for r in reports]):.2f} dB / {np.mean([r['ssim'] for r in reports]):.3f}"


def blur_and_tone(pairs):
    """The best blur and tone curve for the set, fitted to its answers."""

    def fitted(sigma):
        blurred = [ndimage.gaussian_filter(image.values.astype(float), sigma).round().astype(int) for image, _ in pairs]
        totals = np.bincount(np.ravel(blurred), np.ravel([dense for _, dense in pairs]), 256)
        curve = (totals / np.bincount(np.ravel(blurred), minlength=256).clip(1)).round().astype(np.uint8)
        return [(dense.copy(data=curve[one]), dense) for one, (_, dense) in zip(blurred, pairs)]

    return max(scores(fitted(sigma)) for sigma in (1, 2, 3, 5, 8))


def surface_width(image, mask, true):
    """The median axial FWHM (−6 dB) of the bare tooth, over columns from 0.3 mm beyond the margin."""
    side = np.sign(true["margin_x_mm"] - float((mask["x"] * mask).sum() / mask.sum()))
    columns = true["margin_x_mm"] + side * np.arange(0.3, 1.8, 0.1)
    lines = [(true["margin_z_mm"] - 1, x, true["margin_z_mm"] + 1, x) for x in columns]
    widths = [us.line_profile(image, us.Profile(line=line, width=0.05, grey_range_db=50))["fwhm_mm"] for line in lines]
    return np.median([width or np.inf for width in widths])


def restoration():
    teeth = list(reference_teeth())
    for channels in SPARSE:
        results, widths, ratios = (
            [restored(images, channels) for images, *_ in teeth],
            [],
            {"tissue": [], "image": [], "best": []},
        )
        for result, (images, mask, true) in zip(results, teeth):
            widths.append(surface_width(result, mask, true) / surface_width(images[128], mask, true))
            error, doubt = abs(result.values.astype(float) - images[128].values), result["uncertainty"].values
            top, tissue = doubt >= np.quantile(doubt, 0.9), ndimage.gaussian_filter(images[128].values * 1.0, 3) > 5
            ratios["tissue"].append(error[top].mean() / error[tissue & ~top].mean())
            ratios["image"].append(error[top].mean() / error[~top].mean())
            # An uncertainty that knew the true error, averaged over a few speckles, would rank them like this.
            known = ndimage.gaussian_filter(error, 5)
            top = known >= np.quantile(known, 0.9)
            ratios["best"].append(error[top].mean() / error[tissue & ~top].mean())
        print(
            f"{channels} channels: {scores([(r, t[0][128]) for r, t in zip(results, teeth)])}; surface FWHM "
            f"{np.median(widths):.2f} of the dense image's; error in the most doubted tenth "
            f"{np.mean(ratios['tissue']):.2f} times the other tissue's, "
            f"{np.mean(ratios['image']):.2f} times all the rest's; with the true local error as the doubt, "
            f"{np.mean(ratios['best']):.2f} times the other tissue's"
        )


def other_teeth():
    """Teeth that are steeper than 15° or thinner than 0.9 mm, from seeds that training never uses."""
    sets, setup, seed = [], Setup(), 10**9
    while len(sets) < 8:
        rng = np.random.default_rng(seed := seed + 1)
        tooth = random_tooth(rng, setup.grid)
        steep, thin = tooth.axes[0, 0] < np.cos(np.radians(15)), np.max(tooth.floor - tooth.outer) < 0.9
        if steep if len(sets) % 2 else thin:
            add_tooth(scene := Scatterers(rng, setup.grid, setup.wavelength_mm), tooth)
            sets.append(as_bmode(image_all(setup, scene), rng.uniform(-72, -60)))
    for channels in SPARSE:
        print(
            f"steep and thin teeth, {channels} channels: {scores([(restored(s, channels), s[128]) for s in sets])}; "
            f"best blur and tone curve {blur_and_tone([(s[channels], s[128]) for s in sets])}"
        )


def negative_controls():
    for seed, kind in enumerate(("noise", "artery", "muscle") * 2, start=10**9):
        images = as_bmode(image_all(Setup(), phantom(np.random.default_rng(seed), Setup(), kind)[0]))
        pixels = [int((us.segment(image) > 0).sum()) for image in (images[128], *(restored(images, c) for c in SPARSE))]
        print(f"{kind}: pixels proposed as gingiva on the dense and both restored images: {pixels}")


def peaks(image, level_db):
    values = image.values
    z, x = np.nonzero((values == ndimage.maximum_filter(values, 7)) & (values > level_db))
    return us.grid_of(image).to_world(np.column_stack([z, x]))


def wires():
    data = us.calibrate(us.read(test_data() / "outside/channel/wires.mat"), us.Calibration(frequency_mhz=5))
    images = {
        c: us.bmode(us.compound(data, us.Compounding(channels=c, top_mm=15, bottom_mm=70))) for c in (128, *SPARSE)
    }
    for channels in SPARSE:
        result = restored(images, channels)
        near = [result.sel(z=slice(z - 0.6, z + 0.6), x=slice(x - 0.6, x + 0.6)) for z, x in WIRES]
        off = [np.hypot(*(peaks(part, part.values.max() - 1e-4)[0] - wire)) for part, wire in zip(near, WIRES)]
        faintest = min(part.values.max() for part in near)
        known = peaks(images[128], faintest - 8)
        added = sum(np.linalg.norm(known - peak, axis=1).min() > 1 for peak in peaks(result, faintest - 3))
        # Grating lobes lie at the wires' depths, to their sides.
        z, x = result["z"], result["x"]
        lobes = sum((abs(z - wz + 0.5) < 2) & (abs(x - wx) > 2.5) & (abs(x - wx) < 12) for wz, wx in WIRES[[0, 4]]) > 0
        before, after = (
            10 * np.log10((10 ** (image / 10)).where(lobes).mean().item()) for image in (images[channels], result)
        )
        print(
            f"wires, {channels} channels: off by at most {max(off):.2f} mm; {added} added; "
            f"lobes fall by {before - after:.1f} dB"
        )


def outlines():
    teeth = list(reference_teeth())
    for channels in (128, *SPARSE):
        overlaps, errors = [], []
        for images, mask, true in teeth:
            proposal = us.segment(images[128] if channels == 128 else restored(images, channels))
            overlaps.append(us.overlap(proposal, second=mask)["iou"])
            try:
                errors.append(us.thickness(proposal)["thickness_mm"] - true["thickness_mm"])
            except us.InputError as error:
                print(error)
        print(
            f"proposals, {channels} channels: IoU {np.mean(overlaps):.3f}, thickness bias {np.mean(errors):+.3f} mm, "
            f"largest error {np.abs(errors).max():.3f} mm"
        )
    overlaps, rng = [], np.random.default_rng(0)
    for images, mask, _ in teeth:
        values = mask.values > 0
        columns = np.flatnonzero(values.any(axis=0))
        free, cut = (columns[0], columns[-1]) if columns[0] else (columns[-1], 0)
        places = [(0, -1), (0.03, 0), (0.15, 0), (0.4, 0), (0.7, 0), (1, 0), (1, -1), (0.75, -1), (0.5, -1), (0.25, -1)]
        at = [(int(free + share * (cut - free)), side) for share, side in places]
        clicks = np.array([(np.flatnonzero(values[:, x])[side], x) for x, side in at]) + rng.normal(0, 1.5, (10, 2))
        snapped = us.snap_outline(images[128], us.Snapping(clicks=tuple(us.grid_of(mask).to_world(clicks).ravel())))
        overlaps.append(us.overlap(snapped, second=mask)["iou"])
    print(f"snapping from 10 clicks, each off by 1.5 pixels: IoU {np.mean(overlaps):.3f}, least {min(overlaps):.3f}")


class ClassicUNet(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [64, 128, 256, 512, 1024]

        def double(a, b):
            return nn.Sequential(
                nn.Conv2d(a, b, 3, padding=1), nn.ReLU(True), nn.Conv2d(b, b, 3, padding=1), nn.ReLU(True)
            )

        self.down = nn.ModuleList(map(double, [1, *widths], widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(double(2 * w, w) for w in widths[-2::-1])
        self.last = nn.Conv2d(64, 1, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(x := block(nn.functional.max_pool2d(x, 2) if skips else x))
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1]):
            x = block(torch.cat([grow(x), skip], 1))
        return self.last(x)


def speed():
    """The U-Net gets the same precision and memory layout as RUNet."""
    images, network = next(reference_teeth())[0], ClassicUNet().eval().to(memory_format=torch.channels_last)
    ours = fastest(lambda: us.restore(images[64], us.Restoration(channels=64, device="cpu")))[0]
    with torch.inference_mode(), mixed_precision(torch.device("cpu")):
        peer = fastest(lambda: network(torch.rand(1, 1, 512, 512)), 3)[0]
    print(f"512 × 512: RUNet {ours:.3f} s, classic U-Net {peer:.2f} s: {peer / ours:.1f} times")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["restoration", "other_teeth", "negative_controls", "wires", "outlines", "speed"]:
        globals()[part]()
