"""Slow work whose result napari wants at once, as it does a sample's."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QProgressDialog


def awaited[Result](work: Callable[[], Result], message: str) -> Result:
    """The window keeps repainting meanwhile, and says why it waits. Before there is one, the terminal does."""
    if QApplication.instance() is None:
        print(message, file=sys.stderr)
        return work()
    dialog = QProgressDialog(message, "", 0, 0, QApplication.activeWindow())
    dialog.setCancelButton(None)
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.show()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        while not wait([future], 0.03).done:
            QApplication.processEvents()
    dialog.close()
    dialog.deleteLater()
    return future.result()
