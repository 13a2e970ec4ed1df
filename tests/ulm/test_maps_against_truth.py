"""Maps and measures of many oblique tracks, on a recording with unequal pixel sides."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import table, vessel_block

import napari_ultrasound as us
from napari_ultrasound.ulm.maps.flow import FLOW_MAPS

CENTRE = np.array([8.1, 1.9])


def vessel(degrees, speeds_mm_s, width_mm=0.0):
    """A track for each speed, one after another, along 2 mm of a vessel through the centre."""
    along = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    offsets = np.linspace(-width_mm / 2, width_mm / 2, len(speeds_mm_s))
    paths = [
        CENTRE + np.arange(-1, 1, speed / 500)[:, None] * along + offset * along[::-1] * [1, -1]
        for speed, offset in zip(speeds_mm_s, offsets)
    ]
    blocks = np.repeat(np.arange(len(paths)), list(map(len, paths)))
    return us.track(table(np.vstack(paths)[:, None], block=blocks)), along


@given(st.floats(-179, 179), st.integers(1, 12))
def test_flow_maps_where_tracks_overlap(degrees, count):
    tracks, along = vessel(degrees, [20] * count)
    maps = {name: us.flow_map(tracks, us.FlowMap(quantity=name)).values for name in FLOW_MAPS}
    crossed = maps["track-density"] > 0
    assert np.median(maps["track-density"][crossed]) == count
    np.testing.assert_allclose(maps["direction"][crossed], degrees, atol=0.05)
    np.testing.assert_allclose(maps["speed"][crossed], 20, rtol=1e-3)
    np.testing.assert_allclose(maps["axial-flow"][crossed], 20 * along[0], atol=0.02)
    assert np.isnan(maps["direction"][~crossed]).all()


def test_a_pixel_has_the_mean_speed_of_the_tracks_through_it():
    tracks, _ = vessel(118, [10, 20, 45])
    assert np.nanmedian(us.flow_map(tracks)) == pytest.approx(25, rel=1e-3)


@pytest.mark.parametrize("degrees", [27, -63, 148])
def test_an_oblique_vessel_s_place_width_and_area(degrees):
    tracks, along = vessel(degrees, [25] * 81, width_mm=0.3)
    across = along[::-1] * [1, -1]
    line = np.r_[CENTRE - 0.5 * across, CENTRE + 0.5 * across]
    profile = us.vessel_profile(tracks, us.VesselProfile(line=line.tolist()))
    assert (profile["crossings"], profile["diameter_mm"]) == pytest.approx((81, 0.3), rel=0.03)
    corners = [CENTRE + a * 0.6 * along + b * 0.5 * across for a, b in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
    region = us.region_statistics(tracks, us.Region(region=np.ravel(corners).tolist()))
    assert (region["area_mm2"], region["mean_speed_mm_s"], region["tortuosity"]) == pytest.approx(
        (1.2, 25, 1), rel=0.02
    )
    # A pixel counts if any track touches it, which adds about one pixel of 0.025 mm to the width.
    assert region["vessel_density_percent"] == pytest.approx(100 * (0.3 + 0.028), abs=1.2)
    density = us.density_map(tracks.drop(columns="track"))
    centroid = [float((density * density[axis]).sum() / density.sum()) for axis in "zx"]
    np.testing.assert_allclose(centroid, tracks[["z_mm", "x_mm"]].mean(), atol=0.002)


def test_resolution_does_not_depend_on_how_tracks_are_numbered():
    tracks, _ = vessel(35, [25] * 60, width_mm=0.1)
    even = tracks.assign(track=2 * tracks["track"])
    assert us.resolution(even).table.equals(us.resolution(tracks).table)


def test_a_study_s_direction_map_is_right_too(tmp_path):
    # 30 rows of 0.1 mm and 24 columns of 0.125 mm make 45°.
    us.save(vessel_block(np.random.default_rng(0), [[(8, 10), (38, 34)]], bubbles=2), tmp_path / "a.zarr")
    us.run_ulm(tmp_path / "a.zarr", tmp_path / "out", us.UlmRecipe(us.Localization(method="gaussian")))
    assert np.nanmedian(us.read(tmp_path / "out/direction.ome.tif")) == pytest.approx(45, abs=2)
