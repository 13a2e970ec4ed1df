import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import noise, stack

import napari_ultrasound as us
from napari_ultrasound.simulate.contrast import Phantom, record
from napari_ultrasound.simulate.echoes import Scan
from napari_ultrasound.simulate.transducer import Transducer
from napari_ultrasound.simulate.vessels import straight_vessel

NAMES = ["half_a", "full", "inverted", "half_b"]
NONLINEAR = ["PI-2", "AM-2", "AMPI-3"]


def test_lazy_pulses_combine_as_loaded_ones_do():
    pulses = stack(noise(np.random.default_rng(0), 4, 5, 4, 4))
    lazy = us.combine_pulses(pulses.chunk(pulse=1, time=2))
    np.testing.assert_allclose(lazy.values, us.combine_pulses(pulses).values, rtol=1e-5)


@given(st.permutations(range(4)))
def test_the_paper_s_equations_in_any_pulse_order(order):
    a, full, inverted, b = pulses = noise(np.random.default_rng(0), 4, 2, 4, 4)
    modes = us.combine_pulses(stack(pulses[order]), us.Pulses(pulse_order=[NAMES[i] for i in order]))
    expected = [full, -inverted, 2 * a, 2 * b, full + inverted, full - 2 * a, inverted + a + b]
    np.testing.assert_allclose(modes, expected, atol=1e-5)


@pytest.mark.parametrize("bubbles", [0, 3])
def test_tissue_cancels_by_40_db_and_bubbles_do_not(bubbles):
    vessel = straight_vessel(np.array([8.0, -2]), np.array([9.0, 2]), 0.1)
    phantom = Phantom([vessel], bubbles, 2, tissue_db=None if bubbles else 30, noise_db=None, four_pulses=True)
    modes = us.combine_pulses(us.compound(record(Scan(Transducer(6.25, 0.3, 32), (-2.0, 2.0), 6, 11), phantom)[0]))
    left = abs(modes.sel(pulse=NONLINEAR)).max(["time", "z", "x"]) / abs(modes.sel(pulse="B-mode")).max()
    assert (left > 0.1).all() if bubbles else (left < 0.01).all()


def test_envelopes_cannot_be_combined():
    with pytest.raises(us.InputError, match="phase"):
        us.combine_pulses(stack(np.ones((4, 2, 4, 4))))


def tissue_and_bubble(amplitudes):
    """Linear tissue 50 dB over the noise, and one bubble that also answers with the square of the amplitude."""
    rng = np.random.default_rng(0)
    amplitudes = np.reshape(amplitudes, (-1, 1, 1, 1))
    pulses = 300 * amplitudes * noise(rng, 3, 20, 24) + noise(rng, len(amplitudes), 3, 20, 24)
    pulses[..., :1, :1] += 100 * amplitudes**2
    return stack(pulses.astype(np.complex64))


@given(st.one_of(st.permutations([0.5, 1, -1, 0.5]), st.permutations([1, -1]), st.permutations([0.5, -1, 0.5])))
def test_the_order_is_found_from_the_tissue(amplitudes):
    modes = us.combine_pulses(tissue_and_bubble(amplitudes))
    nonlinear = abs(modes.sel(pulse=[mode for mode in NONLINEAR if mode in modes["pulse"]]))
    assert nonlinear[..., 1:, :].mean() < 3
    assert nonlinear[..., 0, 0].min() > 40


def test_an_order_that_the_tissue_contradicts_is_refused():
    with pytest.raises(us.InputError, match="but full, half_a, half_b, inverted does"):
        us.combine_pulses(tissue_and_bubble([1, 0.5, 0.5, -1]), us.Pulses(pulse_order=NAMES))
    with pytest.raises(us.InputError, match="No order"):
        us.combine_pulses(tissue_and_bubble([1, 1, 1, 1]))


def test_a_recording_s_own_names_are_checked_too():
    pulses = tissue_and_bubble([1, -1, 0.5, 0.5]).assign_coords(pulse=NAMES)
    found = us.history_of(us.combine_pulses(pulses))[-1]["found"]
    assert found["pulse_order"] == ["full", "inverted", "half_a", "half_b"]


@pytest.mark.parametrize("names", [["half_a", "full", "half_b"], NAMES])
def test_half_apertures_are_added_so_that_their_grating_lobes_cancel(names):
    tissue, lobes, *noises = noise(np.random.default_rng(0), 6, 3, 24, 30)
    echoes = {"half_a": tissue / 2 + lobes / 3, "full": tissue, "inverted": -tissue, "half_b": tissue / 2 - lobes / 3}
    pulses = np.array([echoes[name] + 1e-3 * extra for name, extra in zip(names, noises)])
    modes = us.combine_pulses(stack(pulses).assign_coords(pulse=names))
    assert abs(modes.sel(pulse="AM-2")).max() < 0.01
    assert abs(modes.sel(pulse="B-mode-ii") - tissue).max() < 0.01
    assert "B-mode-iii" not in modes["pulse"]


def test_a_full_pulse_is_not_taken_for_a_half():
    tissue = noise(np.random.default_rng(0), 3, 24, 30)
    with pytest.raises(us.InputError, match="not the basis pulses"):
        us.combine_pulses(stack(np.array([tissue, -tissue, tissue])))
