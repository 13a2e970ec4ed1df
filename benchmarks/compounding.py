"""Compounding beside PyMUST's precomputed matrices (complex64 CSR), on the same IQ and grid.

PyMUST's set-up is left out of its time; ours is included. The large case needs about 8 GB for PyMUST.
"""

import time
import tracemalloc

import numpy as np
import pymust
from common import fastest

from napari_ultrasound.beamforming.compound import compound
from napari_ultrasound.beamforming.settings import Compounding
from napari_ultrasound.data.geometry.acquisition import Acquisition
from napari_ultrasound.data.stack import make_stack


def compare(frequency_mhz, pitch_mm, angles_deg, frames, pixels, step_mm, top_mm):
    span = (pixels - 1) * step_mm
    sampling_mhz, start_us = 4 * frequency_mhz, 1.9 * top_mm / 1.54
    samples = int((2.4 * (top_mm + span) / 1.54 - start_us) * sampling_mhz)
    shape = (len(angles_deg), frames, 128, 2 * samples)
    iq = np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64)
    acquisition = Acquisition(
        frequency_mhz=frequency_mhz,
        sampling_mhz=sampling_mhz,
        pitch_mm=pitch_mm,
        start_us=start_us,
        angles_deg=tuple(angles_deg),
    )
    channels = make_stack(iq, ["angle", "time", "element", "sample"], acquisition=acquisition)
    settings = Compounding(
        window="box",
        f_number=1,
        step_z_mm=step_mm,
        step_x_mm=step_mm,
        top_mm=top_mm,
        bottom_mm=top_mm + span,
        left_mm=-span / 2,
        right_mm=span / 2,
    )
    ours_s, ours = fastest(lambda: compound(channels, settings))
    tracemalloc.start()
    compound(channels, settings)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()

    param = pymust.utils.Param()
    param.fc, param.fs, param.pitch, param.c = frequency_mhz * 1e6, sampling_mhz * 1e6, pitch_mm / 1e3, 1540
    param.Nelements, param.fnumber, param.radius, param.t0 = 128, 1, np.inf, np.array([start_us / 1e6])
    x, z = np.meshgrid(ours["x"].values / 1e3, ours["z"].values / 1e3)
    start = time.perf_counter()
    matrices = [
        pymust.dasmtx(1j * np.array([samples, 128]), x, z, pymust.txdelay(param, angle), param)
        .astype(np.complex64)
        .tocsr()
        for angle in np.radians(angles_deg)
    ]
    setup_s = time.perf_counter() - start
    columns = [np.ascontiguousarray(angle.reshape(frames, -1).T).squeeze() for angle in iq]
    peer_s, peer = fastest(lambda: sum(m @ c for m, c in zip(matrices, columns)))
    peer = peer.reshape(pixels, pixels, frames).T
    # Near the array's ends PyMUST's wavefront is curved, as it comes from the nearest element.
    lit = abs(x) + z * np.tan(np.radians(max(angles_deg))) < 63 * pitch_mm / 1e3
    difference = np.linalg.norm((ours.values - peer)[:, lit]) / np.linalg.norm(peer[:, lit])
    print(
        f"{frames} frames, {len(angles_deg)} angles, {pixels} × {pixels}: ours {ours_s:.3f} s and {peak_mb:.0f} MB, "
        f"PyMUST {peer_s:.3f} s after {setup_s:.0f} s of set-up: {peer_s / ours_s:.1f} times; "
        f"outputs differ by {difference:.2%}"
    )


if __name__ == "__main__":
    compare(6.25, 0.3, [-4, -2, 0, 2, 4], frames=200, pixels=128, step_mm=0.1232, top_mm=10)
    compare(28, 0.07, np.linspace(-15, 15, 7), frames=1, pixels=512, step_mm=0.0176, top_mm=2)
