"""The acquisition that a workspace describes: its probe, and the streams in each receive buffer."""

from ....data.errors import InputError
from ...containers import mat
from .events import runs_of
from .receives import receptions_of
from .records import Record, records_of
from .streams import Stream, streams_of
from .transducer import Transducer
from .transmits import Emissions

NEEDED = ("Trans", "TX", "TW", "Receive")


class Sequence:
    def __init__(self, variables: mat.Struct) -> None:
        if missing := [name for name in NEEDED if not mat.listed(mat.field(variables, name))]:
            raise InputError(f"RcvData cannot be beamformed without {', '.join(missing)}. Save the whole workspace.")
        self.transducer = Transducer(variables)
        self.emissions = Emissions(variables, self.transducer)
        self.receptions = receptions_of(variables, self.transducer)
        self.runs = runs_of(variables, self.receptions)

    def records(self, buffer: int) -> dict[int, list[Record]]:
        return records_of(self.runs, self.receptions, self.emissions, buffer)

    def streams(self, records: dict[int, list[Record]]) -> list[Stream]:
        return streams_of(records, self.transducer.frequency_mhz)

    def streams_with(self, receive: int) -> list[Stream]:
        """The streams that hold the rows of the Receive with this number. Without a valid number, all of them."""
        wanted = self.receptions[receive - 1] if 1 <= receive <= len(self.receptions) else None
        buffers = {wanted.buffer} if wanted else {reception.buffer for reception in self.receptions}
        streams = [stream for buffer in sorted(buffers) for stream in self.streams(self.records(buffer))]
        if wanted is None:
            return streams
        return [s for s in streams if any(wanted.rows in s.shots[index].record.rows for index in s.pattern.flat)]
