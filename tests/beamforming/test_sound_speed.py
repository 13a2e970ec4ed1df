import numpy as np
import pytest
from scenes import channel_data, diverging, peak_near, plane

import napari_ultrasound as us

LINEAR, CURVED = us.Probe.linear(96, 0.45), us.Probe.curved(96, 0.45, 45)
ESTIMATE = us.Compounding(estimate_sound_speed=True)
POINTS = [(24, 0, -6), (33, 0, 8), (43, 0, -1)]


def estimate(data):
    return us.history_of(us.compound(data, ESTIMATE))[-1]["found"]["sound_speed_m_s"]


@pytest.mark.parametrize("speed", [1.455, 1.61])
@pytest.mark.parametrize(
    ("probe", "delays"),
    [(LINEAR, [plane(LINEAR, 3)]), (CURVED, [diverging(CURVED, (-40, 0, x)) for x in (-7, 0, 5)])],
    ids=["linear", "curved"],
)
def test_points_give_the_speed_and_then_lie_in_their_places(probe, delays, speed):
    image = us.compound(channel_data(probe, delays, POINTS, speed=speed), ESTIMATE)
    assert us.acquisition_of(image).sound_speed_m_s == pytest.approx(1000 * speed, rel=0.01)
    for point in POINTS:
        assert peak_near(image, point, 3) == pytest.approx(point, abs=0.01 * 45)


def speckle(angles, speed):
    rng = np.random.default_rng(1)
    points = rng.uniform((16, 0, -11), (34, 0, 11), (2000, 3))
    delays = [plane(LINEAR, angle) for angle in angles]
    return channel_data(LINEAR, delays, points, depth_mm=42, speed=speed, strengths=rng.normal(size=2000))


def test_speckle_gives_the_speed_through_its_angles():
    assert estimate(speckle([-12, -6, 0, 6, 12], 1.48)) == pytest.approx(1480, abs=12)


def test_data_without_a_focus_gives_no_speed():
    points = channel_data(LINEAR, [plane(LINEAR, 0)], POINTS)
    for data in (points.copy(data=np.random.default_rng(0).normal(size=points.shape)), 0 * points):
        with pytest.raises(us.InputError, match="no clear focus"):
            estimate(data)


def test_a_study_uses_one_speed_for_all_blocks(tmp_path):
    rng = np.random.default_rng(0)
    for number, speed in enumerate([1.47, 1.49]):
        still = channel_data(LINEAR, [plane(LINEAR, 3)], POINTS[:2], depth_mm=36, speed=speed)[:, :640]
        values = still.values + 1e-3 * float(still.max()) * rng.normal(size=(4, *still.shape))
        block = us.make_stack(values, ["time", *still.dims], acquisition=us.acquisition_of(still), frame_rate_hz=100)
        us.save(block, tmp_path / f"in/{number}.zarr")
    recipe = us.UlmRecipe(ESTIMATE, us.Localization(method="gaussian"), us.Motion(motion="off"))
    study = us.run_ulm(tmp_path / "in", tmp_path / "out", recipe)
    assert study.blocks == 2
    assert us.describe(us.read(tmp_path / "out/tracks.csv"))["sound_speed_m_s"] == pytest.approx(1470, abs=8)


def test_a_real_phantom_has_about_its_nominal_speed(shared):
    data = us.calibrate(us.read(shared / "outside/channel/wires.mat"), us.Calibration(frequency_mhz=5))
    assert estimate(data) == pytest.approx(1540, abs=25)
