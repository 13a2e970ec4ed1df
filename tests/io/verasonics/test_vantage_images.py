"""The scanner's own IQ images."""

import numpy as np
import pytest
from matlab import Cell
from phantoms import SPEED
from workspaces import FREQUENCY, Script, workspace

import napari_ultrasound as us
from napari_ultrasound.data.metadata import metadata_of

PDATA = {"PDelta": np.array([1, 0, 0.5]), "Origin": np.array([-2, 0, 10]), "Size": np.array([6, 5, 1])}
WAVELENGTH = SPEED / FREQUENCY


def with_images(variables, shape, pdata=PDATA, **inter_buffer):
    iq = np.arange(np.prod(shape), dtype=float).reshape(shape) + 1
    variables["Resource"]["InterBuffer"] = {"numFrames": shape[-1]} | inter_buffer
    return variables | {"IData": Cell([iq]), "QData": Cell([-iq]), "PData": pdata}, iq * (1 - 1j)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_frames_in_ring_order_beside_a_buffer_that_is_refused(opened, version):
    variables, iq = with_images(workspace(), (6, 5, 1, 1, 4), lastFrame=1)
    variables["RcvData"].append(np.zeros((8, 64), np.int16))
    found = opened(variables, version)
    assert list(found) == ["RcvData 1", "IQData"]
    images = found["IQData"]
    assert "RcvData 2" in metadata_of(images).refused
    assert us.grid_of(images).step == pytest.approx((0.5 * WAVELENGTH, WAVELENGTH))
    assert np.array_equal(images[:, 1, 4], iq[1, 4, 0, 0, [1, 2, 3, 0]])
    assert us.frame_rate_of(images) == pytest.approx(1e6 / 600)


def test_pages_are_angles_if_the_sequence_has_as_many(only):
    variables, iq = with_images(workspace(), (6, 5, 1, 3, 4), pagesPerFrame=3)
    del variables["RcvData"]
    assert np.array_equal(only(variables), iq[:, :, 0].transpose(2, 3, 0, 1))


def test_pages_are_the_frames_of_a_superframe(opened):
    script = Script()
    for repeat in range(3):
        for angle in (1, 2, 4):
            script.acquire(script.transmit(angle), None, wait=5000 if (repeat, angle) == (2, 4) else 100)
    variables, iq = with_images(script.variables(), (6, 5, 1, 3, 2), pagesPerFrame=3)
    images = opened(variables)["IQData"]
    assert np.array_equal(images[:, 1, 4], iq[1, 4, 0].T.ravel())
    assert images["time"].values * 1e6 == pytest.approx([0, 300, 600, 5800, 6100, 6400])


@pytest.mark.parametrize(("transmits", "sizes"), [((1, 1, 1, 1), {"time": 8}), ((1, 2, 1, 2), {"angle": 2, "time": 4})])
def test_recon_info_says_what_pages_are(only, transmits, sizes):
    variables, _ = with_images({"Resource": {}, "Trans": {"frequency": 5}}, (6, 5, 1, 4, 2))
    variables["ReconInfo"] = [{"pagenum": page, "txnum": tx} for page, tx in enumerate(transmits, start=1)]
    assert dict(only(variables).sizes) == sizes | {"z": 6, "x": 5}


def test_a_buffer_may_be_larger_than_its_image_only_if_it_was_reserved_so(opened):
    variables, iq = with_images(workspace(), (16, 5), rowsPerFrame=16)
    assert np.array_equal(opened(variables)["IQData"], iq[:6])
    variables, _ = with_images(workspace(), (16, 5))
    assert "PData describes 6 × 5" in metadata_of(opened(variables)["RcvData"]).refused


def test_the_rows_of_a_volume_run_down_from_the_greatest_y(opened):
    pdata = {"PDelta": np.array([1, 2, 0.5]), "Origin": np.array([-2, 7, 10]), "Size": np.array([6, 5, 4])}
    variables, iq = with_images(workspace(), (6, 5, 4, 1, 2), pdata)
    place = {"y": (7 - 2 * 1) * WAVELENGTH, "x": (-2 + 4) * WAVELENGTH, "z": (10 + 0.5 * 3) * WAVELENGTH}
    assert np.array_equal(opened(variables)["IQData"].sel(place, method="nearest", tolerance=1e-6), iq[1, 4, 3, 0])


def test_a_pala_volume_has_depth_first(only):
    iq = np.arange(6 * 5 * 4 * 3).reshape(6, 5, 4, 3) * 1j
    pdata = {"PDelta": np.array([1, 2, 0.5]), "Origin": np.array([-2, -3, 10]), "Size": np.array([6, 5, 4])}
    volumes = only({"IQ": iq, "PData": pdata, "UF": {"TxFreq": 15.4}})
    assert np.array_equal(volumes, iq.transpose(3, 0, 2, 1))
    assert us.grid_of(volumes).origin == pytest.approx((1, -0.3, -0.2))
    assert us.grid_of(volumes).step == pytest.approx((0.05, 0.2, 0.1))
