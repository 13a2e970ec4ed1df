from dataclasses import replace

import numpy as np
import pymust
from scipy.signal import hilbert
from sequences import around, miss

import napari_ultrasound as us
from napari_ultrasound.data.geometry.imaged_region import sector_mask
from napari_ultrasound.simulate import samples
from napari_ultrasound.simulate.echoes import Scan, still_scene
from napari_ultrasound.simulate.transducer import C5_2V

WAVELENGTH = 1.54 / 3.57
POINTS = np.array([[25.0, -9], [38, 4], [36, 37]])


def test_channel_data_matches_pymust():
    scan, strengths = Scan(replace(C5_2V, flatness=3.4), (8.0,), 0, 45), np.array([1, 0.6, 0.8])
    z, x = POINTS.T[:, None] / 1e3
    theirs = pymust.simus(x, z, strengths[None], scan.delays_us.T / 1e6, pymust.getparam("C5-2v"))[0]
    ours = still_scene(scan, POINTS, strengths)[0].values
    a, b = (hilbert(rf[: min(len(ours), len(theirs))], axis=0).ravel() for rf in (ours, theirs))
    assert abs(np.vdot(a, b)) / np.linalg.norm(a) / np.linalg.norm(b) > 0.97


def test_diverging_waves_image_points_beside_the_array():
    data = still_scene(Scan(C5_2V, (-6.0, 0.0, 9.0), 10, 45), POINTS, np.ones(3))
    for z, x in POINTS:
        point = {"z": z, "x": x}
        assert miss(us.compound(data, around(point, 2, 0.05)), point) < WAVELENGTH / 8


def test_the_sample_becomes_a_vessel_map_with_nothing_typed(tmp_path, cli):
    data, truth = samples.curved_channels(24)
    us.save(data, tmp_path / "curved.zarr")
    cli("ulm", tmp_path / "curved.zarr", "-o", tmp_path / "out")
    found, density = us.read(tmp_path / "out/localizations.csv"), us.read(tmp_path / "out/density.ome.tif")
    scores = us.evaluate(found, truth=truth).values
    assert scores["recall"] > 0.9
    assert scores["precision"] > 0.85
    assert scores["rmse_mm"] < WAVELENGTH / 5
    beside = f"abs(x_mm) > {max(us.acquisition_of(data).probe.x_mm)}"
    assert us.evaluate(found, truth=truth.query(beside)).values["hits"] > 0.8 * len(truth.query(beside)) > 40
    grid = us.grid_of(found)
    rows, columns = np.rint(grid.to_pixels(found[["z_mm", "x_mm"]].to_numpy())).astype(int).T
    inside = sector_mask(found, grid)
    assert inside[rows, columns].all()
    assert not inside.all()
    assert density.sum() > 0.8 * len(truth)


def test_the_uneven_noise_of_a_sector_is_not_taken_for_bubbles():
    data = samples.curved_channels(1)[0].isel(pulse=0, time=0, drop=True)
    values = np.random.default_rng(0).standard_normal((100, *data.shape), np.float32)
    images = us.compound(us.make_stack(values, ["time", *data.dims], acquisition=us.acquisition_of(data)))
    # Rayleigh noise passes the threshold in one pixel of 1.4 million, and these frames have 5 million.
    assert len(us.localize(images, us.Localization(method="gaussian"))) < 15
