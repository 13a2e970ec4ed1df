"""Verasonics workspaces, built from the format's description around the analytic echo of a point.

Each firing element sends a wavelet to the point, so the echo knows nothing of plane, diverging or focused waves.
"""

import numpy as np
from matlab import Cell
from phantoms import SPEED, element_x

#: In MHz. Four times this is a rate that the scanner's clock can give.
FREQUENCY = 250 / 48
PEAK = 1.6
LENS_MM = 0.9
#: Of each sample mode: the converter's samples in a period, and how many of them give two rows.
MODES = {
    "NS200BW": (4, 2),
    "NS200BWI": (2, 2),
    "BS100BW": (4, 4),
    "BS50BW": (4, 8),
    "BS67BW": (4 / 3, 2),
    "custom": (6, 2),
}


def linear(elements=64, pitch=0.3):
    """(element, 3) as x, y and z in mm."""
    return np.column_stack([element_x(elements, pitch), np.zeros((elements, 2))])


def curved(elements=64, pitch=0.3, radius=30):
    """With z = 0 at the apex, so that the ends lie at negative z."""
    angles = element_x(elements, pitch) / radius
    return radius * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles) - 1])


def matrix(columns=12, rows=10, pitch=0.3):
    x, y = np.meshgrid(element_x(columns, pitch), element_x(rows, pitch))
    return np.column_stack([x.ravel(), y.ravel(), 0 * x.ravel()])


