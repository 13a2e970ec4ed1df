"""Remakes sample_data/ with the simulator."""

from pathlib import Path

import numpy as np
from scipy.io import savemat

import napari_ultrasound as us
from napari_ultrasound.simulate import samples

FOLDER = Path(__file__).parents[1] / "sample_data"

channels, truth = samples.bubble_channels(120, 20, four_pulses=False, angles=(-4.0, 0.0, 4.0))
iq = us.compound(channels, us.Compounding(top_mm=8, bottom_mm=18, left_mm=-5, right_mm=5))
grid, facts = us.grid_of(iq), us.acquisition_of(iq)
# Whole numbers compress well, and rounding lies below the noise.
values = np.round(iq.transpose("z", "x", "time").values)
(z, x), (dz, dx) = np.divide([grid.origin, grid.step], facts.wavelength_mm)
pdata = {"Origin": [x, 0, z], "PDelta": [dx, 0, dz], "Size": [*grid.shape, 1]}
rates = {"TwFreq": facts.frequency_mhz, "FrameRateUF": us.frame_rate_of(iq)}
savemat(FOLDER / "bubbles.mat", {"IQ": values, "PData": pdata, "UF": rates}, do_compression=True)
truth.round(4).to_csv(FOLDER / "bubbles-truth.csv", index=False)


def save_channels(data, name, **transmits):
    facts = us.acquisition_of(data)
    param = {"fs": facts.sampling_mhz * 1e6, "fc": facts.frequency_mhz * 1e6, "pitch": facts.pitch_mm / 1e3, "c": 1540}
    param |= {"t0": facts.start_us / 1e6} | transmits
    rf = (data / abs(data).max() * 2000).round().astype(np.int16).transpose("sample", "element", "angle")
    savemat(FOLDER / name, {"RF": rf.values, "param": param}, do_compression=True)


wires = samples.wires()
save_channels(wires, "wires.mat", TXangle=np.radians(us.acquisition_of(wires).angles_deg))
tooth = samples.tooth_channels()["tooth 16"]
delays_us = np.array([wave.firing_times_us for wave in us.acquisition_of(tooth).transmits])
save_channels(tooth, "tooth-16.mat", TXdelay=delays_us / 1e6)

for title, image in us.SAMPLES["tooth"]().items():
    us.save(image, FOLDER / "teeth" / title.split()[-1] / "tooth.tif", overwrite=True)
