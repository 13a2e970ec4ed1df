import numpy as np
import pytest
import xarray as xr
from sparse_arrays import (
    CYST,
    EVERY_FOURTH,
    EVERY_SECOND,
    REGION,
    WIRES,
    compounded,
    psnr,
    recording,
    restored,
    save_as_must,
)

import napari_ultrasound as us
from napari_ultrasound.beamforming.demodulate import demodulate
from napari_ultrasound.data.geometry.channels import with_acquisition
from napari_ultrasound.restoration.restore import restoration_note

IRREGULAR = (2, 3, 7, 8, 9, 13, 17, 18, 22, 25, 26, 30, 31, 35, 39, 40, 43, 44)


def found(image):
    return us.history_of(image)[-1]["found"]


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize("live", [EVERY_SECOND, EVERY_FOURTH, IRREGULAR])
def test_any_pattern_comes_near_the_full_array(live, silent):
    data = recording(live, silent)
    result = restored(data)
    assert psnr(result) > psnr(compounded(data)) + 5
    assert (found(result)["channels"], found(result)["off_in_transmit"]) == (len(live), silent)
    assert 0.4 < found(result)["left_out_predicted"] < 1
    for z, x in WIRES:
        near = result.sel(z=slice(z - 1, z + 1), x=slice(x - 1.5, x + 1.5))
        peak = near.isel(near.argmax(...))
        assert np.hypot(peak["z"] - z, peak["x"] - x) < 0.15


def test_a_cyst_that_grating_lobes_fill_is_dark_again():
    def contrast(image):
        distance = np.hypot(image["z"] - CYST[0], image["x"] - CYST[1])
        return float(image.where((distance > 1.1) & (distance < 1.4)).mean() - image.where(distance < 0.6).mean())

    data = recording(EVERY_SECOND, silent=True)
    assert contrast(restored(data)) > max(contrast(compounded(data)) + 3, 0.7 * contrast(compounded(recording())))


def test_a_few_dead_elements_are_filled_in():
    data = recording(tuple(set(range(48)) - {0, 11, 23, 24, 25, 40}))
    assert psnr(restored(data)) > psnr(compounded(data)) + 2


def test_the_way_that_channels_are_missing_does_not_matter():
    expected, dense = restored(recording(EVERY_FOURTH)), recording()
    data = recording(EVERY_FOURTH)
    is_live = xr.DataArray(np.isin(np.arange(48), EVERY_FOURTH), dims="element")
    hiss = np.random.default_rng(0).normal(0, 0.01 * float(dense.std()), data.shape)
    for same in (
        data.isel(element=list(EVERY_FOURTH)),
        data.copy(data=data.where(is_live).values),
        data.copy(data=data.where(is_live, hiss).values),
        data.copy(data=data.values * 1e-9),
        data.copy(data=(data.values / abs(data.values).max() * 30000 + 32768).astype(np.uint16)),
    ):
        assert psnr(restored(same), expected) > 38
    assert psnr(restored(data, channels=24), expected) > 60
    assert psnr(restored(dense, channels=12), expected) > 33


def test_coarse_iq_with_another_carrier_gives_the_same_image_on_its_own_default_grid():
    def as_iq(data):
        facts = us.acquisition_of(data)
        iq = demodulate(data.transpose("angle", "element", "sample").values, 6.5, facts.sampling_mhz, facts.start_us)
        facts = facts.changed(sampling_mhz=facts.sampling_mhz / 3, demodulation_mhz=6.5)
        return us.make_stack(iq[..., ::3], ["angle", "element", "sample"], acquisition=facts)

    data, dense = as_iq(recording(EVERY_SECOND)), us.bmode(us.compound(as_iq(recording())))
    assert psnr(us.restore(data), dense) > psnr(us.bmode(us.compound(data)), dense) + 5


@pytest.mark.parametrize("told", [False, True])
def test_silence_in_transmit_is_found_where_the_file_does_not_state_it(told):
    result = restored(recording(EVERY_SECOND, silent=True, stated=False), off_in_transmit=told)
    assert psnr(result, restored(recording(EVERY_SECOND, silent=True))) > 45
    assert "transmit and receive" in restoration_note(result)


def test_a_block_of_channels_that_hold_only_noise_is_dead():
    data = recording(tuple(range(27)))
    hiss = np.random.default_rng(0).normal(0, 0.03 * float(data.std()), data.shape)
    assert found(restored(data.copy(data=data.values + hiss)))["channels"] == 27


def test_what_a_dead_block_hides_is_marked_and_gets_no_proposal():
    result = restored(recording(tuple(range(14, 48)), silent=True))
    doubt = result["uncertainty"]
    assert doubt.sel(x=slice(None, -4)).min() > 15 > 5 > doubt.sel(x=slice(-1, None)).max()
    assert "hides" in restoration_note(result)
    assert "Dead elements" in found(us.segment(result))["withheld"]
    assert "unseen" not in found(restored(recording(tuple(range(0, 48, 8)), silent=True)))


def test_iq_channels_are_read_without_an_element_count(tmp_path):
    from scipy.io import savemat

    param = {"fs": 10e6, "fc": 7e6, "pitch": 0.26e-3, "TXdelay": np.zeros((1, 48))}
    savemat(tmp_path / "a.mat", {"IQ": np.ones((90, 48), complex), "param": param})
    assert set(us.read(tmp_path / "a.mat").dims) == {"sample", "element"}


