"""Contrast pulses, and firings that the scanner adds up."""

import numpy as np
import pytest
from matlab import write_mat
from workspaces import Script, curved

import napari_ultrasound as us

ODD = np.arange(64) % 2
STATES = np.array([[0, 3], [-1, 8], [0, 8], [10, 2], [1, 16], [0, 8], [-1, 16], [0, 8], [20, 1], [1, 8], [30, 0]])
WAVEFORMS = {
    "parametric": lambda sign: {},
    "states": lambda sign: {"type": "states", "States": np.where(abs(STATES) == 1, [sign, 1], 1) * STATES},
    "pulseCode": lambda sign: {"type": "pulseCode", "PulseCode": np.array([[8, 16 * sign, 8, -16 * sign, 2], [0] * 5])},
    "envelope": lambda sign: {
        "type": "envelope",
        "envNumCycles": 2,
        "envFrequency": np.array([5.2, 5.2]),
        "envPulseWidth": sign * np.array([0.4, 0.67]),
    },
}


@pytest.fixture
def residue(around):
    """How much of a linear echo a mode leaves."""

    def of(data, mode):
        modes = abs(us.combine_pulses(around(data)))
        return float(modes.sel(pulse=mode).max() / modes.max())

    return of


@pytest.mark.parametrize("kind", WAVEFORMS)
def test_pulse_inversion_by_waveform(only, residue, kind):
    script = Script()
    waveforms = [script.waveform(sign, **WAVEFORMS[kind](sign)) for sign in (-1, 1)]
    for waveform in waveforms:
        for angle in (-7, 1, 5):
            script.acquire(script.transmit(angle, waveform=waveform))
    data = only(script)
    assert list(data["pulse"].values) == ["inverted", "full"]
    assert data.sizes["angle"] == 3
    assert residue(data, "PI-2") < 0.01


@pytest.mark.parametrize("halves", ["odd and even", "apodization", "duty cycle"])
@pytest.mark.parametrize("mode", ["NS200BW", "BS67BW", "BS100BW"])
def test_four_pulses(only, residue, assert_focused, halves, mode):
    """Each half aperture starts with its own first element, so one of them fires early."""
    script = Script()
    script.waveform()
    half_a, half_b = {
        "odd and even": ({"apod": ODD}, {"apod": 1 - ODD}),
        "apodization": ({"apod": 0.5},) * 2,
        "duty cycle": ({"waveform": script.waveform(duty=0.335)},) * 2,
    }[halves]
    for angle in (-7, 1, 9):
        for pulse in (half_a, {}, {"apod": -1}, half_b):
            script.acquire(script.transmit(angle, **pulse), mode=mode)
    data = only(script)
    assert list(data["pulse"].values) == ["half_a", "full", "inverted", "half_b"]
    assert residue(data, "AMPI-3") < 0.03
    assert_focused(data)


@pytest.mark.parametrize("sign", [1, -1])
def test_half_apertures_that_the_scanner_has_added(only, residue, sign):
    script = Script()
    script.acquire(script.transmit(apod=ODD), apod=sign)
    script.acquire(script.transmit(apod=1 - ODD), apod=sign, add_to=1)
    script.acquire(script.transmit())
    data = only(script)
    assert list(data["pulse"].values) == ["half_a", "full"]
    assert residue(data, "AM-2") < 0.01


def test_inverted_beams_that_the_scanner_has_added_are_one_harmonic_image(only, assert_focused):
    script = Script()
    for frame in (1, 2):
        for number, x in enumerate((1, 2.2, 4), start=1):
            for apod, add_to in ((-1, None), (1, number)):
                script.acquire(script.transmit(source=(60, x), apod=apod), frame=frame, add_to=add_to, even=0.3)
    data = only(script)
    assert dict(data.sizes) == {"angle": 3, "time": 2, "sample": 512, "element": 64}
    assert us.frame_rate_of(data) == pytest.approx(1e6 / 1200)
    assert_focused(data)


def test_angles_of_opposite_sign_add_up(only, assert_focused):
    script = Script()
    for angle, sent, heard in [(-7, 1, 1), (1, -1, 1), (5, 1, -1)]:
        script.acquire(script.transmit(angle, apod=sent), apod=heard)
    assert_focused(only(script))


@pytest.mark.parametrize("repeats", [1, 3])
def test_contrast_beside_a_stronger_b_mode_that_shares_an_angle(opened, repeats):
    script = Script()
    for angle in (-7, 1, 5, 8):
        script.acquire(script.transmit(angle), None)
    for angle in (-3, 1, 4) * repeats:
        for apod in (0.4, 0.8, 0.4):
            script.acquire(script.transmit(angle, apod=apod), None)
    found = opened(script)
    assert {name: data.sizes["angle"] for name, data in found.items()} == {"RcvData contrast": 3, "RcvData B-mode": 4}
    assert list(found["RcvData contrast"]["pulse"].values) == ["half_a", "full", "half_b"]


def test_a_curved_array_goes_from_file_to_vessel_map_with_nothing_typed(tmp_path, cli):
    script = Script(curved())
    points = [(9 + 0.2 * frame, 1 - 0.12 * frame) for frame in range(12)]
    transmits = [script.transmit(angle, apod=apod) for angle in (-4, 1, 5) for apod in (ODD, 1, -1, 1 - ODD)]
    for frame, point in enumerate(points, start=1):
        for tx in transmits:
            script.acquire(tx, point, frame, start=24, depth=32, even=0.3)
    cli("ulm", write_mat(tmp_path / "a.mat", script.variables()), "-o", tmp_path / "out")
    # Half apertures give six modes, since their two halves are added.
    assert (us.read(tmp_path / "out/localizations.csv")["modes"] == 6).sum() >= 12
    bubbles = us.read(tmp_path / "out/tracks.csv")
    assert bubbles[["z_mm", "x_mm"]].to_numpy() == pytest.approx(np.array(points), abs=0.08)
    assert us.read(tmp_path / "out/density-summed.ome.tif").sum() >= 6 * 12
