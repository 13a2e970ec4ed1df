"""Compounding beside PyMUST's precomputed matrices (complex64 CSR), on the same IQ and the same pixels.

PyMUST's set-up is left out of its time; ours is included. It orders its pixels down each column,
and is timed again with them along each row, which suits the cache better in a stack.
It needs up to 8 GB. Name cases to run only those.
"""

import sys
import time
import tracemalloc

import numpy as np
import pymust
import scipy.sparse
from common import fastest

import napari_ultrasound as us

SPEED = 1.54
#: PyMUST builds its matrices for this many points at a time, since all at once would not fit in memory.
POINTS_PER_PIECE = 4096


def must_param(frequency_mhz, pitch_mm, elements, radius_mm=np.inf):
    param = pymust.utils.Param()
    param.fc, param.fs, param.c = frequency_mhz * 1e6, 4 * frequency_mhz * 1e6, SPEED * 1000
    param.pitch, param.width, param.Nelements, param.radius = (
        pitch_mm / 1e3,
        0.9 * pitch_mm / 1e3,
        elements,
        radius_mm / 1e3,
    )
    return param


def compare(title, param, probe, delays_s, frames, ranges_mm, settings):
    sampling_mhz, start_us = param.fs / 1e6, 2 * ranges_mm[0] / SPEED
    samples = int(2 * (ranges_mm[1] - ranges_mm[0]) / SPEED * sampling_mhz)
    shape = (len(delays_s), frames, probe.count, 2 * samples)
    iq = np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64)
    acquisition = us.Acquisition(
        frequency_mhz=param.fc / 1e6,
        sampling_mhz=sampling_mhz,
        start_us=start_us,
        probe=probe,
        transmits=[us.Transmit.of(1e6 * delays) for delays in delays_s],
    )
    channels = us.make_stack(iq, ["angle", "time", "element", "sample"], acquisition=acquisition)
    ours_s, ours = fastest(lambda: us.compound(channels, settings))
    tracemalloc.start()
    us.compound(channels, settings)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()

    # Outside a sector we compute nothing, so PyMUST is spared those pixels too.
    inside = ours.values[0].T != 0
    axes = np.meshgrid(*(ours[axis].values / 1e3 for axis in ours.dims[1:]), indexing="ij")
    points = np.column_stack([axis.T[inside] for axis in reversed(axes)])
    param.t0 = np.array([start_us / 1e6])
    param.fnumber = settings.f_number if probe.kind != "matrix" else np.full(2, settings.f_number)
    start = time.perf_counter()
    matrices = [peer_matrix(param, delays, points, samples) for delays in delays_s]
    setup_s = time.perf_counter() - start
    columns = [np.ascontiguousarray(wave.reshape(frames, -1).T).squeeze() for wave in iq]
    peer_s, peer = fastest(lambda: sum(matrix @ column for matrix, column in zip(matrices, columns)))
    same = np.corrcoef(abs(ours.values[0].T[inside]), abs(peer.reshape(-1, frames)[:, 0]))[0, 1]
    by_rows = np.lexsort(points.T)
    matrices = [matrix[by_rows] for matrix in matrices]
    reordered_s, _ = fastest(lambda: sum(matrix @ column for matrix, column in zip(matrices, columns)))
    print(
        f"{title}, {frames} frames, {len(delays_s)} waves, {' × '.join(map(str, ours.shape[1:]))}: "
        f"ours {ours_s:.3f} s and {peak_mb:.0f} MB, PyMUST {peer_s:.3f} s after {setup_s:.0f} s of set-up: "
        f"{peer_s / ours_s:.1f} times, or {reordered_s / ours_s:.1f} with its pixels reordered by rows; "
        f"the envelopes correlate at {same:.4f}"
    )


def peer_matrix(param, delays_s, points, samples):
    """For points (n, 2) as (x, z), or (n, 3) as (x, y, z), in metres."""
    build = pymust.dasmtx if points.shape[1] == 2 else pymust.dasmtx3
    param.TXdelay = delays_s.reshape(1, -1)
    size = 1j * np.array([samples, param.Nelements])
    pieces = np.array_split(points, len(points) // POINTS_PER_PIECE + 1)
    matrices = [build(size, *piece.T[:, :, None], param.TXdelay, param) for piece in pieces]
    return scipy.sparse.vstack([matrix.astype(np.complex64).tocsr() for matrix in matrices], format="csr")


def square(pixels, step_mm, top_mm, **more):
    span = (pixels - 1) * step_mm
    region = {"top_mm": top_mm, "bottom_mm": top_mm + span, "left_mm": -span / 2, "right_mm": span / 2}
    return us.Compounding(window="box", f_number=1, step_z_mm=step_mm, step_x_mm=step_mm, **region, **more)


def plane_waves(frequency_mhz, pitch_mm, angles_deg, frames, pixels, step_mm, top_mm):
    param = must_param(frequency_mhz, pitch_mm, 128)
    delays = [pymust.txdelay(param, angle) for angle in np.radians(angles_deg)]
    ranges = 0.95 * top_mm, 1.2 * (top_mm + (pixels - 1) * step_mm)
    compare("Linear", param, us.Probe.linear(128, pitch_mm), delays, frames, ranges, square(pixels, step_mm, top_mm))


def curved():
    param, probe = must_param(3.57, 0.508, 128, 49.57), us.Probe.curved(128, 0.508, 49.57)
    ramps = [np.arange(128) * 0.508e-3 * np.sin(angle) / param.c for angle in np.radians([-6, 0, 6])]
    settings = us.Compounding(window="box", f_number=1, step_z_mm=0.3, step_x_mm=0.4)
    compare("Curved", param, probe, [ramp - ramp.min() for ramp in ramps], 96, (10, 70), settings)


def phased():
    param = must_param(2.72, 0.3, 64)
    delays = [pymust.txdelay(param, tilt, np.radians(70)) for tilt in np.radians([-10, -5, 0, 5, 10])]
    settings = us.Compounding(window="box", f_number=0, step_z_mm=0.3, step_x_mm=0.5)
    compare("Phased", param, us.Probe.linear(64, 0.3), delays, 96, (10, 90), settings)


def matrix():
    param = must_param(7.8, 0.3, 1024)
    x, y = (axis.ravel() for axis in np.meshgrid(*[(np.arange(32) - 15.5) * 0.3] * 2))
    param.elements, param.height = np.array([x, y]) / 1e3, param.width
    ramps = [(x * a + y * b) / 1e3 / param.c for a, b in np.sin(np.radians([(0, 0), (4, 0), (-4, 0), (0, 4), (0, -4)]))]
    settings = square(32, 0.1, 8, front_mm=-1.55, back_mm=1.55)
    compare("Matrix", param, us.Probe.at(x, y), [ramp - ramp.min() for ramp in ramps], 1, (7, 14), settings)


CASES = {
    "stack": lambda: plane_waves(6.25, 0.3, [-4, -2, 0, 2, 4], frames=200, pixels=128, step_mm=0.1232, top_mm=10),
    "frame": lambda: plane_waves(28, 0.07, np.linspace(-15, 15, 7), frames=1, pixels=512, step_mm=0.0176, top_mm=2),
    "curved": curved,
    "phased": phased,
    "matrix": matrix,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name]()
