"""The points of the reference probes: where they are imaged, the estimated sound speed, and the command's cost."""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import measured, test_data

import napari_ultrasound as us

SIDES = {"z": ("top_mm", "bottom_mm"), "y": ("front_mm", "back_mm"), "x": ("left_mm", "right_mm")}


def errors_mm(image, point, reach):
    """Of the centre of what stands above half of the maximum, and of the brightest pixel."""
    envelope = abs(image.sel({axis: slice(place - reach, place + reach) for axis, place in point.items()}))
    top, brightest = np.maximum(envelope - envelope.max() / 2, 0), envelope.isel(envelope.argmax(...))
    offsets = [[(top * top[axis]).sum() / top.sum() - at, brightest[axis] - at] for axis, at in point.items()]
    return np.linalg.norm(offsets, axis=0)


def finely(data, point, wavelength):
    settings = {f"step_{axis}_mm": wavelength / (24 if "y" in point else 100) for axis in point}
    for axis, place in point.items():
        settings |= dict(zip(SIDES[axis], (place - wavelength, place + wavelength)))
    return us.compound(data, us.Compounding(**settings))


for path in sorted((test_data() / "reference/probes").glob("*.mat")):
    truth = json.loads(path.with_suffix(".json").read_text())
    wavelength, data = truth["wavelength_mm"], us.read(path)
    image = us.compound(data)
    usual = np.max([errors_mm(image, point, 12 * wavelength) for point in truth["points_mm"]], axis=0) / wavelength
    fine = max(errors_mm(finely(data, point, wavelength), point, wavelength)[1] for point in truth["points_mm"])
    misled = us.calibrate(data, us.Calibration(sound_speed_m_s=1460))
    try:
        speed = us.acquisition_of(us.compound(misled, us.Compounding(estimate_sound_speed=True))).sound_speed_m_s
    except us.InputError:
        speed = "withheld"
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak_mb = measured(["compound", path, "-o", Path(folder) / "image.zarr"])
    print(
        f"{path.stem}, {' × '.join(map(str, image.shape))}: centres within {usual[0]:.2f} λ, brightest pixels "
        f"{usual[1]:.2f} λ, on a fine grid {fine / wavelength:.2f} λ; "
        f"sound speed {speed}; {seconds:.1f} s, {peak_mb:.0f} MB"
    )
