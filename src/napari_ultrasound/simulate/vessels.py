"""Vessel trees, and the bubbles that flow through them. Lengths are in any one unit."""

from dataclasses import dataclass
from functools import cache

import numpy as np

#: Points along each branch.
NODES = 16


@dataclass(frozen=True)
class Vessel:
    """A route from the root of a tree to one of its tips."""

    #: (node, 2) as (z, x), in the direction of flow.
    centre: np.ndarray
    #: At each node; speed is per frame, on the vessel's axis.
    radius: np.ndarray
    speed: np.ndarray


@dataclass(frozen=True)
class Flow:
    """Where every bubble is. The arrays are (frame, slot): when a bubble leaves, a new one takes its slot."""

    points: np.ndarray
    bubble: np.ndarray
    speed: np.ndarray


def straight_vessel(start: np.ndarray, end: np.ndarray, speed: float, radius: float = 0) -> Vessel:
    return Vessel(np.linspace(start, end, NODES), np.full(NODES, radius), np.full(NODES, speed))


def vessel_tree(
    rng: np.random.Generator,
    root: np.ndarray,
    heading: float,
    length: float,
    radius: float,
    speed: float,
    forks: int,
    bend: float = 0.5,
) -> list[Vessel]:
    """A tree that forks `forks` times, growing thinner and slower. A heading of 0 is straight down."""
    along = np.linspace(0, 1, NODES)
    headings = heading + bend * rng.normal() * along + bend * rng.normal() / 2 * np.sin(2 * np.pi * along)
    steps = np.column_stack([np.cos(headings), np.sin(headings)]) * length / NODES
    trunk = Vessel(root + steps.cumsum(axis=0), np.full(NODES, radius), speed * (1 - 0.2 * along))
    if forks == 0:
        return [trunk]
    routes = []
    for side in (-1, 1):
        turn, size = side * rng.uniform(0.2, 0.7), length * rng.uniform(0.6, 0.95)
        # Murray's law: the cube of the radius is shared between two branches.
        thinner = radius / 2 ** (1 / 3)
        routes += vessel_tree(rng, trunk.centre[-1], headings[-1] + turn, size, thinner, 0.8 * speed, forks - 1, bend)
    return [
        Vessel(np.vstack([trunk.centre, r.centre]), np.r_[trunk.radius, r.radius], np.r_[trunk.speed, r.speed])
        for r in routes
    ]


def reverse(vessel: Vessel) -> Vessel:
    """A vein: the same route, from the tip to the root."""
    return Vessel(vessel.centre[::-1], vessel.radius[::-1], vessel.speed[::-1])


def flow(
    rng: np.random.Generator,
    vessels: list[Vessel],
    bubbles: int,
    frames: int,
    pulse: np.ndarray | float = 1.0,
    laminar: bool = True,
) -> Flow:
    """A constant number of bubbles. `pulse` scales the speed in each frame; laminar flow is slower at the wall."""
    beat = np.broadcast_to(pulse, frames)
    clock, routes = np.cumsum(beat) - beat[0], cache(lambda index: _timed(vessels[index]))
    points, speed = np.zeros((frames, bubbles, 2)), np.zeros((frames, bubbles))
    bubble, count = np.zeros((frames, bubbles), int), 0
    for slot in range(bubbles):
        start, done = 0, rng.random()
        while start < frames:
            index, lane = rng.integers(len(vessels)), rng.uniform(-0.85, 0.85)
            vessel, (arrivals, normal), pace = vessels[index], routes(index), 1 - lane**2 * 0.7 * laminar
            travel = done * arrivals[-1] + (clock[start:] - clock[start]) * pace
            travel = travel[travel <= arrivals[-1]]
            rows, path = (
                slice(start, start + len(travel)),
                vessel.centre + normal * lane * vessel.radius[:, None],
            )
            for axis in (0, 1):
                points[rows, slot, axis] = np.interp(travel, arrivals, path[:, axis])
            speed[rows, slot] = np.interp(travel, arrivals, vessel.speed) * pace * beat[rows]
            bubble[rows, slot], count = count, count + 1
            start, done = rows.stop, 0
    return Flow(points, bubble, speed)


def _timed(vessel: Vessel) -> tuple[np.ndarray, np.ndarray]:
    """The time to reach each node on the axis, and the unit normal there."""
    lengths = np.hypot(*np.diff(vessel.centre, axis=0).T)
    tangent = np.gradient(vessel.centre, axis=0)
    normal = tangent[:, ::-1] * [1, -1] / np.hypot(*tangent.T)[:, None]
    return np.r_[0, np.cumsum(2 * lengths / (vessel.speed[1:] + vessel.speed[:-1]))], normal
