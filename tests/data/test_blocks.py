import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_ultrasound as us
from napari_ultrasound.data import piecewise
from napari_ultrasound.ulm.localization import with_srusnet


@given(frames=st.integers(1, 40), most=st.integers(1, 100))
def test_pieces_cover_the_frames_in_order(frames, most):
    values = np.arange(frames * 6).reshape(frames, 2, 3)
    pieces = list(piecewise.in_pieces(lambda run, piece: (values[run], piece), da.from_array(values, 7), most=most))
    for side in zip(*pieces):
        np.testing.assert_array_equal(np.concatenate(side), values)


@pytest.fixture
def in_short_reads(monkeypatch):
    def shorten(stack):
        monkeypatch.setattr(piecewise, "READ_VALUES", 7 * 82 * 82)
        monkeypatch.setattr(with_srusnet, "STRETCH_VALUES", 1)
        return stack.chunk(time=11)

    return shorten


def test_lazy_frames_give_the_textbook_images(recording, in_short_reads):
    lazy, envelope = in_short_reads(recording), abs(recording.values)
    np.testing.assert_allclose(us.project(lazy), np.square(envelope).mean(axis=0), rtol=1e-4)
    np.testing.assert_allclose(us.project(lazy, us.Projection(image="mip")), envelope.max(axis=0))
    np.testing.assert_allclose(us.bmode(lazy), 20 * np.log10((envelope / envelope.max()).clip(10**-2.5)), atol=1e-3)


@pytest.mark.parametrize("method", ["gaussian", "srusnet"])
def test_localizations_do_not_depend_on_how_frames_are_read(recording, in_short_reads, method):
    bubbles, settings = us.declutter(recording).isel(time=slice(50)), us.Localization(method=method)
    whole = us.localize(bubbles, settings)
    pd.testing.assert_frame_equal(us.localize(in_short_reads(bubbles), settings), whole, atol=1e-6)
