"""One small recording in each of the common containers."""

import h5py
import numpy as np
import tifffile
from matlab import write_mat
from phantoms import noise, stack

import napari_ultrasound as us

WRITTEN = ["v5.mat", "v73.mat", "a.npy", "a.h5", "a.tif", "a.ome.tif", "plain.tif", "a.png"]


def write_each_format(folder):
    iq = noise(np.random.default_rng(0), 8, 20, 24)
    for name, version in (("v5.mat", "5"), ("v73.mat", "7.3")):
        write_mat(folder / name, {"IQ": iq.transpose(1, 2, 0), "UF": {"TwFreq": 5}}, version)
    np.save(folder / "a.npy", iq)
    with h5py.File(folder / "a.h5", "w") as file:
        file["iq"] = iq
    for name in ("a.tif", "a.ome.tif"):
        us.save(stack(abs(iq)), folder / name)
    tifffile.imwrite(folder / "plain.tif", abs(iq), compression="zlib")
    us.save(stack((50 * abs(iq[0])).astype(np.uint8)), folder / "a.png")
    return folder
