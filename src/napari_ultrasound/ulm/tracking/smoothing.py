"""Whittaker smoothing of all tracks at once, as one banded system."""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded


class Paths:
    """A row for each frame of each track, from labels of points that are sorted by frame."""

    def __init__(self, clock: np.ndarray, labels: np.ndarray) -> None:
        members = np.flatnonzero(labels >= 0)
        #: The points that are on a track, and below, the row of each.
        self.members = members = members[np.argsort(labels[members], kind="stable")]
        _, firsts, owner, counts = np.unique(labels[members], True, True, True)
        begin = clock[members[firsts]]
        self.lengths = clock[members[firsts + counts - 1]] - begin + 1
        offsets = np.cumsum(self.lengths) - self.lengths
        self.rows = offsets[owner] + clock[members] - begin[owner]
        self.track = np.repeat(np.arange(len(firsts)), self.lengths)
        age = np.arange(len(self.track)) - offsets[self.track]
        self.clock, self.first, self.last = (
            begin[self.track] + age,
            age == 0,
            age == self.lengths[self.track] - 1,
        )
        self.seen = self.spread(np.ones(len(labels))) > 0

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Values of the points as values of the rows, with 0 in the gaps."""
        rows = np.zeros((len(self.track), *values.shape[1:]))
        rows[self.rows] = values[self.members]
        return rows

    def fit(self, measured: np.ndarray, weights: np.ndarray, stiffness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The path that least penalizes misfit and, by each track's stiffness, acceleration; and log det a row."""
        stiff = np.where(self.first | self.last, 0, stiffness[self.track])
        before, after = np.roll(stiff, 1), np.roll(stiff, -1)
        bands = np.array([weights + before + 4 * stiff + after, -2 * (stiff + after), after])
        factor = cholesky_banded(bands, lower=True, check_finite=False)
        return cho_solve_banded((factor, True), (measured.T * weights).T, check_finite=False), 2 * np.log(factor[0])

    def over_one_cell(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions and velocities, smoothed over about one resolution cell of path: slow bubbles take longer."""
        measured, index = self.spread(points), np.arange(len(self.track))
        if not len(index):
            return measured, measured
        frames = np.full(len(self.lengths), 2.0)
        for _ in range(2):
            path = self.fit(measured, self.seen * 1.0, frames**4)[0]
            velocity = (path[index + ~self.last] - path[index - ~self.first]) / (2.0 - self.first - self.last)[:, None]
            pace = np.bincount(self.track, np.hypot(*velocity.T)) / self.lengths
            frames = np.clip(1 / np.maximum(pace, 1e-3), 1.2, 8)
        return path, velocity
