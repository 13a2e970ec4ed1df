"""Finds the pulses, angles and repeats in the order of a frame's acquisitions.

An acquisition is known here by its view, which is a wave and the elements that hear it, and by its pulse's level.
A pattern is an array (pulse, angle, repeat) of positions in the frame.
"""

from collections import Counter

import numpy as np

MOST_PULSES = 6
SAME_LEVEL = 0.15
#: Fewer firings of one view in a row are there to be averaged, and are no Doppler ensemble.
SHORTEST_ENSEMBLE = 4


def patterns_of(views: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
    """One pattern for each stream that the frame holds. Every acquisition is in exactly one."""
    kinds = np.unique(np.column_stack([views, levels]), axis=0, return_inverse=True)[1].ravel()
    return _Frame(views, levels, kinds).patterns(np.arange(len(views)), is_repeated=False)


def period_of(values: np.ndarray) -> int:
    """The length of the shortest run that, repeated, gives all the values."""
    count = len(values)
    return next(p for p in range(1, count + 1) if count % p == 0 and np.array_equal(values[p:], values[: count - p]))


class _Frame:
    def __init__(self, views: np.ndarray, levels: np.ndarray, kinds: np.ndarray) -> None:
        self.views = views
        self.levels = levels
        self.kinds = kinds

    def patterns(self, part: np.ndarray, is_repeated: bool) -> list[np.ndarray]:
        if not len(part):
            return []
        if (period := period_of(self.kinds[part])) < len(part):
            laps = part.reshape(-1, period)
            within = [np.searchsorted(laps[0], pattern) for pattern in self.patterns(laps[0], is_repeated=True)]
            return [np.concatenate([lap[pattern] for lap in laps], axis=2) for pattern in within]
        by_view = [part[self.views[part] == view] for view in dict.fromkeys(self.views[part].tolist())]
        if (pattern := self._alike(by_view, is_repeated)) is not None:
            return [pattern]
        for stream in (self._ensemble(part), self._contrast(by_view), self._most_repeated(by_view)):
            if 0 < len(stream) < len(part):
                return self.patterns(stream, is_repeated) + self.patterns(np.setdiff1d(part, stream), is_repeated)
        if len({tuple(self.levels[own]) for own in by_view}) == 1:
            # Many strengths of each wave, as in a ramp of pressures.
            return [np.transpose(by_view)[:, :, None]]
        return [part[None, :, None]]

    def _alike(self, by_view: list[np.ndarray], is_repeated: bool) -> np.ndarray | None:
        """The pattern of views that all get the same pulses equally often."""
        pulses = period_of(self.levels[by_view[0]])
        if pulses > MOST_PULSES or len({len(own) for own in by_view}) > 1:
            return None
        table = self._by_level(np.reshape(by_view, (len(by_view), -1, pulses)))
        if pulses > 1 and np.ptp(self._ratios(table), axis=(0, 1)).max() > SAME_LEVEL:
            return None
        if pulses == 1 and np.ptp(self.levels[table], axis=1).any():
            return None
        # Back to the order in which the first view fired them.
        pattern = table[..., np.argsort(table[0, 0])].transpose(2, 0, 1)
        is_ensemble = pattern.shape[2] >= SHORTEST_ENSEMBLE and not is_repeated
        return pattern if is_ensemble else pattern.reshape(pulses, -1, 1)

    def _ratios(self, table: np.ndarray) -> np.ndarray:
        """Levels over the strongest of their row, because another stream may fire the same wave more strongly."""
        return self.levels[table] / np.maximum(abs(self.levels[table]).max(axis=-1, keepdims=True), 1e-9)

    def _by_level(self, table: np.ndarray) -> np.ndarray:
        return np.take_along_axis(table, np.argsort(self.levels[table], kind="stable"), axis=-1)

    def _ensemble(self, part: np.ndarray) -> np.ndarray:
        """The run of repeats that explains most of what is fired more than once, if there is one."""
        kinds = self.kinds[part]
        best = part[:0]
        explained = max((len(kinds) - len(set(kinds.tolist()))) // 2, 1)
        for period in range(1, len(kinds) // 2 + 1):
            edges = np.flatnonzero(np.diff(kinds[period:] == kinds[:-period], prepend=False, append=False))
            if not len(edges):
                continue
            start, stop = max(edges.reshape(-1, 2).tolist(), key=lambda run: run[1] - run[0])
            spare = (stop - start) % period
            if stop - start - spare > explained:
                explained = stop - start - spare
                # Where the neighbouring stream happens to continue the repeats, the spare firings are its own.
                best = part[start + spare : stop + period] if start else part[: stop + period - spare]
        return best

    def _contrast(self, by_view: list[np.ndarray]) -> np.ndarray:
        """The commonest set of several pulses, in every view that gets it."""
        sets = Counter(tuple(self._ratios(own)) for own in by_view if np.ptp(self.levels[own]))
        if not sets:
            return np.zeros(0, int)
        wanted = max(sets, key=lambda pulses: (sets[pulses], -len(pulses)))
        found = []
        for own in by_view:
            runs = (own[stop - len(wanted) : stop] for stop in range(len(own), len(wanted) - 1, -1))
            found.append(next((run for run in runs if abs(self._ratios(run) - wanted).max() <= SAME_LEVEL), own[:0]))
        return np.sort(np.concatenate(found))

    def _most_repeated(self, by_view: list[np.ndarray]) -> np.ndarray:
        """The lines of a Doppler image, each of which has an ensemble of its own."""
        most = max(SHORTEST_ENSEMBLE, *map(len, by_view))
        return np.sort(np.array([index for own in by_view if len(own) == most for index in own], int))
