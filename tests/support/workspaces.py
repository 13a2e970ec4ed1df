"""Verasonics workspaces, built from the format's description around an analytic point echo."""

import numpy as np
from matlab import Cell
from phantoms import SPEED, element_x, firing_delays, point_echo

FREQUENCY, START_DEPTH, PEAK, LENS_MM = 5.0, 10, 1.6, 0.9


def workspace(mode="NS200BW", units="mm", angles=(-6, 0, 6), pulses=(1,), points=((14.0, 2.5),), last=None, even=0):
    """A frame for each point. `even` is the share of the echo that ignores the pulse's sign, as a bubble's does."""
    wavelength, connector = SPEED / FREQUENCY, np.random.default_rng(0).permutation(64)
    per_unit, interleaved = 1 if units == "mm" else 1 / wavelength, mode == "NS200BWI"
    rate = 2 * FREQUENCY if interleaved else 4 * FREQUENCY
    kept = np.arange(512)[np.arange(512) % {"BS100BW": 4, "BS50BW": 8}.get(mode, 2) < 2][: 256 if interleaved else 512]
    times = (2 * START_DEPTH - PEAK - 2 * LENS_MM / wavelength) / FREQUENCY + kept / rate
    firings = [(a, p, lag) for a in angles for p in pulses for lag in ((0.5 / rate, 0) if interleaved else (0,))]
    buffer, receives, events = np.zeros((len(firings) * len(kept), 64, len(points)), np.int16), [], []
    for frame, point in enumerate(points):
        for index, (angle, pulse, lag) in enumerate(firings):
            echo = point_echo(times - firing_delays(angle)[1] - lag, angle, point).real * (pulse + even * pulse**2)
            buffer[index * len(kept) : (index + 1) * len(kept), connector, frame] = np.round(4000 * echo.T)
            receives.append(
                {
                    "startDepth": START_DEPTH,
                    "sampleMode": mode,
                    "decimSampleRate": rate,
                    "quadDecim": {"BS100BW": 2, "BS50BW": 4}.get(mode, 1),
                    "demodFrequency": FREQUENCY,
                    "bufnum": 1,
                    "framenum": frame + 1,
                    "mode": 0,
                    "startSample": index * len(kept) + 1,
                    "endSample": (index + 1) * len(kept),
                }
            )
            events.append({"tx": index + 1, "rcv": len(receives), "seqControl": 1})
    positions = np.column_stack([element_x() * per_unit, np.zeros((64, 3))])
    trans = {"frequency": FREQUENCY, "units": units, "ElementPos": positions, "lensCorrection": LENS_MM * per_unit}
    return {
        "RcvData": Cell([buffer]),
        "Trans": trans | {"ConnectorES": connector[:, None] + 1},
        "TW": [{"Parameters": np.array([FREQUENCY, 0.67, 2, sign]), "peak": PEAK} for sign in (1, -1)],
        "TX": [
            {"waveform": 1 + (p < 0), "Delay": (firing_delays(a)[0] + lag) * FREQUENCY, "Apod": np.full(64, abs(p))}
            for a, p, lag in firings
        ],
        "Receive": receives,
        "Event": events,
        "SeqControl": {"command": "timeToNextAcq", "argument": 200},
        "Resource": {"Parameters": {"speedOfSound": 1540}, "RcvBuffer": {"lastFrame": last or len(points)}},
    }
