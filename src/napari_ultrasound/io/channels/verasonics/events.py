"""Runs the Event list as the scanner's sequencer would, to learn what was fired in which order and when."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ....data.errors import InputError
from ...containers import mat
from .receives import Reception
from .structures import Structures, numbers, resource, whole

NOOP_US = 0.2
#: Without timeToNextAcq, a shorter noop does not fix the interval: the scanner's own delays count too.
SHORTEST_TIMED_NOOP_US = 1000
#: Commands that wait for something outside the scanner.
#: Of a loop that would run more events than this, only the first and last passes are run.
LONGEST_LOOP = 1000
MOST_STEPS = 2_000_000


class Moment(NamedTuple):
    #: The count of firings before this one.
    order: int
    #: The count of unknown intervals before it. Times compare only within one stretch.
    stretch: int
    time_us: float

    def us_after(self, earlier: Moment) -> float:
        """NaN if it is unknown."""
        return self.time_us - earlier.time_us if self.stretch == earlier.stretch else float("nan")


class Firing(NamedTuple):
    #: The numbers of the TX and the Receive, or 0.
    tx: int
    rcv: int
    moment: Moment


class _Command(NamedTuple):
    name: str
    argument: float
    condition: str


class _Event(NamedTuple):
    tx: int
    rcv: int
    commands: list[_Command]


class _LoopTest(NamedTuple):
    left: int
    step: int
    time_us: float


@dataclass
class _Clock:
    """Counts from the start of one firing to the start of the next."""

    last: Moment = Moment(0, 0, 0.0)
    #: How long the last firing took to record.
    busy_us: float = 0.0
    stated_us: float = 0.0
    noop_us: float = 0.0
    waits: bool = False

    def fire(self, busy_us: float) -> Moment:
        # The scanner cannot keep an interval that is shorter than its recording, and runs slower than it says.
        is_timed = self.stated_us >= max(self.busy_us, 1) or self.noop_us >= SHORTEST_TIMED_NOOP_US
        interval = max(self.stated_us, self.busy_us + self.noop_us)
        order, stretch, time_us = self.last
        self.last = Moment(order + 1, stretch + (self.waits or not is_timed), time_us + interval)
        self.busy_us = busy_us
        self.stated_us = self.noop_us = 0.0
        self.waits = False
        return self.last

    def obey(self, command: _Command) -> None:
        if command.name == "timetonextacq":
            self.stated_us += command.argument
        elif command.name == "noop":
            self.noop_us += command.argument * NOOP_US
        elif command.name == "pause":
            self.waits = True


def runs_of(variables: mat.Struct, receptions: list[Reception]) -> list[list[Firing]]:
    """The firings of two laps from the start event, and then of each part that only a button would start."""
    if mat.field(variables, "Event") is None:
        return [_without_events(len(Structures(variables, "TX")), receptions)]
    sequencer = _Sequencer(_events(variables, len(receptions)), receptions)
    start = whole(resource(variables, "Parameters").get(1), "startEvent", 1)
    runs = [list(sequencer.run(start))]
    for number, event in enumerate(sequencer.events, start=1):
        if event.rcv and number not in sequencer.reached:
            runs.append(list(sequencer.run(sequencer.start_of_part(number))))
    return runs


class _Sequencer:
    def __init__(self, events: list[_Event], receptions: list[Reception]) -> None:
        self.events = events
        self.receptions = receptions
        self.clock = _Clock()
        self.reached: set[int] = set()

    def run(self, start: int) -> Iterator[Firing]:
        self.clock.waits = True
        counters: Counter[str] = Counter()
        returns: list[int] = []
        loop_tests: dict[int, list[_LoopTest]] = defaultdict(list)
        visits: Counter[tuple] = Counter()
        number = start
        for step in range(MOST_STEPS):
            if not 1 <= number <= len(self.events):
                raise InputError(f"The sequence goes to Event({number}), but the file has {len(self.events)} of them.")
            state = (number, *(+counters).items(), *returns)
            visits[state] += 1
            if visits[state] > 2:
                return
            self.reached.add(number)
            event = self.events[number - 1]
            # The scanner waits for a trigger before the event's own acquisition.
            self.clock.waits |= any(command.name == "triggerin" for command in event.commands)
            if event.tx or event.rcv:
                yield Firing(event.tx, event.rcv, self.clock.fire(event.rcv and self.receptions[event.rcv - 1].end_us))
            following = number + 1
            for command in event.commands:
                self.clock.obey(command)
                counter = command.condition or "counter1"
                if command.name == "loopcnt":
                    counters[counter] = round(command.argument)
                elif command.name == "looptst" and counters[counter] > 0:
                    counters[counter] = self._passes_left(loop_tests[number], counters[counter] - 1, step)
                    following = round(command.argument)
                elif command.name in ("jump", "call"):
                    returns += [number + 1] * (command.name == "call")
                    following = round(command.argument)
                elif command.name == "rtn" and returns:
                    following = returns.pop()
                elif command.name == "stop":
                    following = len(self.events) + 1
                    self.clock.waits = True
            # After the last event, VSX starts the list again.
            number = start if following == len(self.events) + 1 else following
        raise InputError("The loops of the Event list are too long to follow.")

    def start_of_part(self, number: int) -> int:
        """The part that holds this event may begin earlier, with events that set its loop counts."""
        while number > 1 and number - 1 not in self.reached:
            if any(command.name in ("jump", "rtn", "stop") for command in self.events[number - 2].commands):
                break
            number -= 1
        return number

    def _passes_left(self, tests: list[_LoopTest], left: int, step: int) -> int:
        """Skips the middle of a long loop. From the second on, its passes all take the same time."""
        now = self.clock.last
        tests.append(_LoopTest(left, step, now.time_us))
        if len(tests) < 3 or tests[-3].left != left + 2 or left * (step - tests[-2].step) <= LONGEST_LOOP:
            return left
        self.clock.last = now._replace(time_us=now.time_us + left * (now.time_us - tests[-2].time_us))
        return 0


def _events(variables: mat.Struct, receive_count: int) -> list[_Event]:
    controls = Structures(variables, "SeqControl")
    commands: dict[int, _Command] = {}
    events = []
    for event in Structures(variables, "Event").items:
        listed = numbers(event, "seqControl") if len(controls) else []
        commands |= {number: _command(controls[number]) for number in listed if number not in commands}
        events.append(_Event(whole(event, "tx"), whole(event, "rcv"), [commands[number] for number in listed]))
        if not 0 <= events[-1].rcv <= receive_count:
            raise InputError(f"The sequence uses Receive({events[-1].rcv}), but the file has {receive_count} of them.")
    return events


def _command(control: mat.Struct) -> _Command:
    name = str(mat.field(control, "command")).lower()
    if name not in ("timetonextacq", "noop", "jump", "call", "loopcnt", "looptst"):
        return _Command(name, 0.0, "")
    if (argument := mat.number(control, "argument")) is None and name in ("jump", "call", "looptst"):
        raise InputError("A jump in SeqControl does not say which event it goes to.")
    return _Command(name, argument or 0.0, str(mat.field(control, "condition") or "").lower())


def _without_events(tx_count: int, receptions: list[Reception]) -> list[Firing]:
    """Simple sequences fire their TX structures in turn. Nothing gives the times."""
    counts = Counter((reception.buffer, reception.frame) for reception in receptions)
    is_simple = len({(r.buffer, r.accumulates, r.aperture, r.sampling) for r in receptions}) == 1
    if tx_count > 1 and (not is_simple or any(count % tx_count for count in counts.values())):
        raise InputError("Nothing says which transmit each acquisition belongs to. Save Event too.")
    return [Firing(index % tx_count + 1, index + 1, Moment(index, index, 0.0)) for index in range(len(receptions))]