def test_a_full_array_is_only_compounded():
    result = restored(recording())
    assert psnr(result) > 70
    assert not result.attrs["restored"] and not result["uncertainty"].any()


def test_channels_that_the_model_cannot_predict_are_only_compounded():
    data = recording(EVERY_SECOND)
    data = data.copy(data=(data.values != 0) * np.random.default_rng(0).normal(size=data.shape))
    result = restored(data)
    assert psnr(result, compounded(data)) > 70
    assert "only compounded" in restoration_note(result)


def test_frames_keep_their_times_and_their_brightness():
    data = recording(EVERY_SECOND).transpose("angle", "element", "sample")
    values = np.stack([data.values, 0.1 * data.values, 0 * data.values], axis=1)
    dims = ["angle", "time", "element", "sample"]
    result = restored(us.make_stack(values, dims, frame_rate_hz=40, acquisition=us.acquisition_of(data)))
    assert us.frame_rate_of(result) == pytest.approx(40)
    assert result.max(["z", "x"]).values == pytest.approx([0, -20, -50], abs=0.1)


def test_the_uncertainty_grows_as_channels_are_lost_and_lies_where_the_error_is():
    from scipy.ndimage import gaussian_filter

    many, few = (restored(recording(live, silent=True)) for live in (EVERY_SECOND, tuple(range(0, 48, 6))))
    assert few["uncertainty"].mean() > 1.5 * many["uncertainty"].mean()
    error = abs(gaussian_filter(few.values - compounded(recording()).values, 3))
    assert np.corrcoef(error.ravel(), few["uncertainty"].values.ravel())[0, 1] > 0.3


def test_it_shows_early_pictures_and_can_be_cancelled():
    pictures, fractions = [], []
    result = us.restore(recording(EVERY_SECOND), us.Restoration(**REGION), fractions.append, preview=pictures.append)
    assert fractions == sorted(fractions) and len(set(fractions)) > 4
    assert psnr(pictures[0]) + 3 < psnr(pictures[1]) < psnr(result) + 1

    def cancel(fraction):
        if fraction > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        us.restore(recording(EVERY_SECOND), progress=cancel)


def test_a_curved_array_takes_the_image_route_and_says_so():
    data = recording(EVERY_SECOND, silent=True)
    curved = us.acquisition_of(data).changed(probe=us.Probe.curved(48, 0.26, 200), pitch_mm=None)
    result = us.restore(with_acquisition(data, curved))
    assert found(result)["restored_from"] == "image"
    assert "flat" in restoration_note(result)


def test_too_few_channels_are_refused():
    with pytest.raises(us.InputError, match="at least 4"):
        us.restore(recording((0, 20, 40)))


def test_the_command_writes_what_compound_would_for_the_full_array(tmp_path, cli):
    save_as_must(recording(), tmp_path / "dense.mat")
    save_as_must(recording(EVERY_FOURTH, silent=True), tmp_path / "in/a.mat")
    options = ["--bottom-mm", 13.5, "--step-x-mm", 0.15, "--dynamic-range-db", 45, "--f-number", 1.4]
    cli("compound", tmp_path / "dense.mat", "-o", tmp_path / "dense.tif", *options)
    cli("restore", tmp_path / "in/a.mat", "-o", tmp_path / "a.tif", *options)
    image = us.read(tmp_path / "a.tif")
    assert (float(image.min()), float(image.max())) == (-45, 0)
    assert psnr(image, us.read(tmp_path / "dense.tif")) > 24
    cli("replay", tmp_path / "a.tif", tmp_path / "in/a.mat", "-o", tmp_path / "again.tif")
    assert psnr(us.read(tmp_path / "again.tif"), image) > 60


def test_in_a_folder_channel_data_goes_before_a_picture_of_the_same_name(tmp_path, cli):
    from scipy.io import savemat

    data = recording(EVERY_SECOND)
    save_as_must(data, tmp_path / "in/a.mat")
    for name in ("a.tif", "b.tif"):
        us.save(compounded(data), tmp_path / "in" / name)
    savemat(tmp_path / "in/notes.mat", {"table": np.ones((5, 4))})
    cli("restore", tmp_path / "in", "-o", tmp_path / "out")
    routes = {path.name: found(us.read(path))["restored_from"] for path in (tmp_path / "out").iterdir()}
    assert routes == {"a.tif": "channels", "b.tif": "image"}


@pytest.mark.parametrize(("channels", "least_gain_db"), [(64, -0.1), (16, 0.5)])
def test_real_data_gains(shared, channels, least_gain_db):
    disk = us.read(shared / "outside/channel/PWI_disk.mat").isel(time=5, drop=True)
    wires = us.calibrate(us.read(shared / "outside/channel/wires.mat"), us.Calibration(frequency_mhz=5))
    for data in (disk, wires.isel(sample=slice(700))):
        dense, sparse = (us.bmode(us.compound(data, us.Compounding(channels=count))) for count in (None, channels))
        assert psnr(us.restore(data, us.Restoration(channels=channels)), dense) > psnr(sparse, dense) + least_gain_db
