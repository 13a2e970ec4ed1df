"""The Trans structure: where the elements are, and which column of RcvData each one feeds."""

from typing import Any

import numpy as np

from ....data.errors import InputError
from ....data.geometry.probe import Probe
from ...containers import mat
from ...images.pala import sound_speed
from .structures import whole

MATRIX = 2
#: Values of Trans.type whose ElementPos does not hold the centres of small elements.
OTHER_TYPES = {3: "an annular array", 4: "a row-column array"}
#: Values of Trans.connType whose adapters keep the order of the signals: 260-pin, 408-pin and direct cables.
STRAIGHT_CONNECTORS = (1, 4, 8, 13)
#: The channels of an adapter with its own multiplexer, by HVMux.utaSF. Further signals start again at channel 1.
MUX_ADAPTER_CHANNELS = {2: 64, 3: 256, 6: 512}


class Transducer:
    def __init__(self, variables: mat.Struct) -> None:
        self.trans = mat.field(variables, "Trans")
        self.mux = mat.field(self.trans, "HVMux")
        self.adapter = mat.field(mat.field(variables, "UTA"), "TransConnector")
        self.sound_speed_m_s = sound_speed(variables)
        #: Its period is the unit of all times that the workspace gives "in wavelengths".
        self.frequency_mhz = mat.number(self.trans, "frequency") or 0.0
        if not self.frequency_mhz > 0:
            raise InputError("Trans.frequency is missing.")
        if kind := OTHER_TYPES.get(whole(self.trans, "type")):
            raise InputError(f"Trans.type says that the probe is {kind}, whose elements are not points.")
        wavelength_mm = self.sound_speed_m_s / 1000 / self.frequency_mhz
        units = str(mat.field(self.trans, "units")).lower()
        if units not in ("mm", "wavelengths"):
            raise InputError("Trans.units must say whether the elements' positions are in mm or wavelengths.")
        to_mm = 1 if units == "mm" else wavelength_mm
        self.probe = Probe.at(*self._positions().T * to_mm)
        self.pitch_mm = self._stated_pitch(wavelength_mm)
        self.lens_us = (mat.number(self.trans, "lensCorrection") or 0) * to_mm / wavelength_mm / self.frequency_mhz

    def per_element(self, values: np.ndarray, aperture: int, name: str) -> np.ndarray:
        """An Apod or a Delay over all elements, with zero for those that are not connected."""
        connected = self._signals(aperture) > 0
        if len(values) == len(connected):
            return np.where(connected, values, 0)
        if len(values) != connected.sum():
            raise InputError(
                f"{name} has {len(values)} values, but the probe has {len(connected)} elements "
                f"and {connected.sum()} of them are connected."
            )
        spread = np.zeros(len(connected))
        spread[connected] = values
        return spread

    def columns(self, aperture: int) -> np.ndarray:
        """The column of RcvData for each element, counted from 0. It is −1 for one that is not connected."""
        if (channels := self._aperture("Aperture", aperture)) is not None:
            return channels - 1
        signals = self._signals(aperture)
        if (channels := self._wiring("Connector")) is not None:
            return np.where(signals > 0, channels, 0) - 1
        return self._through_adapter(signals) - 1

    @property
    def states_its_wiring(self) -> bool:
        return self.mux is not None or mat.field(self.trans, "Connector", "ConnectorES") is not None

    def _positions(self) -> np.ndarray:
        positions = mat.field(self.trans, "ElementPos")
        if np.ndim(positions) != 2 or positions.shape[1] < 3:
            raise InputError("Trans.ElementPos must give x, y and z for each of two or more elements.")
        if (count := whole(self.trans, "numelements", len(positions))) != len(positions):
            raise InputError(f"Trans.numelements is {count}, but Trans.ElementPos has {len(positions)} rows.")
        return np.asarray(positions, float)[:, :3]

    def _stated_pitch(self, wavelength_mm: float) -> float | None:
        pitch = mat.number(self.trans, "spacingMm") or mat.number(self.trans, "spacing", scale=wavelength_mm)
        # The spacing of a sparse or curved 2-D array is only nominal.
        is_nominal = pitch and whole(self.trans, "type") == MATRIX and 2 / 3 < pitch / self.probe.pitch_mm < 3 / 2
        return None if is_nominal else pitch or None

    def _signals(self, aperture: int) -> np.ndarray:
        """Each element's signal at the probe's connector, or 0 if it has none."""
        if self.mux is not None and aperture:
            for name in ("ApertureES", "Aperture"):
                if (signals := self._aperture(name, aperture)) is not None:
                    return signals
            raise InputError(f"The sequence uses aperture {aperture}, which Trans.HVMux does not have.")
        signals = self._wiring("ConnectorES", "Connector")
        return np.arange(1, self.probe.count + 1) if signals is None else signals

    def _aperture(self, name: str, aperture: int) -> np.ndarray | None:
        table = self._table(self.mux, f"Trans.HVMux.{name}", name)
        return table[:, aperture - 1].astype(int) if table is not None and 1 <= aperture <= table.shape[1] else None

    def _wiring(self, *names: str) -> np.ndarray | None:
        # Further columns are channels that only help to transmit.
        table = self._table(self.trans, f"Trans.{names[0]}", *names)
        return None if table is None else table[:, 0].astype(int)

    def _table(self, holder: Any, title: str, *names: str) -> np.ndarray | None:
        if (table := mat.field(holder, *names)) is None:
            return None
        table = np.atleast_1d(table)
        if len(table) != self.probe.count:
            raise InputError(f"{title} has {len(table)} rows, but the probe has {self.probe.count} elements.")
        return table.reshape(len(table), -1)

    def _through_adapter(self, signals: np.ndarray) -> np.ndarray:
        if self.adapter is not None:
            channels = np.r_[0, np.ravel(self.adapter)].astype(int)
            if signals.max() >= len(channels):
                raise InputError("Trans.ConnectorES uses more signals than UTA.TransConnector has.")
            return channels[signals]
        if count := MUX_ADAPTER_CHANNELS.get(whole(self.mux, "utaSF")):
            return np.where(signals > 0, (signals - 1) % count + 1, 0)
        if (kind := whole(self.trans, "connType", 1)) not in STRAIGHT_CONNECTORS:
            raise InputError(
                f"Trans.Connector is missing, and the adapter for connector type {kind} may reorder the channels. "
                "Save Trans after VSX has run."
            )
        return signals
