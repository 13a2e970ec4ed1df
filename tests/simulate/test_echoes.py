import numpy as np
import pymust
import pytest
from phantoms import brightest
from scipy.signal import hilbert

import napari_ultrasound as us
from napari_ultrasound.simulate import samples
from napari_ultrasound.simulate.echoes import Scan, still_scene
from napari_ultrasound.simulate.transducer import Transducer
from napari_ultrasound.simulate.vessels import flow, straight_vessel


def test_channel_data_matches_pymust():
    points, strengths = np.array([[10.0, -3], [14, 0.5], [18, 4]]), np.array([1, 0.6, 0.8])
    param = pymust.utils.Param()
    param.fc, param.pitch, param.width, param.Nelements, param.bandwidth = 5e6, 3e-4, 2.7e-4, 48, 70
    param.radius, param.c = np.inf, 1540
    delays = pymust.txdelay(param, np.radians(6))
    theirs = pymust.simus(points[None, :, 1] / 1e3, points[None, :, 0] / 1e3, strengths[None], delays, param)[0]
    ours = still_scene(Scan(Transducer(5, 0.3, 48, flatness=3.4), (6.0,), 0, 20), points, strengths)[0].values
    a, b = (hilbert(rf[:560], axis=0).ravel() for rf in (ours, theirs))
    assert abs(np.vdot(a, b)) / np.linalg.norm(a) / np.linalg.norm(b) > 0.97


def test_small_scatterers_echo_the_second_derivative_of_the_pulse():
    wall, small = (
        still_scene(Scan(Transducer(5, 0.3, 16, tilt=tilt), (0.0,), 8, 12), np.array([[10.0, 0]]), np.ones(1))[0, :, 8]
        for tilt in (0, 2)
    )
    assert np.corrcoef(small[1:-1], -np.diff(wall, 2))[0, 1] > 0.995 > np.corrcoef(small, wall)[0, 1]


def test_the_wire_sample_shows_its_wires():
    image = us.compound(samples.wires())
    for z, x in samples.WIRES_MM:
        assert brightest(image.sel(z=slice(z - 1, z + 1), x=slice(x - 0.9, x + 0.9))) == pytest.approx((z, x), abs=0.1)


def test_samples_are_seeded():
    np.testing.assert_array_equal(samples.four_pulses(3), samples.four_pulses(3))
    assert samples.four_pulses(3).shape[:3] == (4, 5, 3)


def test_bubbles_move_at_their_stated_speed():
    paths = flow(np.random.default_rng(0), [straight_vessel(np.zeros(2), np.array([3.0, 4]), 0.2, 0.1)], 5, 80)
    same = np.diff(paths.bubble, axis=0) == 0
    np.testing.assert_allclose(np.linalg.norm(np.diff(paths.points, axis=0), axis=2)[same], paths.speed[1:][same])
