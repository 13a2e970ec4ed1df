"""Streams, the order of frames, and their times."""

import numpy as np
import pytest
from workspaces import Script, workspace

import napari_ultrasound as us
from napari_ultrasound.data.metadata import metadata_of


def fired(order, frames=2, waits=None, **last_commands):
    """A script whose frames fire the angles of `order` 200 µs apart, or as `waits` says by position."""
    script = Script()
    transmits = {angle: script.transmit(angle) for angle in order}
    for frame in range(1, frames + 1):
        for position, angle in enumerate(order):
            commands = last_commands if position == len(order) - 1 else {}
            script.acquire(transmits[angle], None, frame, wait=(waits or {}).get(position, 200), **commands)
    return script


def times_us(data):
    return (data["time"].values * 1e6).round(3).tolist()


@pytest.mark.parametrize(
    ("order", "streams"),
    [
        ([1, 2, 3, 4, 5, *[3] * 6], {"ensemble": (1, 12), "B-mode": (5, 2)}),
        ([*[2, 4] * 5, 1, 2, 3], {"ensemble": (2, 10), "B-mode": (3, 2)}),
        ([1, 2, 3, 4, 5, *[1, 3, 5] * 4], {"ensemble": (3, 8), "B-mode": (5, 2)}),
        ([1, 2, 3, *[6] * 5, *[7] * 5, *[8] * 5], {"ensemble": (3, 10), "B-mode": (3, 2)}),
        ([1, 2, 6, 6, 6, 6] * 3, {"ensemble": (1, 24), "ensemble 2": (2, 6)}),
        ([1, 1, 2, 2] * 3, {"": (4, 6)}),
        ([1, 2, 3, 2], {"": (4, 2)}),
    ],
)
def test_streams_are_found_in_the_order_of_firing(opened, order, streams):
    found = [(name, (data.sizes["angle"], data.sizes["time"])) for name, data in opened(fired(order)).items()]
    assert found == [(f"RcvData {name}".strip(), sizes) for name, sizes in streams.items()]


def test_an_ensemble_that_continues_the_b_mode_s_angles_starts_at_its_own_first(opened):
    ensemble = opened(fired([1, 2, 3, 4, 5, *[1, 3, 5] * 4], waits={4: 7000}))["RcvData ensemble"]
    assert times_us(ensemble)[:4] == [0, 600, 1200, 1800]


def test_b_mode_and_doppler_with_their_own_sampling(opened, assert_focused):
    script = Script()
    b_mode = [script.transmit(angle) for angle in (-7, 1, 5)]
    doppler = script.transmit(9, waveform=script.waveform(frequency=4))
    for frame in (1, 2):
        for tx in b_mode:
            script.acquire(tx, frame=frame, wait=150)
        for _ in range(4):
            script.acquire(doppler, (12, 3), frame, wait=330, mode="BS100BW", start=0, demodulation=4)
    found = opened(script)
    assert [us.frame_rate_of(data) for data in found.values()] == pytest.approx([1e6 / 330, 1e6 / 1770])
    assert_focused(found["RcvData ensemble"], (12, 3))
    assert_focused(found["RcvData B-mode"])


def test_a_superframe_is_a_block_with_its_own_times(only):
    data = only(fired([1, 4] * 3, waits={5: 9000}))
    assert times_us(data) == [0, 400, 800, 10_000, 10_400, 10_800]
    assert data["block"].values.tolist() == [0, 0, 0, 1, 1, 1]
    assert us.frame_rate_of(data) == pytest.approx(2500)
    assert not metadata_of(data).pauses_unknown


@pytest.mark.parametrize("ending", [{"waits": {5: None}}, {"pause": 19}])
def test_a_pause_that_is_not_stated_stays_unknown(only, ending):
    data = only(fired([1, 4] * 3, **ending))
    assert times_us(data) == [0, 400, 800, 1200, 1600, 2000]
    assert data["block"].values.tolist() == [0, 0, 0, 1, 1, 1]
    assert metadata_of(data).pauses_unknown


