"""A napari window in which widgets are timed."""

import time
from itertools import pairwise

from qtpy.QtCore import QEventLoop, QTimer

from napari_ultrasound.plugin.launch import open_viewer
from napari_ultrasound.plugin.panel import JOBS


class Window:
    def __init__(self, files=(), sample=None):
        self.viewer = open_viewer(files, sample)
        self.viewer.window.resize(1366, 740)
        self.panel = next(iter(self.viewer.window.dock_widgets.values()))

    def open(self, kind):
        docked = any(kind in steps.values() for steps in JOBS.values())
        return self.panel.open(kind) if docked else kind(self.viewer)

    def wait(self, busy=lambda: False, seconds=0.0):
        """Run the event loop while busy and for at least so long. Gives the times at which it was free."""
        loop, timer, ticks = QEventLoop(), QTimer(interval=5), [time.perf_counter()]

        def tick():
            ticks.append(time.perf_counter())
            if not busy() and ticks[-1] - ticks[0] >= seconds:
                loop.quit()

        timer.timeout.connect(tick)
        timer.start()
        loop.exec()
        timer.stop()
        return ticks

    def timed(self, widget):
        """The seconds until the result shows, and the longest that the window froze."""
        self.wait(seconds=0.3)
        start = time.perf_counter()
        widget.run()
        ticks = [start, *self.wait(lambda: widget.busy)]
        if widget.failed:
            raise SystemExit(widget.status.value)
        return ticks[-1] - start, max(b - a for a, b in pairwise(ticks))
