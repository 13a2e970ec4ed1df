"""Probes, wiring, waves and sampling: the point must appear where it is."""

import numpy as np
import pytest
from workspaces import FREQUENCY, Script, curved, linear, matrix, without, workspace

import napari_ultrasound as us


@pytest.mark.parametrize("mode", ["NS200BW", "NS200BWI", "BS100BW", "BS67BW", "BS50BW", "custom"])
@pytest.mark.parametrize(("units", "version"), [("mm", "5"), ("wavelengths", "7.3")])
def test_sample_modes(only, assert_focused, mode, units, version):
    data = only(workspace(mode, units), version)
    assert_focused(data)
    assert us.acquisition_of(data).frequency_mhz == pytest.approx(FREQUENCY)


@pytest.mark.parametrize("mode", ["NS200BW", "BS100BW", "BS50BW"])
def test_fields_that_vsx_would_have_added(only, mode):
    added = ("startSample", "endSample", "quadDecim", "decimSampleRate", "demodFrequency")
    variables = without(workspace(mode), "Receive", *added)
    # The scanner takes the nearest rate that its clock can give.
    variables["Trans"]["frequency"] = FREQUENCY * 1.001
    data, whole = only(variables), only(workspace(mode))
    assert np.array_equal(data, whole)
    assert us.acquisition_of(data).sampling_mhz == pytest.approx(us.acquisition_of(whole).sampling_mhz)


def test_a_missing_peak_is_the_middle_of_the_burst_plus_the_delay_of_the_probe(only):
    variables = without(workspace(angles=(0,)), "TW", "peak")
    variables["TW"][0]["Parameters"][2] = 12
    variables["Trans"]["Bandwidth"] = np.array([3.5, 7.5])
    burst_us = (0.75 + 12 / 2) / (2 * FREQUENCY)
    # Twice the group delay of a second-order Butterworth band-pass filter.
    probe_us = 2 * 2**0.5 / (np.pi * 4)
    assert us.acquisition_of(only(variables)).transmits[0].delays_us[0] == pytest.approx(burst_us + probe_us, abs=0.03)


def test_echoes_far_from_the_probe_s_frequency(only, assert_focused):
    script = Script()
    script.acquire(script.transmit(3, waveform=script.waveform(frequency=2.5)), demodulation=2.5)
    data = only(script)
    assert us.acquisition_of(data).frequency_mhz == 2.5
    assert_focused(data)


def test_a_rate_far_above_the_probe_s_band_is_not_the_echoes_frequency(only):
    script = Script()
    script.acquire(script.transmit(3), demodulation=15.625)
    assert us.acquisition_of(only(script)).frequency_mhz == pytest.approx(FREQUENCY)


@pytest.mark.parametrize("units", ["mm", "wavelengths"])
def test_a_curved_array(only, assert_focused, units):
    data = only(workspace(units=units, positions=curved()))
    assert us.acquisition_of(data).probe.kind == "curved"
    assert_focused(data)


def test_a_phased_array_with_a_virtual_apex(only, assert_focused):
    script = Script(linear(48, 0.15), channels=128)
    for source in [(-5, -1), (-5, 2)]:
        script.acquire(script.transmit(source=source), (13, 5))
    assert_focused(only(script), (13, 5))


def test_focused_lines(only, assert_focused):
    script = Script()
    for centre in range(30, 50):
        apod = abs(np.arange(64) - centre) <= 10
        script.acquire(script.transmit(source=(11, script.positions[centre, 0]), apod=apod))
    data = only(script)
    assert data.sizes["angle"] == 20
    assert_focused(data)


@pytest.mark.parametrize("mode", ["NS200BW", "BS100BW"])
def test_each_transmit_has_its_own_peak_and_start_depth(only, assert_focused, mode):
    script = Script()
    for angle, peak, start, depth in [(-7, 1.6, 10, 64), (1, 3.3, 23.43, 64), (5, 2.2, 4.2, 128)]:
        script.acquire(script.transmit(angle, waveform=script.waveform(peak=peak)), mode=mode, start=start, depth=depth)
    data = only(script)
    assert data.sizes["angle"] == 3
    assert_focused(data)