class Script:
    """A set-up script and the scanner that runs it. Numbers count from 1, and points are (z, x) or (z, x, y)."""

    def __init__(self, positions=None, units="mm", channels=None, frequency=FREQUENCY):
        self.positions = linear() if positions is None else positions
        self.count = len(self.positions)
        self.frequency = frequency
        self.channels = channels or self.count
        self.connector = np.random.default_rng(0).permutation(self.channels)[np.arange(self.count) % self.channels] + 1
        per_mm = 1 if units == "mm" else frequency / SPEED
        self.trans = {
            "frequency": frequency,
            "units": units,
            "ElementPos": np.column_stack([self.positions * per_mm, np.zeros((self.count, 2))]),
            "lensCorrection": LENS_MM * per_mm,
            "Connector": self.connector[:, None],
        }
        self.tw, self.tx, self.receives, self.events, self.controls = [], [], [], [], []
        #: What the structures mean, which the echoes are made from.
        self.pulses, self.sent = [], []
        self.apertures = []
        #: The acquisitions of each (buffer, frame), as (row, channel).
        self.frames = {}

    def waveform(self, sign=1, duty=0.67, peak=PEAK, frequency=None, **fields):
        frequency = frequency or self.frequency
        described = fields or {"type": "parametric", "Parameters": np.array([frequency, duty, 2, sign])}
        self.tw.append(described | {"peak": peak})
        self.pulses.append((sign * duty / 0.67, peak, frequency))
        return len(self.tw)

    def aperture(self, elements):
        """A setting of the multiplexer."""
        self.apertures.append(np.isin(np.arange(self.count), elements))
        return len(self.apertures)

    def transmit(self, angle=0, source=None, apod=1.0, waveform=1, aperture=0, lag_us=0):
        """A plane wave, a focus in front of the probe or a virtual source behind it. The first element has no delay."""
        if not self.tw:
            self.waveform()
        weights = np.ones(self.count) * apod * (self.apertures[aperture - 1] if aperture else 1)
        if source is None:
            delays = self.positions @ [np.sin(np.radians(angle)), 0, np.cos(np.radians(angle))]
        else:
            delays = -np.sign(source[0]) * self._distances(source)
        delays = np.where(weights != 0, (delays - delays[weights != 0].min()) / SPEED + lag_us, 0)
        self.tx.append({"waveform": waveform, "Delay": delays * self.frequency, "Apod": weights, "aperture": aperture})
        self.sent.append((delays, weights, waveform))
        return len(self.tx)

    def event(self, tx=0, rcv=0, **commands):
        """Commands are given by name, as in timeToNextAcq=200. None leaves one out."""
        numbers = []
        for command, argument in commands.items():
            if argument is not None:
                control = {"command": command, "argument": argument}
                self.controls += [] if control in self.controls else [control]
                numbers.append(self.controls.index(control) + 1)
        self.events.append({"tx": tx, "rcv": rcv, "seqControl": np.array(numbers or [0], float)})
        return len(self.events)

    def acquire(
        self, tx, point=(14.0, 2.5), frame=1, buffer=1, wait=200, mode="NS200BW", start=10, depth=64, apod=1.0,
        aperture=0, add_to=None, even=0.0, demodulation=None, **commands,
    ):  # fmt: skip
        """Fires a TX into new rows, or onto acquisition `add_to`. `even` is a bubble's echo that ignores the sign."""
        per_period, group = MODES[mode]
        demodulation = demodulation or self.frequency
        rate = per_period * demodulation
        rows = 128 * int(np.ceil(2 * depth / self.frequency * rate * 2 / group / 128 - 0.01))
        kept = np.arange(rows) // 2 * group + np.arange(rows) % 2
        weights = np.ones(self.count) * apod * (self.apertures[aperture - 1] if aperture else 1)
        samples = np.zeros((rows, self.channels))
        if tx and point:
            echo = self._echo(tx, point, 2 * start / self.frequency + kept / rate, even) * weights
            np.add.at(samples.T, self.connector - 1, echo.T)
        held = self.frames.setdefault((buffer, frame), [])
        if add_to:
            held[add_to - 1] += samples
        else:
            held.append(samples)
        number = add_to or len(held)
        first_row = sum(map(len, held[: number - 1])) + 1
        self.receives.append(
            {
                "Apod": weights,
                "aperture": aperture,
                "startDepth": start,
                "endDepth": start + depth,
                "sampleMode": mode,
                "decimSampleRate": rate * (2 if mode == "NS200BWI" else 1),
                "quadDecim": group // 2,
                "demodFrequency": rate / 4 if mode == "custom" else demodulation,
                "bufnum": buffer,
                "framenum": frame,
                "acqNum": number,
                "mode": int(bool(add_to)),
                "startSample": first_row,
                "endSample": first_row + rows - 1,
            }
        )
        return self.event(tx, len(self.receives), timeToNextAcq=wait, **commands)

    def variables(self, last=None):
        buffers = []
        for buffer in range(1, max(buffer for buffer, _ in self.frames) + 1):
            frames = [np.vstack(held) for (own, _), held in sorted(self.frames.items()) if own == buffer]
            rows = max(map(len, frames))
            buffers.append(np.dstack([np.pad(f, [(0, rows - len(f)), (0, 0)]) for f in frames]).round().astype("i2"))
        trans = dict(self.trans)
        if self.apertures:
            trans["HVMux"] = {"Aperture": np.transpose(self.apertures) * self.connector[:, None]}
        names = dict.fromkeys(name for tw in self.tw for name in tw)
        return {
            "RcvData": Cell(buffers),
            "Trans": trans,
            "TW": [{name: tw.get(name, np.zeros(0)) for name in names} for tw in self.tw],
            "TX": self.tx,
            "Receive": self.receives,
            "Event": self.events,
            "SeqControl": self.controls or [{"command": "returnToMatlab"}],
            "Resource": {
                "Parameters": {"speedOfSound": 1540},
                "RcvBuffer": [{"lastFrame": last or buffer.shape[2]} for buffer in buffers],
            },
        }

    def _distances(self, point):
        z, x, y = (*point, 0)[:3]
        return np.linalg.norm(self.positions - [x, y, z], axis=1)

    def _echo(self, tx, point, times_us, even):
        """(sample, element), summed in the frequency domain from pulses with a Gaussian envelope."""
        delays, weights, waveform = self.sent[tx - 1]
        drive, peak, carrier = self.pulses[waveform - 1]
        travel = self._distances(point) / SPEED
        offsets = np.arange(-0.6 * carrier, 0.6 * carrier, 1 / (times_us[-1] + 2 * travel.max()))
        turns = -2j * np.pi * (carrier + offsets)[:, None]
        spectrum = np.exp(-0.5 * (2 * np.pi * 0.9 * offsets / carrier) ** 2)
        amplitudes = weights * drive
        incident = np.exp(turns * (delays + travel)) @ amplitudes
        incident = incident * (1 + even * amplitudes.sum() / self.count) * spectrum / spectrum.sum()
        late_us = times_us - peak / self.frequency - 2 * LENS_MM / SPEED
        return 300 * ((np.exp(-turns * late_us).T * incident) @ np.exp(turns * travel)).real


def workspace(mode="NS200BW", units="mm", angles=(-7, 1, 5), points=((14.0, 2.5),), last=None, positions=None):
    """Plane waves, with a frame for each point."""
    script = Script(positions, units)
    lags_us = (1 / (4 * FREQUENCY), 0) if mode == "NS200BWI" else (0,)
    transmits = [script.transmit(angle, lag_us=lag) for angle in angles for lag in lags_us]
    for frame, point in enumerate(points, start=1):
        for tx in transmits:
            script.acquire(tx, point, frame, mode=mode)
    return script.variables(last)


def without(variables, struct, *names):
    """The workspace after these fields have been taken from a structure or from each of its items."""
    for item in variables[struct] if isinstance(variables[struct], list) else [variables[struct]]:
        for name in names:
            del item[name]
    return variables
