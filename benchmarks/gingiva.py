"""The gingiva proposals, their thicknesses and intervals, and the snapping outline."""

import sys

import numpy as np
from teeth import SPARSE, fitted, fresh_phantoms, on_pixels, reference_recordings, reference_teeth

import napari_ultrasound as us
from napari_ultrasound.simulate.sparse import as_bmode, image_all

#: (z, x) in mm, and whether the image is turned upside down.
VIEWS = [((0.009, 0.009), True), ((0.035, 0.035), False), ((0.07, 0.07), True), ((0.0176, 0.07), False)]


def proposed(image, mask, true_mm, flipped=False):
    """The proposal's IoU, and if a thickness is given, its error and whether its interval holds the truth."""
    turn = slice(None, None, -1 if flipped else 1)
    proposal = us.segment(image.copy(data=image.values[turn]))
    iou = us.overlap(proposal.copy(data=proposal.values[turn]), second=mask)["iou"]
    try:
        report = us.thickness(proposal)
    except us.InputError:
        return iou, np.nan, np.nan
    return iou, report["thickness_mm"] - true_mm, report["thickness_low_mm"] <= true_mm <= report["thickness_high_mm"]


def summary(title, rows):
    iou, errors, held = np.array(rows, float).T
    given = np.isfinite(errors)
    text = f"{title}: IoU {iou.mean():.3f}; thickness given for {given.sum()} of {len(rows)}"
    if given.any():
        text += f", bias {errors[given].mean():+.3f} mm, largest error {abs(errors[given]).max():.3f} mm"
        text += f", {(abs(errors[given]) > 0.15).sum()} over 0.15 mm, intervals hold {held[given].mean():.0%}"
    print(text, flush=True)


def reference():
    teeth = [(images, mask, true["thickness_mm"]) for images, mask, true in reference_teeth()]
    for channels in (128, *SPARSE):
        summary(f"{channels}-channel images", [proposed(images[channels], *truth) for images, *truth in teeth])
        rows = [
            proposed(on_pixels(images[channels], pixel), *truth, flipped)
            for images, *truth in teeth
            for pixel, flipped in VIEWS
        ]
        summary("  on other pixels and either way up", rows)
    for channels in SPARSE:
        # The masks count from their first pixel.
        rows = [
            proposed(fitted(path).assign_coords(z=mask["z"], x=mask["x"]), mask, true_mm)
            for path, (_, mask, true_mm) in zip(reference_recordings(channels), teeth)
        ]
        summary(f"{channels}-channel channel data", rows)


def measurable_teeth(count, first_seed):
    """The images, true mask and true thickness of those among the fresh teeth whose site lies within the image."""
    for setup, scene, tooth in fresh_phantoms(count, ["usual", "tooth"], first_seed):
        mask = us.make_stack(tooth.mask(setup.grid), ["z", "x"], pixel_mm=setup.grid.step, origin_mm=setup.grid.origin)
        margin = setup.grid.to_pixels(tooth.margin)
        if ((margin > 0) & (margin < setup.grid.shape)).all():
            try:
                line = us.thickness(mask, us.Thickness(margin=tuple(tooth.margin))).overlays["construction"].tail(2)
            except us.InputError:
                continue
            true_mm = float(np.linalg.norm(np.diff(line[["z_mm", "x_mm"]].to_numpy(), axis=0)))
            yield as_bmode(image_all(setup, scene, exact=False)), mask, true_mm


def fresh():
    """Half of the teeth vary widely in pose, shape and probe. Half are put on other pixels."""
    rows = {channels: [] for channels in (128, *SPARSE)}
    for number, (images, mask, true_mm) in enumerate(measurable_teeth(80, 2 * 10**9)):
        pixel, flipped = VIEWS[number // 4 % len(VIEWS)]
        for channels, image in images.items():
            view = (on_pixels(image, pixel), flipped) if number % 4 > 1 else (image, False)
            rows[channels].append(proposed(view[0], mask, true_mm, view[1]))
    for channels, some in rows.items():
        summary(f"fresh teeth, {channels}-channel images", some)
    summary("fresh teeth, all", [row for some in rows.values() for row in some])


def negative_controls():
    phantoms = fresh_phantoms(12, ["noise", "artery", "muscle", "cysts"])
    images = [
        image for setup, scene, _ in phantoms for image in as_bmode(image_all(setup, scene, exact=False)).values()
    ]
    print(
        f"scenes without a tooth: {sum(us.segment(image).any().item() for image in images)} of {len(images)} outlined"
    )


def snapping():
    teeth = list(reference_teeth())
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


if __name__ == "__main__":
    for part in sys.argv[1:] or ["reference", "fresh", "negative_controls", "snapping"]:
        globals()[part]()
