"""The TX structures: when and how strongly each element fires."""

from dataclasses import dataclass

import numpy as np

from ....data.errors import InputError
from ...containers import mat
from .structures import Structures, whole
from .transducer import Transducer
from .waveforms import Waveform, waveform_of

#: In periods: two transmits whose delays differ by less than this, apart from a constant, make the same wave.
SAME_DELAYS = 0.03


@dataclass(frozen=True, eq=False)
class Emission:
    """What one TX sends. TX structures with equal contents share one."""

    #: To the start of each element's pulse.
    delays_us: np.ndarray
    #: TX.Apod times the waveform's drive. Zero is a silent element.
    drive: np.ndarray
    waveform: Waveform

    @property
    def fires(self) -> np.ndarray:
        return self.drive != 0

    @property
    def polarity(self) -> float:
        return float(np.sign(self.drive[np.argmax(abs(self.drive))]))

    def lag_after(self, other: Emission, frequency_mhz: float) -> float | None:
        """How many µs later it fires the elements that both use. None if that differs between them."""
        lags = (self.delays_us - other.delays_us)[self.fires & other.fires]
        if not len(lags):
            return 0.0
        return float(lags.mean()) if np.ptp(lags) * frequency_mhz < SAME_DELAYS else None


class Emissions:
    """The emission of each TX number, read when it is first asked for."""

    def __init__(self, variables: mat.Struct, transducer: Transducer) -> None:
        self.transducer = transducer
        self.tx = Structures(variables, "TX")
        self.tw = Structures(variables, "TW")
        self.waveforms: dict[int, Waveform] = {}
        self.by_number: dict[int, Emission] = {}
        self.by_contents: dict[tuple, Emission] = {}

    def __getitem__(self, number: int) -> Emission:
        if number not in self.by_number:
            emission = self._read(number)
            contents = (emission.delays_us.tobytes(), emission.drive.tobytes(), emission.waveform)
            self.by_number[number] = self.by_contents.setdefault(contents, emission)
        return self.by_number[number]

    def _read(self, number: int) -> Emission:
        tx = self.tx[number]
        delays = self.tx.array(number, "Delay")
        weights = np.ones(len(delays)) if mat.field(tx, "Apod") is None else self.tx.array(number, "Apod")
        waveform = self._waveform(whole(tx, "waveform", 1))
        if len(weights) != len(delays) or len(waveform.drive) not in (1, len(delays)):
            raise InputError(f"TX({number}).Delay, its Apod and its waveform are not for the same number of elements.")
        if not np.isfinite(delays[weights != 0]).all() or not np.isfinite(weights).all():
            raise InputError(f"TX({number}).Delay or its Apod holds values that are not numbers.")
        aperture = whole(tx, "aperture")
        drive = self.transducer.per_element(weights * waveform.drive, aperture, f"TX({number}).Apod")
        delays = self.transducer.per_element(delays, aperture, f"TX({number}).Delay")
        return Emission(np.where(drive != 0, delays, 0) / self.transducer.frequency_mhz, drive, waveform)

    def _waveform(self, number: int) -> Waveform:
        if number not in self.waveforms:
            self.waveforms[number] = waveform_of(self.tw[number], self.transducer.trans, self.transducer.frequency_mhz)
        return self.waveforms[number]