def test_a_trigger_is_awaited_before_its_own_acquisition(only):
    script = Script()
    transmit = script.transmit(2)
    for frame, position in np.ndindex(2, 3):
        script.acquire(transmit, None, frame + 1, wait=200, **({} if position else {"triggerIn": 0}))
    data = only(script)
    assert data["block"].values.tolist() == [0, 0, 0, 1, 1, 1]
    assert metadata_of(data).pauses_unknown


@pytest.mark.parametrize("wait", [None, 20])
def test_no_rate_comes_from_a_missing_interval_or_one_shorter_than_the_recording(only, wait):
    assert us.frame_rate_of(only(fired([1, 4], 3, {0: wait}))) is None


def test_a_noop_counts_once_it_outlasts_the_stated_interval(only):
    assert times_us(only(fired([1], noop=500))) == [0, 200]
    recording_us = (2 * 10 + 512 / 4) / (250 / 48)
    assert times_us(only(fired([1], noop=50_000))) == pytest.approx([0, 10_000 + recording_us])


@pytest.mark.parametrize("passes", [0, 3, 10**6])
def test_loops_and_firings_that_are_not_received_take_time(only, passes):
    script = Script()
    tx = script.transmit(3)
    for frame in (1, 2):
        script.acquire(tx, None, frame, loopCnt=passes)
        body = script.event(jump=len(script.events) + 3) + 1
        script.acquire(tx, None, frame, wait=110, add_to=1)
        script.event(loopTst=body)
        script.event(tx, timeToNextAcq=5000)
    script.event(jump=1)
    assert times_us(only(script)) == [0, 200 + 110 * passes + 5000]


def test_a_part_of_the_sequence_that_a_button_starts(opened):
    script = fired([1, 2])
    start = script.event(jump=1) + 1
    for _ in range(5):
        script.acquire(1, None, buffer=2, wait=125)
    script.event(jump=start)
    rates = [(name, us.frame_rate_of(data)) for name, data in opened(script).items()]
    assert rates == [("RcvData 2 ensemble", 8000), ("RcvData 1 B-mode", 2500)]


def test_an_acquisition_that_is_overwritten_only_takes_time(only):
    script = Script()
    for frame in (1, 2):
        for angle in (9, 1, 4):
            script.acquire(script.transmit(angle), None, frame)
        script.receives[-2].update(startSample=1, endSample=512)
    data = only(script)
    assert times_us(data) == [0, 600]
    assert [round(np.ptp(t.delays_us), 1) for t in us.acquisition_of(data).transmits] == [0.2, 0.9]


def test_receive_only_acquisitions_are_left_out_by_name(only):
    script = Script()
    for frame in (1, 2):
        script.acquire(script.transmit(3), frame=frame)
        script.acquire(0, frame=frame, wait=900)
    data = only(script)
    assert data.sizes["angle"] == 1
    assert times_us(data) == [0, 1100]
    assert "no transmit" in metadata_of(data).refused


def test_the_ring_starts_after_its_last_frame(only, assert_focused):
    points = [(14.4, 2.5), (13.5, 2.5), (14.0, 2.5)]
    variables = workspace(angles=(3,), points=points, last=1)
    variables["SeqControl"].append({"command": "timeToNextAcq", "argument": 260})
    variables["Event"][2]["seqControl"] = 2
    data = only(variables)
    for frame, point in enumerate([*points[1:], points[0]]):
        assert_focused(data.isel(time=[frame]), point)
    assert times_us(data) == [0, 200, 460]


def test_a_ring_that_never_filled_ends_at_its_last_frame(only):
    assert only(workspace(angles=(3,), points=[(14, 2), (13, 2), None, None], last=2)).sizes["time"] == 2


def test_without_events_a_simple_sequence_has_no_rate_and_another_is_refused(only, assert_focused):
    variables = workspace(points=[(14.0, 2.5)] * 2)
    del variables["Event"]
    assert_focused(only(variables))
    assert us.frame_rate_of(only(variables)) is None
    variables["Receive"][1]["Apod"] = np.arange(64) < 32
    with pytest.raises(us.InputError, match="Save Event"):
        only(variables)
