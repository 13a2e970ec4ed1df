"""The Receive structures: which rows of which buffer a firing fills, and how it is sampled."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ....data.errors import InputError
from ...containers import mat
from .structures import Structures, whole
from .transducer import Transducer
from .waveforms import CLOCK_MHZ

#: For each sample mode: Receive.quadDecim, and decimSampleRate over demodFrequency.
SAMPLE_MODES = {
    "NS200BW": (1, 4),
    "NS200BWI": (1, 4),
    "BS100BW": (2, 4),
    "BS67BW": (1, 4 / 3),
    "BS50BW": (4, 4),
    "CUSTOM": (1, 4),
}
#: Old scripts give samplesPerWave in place of the mode.
MODES_BY_SAMPLES_PER_WAVE = {4: "NS200BW", 2: "BS100BW", 1.33: "BS67BW", 1: "BS50BW"}
#: The converter divides the clock by 4 to 25, and a decimator by up to 8. The four fastest rates interleave.
RATES_MHZ = CLOCK_MHZ / np.array([2, 2.5, 3, 3.5, *sorted({a * b for a in range(4, 26) for b in range(1, 9)})])
#: An acquisition fills a whole number of blocks of this many rows.
ROW_BLOCK = 128


@dataclass(frozen=True)
class Sampling:
    mode: str
    #: Rows of the buffer in a microsecond.
    rows_mhz: float
    #: The frequency that the scanner's filters are set for.
    demodulation_mhz: float

    @property
    def is_baseband(self) -> bool:
        return self.mode in ("BS100BW", "BS50BW")

    @property
    def is_interleaved(self) -> bool:
        return self.mode == "NS200BWI"

    @property
    def samples_mhz(self) -> float:
        """The rate after two rows have become one IQ sample, or two acquisitions one."""
        return self.rows_mhz * (0.5 if self.is_baseband else 2 if self.is_interleaved else 1)


@dataclass(frozen=True, eq=False)
class Aperture:
    """The elements that listen. Receive structures with equal contents share one."""

    #: Of RcvData, for each element. It is −1 for one that does not listen.
    columns: np.ndarray
    #: The mean of Receive.Apod, by which the scanner has multiplied the samples.
    gain: float


@dataclass(frozen=True)
class Reception:
    buffer: int
    frame: int
    rows: range
    #: Whether the samples are added to what the rows hold.
    accumulates: bool
    sampling: Sampling
    #: From the start of the transmit event to the first sample.
    start_us: float
    #: The number of its gain curve.
    tgc: int
    aperture: Aperture

    @property
    def end_us(self) -> float:
        return self.start_us + len(self.rows) / self.sampling.rows_mhz


def receptions_of(variables: mat.Struct, transducer: Transducer) -> list[Reception]:
    receives = Structures(variables, "Receive")
    apertures: dict[tuple, Aperture] = {}
    laid_out: dict[tuple[int, int], dict[int, range]] = defaultdict(dict)
    receptions = []
    for number, receive in enumerate(receives.items, start=1):
        buffer, frame = whole(receive, "bufnum", 1), whole(receive, "framenum", 1)
        sampling = _sampling(receive, number, transducer.frequency_mhz)
        start_us = 2 * receives.array(number, "startDepth")[0] / transducer.frequency_mhz
        if first_row := whole(receive, "startSample"):
            rows = range(first_row - 1, round(receives.array(number, "endSample")[0]))
        else:
            end_us = 2 * receives.array(number, "endDepth")[0] / transducer.frequency_mhz
            acquisition = round(receives.array(number, "acqNum")[0])
            rows = _next_rows(laid_out[buffer, frame], acquisition, (end_us - start_us) * sampling.rows_mhz)
        if rows.start < 0 or len(rows) < 4:
            raise InputError(f"Receive({number}).endSample does not lie after its startSample.")
        apod = mat.field(receive, "Apod")
        weights = np.ones(transducer.probe.count) if apod is None else np.ravel(apod).astype(float)
        contents = (weights.tobytes(), whole(receive, "aperture") if transducer.mux is not None else 0)
        if contents not in apertures:
            apertures[contents] = _aperture(weights, contents[1], number, transducer)
        accumulates = bool(whole(receive, "mode"))
        tgc = whole(receive, "TGC")
        receptions.append(Reception(buffer, frame, rows, accumulates, sampling, start_us, tgc, apertures[contents]))
    return receptions


def _aperture(weights: np.ndarray, aperture: int, number: int, transducer: Transducer) -> Aperture:
    weights = transducer.per_element(weights, aperture, f"Receive({number}).Apod")
    columns = np.where(weights != 0, transducer.columns(aperture), -1)
    used = columns[columns >= 0]
    if not aperture and len(set(used)) < len(used):
        raise InputError(f"Several elements share a channel, and Receive({number}) does not say which one was live.")
    return Aperture(columns, float(weights[weights != 0].mean()) if len(used) else 0.0)


def _next_rows(earlier: dict[int, range], acquisition: int, samples: float) -> range:
    """Where VSX puts an acquisition in its frame."""
    if acquisition not in earlier:
        if acquisition != len(earlier) + 1:
            raise InputError("Receive.startSample is missing, and Receive.acqNum does not count up from 1.")
        start = earlier[acquisition - 1].stop if earlier else 0
        earlier[acquisition] = range(start, start + ROW_BLOCK * max(math.ceil(samples / ROW_BLOCK - 0.01), 1))
    return earlier[acquisition]


def _sampling(receive: mat.Struct, number: int, frequency_mhz: float) -> Sampling:
    per_wave = mat.number(receive, "samplesPerWave")
    mode = str(mat.field(receive, "sampleMode") or "").upper()
    mode = mode or MODES_BY_SAMPLES_PER_WAVE.get(round(per_wave or 4, 2), "CUSTOM")
    if mode not in SAMPLE_MODES:
        raise InputError(f"Receive({number}).sampleMode is {mode}, which is not a sample mode of the Vantage.")
    decimation, per_period = SAMPLE_MODES[mode]
    rows_per_sample = 1 / (2 if mode == "NS200BWI" else decimation)
    rate, demodulation = mat.number(receive, "decimSampleRate"), mat.number(receive, "demodFrequency")
    if mat.field(receive, "startSample") is None or not (rate or per_wave):
        # VSX has not yet replaced what the script asked for with what the clock can give.
        asked = rate or (per_wave * frequency_mhz if per_wave and mode == "CUSTOM" else None)
        rate = _realizable(receive, mode, asked, per_period * (demodulation or frequency_mhz))
        return Sampling(mode, rate * rows_per_sample, rate / per_period)
    rate = rate or (per_wave or 0) * frequency_mhz / rows_per_sample
    if mode == "NS200BWI" and rate < 3 * (demodulation or frequency_mhz):
        # Some scripts state the rate of one acquisition, and not of the pair.
        rate *= 2
    sampling = Sampling(mode, rate * rows_per_sample, demodulation or rate / per_period)
    stated = {
        "quadDecim": (mat.number(receive, "quadDecim"), decimation),
        "samplesPerWave": (None if sampling.is_interleaved else per_wave, sampling.rows_mhz / frequency_mhz),
        "demodFrequency": (demodulation if sampling.is_baseband else None, rate / per_period),
    }
    for name, (value, expected) in stated.items():
        if value and abs(value / expected - 1) > 0.1:
            raise InputError(
                f"Receive({number}).{name} is {value:.4g}, but {mode} sampling at {rate:.4g} MHz needs {expected:.4g}."
            )
    return sampling


def _realizable(receive: mat.Struct, mode: str, asked: float | None, usual: float) -> float:
    if mode != "CUSTOM":
        return float(RATES_MHZ[np.argmin(abs(RATES_MHZ - (asked or usual)))])
    if converter := mat.number(receive, "ADCRate"):
        converter = CLOCK_MHZ / min(max(round(CLOCK_MHZ / converter), 4), 25)
        return converter / max(round(converter / (asked or converter)), 1)
    if asked is None:
        raise InputError("Receive.sampleMode is custom, but Receive.decimSampleRate is missing.")
    return min(_realizable(receive, "NS200BW", asked, usual), CLOCK_MHZ / 4)