def multiplexed(style):
    script = Script(linear(96), channels=48)
    for first in (18, 41):
        aperture = script.aperture(range(first, first + 48))
        script.acquire(script.transmit(4, aperture=aperture), aperture=aperture)
    variables = script.variables()
    if style == "active elements":
        del variables["Trans"]["Connector"]
        for item in variables["TX"] + variables["Receive"]:
            live = item["Apod"] != 0
            item.update({name: item[name][live] for name in ("Apod", "Delay") if name in item})
    elif style == "set-up file":
        trans = variables["Trans"]
        trans.update(ConnectorES=trans.pop("Connector"), HVMux={"ApertureES": trans["HVMux"]["Aperture"]})
    elif style == "dynamic":
        variables["Trans"]["HVMux"] = {"ApertureES": np.transpose(script.apertures) * np.arange(1, 97)[:, None]}
    return variables


@pytest.mark.parametrize("style", ["all elements", "active elements", "set-up file", "dynamic"])
def test_multiplexer_apertures(only, assert_focused, style):
    data = only(multiplexed(style))
    listening = [np.flatnonzero(transmit.receiving)[[0, -1]] for transmit in us.acquisition_of(data).transmits]
    assert np.array_equal(listening, [[18, 65], [41, 88]])
    assert not data[0, :, 66:].any()
    assert_focused(data)


def test_a_matrix_on_an_adapter_with_a_multiplexer(only):
    script = Script(matrix(16, 12), channels=64)
    script.connector = np.arange(192) % 64 + 1
    tx = script.transmit(aperture=script.aperture(range(192)))
    for first in (0, 64, 128):
        script.acquire(tx, (9, 0.8, -0.5), aperture=script.aperture(range(first, first + 64)))
    variables = without(script.variables(), "Trans", "Connector")
    variables["Trans"]["HVMux"] = {"utaSF": 2, "ApertureES": np.transpose(script.apertures) * np.c_[1:193]}
    volume = abs(us.compound(only(variables), us.Compounding(top_mm=8, bottom_mm=10)))
    found = {axis: float(volume[axis][index]) for axis, index in volume.argmax(...).items()}
    assert found == pytest.approx({"z": 9, "x": 0.8, "y": -0.5}, abs=0.12)


def test_the_adapter_s_order_comes_from_the_connector_or_from_the_adapter(only):
    variables = workspace()
    expected = only(variables)
    variables["Trans"] |= {"ConnectorES": np.c_[64:0:-1], "connType": 7}
    assert np.array_equal(only(variables), expected)
    variables["UTA"] = {"TransConnector": variables["Trans"].pop("Connector")[::-1]}
    assert np.array_equal(only(variables), expected)
    del variables["UTA"]
    with pytest.raises(us.InputError, match="may reorder the channels"):
        only(variables)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_stray_field_in_another_letter_case_is_passed_over(opened, version):
    script = Script()
    for buffer in (1, 2):
        script.acquire(script.transmit(buffer), buffer=buffer)
    for receive in script.receives:
        receive.update(bufNum=1, BUFNUM=1)
    assert list(opened(script, version)) == ["RcvData 1 B-mode", "RcvData 2 B-mode"]


@pytest.mark.parametrize(
    ("struct", "changes", "cause"),
    [
        ("Trans", {"spacingMm": 0.2}, "pitch"),
        ("Trans", {"numelements": 128}, "numelements"),
        ("Trans", {"units": "inches"}, "Trans.units"),
        ("Trans", {"type": 4}, "row-column"),
        ("Trans", {"Connector": np.c_[2:66]}, "channel 65"),
        ("Trans", {"Connector": np.c_[1:33]}, "32 rows"),
        ("Trans", {"Connector": np.c_[0:64] % 32 + 1}, "share a channel"),
        ("TX", {"Delay": np.zeros(50)}, r"TX\(3\).Delay"),
        ("TX", {"waveform": 4}, r"TW\(4\)"),
        ("Event", {"tx": 9}, r"TX\(9\)"),
        ("Event", {"rcv": 9}, r"Receive\(9\)"),
        ("Receive", {"endSample": 9000}, "beyond"),
        ("Receive", {"startSample": 1000}, "overlap"),
        ("Receive", {"quadDecim": 2}, "quadDecim"),
        ("Receive", {"Apod": np.ones(50)}, "Apod has 50"),
        ("Receive", {"sampleMode": "NS200BWI"}, "pairs"),
        ("Receive", {"sampleMode": "other"}, "sample mode"),
        ("Receive", {"mode": 1, "startSample": 1, "endSample": 512}, "different delays"),
    ],
)
def test_contradictions_are_refused_by_their_cause(opened, struct, changes, cause):
    variables = workspace()
    (variables[struct] if struct == "Trans" else variables[struct][-1]).update(changes)
    with pytest.raises(us.InputError, match=cause):
        opened(variables)
