"""Restoring from channel data and from images, with the default settings."""

import sys
import tempfile
import time

import numpy as np
import torch
from common import fastest, measured, test_data
from scipy import ndimage
from teeth import SPARSE, TOOTH_GRID, fitted, fresh_phantoms, reference_recordings, reference_teeth
from torch import nn

import napari_ultrasound as us
from napari_ultrasound.networks.device import mixed_precision
from napari_ultrasound.simulate.sparse import as_bmode, as_recordings, image_all
from napari_ultrasound.simulate.sparse_setups import compounding

WIRES = np.array([(22.6, 1.8), (32.55, -7.9), (34.5, -6.9), (35.5, -5.9), (42.25, 1.9), (61.6, 1.9)])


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


def doubt_ratio(pairs):
    """The error of the local mean in the most doubted tenth of the tissue, over that in the rest of it."""
    ratios = []
    for image, dense in pairs:
        error = abs(ndimage.gaussian_filter(image.values.astype(float) - dense.values, 4))
        level = ndimage.gaussian_filter(np.maximum(image.values, dense.values).astype(float), 4) - float(dense.min())
        tissue, doubt = level > 0.1 * np.ptp(dense.values), image["uncertainty"].values
        doubted = doubt >= np.quantile(doubt[tissue], 0.9)
        ratios.append(error[tissue & doubted].mean() / error[tissue & ~doubted].mean())
    return f"{np.mean(ratios):.2f}"


def compounded(data, **settings):
    return us.bmode(us.compound(data, us.Compounding(**settings)))


def from_channels():
    dense = [compounded(us.read(path), **TOOTH_GRID) for path in reference_recordings(128)]
    for channels in SPARSE:
        paths = reference_recordings(channels)
        sparse = [compounded(us.read(path), **TOOTH_GRID) for path in paths]
        results = [(fitted(path), image) for path, image in zip(paths, dense)]
        predicted = np.mean([us.history_of(result)[-1]["found"]["left_out_predicted"] for result, _ in results])
        print(
            f"reference channel data, {channels}: compounded {scores(zip(sparse, dense))}; "
            f"from the image {scores(zip(map(us.restore, sparse), dense))}; fitted {scores(results)}; "
            f"left-out channels predicted {predicted:.0%}; doubt ratio {doubt_ratio(results)}"
        )


def fresh_channels():
    """From the scatterer-by-scatterer simulator, not from the fit's own model."""
    rows = {channels: [] for channels in SPARSE}
    for setup, scene, _ in fresh_phantoms(3, ["tooth"]):
        recordings, settings = as_recordings(setup, scene), compounding(setup).model_dump()
        for channels in SPARSE:
            images = [compounded(recordings[count], **settings) for count in (channels, 128)]
            rows[channels].append((us.restore(recordings[channels], us.Restoration(**settings)), *images))
    for channels, triples in rows.items():
        before, after = (scores((triple[which], triple[2]) for triple in triples) for which in (1, 0))
        print(f"fresh varied teeth, channel data, {channels}: compounded {before}; fitted {after}")


def from_images():
    teeth = [images for images, *_ in reference_teeth()]
    for channels in SPARSE:
        pairs = [(images[channels], images[128]) for images in teeth]
        results = [(us.restore(sparse), dense) for sparse, dense in pairs]
        print(
            f"reference images, {channels}: input {scores(pairs)}; best blur and tone curve {blur_and_tone(pairs)}; "
            f"restored {scores(results)}; doubt ratio {doubt_ratio(results)}"
        )
    dense, sparse = (us.read(test_data() / f"cases/teeth/70dB-{channels}.tif") for channels in (128, 64))
    print(f"70 dB pair: input {scores([(sparse, dense)])}; restored {scores([(us.restore(sparse), dense)])}")


def fresh_images():
    for kinds in (["usual", "tooth"], ["cysts", "muscle", "cysts", "artery"]):
        sets = [as_bmode(image_all(setup, scene, exact=False)) for setup, scene, _ in fresh_phantoms(24, kinds)]
        changed = sum((us.restore(images[128]) != images[128]).any().item() for images in sets)
        print(f"fresh {', '.join(sorted(set(kinds)))}: {changed} of {len(sets)} dense images changed")
        for channels in SPARSE:
            pairs = [(images[channels], images[128]) for images in sets]
            results = [(us.restore(sparse), dense) for sparse, dense in pairs]
            least = min(psnr(*after) - psnr(*before) for before, after in zip(pairs, results))
            print(f"  {channels}: input {scores(pairs)}; restored {scores(results)}; least gain {least:+.2f} dB")


def psnr(image, dense):
    return us.image_quality(image, reference=dense)["psnr_db"] or np.inf


def peaks(image, level_db):
    values = image.values
    z, x = np.nonzero((values == ndimage.maximum_filter(values, 7)) & (values > level_db))
    return us.grid_of(image).to_world(np.column_stack([z, x]))


def wires_in(image, dense):
    """How far the six wires have moved, how much dimmer they are, and how many peaks as bright as them are new."""
    moved, dimmed = [], []
    for z, x in WIRES:
        ours, true = (one.sel(z=slice(z - 0.6, z + 0.6), x=slice(x - 0.6, x + 0.6)) for one in (image, dense))
        moved.append(np.hypot(*np.subtract(*(peaks(one, one.values.max() - 1e-4)[0] for one in (ours, true)))))
        dimmed.append((true.values.max(), true.values.max() - ours.values.max()))
    faintest = min(level for level, _ in dimmed)
    known = peaks(dense, faintest - 8)
    added = sum(np.linalg.norm(known - peak, axis=1).min() > 1 for peak in peaks(image, faintest - 3))
    return f"wires moved {max(moved):.2f} mm, dimmed {max(loss for _, loss in dimmed):.1f} dB, {added} added"


def real_data():
    folder = test_data() / "outside"
    recordings = {
        "wires": us.calibrate(us.read(folder / "channel/wires.mat"), us.Calibration(frequency_mhz=5)),
        "disk": us.read(folder / "channel/PWI_disk.mat").isel(time=0, drop=True),
    }
    for name, data in recordings.items():
        dense = compounded(data)
        for channels in SPARSE:
            sparse = compounded(data, channels=channels)
            images = {"input": sparse, "from the image": us.restore(sparse)}
            images["fitted"] = us.restore(data, us.Restoration(channels=channels))
            for route, image in images.items():
                wires = f"; {wires_in(image, dense)}" if name == "wires" else ""
                print(f"{name}, {channels} channels, {route}: {psnr(image, dense):.2f} dB{wires}")
    skin = us.read(folder / "no-bubbles/skin.png")
    print(f"skin against itself: {psnr(us.restore(skin), skin):.1f} dB")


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
    options = [word for name, value in TOOTH_GRID.items() for word in ("--" + name.replace("_", "-"), value)]
    for channels in SPARSE:
        path, times, start = reference_recordings(channels)[0], [], time.perf_counter()
        us.restore(
            us.read(path),
            us.Restoration(**TOOTH_GRID),
            preview=lambda _, times=times: times.append(time.perf_counter()),
        )
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = measured(["restore", path, "-o", f"{folder}/a.tif", *options])
        print(
            f"channel data, {channels}: the command takes {seconds:.1f} s and {megabytes:.0f} MB; "
            f"in Python the early pictures come after {times[0] - start:.1f} and {times[1] - start:.1f} s"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or [
        "from_channels",
        "fresh_channels",
        "from_images",
        "fresh_images",
        "real_data",
        "speed",
    ]:
        globals()[part]()
